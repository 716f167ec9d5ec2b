// SPDX-License-Identifier: GPL-2.0

//! Room that is counted, so that it cannot be overdrawn.

use core::ops::RangeInclusive;
use kernel::sync::atomic::{Acquire, Atomic, Relaxed, Release};

/// The room that is left. Usable in any context.
pub struct Budget(Atomic<u32>);

// Each method is inline because `rdma_ulp.ko` uses it, and this crate exports no symbols.
impl Budget {
    /// Starts with this much room.
    #[inline]
    pub fn new(room: u32) -> Self {
        Self(Atomic::new(room))
    }

    /// Returns whether there was that much room.
    #[inline]
    #[must_use]
    pub fn take(&self, amount: u32) -> bool {
        self.take_most(amount..=amount).is_some()
    }

    /// Takes the largest of `amounts` that there is room for, and returns it.
    #[inline]
    #[must_use]
    pub fn take_most(&self, amounts: RangeInclusive<u32>) -> Option<u32> {
        let mut room = self.0.load(Relaxed);
        while room >= *amounts.start() {
            let amount = room.min(*amounts.end());
            match self.0.cmpxchg(room, room - amount, Acquire) {
                Ok(_) => return Some(amount),
                Err(changed) => room = changed,
            }
        }
        None
    }

    /// Returns room that was taken.
    #[inline]
    pub fn give_back(&self, amount: u32) {
        self.0.fetch_add(amount, Release);
    }
}
