// SPDX-License-Identifier: GPL-2.0

//! Estimating how long an answer takes, by timing one request at a time.

use crate::wire::Psn;
use crate::Nanos;
use core::num::NonZeroU64;

/// A sample moves the mean by this part of the difference.
const MEAN_GAIN: Nanos = 8;
/// The deviation rises faster than it falls, so that one slow answer excuses the next.
const RISING_GAIN: Nanos = 4;
const FALLING_GAIN: Nanos = 64;

/// Covers the scheduler's delays, and is all there is to go by before the first sample.
pub(super) const SHORTEST_PATIENCE: Nanos = 4_000_000;
/// After loss, a needless probe costs less than waiting for the scheduler would.
const SHORTEST_LOSSY_MARGIN: Nanos = 200_000;
/// Far beyond any path. It limits the harm of a peer that once stalled for minutes.
const LONGEST_PATIENCE: Nanos = 8_000_000_000;

#[derive(Clone, Copy)]
struct Timed {
    psn: Psn,
    sent_at: Nanos,
    /// An earlier copy is believed lost.
    is_repeat: bool,
    /// When a probe last repeated a request, whose answer would look like this one's.
    repeated_at: Option<Nanos>,
}

/// What the time until an answer says about the round trip.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Exact,
    /// The request was a repeat, and the answer may be that of the original.
    AtLeast,
    /// The answer may be that of a probe.
    AtMost,
}

#[derive(Default)]
pub(super) struct RoundTrip {
    /// Zero before the first sample.
    mean: Nanos,
    deviation: Nanos,
    /// A wait that gave no sample, and stands in for one until the next.
    unsampled: Nanos,
    /// The wait for the last request that was timed, if a probe may have drawn its answer.
    doubted: Option<NonZeroU64>,
    /// How many such answers have come in a row.
    doubts: u8,
    timed: Option<Timed>,
}

impl RoundTrip {
    /// Notes a request that asks for an answer, and of which the peer has no earlier copy.
    #[inline]
    pub(super) fn sent(&mut self, now: Nanos, psn: Psn, is_repeat: bool) {
        self.timed.get_or_insert(Timed {
            psn,
            sent_at: now,
            is_repeat,
            repeated_at: None,
        });
    }

    /// Notes a request that the peer may have had before.
    pub(super) fn repeated(&mut self, now: Nanos) {
        if let Some(timed) = &mut self.timed {
            timed.repeated_at = Some(now);
        }
    }

    /// Notes that the peer has missed or refused a request, which explains any wait.
    pub(super) fn abandon(&mut self) {
        (self.timed, self.unsampled, self.doubted, self.doubts) = (None, 0, None, 0);
    }

    /// Notes that all PSNs before `end` are acknowledged.
    ///
    /// Returns how long the timed request has waited, if it is among them.
    #[inline]
    pub(super) fn answered(&mut self, now: Nanos, end: Psn) -> Option<(Nanos, Timing)> {
        let timed = self.timed?;
        let waited = now.saturating_sub(timed.sent_at);
        // Whichever copy is answered, the round trip is at least this.
        let at_least = timed.repeated_at.map(|at| now.saturating_sub(at));
        let slow = at_least.filter(|&at_least| at_least > self.patience(false));
        if !timed.psn.is_before(end) {
            // It is queued behind what is being answered, and the queue may outgrow the estimate.
            if at_least.is_none() || slow.is_some() {
                self.unsampled = self.unsampled.max(waited);
            }
            return None;
        }
        self.timed = None;
        if at_least.is_none() {
            self.sample(waited);
            let timing = if timed.is_repeat {
                Timing::AtLeast
            } else {
                Timing::Exact
            };
            return Some((waited, timing));
        }
        if let Some(at_least) = slow {
            self.sample(at_least);
        }
        // A prompt answer to a probe suggests loss. But unless a slower path makes us wait longer,
        // every request is probed, and there is never a sample again.
        // One that took the usual time is excused once more, as two losses in a row do happen.
        let usual = at_least.is_some_and(|time| time.abs_diff(self.mean) <= self.mean / 2);
        self.doubts = self.doubts.saturating_add(1);
        if slow.is_some() || self.doubts >= if usual { 3 } else { 2 } {
            self.unsampled = waited;
        }
        self.doubted = NonZeroU64::new(waited);
        (!timed.is_repeat).then_some((waited, Timing::AtMost))
    }

    /// Notes a second answer, which shows that the first was not the probe's.
    pub(super) fn answered_again(&mut self) {
        if let Some(waited) = self.doubted {
            self.sample(waited.get());
        }
    }

    /// Returns the silence after which an answer is overdue. Recent loss shortens it.
    #[inline]
    pub(super) fn patience(&self, lossy: bool) -> Nanos {
        let expected = self.mean.max(self.unsampled);
        let mut least = SHORTEST_PATIENCE.saturating_sub(expected);
        if lossy && self.mean > 0 {
            least = least.min(expected.saturating_mul(2).max(SHORTEST_LOSSY_MARGIN));
        }
        let margin = self
            .deviation
            .saturating_mul(4)
            .max(expected / 4)
            .max(least);
        expected
            .saturating_add(if lossy { margin / 2 } else { margin })
            .min(LONGEST_PATIENCE)
    }

    #[inline]
    fn sample(&mut self, sample: Nanos) {
        (self.unsampled, self.doubted, self.doubts) = (0, None, 0);
        if self.mean == 0 {
            (self.mean, self.deviation) = (sample, sample / 4);
            return;
        }
        let error = sample.abs_diff(self.mean);
        self.deviation = match error > self.deviation {
            true => approach::<RISING_GAIN>(self.deviation, error),
            false => approach::<FALLING_GAIN>(self.deviation, error),
        };
        self.mean = approach::<MEAN_GAIN>(self.mean, sample);
    }
}

fn approach<const GAIN: Nanos>(from: Nanos, to: Nanos) -> Nanos {
    from.saturating_sub(from.div_euclid(GAIN))
        .saturating_add(to.div_euclid(GAIN))
}
