// SPDX-License-Identifier: GPL-2.0

//! The queues, memory and link that a QP lends to its connection for one run.

mod memory;

use super::Ledger;
use crate::{
    counters::Counter,
    qp::{
        endpoint::{Endpoint, Message},
        link::{Frame, Link},
        request::Operation,
    },
};
use kernel::prelude::*;
use rdma::{
    completion::{self, Extra},
    provider::{self, QpAttrs, QpEvent},
    trace,
};
use roce::{
    host::{self, LocalOutcome, Received, Remote, Status, Work, Wqe},
    wire::{Immediate, Notice},
    Event, Fault,
};

pub(super) struct Host<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) attrs: &'a QpAttrs,
    /// There is none before the QP is ready to receive.
    pub(super) link: Option<Link<'a>>,
    pub(super) ledger: &'a mut Ledger,
    /// Whether the packet being received ends a SEND.
    pub(super) in_last_packet: bool,
}

impl host::SendQueue for Host<'_> {
    fn wqe(&mut self, index: u32) -> Option<Wqe> {
        let wqe = self.endpoint.queues.send.lock().get(index)?;
        let remote = |remote: provider::Remote| Remote {
            address: remote.address,
            rkey: remote.key,
        };
        let notice = |notice| match notice {
            provider::Notice::Immediate(data) => Notice::Immediate(Immediate(data)),
            provider::Notice::Invalidate(key) => Notice::Invalidate(key),
        };
        Some(Wqe {
            work: match wqe.request.operation {
                Operation::Send(with) => Work::Send(with.map(notice)),
                Operation::Write(to, data) => Work::Write(remote(to), data.map(Immediate)),
                Operation::Read(from) => Work::Read(remote(from)),
                Operation::Invalidate(_) | Operation::Register(_) | Operation::Datagram { .. } => {
                    Work::Local
                }
            },
            length: wqe.length,
            fence: wqe.request.flags.fence,
            solicited: wqe.request.flags.solicited,
        })
    }

    fn gather(
        &mut self,
        index: u32,
        offset: u32,
        into: &mut [u8],
        replay: bool,
    ) -> Result<(), Status> {
        self.endpoint
            .gather(index, offset as usize, into, replay)
            .map_err(buffer_error)
    }

    fn scatter_read(&mut self, index: u32, offset: u32, data: &[u8]) -> Result<(), Status> {
        self.endpoint
            .scatter_read(index, offset as usize, data)
            .map_err(buffer_error)
    }

    fn execute_local(&mut self, index: u32) -> LocalOutcome {
        let queue = self.endpoint.queues.send.lock();
        let (key, grant) = match queue.get(index).map(|wqe| wqe.request.operation) {
            Some(Operation::Invalidate(key)) => (key, None),
            Some(Operation::Register(grant)) => (grant.key, Some(grant)),
            _ => return LocalOutcome::Failed(Status::LocalOperation),
        };
        // Earlier requests need the old registration until they complete, for retransmission.
        if queue.used_before(index, key) {
            return LocalOutcome::NotYet;
        }
        drop(queue);

        let keys = self.endpoint.keys();
        match grant.map_or_else(|| keys.invalidate(key), |grant| keys.register(grant)) {
            Ok(()) => LocalOutcome::Done,
            Err(_) => LocalOutcome::Failed(Status::MemoryManagement),
        }
    }

    fn complete_send(&mut self, _index: u32, status: Status) {
        if status != Status::Success {
            // A consumer that has seen the error must find that the QP flushes.
            self.endpoint.set_gates(provider::QpState::Error);
        }
        self.endpoint.complete_send(completion_status(status));
    }
}

impl host::ReceiveQueue for Host<'_> {
    fn claim_receive(&mut self) -> bool {
        // Nothing else takes from this queue, so the oldest receive stays ours.
        self.endpoint.next_receive().is_some()
    }

    fn scatter_receive(&mut self, offset: u32, data: &[u8]) -> Result<(), Status> {
        self.endpoint
            .scatter_receive(offset as usize, data, self.in_last_packet)
            .map_err(buffer_error)
    }

    fn complete_receive(&mut self, result: Result<Received, Status>) {
        let message = |received: Received| Message {
            length: received.length,
            extra: match received.notice {
                None => Extra::None,
                Some(Notice::Invalidate(key)) => Extra::Invalidated(key),
                Some(Notice::Immediate(data)) => Extra::Immediate {
                    data: data.0,
                    by_write: received.rdma_write,
                },
            },
            solicited: received.solicited,
        };
        self.endpoint
            .complete_receive(result.map(message).map_err(completion_status));
    }

    fn flush_receive(&mut self) -> bool {
        self.endpoint
            .complete_receive(Err(completion::Status::Flushed))
    }
}

impl host::Link for Host<'_> {
    type Frame = Frame;

    fn frame(&mut self, len: usize) -> Option<Frame> {
        self.link.as_mut()?.frame(len)
    }

    fn send(&mut self, frame: Frame) -> Result<(), host::Dropped> {
        self.link.as_mut().ok_or(host::Dropped)?.send(frame)
    }
}

impl host::Observer for Host<'_> {
    fn event(&mut self, event: Event) {
        self.endpoint.count(match event {
            Event::Established => return self.endpoint.events.raise(QpEvent::Established),
            Event::Fatal(fault) => return self.report(fault),
            Event::Retransmitted(psn) => {
                trace::retransmit(
                    &self.endpoint.port.name.get(),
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
            Event::Unexpected => Counter::UnexpectedPackets,
        });
    }
}

impl Host<'_> {
    fn report(&self, fault: Fault) {
        // The consumer hears of earlier completions first.
        self.endpoint.notify();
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
        self.endpoint.events.raise(event);
    }
}

fn buffer_error(status: completion::Status) -> Status {
    match status {
        completion::Status::LocalLength => Status::LocalLength,
        _ => Status::LocalProtection,
    }
}

fn completion_status(status: Status) -> completion::Status {
    use completion::Status as Wc;

    match status {
        Status::Success => Wc::Success,
        Status::LocalLength => Wc::LocalLength,
        Status::LocalOperation => Wc::LocalOperation,
        Status::LocalProtection => Wc::LocalProtection,
        Status::Flushed => Wc::Flushed,
        Status::MemoryManagement => Wc::MemoryManagement,
        Status::BadResponse => Wc::BadResponse,
        Status::LocalAccess => Wc::LocalAccess,
        Status::RemoteInvalidRequest => Wc::RemoteInvalidRequest,
        Status::RemoteAccess => Wc::RemoteAccess,
        Status::RemoteOperation => Wc::RemoteOperation,
        Status::RetryExceeded => Wc::RetryExceeded,
        Status::RnrRetryExceeded => Wc::RnrRetryExceeded,
    }
}
