// SPDX-License-Identifier: GPL-2.0

//! A QP's state and its transitions, which only its worker and `ib_modify_qp` touch.

use super::{endpoint::Endpoint, gsi, rc::Rc, worker::Unwoken, Worker};
use kernel::{prelude::*, sync::Arc};
use rdma::provider::{QpAttrs, QpChange, QpEvent, QpKind, QpState};
use roce::Nanos;

/// The most packets that one run receives, and the most that it sends.
pub(super) const BUDGET: u32 = 128;

/// When a worker should run again, if nothing wakes it first.
pub(super) enum Next {
    Wait,
    WaitUntil(Nanos),
    Again,
}

pub(super) struct Context {
    attrs: QpAttrs,
    endpoint: Endpoint,
    /// The GSI QP has no connection.
    rc: Option<Rc>,
}

impl Context {
    pub(super) fn new(kind: QpKind, endpoint: Endpoint) -> Self {
        Self {
            attrs: QpAttrs::default(),
            rc: (kind == QpKind::Rc).then(|| Rc::new(&endpoint)),
            endpoint,
        }
    }

    pub(super) fn attrs(&self) -> QpAttrs {
        self.attrs
    }

    pub(super) fn modify(&mut self, change: &QpChange<'_>) -> Result {
        self.enter(change.apply(&self.attrs)?)
    }

    fn enter(&mut self, next: QpAttrs) -> Result {
        if next.state == QpState::Reset {
            self.endpoint.set_gates(next.state);
            self.endpoint.discard_work();
        }
        if let Some(rc) = &mut self.rc {
            rc.enter(&next, &self.endpoint)?;
        }
        self.endpoint.set_gates(next.state);
        self.attrs = next;
        Ok(())
    }

    fn enter_error(&mut self) {
        let mut attrs = self.attrs;
        attrs.state = QpState::Error;
        // No transition to the error state is refused.
        let _ = self.enter(attrs);
    }

    /// Fails a connected QP whose network device has gone.
    pub(super) fn cut_off(&mut self) {
        if self.rc.is_some() && matches!(self.attrs.state, QpState::Rtr | QpState::Rts) {
            self.enter_error();
            self.endpoint
                .report_failure(fmt!("its network device has gone"));
            self.endpoint.events.raise(QpEvent::Fatal);
        }
    }

    /// Does a bounded amount of whatever there is to do.
    pub(super) fn run(&mut self, worker: &Arc<Worker>, now: Nanos) -> (Next, Option<Unwoken>) {
        let (next, peer) = match &mut self.rc {
            Some(rc) => rc.run(&self.endpoint, &self.attrs, worker, now),
            None => (gsi::run(&self.endpoint, &self.attrs, worker, now), None),
        };
        self.endpoint.notify();
        if self.attrs.state == QpState::Error {
            self.endpoint.report_last_wqe();
        }
        let overflowed = self.endpoint.take_lost_completion();
        let failed = self.rc.as_ref().is_some_and(Rc::has_failed);
        if self.attrs.state == QpState::Error || !(failed || overflowed) {
            return (next, peer);
        }

        self.enter_error();
        if !failed {
            self.endpoint.report_failure(fmt!("its CQ has overflowed"));
        }
        if overflowed {
            self.endpoint.events.raise(QpEvent::Fatal);
        }
        // Receives posted before the gate changed did not wake the worker.
        (Next::Again, peer)
    }
}
