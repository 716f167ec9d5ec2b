// SPDX-License-Identifier: GPL-2.0

//! One run of a QP, and what it makes of a failure.

use super::clock::Clock;
use crate::{
    diag::Counter,
    mr_counter::Binding,
    net::{Job, Turn},
    transport::{Endpoint, Next, Queues, Transport},
};
use kernel::prelude::*;
use rdma::queue::{QpAttrs, QpEvent, QpKind, QpLock};
use verbs::QpState;

/// Enough for the deepest send queue. Handlers that post again could keep one from ever emptying.
const MOST_FLUSH_RUNS: u32 = 256;

/// What a QP's lock protects, besides its queues.
pub(crate) struct Context {
    clock: Clock,
    transport: Transport,
    endpoint: Endpoint,
}

impl Context {
    pub(crate) fn new(kind: QpKind, endpoint: Endpoint) -> Result<Self> {
        Ok(Self {
            clock: Clock::new(),
            transport: Transport::new(kind)?,
            endpoint,
        })
    }

    /// Prepares for a transition that the consumer asks for. The QP is woken after it.
    pub(crate) fn enter(&mut self, queues: &Queues, state: QpState, attrs: &QpAttrs) -> Result {
        if state == QpState::Error {
            // A card would by now have sent what is posted, and taken the ACKs that have arrived.
            // Consumers send a last message, and disconnect at once.
            if self.transport.is_connected(queues) {
                self.run(queues);
            }
            // This flushes with the quirks, and settles the counters.
            queues.enter_error();
            for _ in 0..MOST_FLUSH_RUNS {
                self.run(queues);
                if queues.send(queues.oldest_send()).is_none() {
                    break;
                }
            }
        }
        self.transport.enter(queues, state, attrs)
    }

    fn cut_off(&mut self, queues: &Queues) {
        if self.transport.is_connected(queues) {
            queues.enter_error();
            self.endpoint
                .report_failure(fmt!("its network device has gone"));
            queues.raise(QpEvent::Fatal);
        }
    }

    fn run(&mut self, queues: &Queues) -> Turn {
        let mailbox = &self.endpoint.sender.mailbox;
        mailbox.hold_wakes();
        let was_flushing = queues.state() == QpState::Error;
        let (mut next, peer) = self.transport.run(&self.endpoint, queues, self.clock.now());
        queues.notify();
        let lost = queues.take_lost_completions();
        self.endpoint
            .diag()
            .counters
            .add(Counter::CqOverflows, lost.into());

        if was_flushing {
            queues.report_last_wqe();
        } else if lost > 0 || queues.state() == QpState::Error {
            self.fail(queues, lost > 0);
            // Receives that were posted before the failure did not wake the QP.
            next = Next::Again;
        }
        if let Next::WaitUntil(deadline) = next {
            self.clock.wake_by(mailbox, deadline);
        }
        let again = matches!(next, Next::Again);
        Turn { again, peer }
    }

    fn fail(&self, queues: &Queues, overflowed: bool) {
        if queues.state() != QpState::Error {
            queues.enter_error();
            self.endpoint.report_failure(fmt!("its CQ has overflowed"));
        }
        if overflowed {
            queues.raise(QpEvent::Fatal);
        }
    }
}

/// Runs a QP for its mailbox.
pub(crate) struct Worker(pub(crate) QpLock<Binding, Context>);

impl Job for Worker {
    fn run(&self) -> Option<Turn> {
        self.0.with(Context::run)
    }

    fn try_run(&self) -> Option<Turn> {
        self.0.try_with(Context::run)
    }

    fn cut_off(&self) {
        self.0.with(Context::cut_off);
    }
}
