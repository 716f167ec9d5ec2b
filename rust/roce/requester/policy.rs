// SPDX-License-Identifier: GPL-2.0

//! How far the window shrinks for each sign of congestion, and how fast it then grows.
//!
//! It shrinks by the part of the round trip that was spent in queues. That empties the queue
//! without idling the link, and loss that comes with no queue costs little. It grows gently while
//! the queue is about to overflow again, the more so the more a loss wastes. Otherwise it grows
//! briskly, to hold its own against TCP. The numbers come from the simulated bottleneck, and from
//! Linux's own TCP in the benchmark.

use super::delay::WHOLE;

/// One PSN, in the unit of the window's size.
pub(super) const PSN: u32 = 64;

/// The most growth in a round.
const LONGEST_STEP: u32 = PSN * 5 / 2;
/// Loss beyond this rate, about 5%, is congestion even with no sign of a queue.
const RANDOM_LOSS: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    /// A request was lost, and only the gap is sent again.
    Gap,
    /// A READ response was lost, so later READs are fetched anew.
    ReadGap,
    /// A request was lost, and the peer has discarded those after it.
    Discard,
    /// A packet was marked.
    Mark,
}

impl Sign {
    /// Tells whether packets that had arrived are sent again.
    pub(super) fn is_wasteful(self) -> bool {
        matches!(self, Self::ReadGap | Self::Discard)
    }

    /// Returns the part of the window to keep. It and the arguments are fractions of [`WHOLE`].
    pub(super) fn kept(self, unqueued: u32, loss_rate: u32) -> u32 {
        // A queue that is nearly all of the round trip cannot run dry, and TCP needs the room.
        let is_deep = unqueued < WHOLE / 32;
        let (least, most) = match self {
            Self::Gap if is_deep => (WHOLE / 2, WHOLE - 1),
            Self::Gap => (WHOLE * 11 / 16, WHOLE - 1),
            Self::ReadGap if is_deep => (WHOLE * 9 / 16, WHOLE * 7 / 8),
            Self::ReadGap | Self::Discard => (WHOLE * 11 / 16, WHOLE * 7 / 8),
            Self::Mark => (WHOLE / 2, WHOLE * 7 / 8),
        };
        let excess = loss_rate.saturating_sub(RANDOM_LOSS).saturating_mul(2);
        let bearable = WHOLE.saturating_sub(excess).max(WHOLE / 2);
        unqueued.max(least).min(most).min(bearable)
    }

    /// Returns what a window of `psns` gains in a round, in the unit of [`PSN`].
    ///
    /// A small window gains less, or many flows would overflow their queue in every round.
    pub(super) fn step(self, psns: u32, gently: bool) -> u32 {
        let square = psns.saturating_mul(psns);
        let step = match (self, gently) {
            (Self::Mark, _) => PSN,
            (Self::Gap, true) => psns.saturating_mul(PSN / 32).min(PSN),
            (Self::ReadGap, true) => (square / 16).max(PSN / 16),
            (Self::Discard, true) => (square / 24).max(psns / 2),
            (Self::Gap | Self::ReadGap, false) => psns.saturating_mul(PSN / 8),
            (Self::Discard, false) => (square / 4).max(psns.saturating_mul(PSN / 16)),
        };
        step.clamp(PSN / 32, LONGEST_STEP)
    }
}
