// SPDX-License-Identifier: GPL-2.0

//! The kernel's random numbers.

use crate::bindings;

/// Returns a number that a peer cannot predict.
pub(crate) fn random_u32() -> u32 {
    // SAFETY: Callable in any context, with no precondition.
    unsafe { bindings::get_random_u32() }
}

/// Likewise, with 64 bits.
pub(crate) fn random_u64() -> u64 {
    // SAFETY: Callable in any context, with no precondition.
    unsafe { bindings::get_random_u64() }
}
