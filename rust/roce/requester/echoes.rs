// SPDX-License-Identifier: GPL-2.0

//! Telling when the ACK of a probe proves loss.
//!
//! A responder answers in order. So by the ACK of a probe, everything sent before that probe has
//! been answered, or never will be. But an ACK does not say which probe it echoes, and that of an
//! older one says nothing about newer requests. So older probes are counted off first. Counting too
//! many only costs a further probe.

use crate::wire::Psn;

pub(super) enum Echo {
    ShowsLoss,
    /// It was counted off as an older probe's, whose own echo may have been lost.
    MayShowLoss,
}

#[derive(Default)]
struct Probes {
    unanswered: u8,
    /// The end of the PSNs that were sent before the last of them.
    horizon: Psn,
}

#[derive(Default)]
pub(super) struct Echoes {
    older: Probes,
    /// These all have the same horizon.
    latest: Probes,
}

impl Echoes {
    pub(super) fn are_due(&self) -> bool {
        self.latest.unanswered > 0
    }

    /// Notes a probe that follows the PSNs before `horizon`, and that an ACK will answer.
    pub(super) fn expect(&mut self, horizon: Psn) {
        if self.latest.horizon != horizon {
            self.outdate();
        }
        self.latest = Probes {
            unanswered: self.latest.unanswered.saturating_add(1),
            horizon,
        };
    }

    /// Notes that the probes so far say nothing about what is sent next.
    pub(super) fn outdate(&mut self) {
        let (older, latest) = (&mut self.older, core::mem::take(&mut self.latest));
        if latest.unanswered > 0
            && (older.unanswered == 0 || older.horizon.is_before(latest.horizon))
        {
            older.horizon = latest.horizon;
        }
        older.unanswered = older.unanswered.saturating_add(latest.unanswered);
    }

    /// Notes an ACK that left `oldest` unacknowledged as before, and tells what it says of that.
    pub(super) fn take(&mut self, oldest: Psn) -> Option<Echo> {
        let probed = self.are_due() && oldest.is_before(self.latest.horizon);
        let (probes, echo) = match self.older.unanswered {
            0 => (&mut self.latest, Echo::ShowsLoss),
            _ => (&mut self.older, Echo::MayShowLoss),
        };
        probes.unanswered = probes.unanswered.saturating_sub(1);
        probed.then_some(echo)
    }

    /// Notes that `oldest` has moved. No echo comes after the answer to a later request.
    #[inline]
    pub(super) fn progressed(&mut self, oldest: Psn) {
        for probes in [&mut self.older, &mut self.latest] {
            if probes.horizon.is_before(oldest) {
                probes.unanswered = 0;
            }
        }
    }
}
