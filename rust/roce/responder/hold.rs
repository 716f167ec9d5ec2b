// SPDX-License-Identifier: GPL-2.0

//! Holding an ACK back, so that it travels behind a request.
//!
//! A lone ACK costs a trip through the network stack and wakes the peer's consumer, while one that
//! follows a request shares its buffer. But a consumer may wait for a SEND to complete before it
//! does anything else. So only an end that habitually answers SENDs at once holds their ACKs.

use crate::Nanos;

/// A request this soon after a receive counts as its answer.
const PROMPT: Nanos = 250_000;
/// This many answers in a row make a habit.
const HABIT: u8 = 64;
/// Well short of the peer's first probe.
const LONGEST_HOLD: Nanos = 1_000_000;

/// Keeps an ACK that is postponed in vain out of a 99.9th percentile.
const WARINESS: u16 = 4096;

/// The most messages that a held ACK covers, each of which takes a place in the peer's send queue.
pub(super) const MOST_MESSAGES: u32 = 8;

/// Stands for no time, in half the room of an `Option`.
const NEVER: Nanos = Nanos::MAX;

pub(crate) struct Hold {
    /// When the latest receive completed, if no request has been sent since.
    received_at: Nanos,
    /// When the hold on the ACK that is owed ends, if there is one.
    until: Nanos,
    answers: u8,
    /// The ACK has let a request go by, in the hope of another.
    is_postponed: bool,
    /// How many more times it will not, since that hope was in vain.
    wary: u16,
}

impl Hold {
    pub(super) fn new() -> Self {
        Self {
            received_at: NEVER,
            until: NEVER,
            answers: 0,
            is_postponed: false,
            wary: 0,
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Nanos> {
        self.is_on().then_some(self.until)
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.until != NEVER
    }

    /// Tells whether the next request matters. It always does while an ACK is held.
    #[inline]
    pub(crate) fn awaits_request(&self) -> bool {
        self.received_at != NEVER
    }

    /// Notes a completed receive.
    #[inline]
    pub(super) fn received(&mut self, now: Nanos) {
        if self.is_late(now) {
            self.answers = 0;
        }
        self.received_at = now;
    }

    /// Holds the ACK of the receive that was just noted, if the habit allows.
    #[inline]
    pub(super) fn begin(&mut self, now: Nanos) {
        self.until = match self.answers >= HABIT {
            true => self.until.min(now.saturating_add(LONGEST_HOLD)),
            false => NEVER,
        };
    }

    /// Notes that the awaited request was sent.
    #[inline]
    pub(crate) fn requested(&mut self, now: Nanos) {
        self.answers = match self.is_late(now) {
            true => 0,
            false => self.answers.saturating_add(1),
        };
        self.received_at = NEVER;
        self.release();
    }

    /// The same for a request that the ACK had better not follow, as another is likely to.
    #[inline]
    pub(crate) fn postpone(&mut self, now: Nanos) {
        if self.wary > 0 || !self.is_on() {
            self.wary = self.wary.saturating_sub(1);
            return self.requested(now);
        }
        self.received(now);
        self.is_postponed = true;
    }

    /// Ends a hold that has lasted too long, and the habit with it.
    #[inline]
    pub(crate) fn expire(&mut self, now: Nanos) {
        if now >= self.until {
            if self.is_postponed {
                self.wary = WARINESS;
            }
            self.answers = 0;
            self.release();
        }
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        (self.until, self.is_postponed) = (NEVER, false);
    }

    #[inline]
    fn is_late(&self, now: Nanos) -> bool {
        now.saturating_sub(self.received_at) > PROMPT
    }
}
