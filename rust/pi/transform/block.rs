// SPDX-License-Identifier: GPL-2.0

//! Progress through the current block of one domain.

use crate::{guard::RunningGuard, outcome::Outcome, rules::Rules, tuple::Tuple};

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) index: usize,
    /// How many data bytes are still to come.
    pub(super) room: usize,
    /// The tuple that came with an input block, or that is being sent in parts.
    pub(super) tuple: Tuple,
    pub(super) guard: RunningGuard,
}

impl Block {
    /// All of an unprotected domain.
    pub(super) const ENDLESS: Self = Self {
        index: 0,
        room: usize::MAX,
        tuple: Tuple::NONE,
        guard: RunningGuard::UNWANTED,
    };

    /// Block number `index`, with a guard that knows nothing of the first `filled` bytes.
    #[inline]
    pub(super) fn new(rules: &Rules, index: usize, filled: usize, needs_guard: bool) -> Self {
        let guard = if needs_guard {
            rules.start_guard()
        } else {
            RunningGuard::UNWANTED
        };
        Self {
            index,
            room: rules.interval().get().saturating_sub(filled),
            guard,
            ..Self::ENDLESS
        }
    }

    /// Moves on to the start of the next block.
    #[inline]
    pub(super) fn advance(&mut self, rules: &Rules) {
        self.index = self.index.wrapping_add(1);
        self.room = rules.interval().get();
        self.guard.restart(rules.empty_guard);
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.room == 0
    }

    #[inline]
    pub(super) fn is_begun(&self, rules: &Rules) -> bool {
        self.room != rules.interval().get()
    }

    /// How much data precedes the block.
    #[inline]
    pub(super) fn payload_offset(&self, rules: &Rules) -> usize {
        self.index.saturating_mul(rules.interval().get())
    }

    /// Checks a full input block against the tuple that came with it. Returns if it passes.
    #[inline(always)]
    pub(super) fn check<const WIDE: bool>(&self, rules: &Rules, outcome: &mut Outcome) -> bool {
        rules.check::<WIDE>(self.index, self.guard.value, self.tuple, outcome)
    }

    /// The tuple for a full output block, before any field is copied over it.
    #[inline(always)]
    pub(super) fn generate<const WIDE: bool>(&self, rules: &Rules) -> Tuple {
        rules.tuple::<WIDE>(self.index, self.guard.value)
    }

    /// The tuple for a full output block that must not pass a check.
    pub(super) fn spoil(&self, rules: &Rules) -> Tuple {
        rules.spoilt_tuple(self.index, self.guard.value)
    }
}
