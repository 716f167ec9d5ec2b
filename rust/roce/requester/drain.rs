// SPDX-License-Identifier: GPL-2.0

//! Finishing the WQEs that have begun, and beginning no other, while the QP is in SQD.

use super::reads::Reads;
use super::{Probe, Requester};
use crate::host::Host;
use crate::path::Step;
use crate::{Nanos, RtsConfig};

impl Requester {
    pub(crate) fn is_drained(&self) -> bool {
        self.acked == self.fresh && self.fresh.packet == 0
    }

    /// Takes other limits, while it is drained.
    pub(crate) fn reconfigure(&mut self, config: &RtsConfig) {
        self.timers.reconfigure(config);
        self.reads = Reads::new(config.max_rd_atomic);
    }

    /// Takes the place of beginning the next WQE.
    #[cold]
    pub(super) fn drain(&mut self, now: Nanos, host: &mut impl Host) -> Step {
        if self.unacked() == 0 {
            // They run if that WQE has been waiting for a frame, and would fail it.
            self.timers.progressed(now, false);
            return Step::Idle;
        }
        if self.unasked == 0 {
            return Step::Idle;
        }
        // The last WRITE has left it to that WQE to ask for an ACK.
        let step = self.send_probe(now, host, Probe::Newest);
        if step == Step::Worked {
            self.unasked = 0;
        }
        step
    }
}
