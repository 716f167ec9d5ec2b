// SPDX-License-Identifier: GPL-2.0

//! Socket buffers.

use crate::bindings;
use core::{mem::ManuallyDrop, ptr::NonNull};

/// # Invariants
///
/// It is an owned reference to a `struct sk_buff` that is on no list.
pub(super) struct Skb(NonNull<bindings::sk_buff>);

// SAFETY: An owned buffer may be used and freed on any thread.
unsafe impl Send for Skb {}

impl Skb {
    /// # Safety
    ///
    /// `raw` must be null, or the caller must give up such a reference.
    #[inline]
    pub(super) unsafe fn from_raw(raw: *mut bindings::sk_buff) -> Option<Self> {
        // INVARIANT: By the safety requirements.
        NonNull::new(raw).map(Self)
    }

    #[inline]
    pub(super) fn as_raw(&self) -> *mut bindings::sk_buff {
        self.0.as_ptr()
    }

    /// Returns the start of its `cb`.
    #[inline(always)]
    pub(super) fn control_block(&self) -> *mut u8 {
        (self.as_raw().cast::<u8>()).wrapping_add(bindings::SHIM_SKB_CB_OFFSET as usize)
    }

    #[inline]
    pub(super) fn into_raw(self) -> *mut bindings::sk_buff {
        ManuallyDrop::new(self).as_raw()
    }
}

impl Drop for Skb {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: We own this reference.
        unsafe { bindings::shim_consume_skb(self.as_raw()) };
    }
}
