// SPDX-License-Identifier: GPL-2.0

//! How many PSNs may be in flight.
//!
//! Go-back-N wastes up to a window for each loss, so the window halves on loss and regrows slowly.

use crate::{MAX_READ_PACKETS, MAX_UNACKED_PSNS};

/// A long message asks for an ACK this often, so that the window keeps moving.
pub(super) const ACK_INTERVAL: u32 = 16;

const MIN_PSNS: u32 = 32;

/// The acknowledged PSNs that widen the window by one.
const GROWTH_COST: u32 = 8;

// The smallest window must hold any READ request, and cannot fill without asking for an ACK.
const _: () = assert!(MIN_PSNS >= MAX_READ_PACKETS && MIN_PSNS >= ACK_INTERVAL);

pub(super) struct Window {
    /// The size, times [`GROWTH_COST`].
    credit: u32,
}

impl Window {
    const MIN_CREDIT: u32 = MIN_PSNS * GROWTH_COST;
    const MAX_CREDIT: u32 = MAX_UNACKED_PSNS * GROWTH_COST;

    pub(super) fn new() -> Self {
        Self {
            credit: Self::MAX_CREDIT,
        }
    }

    pub(super) fn holds(&self, psns: u32) -> bool {
        psns <= self.credit / GROWTH_COST
    }

    /// Tells whether there was loss recently.
    pub(super) fn has_shrunk(&self) -> bool {
        self.credit < Self::MAX_CREDIT
    }

    pub(super) fn grow(&mut self, acknowledged: u32) {
        self.credit = self
            .credit
            .saturating_add(acknowledged)
            .min(Self::MAX_CREDIT);
    }

    pub(super) fn shrink(&mut self) {
        self.credit = (self.credit / 2).max(Self::MIN_CREDIT);
    }
}
