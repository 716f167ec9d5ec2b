// SPDX-License-Identifier: GPL-2.0

//! How many packets to give the stack at once.
//!
//! A shaper cuts a long batch up, drops what it has no room for, and reports success. So batches
//! start short, grow while the stack keeps up, and end with its first refusal. They are measured
//! in bytes, since room for many short packets says nothing about as many long ones.

use roce::Nanos;

/// How long packets go one by one after a refusal.
const HOLD: Nanos = 1_000_000_000;

pub(super) struct BatchSize {
    bytes: u32,
    grows_from: Nanos,
    /// What the stack held after the last batch that this has cut short.
    held: Option<u32>,
}

impl BatchSize {
    pub(super) fn new() -> Self {
        Self {
            bytes: 0,
            grows_from: 0,
            held: None,
        }
    }

    /// Returns how many packets of `len` bytes may go at once.
    pub(super) fn segments(&self, len: u32) -> u32 {
        self.bytes.checked_div(len).unwrap_or(0).max(1)
    }

    /// Starts a run. `held` says how much of the QP's the stack has.
    pub(super) fn begin(&mut self, now: Nanos, held: impl FnOnce() -> u32) {
        if now >= self.grows_from && self.held.take_if(|before| held() <= *before / 2).is_some() {
            self.bytes = self.bytes.saturating_mul(2);
        }
    }

    /// Notes that more packets of `len` bytes could have gone at once.
    pub(super) fn was_too_small(&mut self, len: u32, held: u32) {
        (self.bytes, self.held) = (self.bytes.max(len), Some(held));
    }

    pub(super) fn refused(&mut self, now: Nanos) {
        (self.bytes, self.grows_from) = (0, now + HOLD);
    }
}
