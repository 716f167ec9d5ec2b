// SPDX-License-Identifier: GPL-2.0

//! How many packets to give the stack at once.
//!
//! A shaper cuts a long batch up, drops what it has no room for, and reports success. So batches
//! start short, grow while the stack keeps up, and end with its first refusal.

use roce::Nanos;

/// How long packets go one by one after a refusal.
const HOLD: Nanos = 1_000_000_000;

pub(super) struct BatchSize {
    segments: u32,
    grows_from: Nanos,
    /// What the stack held after the last batch that this has cut short.
    held: Option<u32>,
}

impl BatchSize {
    pub(super) fn new() -> Self {
        Self {
            segments: 1,
            grows_from: 0,
            held: None,
        }
    }

    pub(super) fn segments(&self) -> u32 {
        self.segments
    }

    /// Starts a run. `held` says how much of the QP's the stack has.
    pub(super) fn begin(&mut self, now: Nanos, held: impl FnOnce() -> u32) {
        if now >= self.grows_from && self.held.take_if(|before| held() <= *before / 2).is_some() {
            self.segments = self.segments.saturating_mul(2);
        }
    }

    /// Notes that more could have gone at once.
    pub(super) fn was_too_small(&mut self, held: u32) {
        self.held = Some(held);
    }

    pub(super) fn refused(&mut self, now: Nanos) {
        (self.segments, self.grows_from) = (1, now + HOLD);
    }
}
