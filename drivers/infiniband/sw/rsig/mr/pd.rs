// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use crate::quirks::{Quirks, Stragglers};
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// An identity, and what follows from its owner's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pd {
    id: u64,
    pub(crate) quirks: Quirks,
    /// Whether it is freed only as the device is removed, after all consumers.
    pub(crate) is_last: bool,
}

impl Pd {
    pub(crate) fn new(owner: &CStr) -> Self {
        static NEXT: Atomic<u64> = Atomic::new(0);
        Self {
            id: NEXT.fetch_add(1, Relaxed),
            quirks: Quirks::of(owner),
            is_last: owner == Stragglers::LAST_OWNER,
        }
    }
}
