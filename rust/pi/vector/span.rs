// SPDX-License-Identifier: GPL-2.0

//! Memory that a vector path reaches directly.

use crate::memory::{Fault, Memory};
use core::marker::PhantomData;

/// Contiguous bytes that may be copied, though their owner may change them too.
///
/// # Invariants
///
/// `start` is valid to read for `len` bytes during `'a`, and also to write if `writable`.
pub struct Span<'a> {
    pub(super) start: *mut u8,
    pub(super) len: usize,
    pub(super) writable: bool,
    _bytes: PhantomData<&'a mut [u8]>,
}

impl Span<'_> {
    /// Describes the `len` bytes at `start`.
    ///
    /// # Safety
    ///
    /// They must be valid to read for the lifetime of the result. If they are `writable` they must
    /// be valid to write too, and no reference may point into them.
    #[inline]
    pub unsafe fn from_raw(start: *mut u8, len: usize, writable: bool) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            start,
            len,
            writable,
            _bytes: PhantomData,
        }
    }

    /// Leaves out all but the first `len` bytes.
    #[inline]
    pub fn truncated(mut self, len: usize) -> Self {
        self.len = self.len.min(len);
        self
    }
}

impl<'a> From<&'a mut [u8]> for Span<'a> {
    #[inline]
    fn from(bytes: &'a mut [u8]) -> Self {
        // SAFETY: The slice is borrowed exclusively for `'a`.
        unsafe { Self::from_raw(bytes.as_mut_ptr(), bytes.len(), true) }
    }
}

/// A [`Memory`] that can say where its bytes are.
pub trait Spans: Memory {
    /// The bytes from `offset` up to the next gap.
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault>;
}

impl Spans for [u8] {
    #[inline]
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault> {
        self.get_mut(offset..).map(Span::from).ok_or(Fault)
    }
}
