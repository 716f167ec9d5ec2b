// SPDX-License-Identifier: GPL-2.0

//! The gap that is being filled, and what earlier ones have shown about the path and the peer.

use super::cursor::Cursor;
use crate::wire::Psn;

/// The most PSNs to repeat in a round. It covers a whole buffer of the peer's network stack.
const LONGEST_RUN: u8 = 64;
/// The most losses that go back N before the peer is tried again.
const LONGEST_DISTRUST: u8 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Off,
    /// Nothing has been repeated yet.
    Due,
    Sending,
    Sent,
}

pub(super) struct Repair {
    pub(super) phase: Phase,
    /// The packet to repeat next.
    pub(super) at: Cursor,
    /// The PSN after the last to repeat.
    pub(super) end: Psn,
    /// Packets from `end` on were in flight when it began.
    pub(super) is_partial: bool,
    /// The latest loss did not go back N.
    pub(super) is_selective: bool,
    /// `next` has gone back since, at least to the end of the oldest WQE.
    pub(super) has_gone_back: bool,
    /// A packet that seemed lost was only late.
    pub(super) has_seen_late: bool,
    /// How many PSNs a round repeats.
    pub(super) run: u8,
    /// How many losses go back N when the peer is next seen to discard, and how many still do.
    pub(super) penalty: u8,
    pub(super) distrust: u8,
}

impl Repair {
    pub(super) fn new(start: Cursor) -> Self {
        Self {
            phase: Phase::Off,
            at: start,
            end: start.psn,
            is_partial: false,
            is_selective: false,
            has_gone_back: false,
            has_seen_late: false,
            run: 1,
            penalty: 1,
            distrust: 0,
        }
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.phase != Phase::Off
    }

    #[inline]
    pub(super) fn has_packets(&self) -> bool {
        matches!(self.phase, Phase::Due | Phase::Sending)
    }

    /// Tells whether `psn`, which is unacknowledged, is being repeated.
    pub(super) fn covers(&self, psn: Psn) -> bool {
        self.is_on() && psn.is_before(self.end)
    }

    pub(super) fn suspect(&mut self) {
        self.distrust = self.penalty;
        self.penalty = self.penalty.saturating_mul(4).min(LONGEST_DISTRUST);
    }

    /// Returns how many PSNs to repeat for a NAK, up to `most`.
    pub(super) fn next_run(&mut self, is_repeat: bool, most: u32) -> u32 {
        if self.is_on() && !is_repeat {
            let factor = if self.run < 4 { 2 } else { 4 };
            self.run = self.run.saturating_mul(factor).min(LONGEST_RUN);
        }
        self.run = u32::from(self.run).min(most) as u8;
        self.run.into()
    }

    /// Tells whether the peer has answered the repeated packets, and none behind them.
    #[inline]
    pub(super) fn has_stopped_at(&self, oldest: Psn) -> bool {
        self.phase == Phase::Sent && self.is_partial && oldest == self.end
    }
}
