// SPDX-License-Identifier: GPL-2.0

//! The queues and the link that a QP lends to its connection for one run.

use super::{
    copies::Copies,
    endpoint::{Endpoint, Queues},
};
use crate::{
    diag::Counter,
    net::{Frames, Link, Offer},
    quirks::{messages, Quirk},
};
use kernel::prelude::*;
use rdma::{net::Interface, queue::QpEvent, trace};
use roce::{
    host::{self, Train},
    Event, Fault,
};
use verbs::{Atomic, Data, LocalOutcome, QpState, Received, Status, Work, Wqe};

pub(super) struct Host<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) queues: &'a Queues,
    pub(super) link: &'a mut Link,
    pub(super) copies: &'a mut Copies,
}

impl host::QueuePair for Host<'_> {
    fn state(&self) -> QpState {
        self.queues.state()
    }

    fn enter_error(&mut self) {
        self.queues.enter_error();
    }
}

impl host::SendQueue for Host<'_> {
    #[inline(always)]
    fn wqe(&mut self, index: u32) -> Option<Wqe> {
        self.queues.send(index)
    }

    fn atomic(&mut self, index: u32) -> Option<Atomic> {
        self.queues.atomic(index)
    }

    fn gather(
        &mut self,
        index: u32,
        offset: u32,
        Train { headers, mut room }: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Status> {
        let may_change = offset == 0 && self.endpoint.quirks.has(Quirk::SenseWithoutLba);
        let (link, all) = (&mut *self.link, room.front(usize::MAX));
        self.queues
            .gather(index, offset, all, replay, |unit, number, part, from| {
                !may_change && link.copy_payload(unit, (number, headers), part, from)
            })?;
        if may_change {
            let start = room.parts().next();
            if let Some((byte, value)) =
                (start.and_then(messages::find_bad_lba)).filter(|_| self.is_send(index))
            {
                *byte = value;
                self.endpoint
                    .diag()
                    .counters
                    .add(Counter::QuirkSenseLbas, (!replay).into());
            }
        }
        Ok(())
    }

    fn scatter_read(&mut self, _index: u32, offset: u32, data: Data<'_>) -> Result<(), Status> {
        self.queues.scatter_read(offset, data)
    }

    fn execute_local(&mut self, index: u32) -> LocalOutcome {
        self.queues.run_local(index)
    }

    fn uses_key(&mut self, key: u32) -> bool {
        self.queues.sends_use(key)
    }

    fn complete_send(&mut self, index: u32, mut status: Status) {
        if status != Status::Success && self.must_succeed(index) {
            self.endpoint.count(Counter::QuirkFlushedLogouts);
            status = Status::Success;
        }
        self.queues.complete_send(status);
    }

    fn flush_send(&mut self) -> bool {
        let oldest = self.queues.oldest_send();
        let is_posted = self.queues.send(oldest).is_some();
        if is_posted {
            self.complete_send(oldest, Status::Flushed);
        }
        is_posted
    }
}

impl host::ReceiveQueue for Host<'_> {
    fn claim_receive(&mut self) -> bool {
        // Nothing else takes from this queue, so the oldest receive stays ours.
        self.queues.next_receive().is_some()
    }

    fn scatter_receive(&mut self, offset: u32, data: Data<'_>, last: bool) -> Result<(), Status> {
        if offset == 0
            && self.endpoint.quirks.has(Quirk::FailureBeforeDisconnect)
            && (data.parts().next().and_then(<[u8]>::first_chunk))
                .is_some_and(messages::is_logout_response)
        {
            self.endpoint.admit_farewell();
        }
        self.queues.scatter_receive(offset, data, last)
    }

    fn restart_receive(&mut self) {
        self.queues.restart_receive();
    }

    fn complete_receive(&mut self, result: Result<Received, Status>) {
        self.queues.complete_receive(result, None);
    }

    fn flush_receive(&mut self) -> bool {
        self.queues.complete_receive(Err(Status::Flushed), None)
    }
}

impl host::Link for Host<'_> {
    type Frames = Frames;

    #[inline(always)]
    fn frames(&mut self, len: usize, more: impl Iterator<Item = usize>) -> Option<Frames> {
        self.link.frames(len, more)
    }

    #[inline(always)]
    fn send(&mut self, frames: Frames) {
        self.link.send(frames);
    }
}

impl host::Observer for Host<'_> {
    fn event(&mut self, event: Event) {
        self.endpoint.count(match event {
            Event::Established => return self.queues.raise(QpEvent::Established),
            Event::Fatal(fault) => return self.report(fault),
            Event::Retransmitted(psn) => {
                trace::retransmit(
                    &self.endpoint.diag().name.get(),
                    self.endpoint.number,
                    psn.get(),
                );
                Counter::RetransmittedPackets
            }
            Event::DuplicateRequest | Event::DuplicateResponse => Counter::DuplicatePackets,
            Event::OutOfSequence | Event::ImpliedNak => Counter::OutOfSequencePackets,
            Event::NakSent(_) => Counter::NaksSent,
            Event::NakReceived(_) => Counter::NaksReceived,
            Event::RnrSent => Counter::RnrNaksSent,
            Event::RnrReceived => Counter::RnrNaksReceived,
            Event::Timeout => Counter::AckTimeouts,
            Event::Probe => Counter::Probes,
            Event::CnpReceived => Counter::CnpsReceived,
            Event::CnpSent => Counter::CnpsSent,
            Event::Unexpected => Counter::UnexpectedPackets,
            Event::MessageDropped => Counter::DroppedMessages,
        });
    }
}

impl Host<'_> {
    pub(super) fn is_peer(&self, offer: &Offer<'_>, interface: Interface) -> bool {
        (self.queues.attrs().address.as_ref()).is_some_and(|peer| offer.is_from(peer, interface))
    }

    /// Fails a receive, and with it the QP, for [`Quirk::FailureBeforeDisconnect`]. A consumer that
    /// has posted none has no commands either.
    #[cold]
    pub(super) fn announce_the_end(&self) {
        match (self.queues).complete_receive(Err(Status::RemoteOperation), None) {
            true => self.endpoint.count(Counter::QuirkHeldDisconnects),
            false => self.endpoint.admit_farewell(),
        }
    }

    fn is_send(&self, index: u32) -> bool {
        let wqe = self.queues.send(index);
        wqe.is_some_and(|wqe| matches!(wqe.work, Work::Send(_)))
    }

    fn must_succeed(&self, index: u32) -> bool {
        let mut start = messages::IserStart::default();
        self.endpoint.quirks.has(Quirk::FlushedLogout)
            && self.queues.peek(index, &mut start).is_some()
            && messages::is_logout_response(&start)
    }

    fn report(&self, fault: Fault) {
        self.endpoint.report_failure(fmt!("{fault:?}"));
        let (counter, event) = match fault {
            Fault::InvalidRequest => (Counter::InvalidRequests, QpEvent::InvalidRequest),
            Fault::AccessViolation => (Counter::AccessViolations, QpEvent::AccessViolation),
            // A completion tells the consumer.
            Fault::Receive(Status::RemoteInvalidRequest | Status::LocalLength) => {
                return self.endpoint.count(Counter::InvalidRequests)
            }
            Fault::Receive(Status::LocalAccess) => {
                return self.endpoint.count(Counter::AccessViolations)
            }
            Fault::Send(_) | Fault::Receive(_) => return,
        };
        self.endpoint.count(counter);
        self.queues.raise(event);
        // It ignores the event, and the peer is about to disconnect.
        if self.endpoint.quirks.has(Quirk::FailureBeforeDisconnect) {
            self.announce_the_end();
        }
    }
}
