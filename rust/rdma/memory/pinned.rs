// SPDX-License-Identifier: GPL-2.0

//! A program's pages, pinned and mapped side by side into the kernel.

use super::segment::Segment;
use crate::bindings;
use kernel::{error::from_err_ptr, prelude::*, sync::atomic::Atomic};

/// They count against `RLIMIT_MEMLOCK`. Making and dropping it may sleep.
///
/// # Invariants
///
/// It owns `umem`, whose `len` bytes are mapped at `start`, and for writing if `writable`.
pub(crate) struct Pinned {
    umem: *mut bindings::ib_umem,
    start: *mut u8,
    len: usize,
    writable: bool,
}

// SAFETY: Any thread may release it.
unsafe impl Send for Pinned {}
// SAFETY: Its bytes are only copied, or used as atomics.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Pins memory of the calling program.
    ///
    /// # Safety
    ///
    /// `device` must outlive the result.
    pub(crate) unsafe fn new(
        device: *mut bindings::ib_device,
        address: u64,
        len: u64,
        writable: bool,
    ) -> Result<Self> {
        let (address, len) = (address.try_into()?, len.try_into()?);
        // SAFETY: The device is alive, and the call checks the range.
        let umem = unsafe { bindings::shim_umem_get(device, address, len, writable) };
        let umem = from_err_ptr(umem)?;
        // SAFETY: We own `umem`.
        let start = unsafe { bindings::shim_umem_vmap(umem) };
        // INVARIANT: By the above. If there is no mapping, it is dropped at once.
        let pinned = Self {
            umem,
            start,
            len,
            writable,
        };
        (!start.is_null()).then_some(pinned).ok_or(ENOMEM)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_writable(&self) -> bool {
        self.writable
    }

    /// Returns where its first byte is, for as long as it lives.
    pub(super) fn start(&self) -> usize {
        self.start as usize
    }

    #[inline]
    fn writable_segment(&self, offset: usize, len: usize) -> Option<Segment> {
        let fits = self.writable && offset.checked_add(len)? <= self.len;
        fits.then_some(Segment {
            address: self.start().wrapping_add(offset),
            len: len.try_into().ok()?,
        })
    }

    /// Stores `bytes` at `offset`.
    #[inline]
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) -> Option<()> {
        // SAFETY: The segment is mapped for writing by the type invariant.
        unsafe { self.writable_segment(offset, bytes.len())?.write(0, bytes) }
    }

    /// Returns the number at `offset`, which the program may change at any time.
    #[inline]
    pub(crate) fn word(&self, offset: usize) -> Option<&Atomic<u32>> {
        let word = self.writable_segment(offset, size_of::<u32>())?.address as *mut u32;
        // SAFETY: It is aligned, and mapped for writing while `self` is borrowed. Other accesses
        // are those of a program or a device, which cannot make an atomic one undefined.
        word.is_aligned().then(|| unsafe { Atomic::from_ptr(word) })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::shim_umem_release(self.umem, self.start) };
    }
}
