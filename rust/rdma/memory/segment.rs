// SPDX-License-Identifier: GPL-2.0

//! Ranges of DMA addresses, which for a device with virtual DMA are kernel pointers.

use super::grant::Denial;
use crate::bindings;
use core::cell::Cell;
use kernel::{
    page::{PAGE_MASK, PAGE_SIZE},
    sync::atomic::{Atomic, Full},
};
use pi::vector::Span;

/// A range of addresses. Its bytes are only ever copied, since they may change at any time.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub(super) address: usize,
    pub(super) len: u32,
}

/// A T10 tuple, at any address. A call would cost more than its copy.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Tuple(u64);

impl Segment {
    pub(super) const EMPTY: Self = Self { address: 0, len: 0 };

    #[inline]
    pub(super) fn at(address: usize, len: usize) -> Result<Self, Denial> {
        let len = len.try_into().map_err(|_| "the range is too long")?;
        Ok(Self { address, len })
    }

    /// Returns the `len` bytes at a DMA address, if they are RAM.
    ///
    /// It checks each page but the `known` one, so ask for a few packets' worth at a time.
    #[inline(always)]
    pub(super) fn of_ram(address: u64, len: usize, known: &Cell<Option<usize>>) -> Option<Self> {
        let address = usize::try_from(address).ok()?;
        let (mut page, end) = (address & PAGE_MASK, address.checked_add(len)?);
        while page < end {
            // SAFETY: `virt_addr_valid` takes any number and dereferences nothing.
            if known.get() != Some(page) && !unsafe { bindings::shim_virt_addr_valid(page) } {
                return None;
            }
            known.set(Some(page));
            page = page.saturating_add(PAGE_SIZE);
        }
        let len = len.try_into().ok()?;
        Some(Self { address, len })
    }

    /// Returns the address after its last byte.
    #[inline]
    pub(super) fn end(self) -> Option<usize> {
        self.address.checked_add(self.len as usize)
    }

    #[inline]
    fn pointer(self, offset: usize, len: usize) -> Option<*mut u8> {
        let fits = offset <= (self.len as usize).checked_sub(len)?;
        fits.then_some((self.address as *mut u8).wrapping_add(offset))
    }

    /// Returns the bytes from `offset` on, for a vector path to copy.
    ///
    /// # Safety
    ///
    /// The segment must be lent to the device during `'a`, and for writing if it is `writable`.
    #[inline]
    pub(super) unsafe fn span<'a>(self, offset: usize, writable: bool) -> Option<Span<'a>> {
        let len = (self.len as usize).checked_sub(offset)?;
        // SAFETY: The range is within the segment, which is lent. No Rust reference points into
        // memory that is lent for writing.
        Some(unsafe { Span::from_raw(self.pointer(offset, len)?, len, writable) })
    }

    /// Copies the bytes at `offset` into `dst`.
    ///
    /// # Safety
    ///
    /// The segment must be lent to the device during the call.
    #[inline(always)]
    pub(super) unsafe fn read(self, offset: usize, dst: &mut [u8]) -> Option<()> {
        let src = self.pointer(offset, dst.len())?;
        if dst.len() == size_of::<Tuple>() {
            // SAFETY: The range is within the segment, which is lent.
            let Tuple(tuple) = unsafe { src.cast::<Tuple>().read_volatile() };
            dst.copy_from_slice(&tuple.to_ne_bytes());
            return Some(());
        }
        // SAFETY: The range is within the segment, which is lent, and `dst` is exclusively
        // borrowed. The kernel's `memcpy` tolerates a source that changes under it.
        unsafe { kernel::bindings::memcpy(dst.as_mut_ptr().cast(), src.cast(), dst.len()) };
        Some(())
    }

    /// Carries out `operation` on the 8 bytes at `offset`, if they are aligned. Returns what was
    /// there.
    ///
    /// # Safety
    ///
    /// The segment must be lent to the device for writing during the call.
    pub(super) unsafe fn atomic(self, offset: usize, operation: verbs::Atomic) -> Option<u64> {
        let word = self.pointer(offset, size_of::<u64>())?.cast::<u64>();
        (word.addr() % size_of::<u64>() == 0).then_some(())?;
        // SAFETY: It is aligned, and within the segment. No Rust reference points into memory that
        // is lent for writing.
        let word = unsafe { Atomic::<u64>::from_ptr(word) };
        // No loop, which a program could keep going by changing the word.
        Some(match operation {
            verbs::Atomic::CompareSwap { compare, swap } => {
                word.cmpxchg(compare, swap, Full).unwrap_or_else(|old| old)
            }
            verbs::Atomic::FetchAdd(amount) => word.fetch_add(amount, Full),
            verbs::Atomic::Write(bytes) => word.xchg(u64::from_ne_bytes(bytes), Full),
        })
    }

    /// Copies `src` to `offset`.
    ///
    /// # Safety
    ///
    /// The segment must be lent to the device for writing during the call.
    #[inline(always)]
    pub(super) unsafe fn write(self, offset: usize, src: &[u8]) -> Option<()> {
        let dst = self.pointer(offset, src.len())?;
        if let Ok(tuple) = src.try_into().map(u64::from_ne_bytes) {
            // SAFETY: As below.
            unsafe { dst.cast::<Tuple>().write_volatile(Tuple(tuple)) };
            return Some(());
        }
        // SAFETY: The range is within the segment. No Rust reference points into memory that is
        // lent for writing.
        unsafe { kernel::bindings::memcpy(dst.cast(), src.as_ptr().cast(), src.len()) };
        Some(())
    }
}

/// Fills `dst` from a DMA address, if that is RAM.
///
/// # Safety
///
/// The bytes must be lent to the device during the call.
#[inline(always)]
pub(crate) unsafe fn read_ram(address: u64, dst: &mut [u8]) -> Option<()> {
    // SAFETY: By the safety requirements.
    unsafe { Segment::of_ram(address, dst.len(), &Cell::new(None))?.read(0, dst) }
}
