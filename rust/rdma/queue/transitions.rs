// SPDX-License-Identifier: GPL-2.0

//! The transitions that a consumer asks for.

use super::{attrs::QpAttrs, pair::Queues};
use crate::memory::Attachment;
use verbs::{QpState, Status};

impl<A: Attachment> Queues<A> {
    /// Makes a valid transition. Consumers free their buffers soon after one to the error state, so
    /// whatever the provider has not flushed by then is flushed here.
    pub(crate) fn enter(&mut self, state: QpState, attrs: QpAttrs) {
        self.set(state, attrs);
        match state {
            QpState::Reset => self.discard_work(),
            QpState::Error => self.flush(),
            _ => {}
        }
    }

    fn flush(&self) {
        // Handlers may post more, which is left to the provider.
        let sends = self.send_queue().map_or(0, |queue| queue.len());
        let receives = self.receive_queue().map_or(0, |queue| queue.len());
        for _ in 0..sends {
            self.complete_send(Status::Flushed);
        }
        for _ in 0..receives {
            self.complete_receive(Err(Status::Flushed), None);
        }
        self.notify();
        self.raise_last_wqe();
    }
}
