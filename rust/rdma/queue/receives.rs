// SPDX-License-Identifier: GPL-2.0

//! How a transport serves the receive queue.

use super::{
    completion::{Completion, Opcode, Origin},
    pair::Queues,
};
use crate::{bindings, memory::Attachment};
use verbs::{Data, Notice, QpState, Received, Status};

impl<A: Attachment> Queues<A> {
    /// Returns the size of the oldest receive. One from an SRQ is this QP's from then on.
    pub fn next_receive(&self) -> Option<u32> {
        if let (Some(srq), true) = (&self.srq, self.state().is_receiving()) {
            srq.give_receive(&self.posting.recv);
        }
        self.received.locate(&*self.receive_queue()?)
    }

    /// Returns how many receives the QP has, leaving out those that are still an SRQ's.
    pub fn receive_count(&self) -> u32 {
        self.receive_queue().map_or(0, |queue| queue.len())
    }

    /// Stores the next part of a message, which may be its `last`, in the oldest receive.
    pub fn scatter_receive(&self, offset: u32, data: Data<'_>, last: bool) -> Result<(), Status> {
        let queue = || self.receive_queue();
        // SAFETY: Each entry is a receive.
        unsafe { self.scatter(queue, &self.received, offset, data, last) }.map(drop)
    }

    /// Has the oldest receive filled from its start again, since its message was dropped.
    pub fn restart_receive(&self) {
        self.received.finish();
    }

    /// Completes the oldest receive, and returns whether there was one. An error ends any QP but
    /// number 1.
    ///
    /// The receive fails if the message cannot be true: the QP is not receiving, or the message
    /// claims bytes that have not just been stored, or a key that the peer may not revoke.
    pub fn complete_receive(
        &self,
        result: Result<Received, Status>,
        origin: Option<Origin>,
    ) -> bool {
        let queue = self.posted_receives.try_borrow_mut().ok();
        let Some(ticket) = queue.and_then(|mut queue| queue.pop()) else {
            return false;
        };
        let (written, stored) = (self.written.take().length, self.received.finish());
        let checked = match result {
            Ok(message) => self.check(message, written, stored),
            Err(Status::Success) => Err(Status::LocalOperation),
            Err(status) => Err(status),
        };
        let (message, opcode) = checked.unwrap_or((Received::default(), Opcode::Receive));
        let status = checked.err().unwrap_or(Status::Success);
        let completion = Completion {
            length: message.length,
            notice: message.notice,
            origin: origin.filter(|_| checked.is_ok()),
            ..Completion::new(ticket, self.id, status, opcode)
        };
        self.report(&self.receives, completion, message.solicited);
        true
    }

    fn check(
        &self,
        message: Received,
        written: u32,
        stored: u32,
    ) -> Result<(Received, Opcode), Status> {
        let is_connected = self.posting.caps.kind.is_connected();
        let (opcode, longest) = match message.notice {
            _ if !self.state().is_receiving() => return Err(Status::Flushed),
            // Whatever was revoked earlier may be live again.
            Some(Notice::Invalidate(key)) if self.invalidate_for_peer(key).is_err() => {
                return Err(Status::LocalAccess)
            }
            Some(Notice::Immediate(_)) if message.rdma_write && is_connected => {
                (Opcode::ReceiveOfWrite, written)
            }
            _ => (Opcode::Receive, stored),
        };
        if message.length > longest {
            return Err(Status::LocalLength);
        }
        Ok((message, opcode))
    }

    /// Tells the consumer of a QP that has failed by itself that it is done with its SRQ.
    pub fn report_last_wqe(&self) {
        if self.state() == QpState::Error && self.unraised.get() != 0 {
            self.raise_last_wqe();
        }
    }

    pub(super) fn raise_last_wqe(&self) {
        if self.srq.is_some()
            && self.receive_queue().is_some_and(|queue| queue.len() == 0)
            && !self.reported_last_wqe.replace(true)
        {
            self.consumer.raise(bindings::IB_EVENT_QP_LAST_WQE_REACHED);
        }
    }
}
