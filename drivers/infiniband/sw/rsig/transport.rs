// SPDX-License-Identifier: GPL-2.0

//! The kinds of QP. Each feeds its part of `roce` with the QP's packets and work requests.

mod copies;
mod endpoint;
mod setup;

mod host;

mod memory;

mod rc;
mod uc;
mod ud;

pub(crate) use endpoint::{Endpoint, Next, Queues};

use crate::net::{Link, Place};
use kernel::{alloc::Flags, prelude::*};
use rc::Rc;
use rdma::{net::Arrival, queue::QpAttrs};
use roce::Nanos;
use uc::Uc;
use verbs::{QpKind, QpState};

pub(crate) enum Transport {
    Rc(KBox<Rc>),
    Uc(KBox<Uc>),
    Ud,
    Gsi,
}

impl Transport {
    pub(crate) fn new(kind: QpKind, flags: Flags) -> Result<Self> {
        Ok(match kind {
            QpKind::Rc => Self::Rc(KBox::new(Rc::new(), flags)?),
            QpKind::Uc => Self::Uc(KBox::new(Uc::new(), flags)?),
            QpKind::Ud => Self::Ud,
            QpKind::Gsi => Self::Gsi,
        })
    }

    pub(crate) fn is_connected(&self, queues: &Queues) -> bool {
        matches!(self, Self::Rc(_) | Self::Uc(_)) && queues.state().is_receiving()
    }

    /// Returns whether it can do anything within a consumer's verb.
    pub(crate) fn runs_in_verbs(&self, queues: &Queues) -> bool {
        !matches!(self, Self::Gsi) && queues.state() == QpState::Rts
    }

    /// Returns whether earlier requests are still on their way.
    pub(crate) fn awaits_answer(&self) -> bool {
        matches!(self, Self::Rc(rc) if rc.awaits_answer())
    }

    /// Returns whether each send that has begun has completed.
    fn is_drained(&self) -> bool {
        match self {
            Self::Rc(rc) => rc.is_drained(),
            Self::Uc(uc) => uc.is_drained(),
            Self::Ud | Self::Gsi => true,
        }
    }

    /// Prepares for a valid transition of the QP.
    pub(crate) fn enter(
        &mut self,
        queues: &Queues,
        link: &mut Link,
        state: QpState,
        attrs: &QpAttrs,
    ) -> Result {
        match self {
            Self::Rc(rc) => rc.enter(queues, link, state, attrs),
            Self::Uc(uc) => uc.enter(queues, link, state, attrs),
            Self::Ud | Self::Gsi => Ok(()),
        }
    }

    /// Has the next run send an ACK that waits for a request. Returns whether there may be one.
    pub(crate) fn release_ack(&mut self) -> bool {
        match self {
            Self::Rc(rc) => rc.release_ack(),
            _ => false,
        }
    }

    /// Takes packets for the run that follows. They come after any that wait.
    #[inline(always)]
    pub(crate) fn accept(&mut self, endpoint: &Endpoint, arrival: Arrival) {
        let free_place = match self {
            Self::Rc(rc) => rc.place_for_packets(endpoint),
            _ => None,
        };
        match free_place {
            Some(place) => *place = Some(arrival),
            None => endpoint.mailbox.deliver(arrival, endpoint.diag()),
        }
    }

    /// Answers [`Next::Allocate`].
    pub(crate) fn supply(&mut self, size: u32, buffer: Option<KVVec<u8>>) {
        if let Self::Rc(rc) = self {
            rc.supply(size, buffer);
        }
    }

    /// Does a bounded amount of whatever there is to do.
    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        endpoint: &Endpoint,
        queues: &Queues,
        link: &mut Link,
        place: Place,
        now: Nanos,
    ) -> Next {
        link.begin_run(now);
        let next = match self {
            Self::Rc(rc) => rc.run(endpoint, queues, link, place, now),
            Self::Uc(uc) => uc.run(endpoint, queues, link, place, now),
            Self::Ud | Self::Gsi => ud::run(endpoint, queues, link, place),
        };
        if queues.is_draining() && self.is_drained() {
            queues.drained();
        }
        match (next, link.end_run()) {
            (Next::Wait, Some(retry)) => Next::WaitUntil(retry),
            (Next::WaitUntil(deadline), Some(retry)) => Next::WaitUntil(deadline.min(retry)),
            (next, _) => next,
        }
    }
}
