// SPDX-License-Identifier: GPL-2.0

//! When to try again after the network stack has had no room for a packet.
//!
//! The queue may be full of others' packets, so nothing tells the QP when it has room.

use roce::Nanos;

const SHORTEST: Nanos = 100_000;
/// A QP that waited longer would lose each free place to one that has just had its turn.
const LONGEST: Nanos = 1_000_000;
/// A device may never take some packet, and the others must not wait behind it for ever.
const PATIENCE: Nanos = 1_000_000_000;

#[derive(Default)]
pub(super) struct Backoff {
    /// Since when each of the QP's packets has been refused.
    since: Option<Nanos>,
    until: Nanos,
    logged_at: Option<Nanos>,
}

impl Backoff {
    /// Returns when to send the packet again, or nothing if it is to count as lost.
    pub(super) fn refused(&mut self, now: Nanos) -> Option<Nanos> {
        let waited = now.saturating_sub(*self.since.get_or_insert(now));
        if waited < PATIENCE {
            self.until = now + (waited / 2).clamp(SHORTEST, LONGEST);
        }
        self.pending(now)
    }

    /// Returns the end of the wait, if that is after `now`.
    pub(super) fn pending(&self, now: Nanos) -> Option<Nanos> {
        Some(self.until).filter(|&until| now < until)
    }

    /// Returns whether to log a refusal. A line for each packet would crowd other warnings out.
    pub(super) fn should_log(&mut self, now: Nanos) -> bool {
        let is_due = |last: Nanos| now.saturating_sub(last) >= PATIENCE;
        let due = self.logged_at.is_none_or(is_due);
        if due {
            self.logged_at = Some(now);
        }
        due
    }

    pub(super) fn reset(&mut self) {
        self.since = None;
    }
}
