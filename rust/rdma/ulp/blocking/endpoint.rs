// SPDX-License-Identifier: GPL-2.0

//! An engine whose completions wake a thread.

use crate::{
    cm::peer::Peer,
    completion::Outcome,
    event::Event,
    objects::{
        cq::{Cq, Share},
        pd::Pd,
        queue_pair::QueuePair,
        srq::Srq,
    },
    posting::engine::{Engine, Sink, Slot},
    sizing::{cap_for, depth_of},
};
use core::ops::RangeInclusive;
use kernel::{prelude::*, sync::Arc};
use rdma::budget::Budget;
use rdma_bindings as bindings;

/// The kinds of request. A QP takes its depth of each.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Send,
    Receive,
    Registration,
}

pub(super) struct Waiters {
    share: Share,
    budgets: [Budget; 3],
}

impl Sink for Waiters {
    type Data = Event;

    unsafe fn finished(_: &Endpoint, slot: &Slot<Self>, _: Outcome) {
        slot.data.signal();
    }
}

pub(super) type Endpoint = Engine<Waiters>;

impl Endpoint {
    pub(super) fn create(
        peer: Peer,
        pd: &Pd,
        cq: &Cq,
        depths: RangeInclusive<u32>,
        srq: Option<(&Srq, u64)>,
    ) -> Result<Arc<Self>> {
        if peer.device() != pd.device() || cq.raw().device() != pd.device() {
            return Err(EXDEV);
        }
        let least = *depths.start();
        if least == 0 || depths.is_empty() {
            return Err(EINVAL);
        }
        // This also bounds the products below.
        let mut share = cq.reserve_most(depths)?;

        let mut attr: bindings::ib_qp_init_attr = pin_init::zeroed();
        attr.cap = cap_for(share.depth());
        if pd.device().has_signatures() {
            attr.create_flags = bindings::IB_QP_CREATE_INTEGRITY_EN as u32;
        }
        // SAFETY: It has no event handler.
        let qp = unsafe { QueuePair::new(peer, pd, cq, &mut attr, &cap_for(least), srq) }?;
        share.limit(depth_of(&attr));

        let depth = share.depth();
        let budgets = [depth; 3].map(Budget::new);
        let waiters = Ok::<_, Error>(Waiters { share, budgets });
        Self::new(|_| Ok(qp), [3 * depth, 0], |_| Event::try_new(), waiters)
    }

    pub(super) fn depth(&self) -> u32 {
        self.sink.share.depth()
    }

    pub(super) fn budget(&self, kind: Kind) -> &Budget {
        let [sends, receives, registrations] = &self.sink.budgets;
        match kind {
            Kind::Send => sends,
            Kind::Receive => receives,
            Kind::Registration => registrations,
        }
    }
}
