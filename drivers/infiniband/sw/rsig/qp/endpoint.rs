// SPDX-License-Identifier: GPL-2.0

//! The consumer's side of a QP, as any transport uses it: buffers, completions and events.

use super::{
    backoff::Backoff,
    queue::{Gate, Queues, WorkQueue, Wqe},
    Srq,
};
use crate::{
    counters::Counter,
    cq::{Cq, Notification},
    device::Device,
    mr::{Keys, Pd},
    port::Port,
};
use core::cell::Cell;
use kernel::{fmt::Arguments, prelude::*, sync::Arc};
use rdma::{
    access::Access,
    compat::SpinLockIrq,
    completion::{Completion, Extra, Opcode, Status},
    log,
    provider::{QpEvent, QpEvents, QpInit, QpState},
    trace,
};

/// A CQ, as one queue fills it.
struct Outlet {
    cq: Cq,
    held: Cell<Option<Notification>>,
}

impl Outlet {
    fn new(cq: &Cq) -> Self {
        Self {
            cq: cq.clone(),
            held: Cell::new(None),
        }
    }

    fn notify(&self) {
        if let Some(notification) = self.held.take() {
            self.cq.notify(notification);
        }
    }
}

pub(super) struct Endpoint {
    pub(super) port: Arc<Port>,
    pub(super) number: u32,
    pub(super) queues: Arc<Queues>,
    pub(super) events: QpEvents,
    pub(super) backoff: Backoff,
    pd: Pd,
    sends: Outlet,
    receives: Outlet,
    srq: Option<Srq>,
    reported_last_wqe: Cell<bool>,
    lost_completion: Cell<bool>,
}

impl Endpoint {
    pub(super) fn new(
        port: Arc<Port>,
        pd: Pd,
        number: u32,
        queues: Arc<Queues>,
        init: QpInit<'_, Device>,
    ) -> Self {
        Self {
            port,
            number,
            queues,
            events: init.events,
            backoff: Backoff::default(),
            pd,
            sends: Outlet::new(init.send_cq),
            receives: Outlet::new(init.recv_cq),
            srq: init.srq.cloned(),
            reported_last_wqe: Cell::new(false),
            lost_completion: Cell::new(false),
        }
    }

