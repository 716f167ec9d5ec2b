// SPDX-License-Identifier: GPL-2.0

//! What round trips say about the queue on the path.

use super::round_trip::Timing;
use crate::Nanos;

/// One, in the fractions that [`Delay::unqueued`] returns.
pub(super) const WHOLE: u32 = 256;

/// A queue that stands at more than this many nanoseconds is too long. It is beyond what batches
/// and the scheduler add to several round trips in a row.
const LONG_QUEUE: u32 = 10_000_000;
/// The samples in a row that make a queue a standing one.
const STANDING: u8 = 4;
/// The sample after those that shows what came of a smaller window.
const VERDICT: u8 = STANDING + 2;

/// What the window should do about a standing queue.
pub(super) enum Advice {
    Yield,
    /// Yielding did not shorten the queue, so it is others who fill it.
    TakeBack,
}

/// All times are in nanoseconds, and saturate.
pub(super) struct Delay {
    /// The shortest round trip, which is taken to have met no queue. Zero before the first sample.
    base: u32,
    /// What the latest round trip took beyond that.
    queue: u32,
    /// The same, when packets were last lost.
    queue_at_loss: u32,
    /// The longest queue that the window need not yield to.
    tolerated: u32,
    /// The samples in a row that were longer.
    excesses: u8,
}

impl Delay {
    pub(super) fn new() -> Self {
        Self {
            base: 0,
            queue: 0,
            queue_at_loss: 0,
            tolerated: LONG_QUEUE,
            excesses: 0,
        }
    }

    /// Tells whether an answer after `time` must have been on its way already.
    pub(super) fn is_too_soon(&self, time: Nanos) -> bool {
        time < Nanos::from(self.base / 2)
    }

    #[inline]
    pub(super) fn sample(&mut self, time: Nanos, timing: Timing) -> Option<Advice> {
        let time = u32::try_from(time).unwrap_or(u32::MAX);
        if self.base == 0 || (time < self.base && timing != Timing::AtLeast) {
            self.base = time;
        }
        if timing == Timing::AtMost {
            return None;
        }
        self.queue = time.saturating_sub(self.base);
        if self.queue < LONG_QUEUE / 2 {
            (self.tolerated, self.excesses) = (LONG_QUEUE, 0);
            return None;
        }
        self.watch_queue()
    }

    fn watch_queue(&mut self) -> Option<Advice> {
        let is_excess = self.queue > self.tolerated;
        if self.excesses < STANDING && !is_excess {
            self.excesses = 0;
            return None;
        }
        self.excesses = self.excesses.saturating_add(1);
        match self.excesses {
            // A quarter less takes an eighth off the queue if half of that is ours.
            STANDING => {
                self.tolerated = self.queue.saturating_sub(self.queue / 8);
                Some(Advice::Yield)
            }
            VERDICT if is_excess => {
                (self.tolerated, self.excesses) = (self.queue.saturating_mul(2), 0);
                Some(Advice::TakeBack)
            }
            VERDICT => {
                (self.tolerated, self.excesses) = (LONG_QUEUE, 0);
                None
            }
            _ => None,
        }
    }

    /// Notes loss or a mark, after which a change in the queue says nothing about yielding.
    pub(super) fn congested(&mut self) {
        self.queue_at_loss = self.queue;
        self.excesses = 0;
    }

    /// Returns the part of the round trip that is not spent in queues.
    pub(super) fn unqueued(&self) -> u32 {
        let (base, queue) = (u64::from(self.base), u64::from(self.queue));
        let part = base
            .saturating_mul(WHOLE.into())
            .checked_div(base.saturating_add(queue));
        part.map_or(WHOLE, |part| part as u32)
    }

    /// Tells whether the queue is at least two thirds of what it was when packets were last lost.
    pub(super) fn is_near_loss(&self) -> bool {
        self.queue > self.queue_at_loss.saturating_sub(self.queue_at_loss / 3)
    }
}
