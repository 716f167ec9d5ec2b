// SPDX-License-Identifier: GPL-2.0

//! The READ requests in flight, among which atomics and FLUSHes count.
//!
//! A repeated request must be a suffix of the original. Nothing else is safe: rxe drops a request
//! that starts before an earlier repeat did, and if the original was lost, a shorter repeat would
//! take its place at the responder. So where each one ends is remembered.

use crate::wire::Psn;
use crate::{MAX_RD_ATOMIC, MAX_UNACKED_PSNS};
use verbs::Work;

// The low byte of a PSN tells it from all others in flight.
const _: () = assert!(MAX_UNACKED_PSNS <= 1 << u8::BITS);

/// Tells whether only a response of its own can complete `work`, and no ACK.
#[inline(always)]
pub(super) fn is_read_like(work: Work) -> bool {
    matches!(work, Work::Read(_) | Work::Atomic(_) | Work::Flush(..))
}

pub(super) struct Reads {
    /// The low byte of the last PSN of each, oldest first.
    lasts: [u8; MAX_RD_ATOMIC as usize],
    count: u8,
    limit: u8,
}

impl Reads {
    pub(super) fn new(limit: u8) -> Self {
        Self {
            lasts: [0; MAX_RD_ATOMIC as usize],
            count: 0,
            limit,
        }
    }

    #[inline]
    pub(super) fn limit(&self) -> u8 {
        self.limit
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.count >= self.limit
    }

    /// Adds a request that takes the PSNs before `end`.
    #[inline]
    pub(super) fn push(&mut self, end: Psn) {
        if let Some(place) = self.lasts.get_mut(usize::from(self.count)) {
            *place = end.minus(1).get() as u8;
            self.count = self.count.saturating_add(1);
        }
    }

    /// Counts the PSNs that follow `psn` in the oldest request, to which it belongs.
    #[inline]
    pub(super) fn after_in_oldest(&self, psn: Psn) -> u32 {
        let [last, ..] = self.lasts;
        last.wrapping_sub(psn.get() as u8).into()
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.lasts.copy_within(1.., 0);
        self.count = self.count.saturating_sub(1);
    }

    /// Counts the PSNs from `psn` to the end of the request in flight that has it.
    pub(super) fn rest(&self, psn: Psn) -> u32 {
        let lasts = self.lasts.iter().take(self.count.into());
        let nearest = lasts.map(|last| last.wrapping_sub(psn.get() as u8)).min();
        u32::from(nearest.unwrap_or(0)).saturating_add(1)
    }
}
