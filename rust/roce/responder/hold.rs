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

/// The most messages that a held ACK covers, each of which takes a place in the peer's send queue.
pub(super) const MOST_MESSAGES: u32 = 8;

#[derive(Default)]
pub(crate) struct Hold {
    /// When the latest receive completed, if no request has been sent since.
    received_at: Option<Nanos>,
    answers: u8,
    /// Present while the ACK that is owed is held.
    until: Option<Nanos>,
}

impl Hold {
    #[inline]
    pub(crate) fn deadline(&self) -> Option<Nanos> {
        self.until
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.until.is_some()
    }

    /// Tells whether the next request matters. It always does while an ACK is held.
    #[inline]
    pub(crate) fn awaits_request(&self) -> bool {
        self.received_at.is_some()
    }

    /// Notes a completed receive.
    #[inline]
    pub(super) fn received(&mut self, now: Nanos) {
        if self
            .received_at
            .replace(now)
            .is_some_and(|at| is_late(at, now))
        {
            self.answers = 0;
        }
    }

    /// Holds the ACK of the receive that was just noted, if the habit allows.
    #[inline]
    pub(super) fn begin(&mut self, now: Nanos) {
        let until = self.until.unwrap_or(now.saturating_add(LONGEST_HOLD));
        self.until = (self.answers >= HABIT).then_some(until);
    }

    /// Notes that a new request was sent.
    #[inline]
    pub(crate) fn requested(&mut self, now: Nanos) {
        self.answers = match self.received_at.take() {
            Some(at) if !is_late(at, now) => self.answers.saturating_add(1),
            _ => 0,
        };
        self.release();
    }

    /// Ends a hold that has lasted too long, and the habit with it.
    #[inline]
    pub(crate) fn expire(&mut self, now: Nanos) {
        if self.until.take_if(|until| now >= *until).is_some() {
            self.answers = 0;
        }
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        self.until = None;
    }
}

#[inline]
fn is_late(received_at: Nanos, now: Nanos) -> bool {
    now.saturating_sub(received_at) > PROMPT
}
