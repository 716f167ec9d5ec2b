// SPDX-License-Identifier: GPL-2.0

//! What the open blocks of two domains with unequal intervals know of each other.

use super::block::Block;
use crate::{
    rules::{Rules, MOST_ENDS},
    tuple::Tuple,
};
use core::mem::take;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Overlap {
    /// One for each output block that ends within the open input block.
    ///
    /// When receiving, those of the memory blocks that wait for a good tuple. When sending, what
    /// the memory block's guard has to be at the end of each wire block, the last one first.
    pub(super) guards: [u64; MOST_ENDS],
    /// How many memory blocks wait. They are the latest ones.
    pub(super) held: u8,
    /// Whether the open output block overlaps a bad input block.
    pub(super) tainted: bool,
    /// Whether the open memory block is going to pass, if it has been checked ahead of time.
    pub(super) forecast: Option<bool>,
}

impl Overlap {
    /// The tuple that the full memory `block` has until the open wire block is checked.
    pub(super) fn hold(&mut self, block: &Block, rules: &Rules) -> Tuple {
        let tainted = take(&mut self.tainted);
        if let (false, Some(guard)) = (tainted, self.guards.get_mut(usize::from(self.held))) {
            *guard = block.guard.value;
            self.held = self.held.saturating_add(1);
        }
        block.spoil(rules)
    }

    /// Takes note of the check of a memory block that has been sent.
    #[inline]
    pub(super) fn close_sent(&mut self, passed: bool) {
        self.tainted |= !passed;
        self.forecast = None;
    }
}