    pub(super) fn keys(&self) -> Keys<'_> {
        Keys {
            port: &self.port,
            pd: self.pd,
        }
    }

    pub(super) fn count(&self, counter: Counter) {
        self.port.counters.count(counter);
    }

    /// Makes known why the QP has entered the error state by itself.
    pub(super) fn report_failure(&self, cause: Arguments<'_>) {
        let (device, number) = (self.port.name.get(), self.number);
        self.count(Counter::QpErrors);
        trace::qp_error(&device, number, cause);
        log::warn(fmt!("{device}: QP {number:#x} has failed: {cause}"));
    }

    /// Makes posts behave as `state` demands.
    pub(super) fn set_gates(&self, state: QpState) {
        let (send, recv) = match state {
            QpState::Reset => (Gate::Closed, Gate::Closed),
            QpState::Init | QpState::Rtr => (Gate::Closed, Gate::Open),
            QpState::Rts => (Gate::Open, Gate::Open),
            QpState::Error => (Gate::Flushing, Gate::Flushing),
        };
        self.queues.send.lock().gate = send;
        self.queues.recv.lock().gate = recv;
    }

    /// Forgets all work requests, and the completions that are not yet polled.
    pub(super) fn discard_work(&self) {
        self.queues.send.lock().clear();
        self.queues.recv.lock().clear();
        self.sends.cq.forget(self.events.id());
        self.receives.cq.forget(self.events.id());
        self.reported_last_wqe.set(false);
    }

    /// Fills `payload` from `offset` of the buffer of send `index`.
    pub(super) fn gather(
        &self,
        index: u32,
        mut offset: usize,
        mut payload: &mut [u8],
        replay: bool,
    ) -> Result<(), Status> {
        while !payload.is_empty() {
            let piece = self.queues.send.lock().piece(index, offset);
            let piece = piece.ok_or(Status::LocalProtection)?;
            let (part, rest) = payload.split_at_mut(piece.length.min(payload.len()));
            self.keys()
                .read(piece.key, Access::LOCAL_READ, piece.address, part, replay)
                .map_err(|_| Status::LocalProtection)?;
            offset += part.len();
            payload = rest;
        }
        Ok(())
    }

    /// Stores a part of the response to send `index`.
    pub(super) fn scatter_read(
        &self,
        index: u32,
        offset: usize,
        payload: &[u8],
    ) -> Result<(), Status> {
        // A READ fills its buffer, so the end of each SGE marks the last bytes.
        self.scatter(&self.queues.send, |_| index, offset, payload, false)
    }

    /// Stores a part of a message, which may be its `last`, in the oldest receive.
    pub(super) fn scatter_receive(
        &self,
        offset: usize,
        payload: &[u8],
        last: bool,
    ) -> Result<(), Status> {
        self.scatter(&self.queues.recv, WorkQueue::oldest, offset, payload, last)
    }

    fn scatter<T: Copy + Default>(
        &self,
        queue: &SpinLockIrq<WorkQueue<T>>,
        entry: impl Fn(&WorkQueue<T>) -> u32,
        mut offset: usize,
        mut payload: &[u8],
        last: bool,
    ) -> Result<(), Status> {
        while !payload.is_empty() {
            let (piece, pd) = {
                let queue = queue.lock();
                let index = entry(&queue);
                if offset + payload.len() > queue.get(index).map_or(0, |wqe| wqe.length as usize) {
                    return Err(Status::LocalLength);
                }
                (queue.piece(index, offset), queue.pd)
            };
            let piece = piece.ok_or(Status::LocalProtection)?;
            let keys = Keys { pd, ..self.keys() };
            let (part, rest) = payload.split_at(piece.length.min(payload.len()));
            let last = last || part.len() == piece.length;
            keys.write(piece.key, Access::LOCAL_WRITE, piece.address, part, last)
                .map_err(|_| Status::LocalProtection)?;
            offset += part.len();
            payload = rest;
        }
        Ok(())
    }

    /// Returns the oldest receive. One from an SRQ is this QP's from then on.
    pub(super) fn next_receive(&self) -> Option<Wqe<()>> {
        if let Some(srq) = &self.srq {
            srq.give_receive(&self.queues.recv);
        }
        let queue = self.queues.recv.lock();
        queue.get(queue.oldest())
    }

    /// Completes the oldest send. Returns whether there was one.
    pub(super) fn complete_send(&self, status: Status) -> bool {
        let Some(wqe) = self.queues.send.lock().pop() else {
            return false;
        };
        if wqe.request.flags.signaled || status != Status::Success {
            let completion = Completion {
                id: wqe.id,
                qp: self.events.id(),
                status,
                opcode: wqe.request.operation.opcode(),
                length: wqe.length,
                extra: Extra::None,
            };
            self.report(&self.sends, completion, false);
        }
        true
    }

    /// Completes the oldest receive. Returns whether there was one.
    pub(super) fn complete_receive(&self, result: Result<Message, Status>) -> bool {
        let Some(wqe) = self.queues.recv.lock().pop() else {
            return false;
        };
        let message = result.unwrap_or_default();
        let completion = Completion {
            id: wqe.id,
            qp: self.events.id(),
            status: result.err().unwrap_or(Status::Success),
            opcode: Opcode::Receive,
            length: message.length,
            extra: message.extra,
        };
        self.report(&self.receives, completion, message.solicited);
        true
    }

    /// Tells the consumer of a QP in the error state, once, that it is done with its SRQ.
    pub(super) fn report_last_wqe(&self) {
        if self.srq.is_some()
            && self.queues.recv.lock().len() == 0
            && !self.reported_last_wqe.replace(true)
        {
            self.events.raise(QpEvent::LastWqeReached);
        }
    }

    fn report(&self, outlet: &Outlet, completion: Completion, solicited: bool) {
        match outlet.cq.push(completion, solicited) {
            Ok(None) => {}
            Ok(Some(notification)) => {
                // One is still held if the consumer has armed the CQ again meanwhile.
                outlet.notify();
                outlet.held.set(Some(notification));
            }
            Err(_) => {
                self.count(Counter::CqOverflows);
                self.lost_completion.set(true);
            }
        }
    }

    /// Calls the handlers of the CQs that have got completions, as each run must before it ends.
    /// A handler starts a softirq or a task, so each call should cover several completions.
    pub(super) fn notify(&self) {
        self.sends.notify();
        self.receives.notify();
    }

    /// Returns whether a CQ has overflowed since the last call.
    pub(super) fn take_lost_completion(&self) -> bool {
        self.lost_completion.take()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.discard_work();
    }
}

/// A message that has filled a receive.
#[derive(Clone, Copy, Default)]
pub(super) struct Message {
    pub(super) length: u32,
    pub(super) extra: Extra,
    pub(super) solicited: bool,
}
