// SPDX-License-Identifier: GPL-2.0

//! Consumers' memory, as a device with virtual DMA sees it: addresses are kernel pointers.
//!
//! The types here confine a provider to memory that a consumer has handed over, and only ever copy,
//! since that memory may change at any time. *When* the provider may copy is a rule of the verbs
//! and not of the types: like a DMA engine, it is trusted to stop once the key is invalidated or
//! the work request has completed.

use crate::bindings;
use core::marker::PhantomData;
use kernel::prelude::*;
use pi::vector::Span;

/// Contiguous memory that a consumer has lent to the device.
///
/// # Invariants
///
/// `address..address + len` is mapped kernel memory while the loan lasts.
#[derive(Clone, Copy, Default)]
// Storage targets keep long lists of these in thousands of MRs.
#[repr(C, packed(4))]
pub struct Segment {
    address: usize,
    len: u32,
}

impl Segment {
    /// Returns the DMA address of the first byte.
    pub fn address(&self) -> u64 {
        self.address as u64
    }

    /// Returns the length in bytes.
    pub fn size(&self) -> u32 {
        self.len
    }

    /// Returns both segments as one, if `next` starts where this one ends.
    pub fn join(&self, next: &Self) -> Option<Self> {
        let end = self.address.checked_add(self.len as usize)?;
        // INVARIANT: The union of two adjacent ranges that are both mapped.
        (end == { next.address }).then_some(Self {
            address: self.address,
            len: self.len.checked_add(next.len)?,
        })
    }

    #[inline]
    fn pointer(&self, offset: usize, len: usize) -> Result<*mut u8> {
        match offset.checked_add(len) {
            Some(end) if end <= self.len as usize => {
                Ok((self.address as *mut u8).wrapping_add(offset))
            }
            _ => Err(EFAULT),
        }
    }

    /// Returns the bytes from `offset` on, for a vector path to copy.
    #[inline]
    pub fn span(&self, offset: usize) -> Result<Span<'_>> {
        let len = (self.len as usize).checked_sub(offset).ok_or(EFAULT)?;
        // SAFETY: The range is within the segment, which is mapped by the type invariant. No Rust
        // reference points into memory that is lent to the device.
        Ok(unsafe { Span::from_raw(self.pointer(offset, len)?, len, true) })
    }

    /// Copies bytes at `offset` into `dst`.
    #[inline]
    pub fn read(&self, offset: usize, dst: &mut [u8]) -> Result {
        let src = self.pointer(offset, dst.len())?;
        // SAFETY: `pointer` checked the range against the segment, which is mapped by the type
        // invariant. `dst` is exclusively borrowed. The kernel's `memcpy` tolerates a source that
        // changes under it.
        unsafe { kernel::bindings::memcpy(dst.as_mut_ptr().cast(), src.cast(), dst.len()) };
        Ok(())
    }

    /// Copies `src` to `offset`.
    #[inline]
    pub fn write(&self, offset: usize, src: &[u8]) -> Result {
        let dst = self.pointer(offset, src.len())?;
        // SAFETY: `pointer` checked the range against the segment, which is mapped by the type
        // invariant. No Rust reference points into memory that is lent to the device.
        unsafe { kernel::bindings::memcpy(dst.cast(), src.as_ptr().cast(), src.len()) };
        Ok(())
    }
}

/// The loan behind a DMA MR: all of the kernel's linear mapping.
pub struct AllMemory(pub(crate) ());

impl AllMemory {
    /// Returns the `len` bytes at a DMA address, or `EFAULT` if they are not RAM.
    ///
    /// It checks each page, so ask for a packet's worth at a time.
    pub fn segment(&self, address: u64, len: usize) -> Result<Segment> {
        use kernel::page::{PAGE_MASK, PAGE_SIZE};

        let address = usize::try_from(address)?;
        let end = address.checked_add(len).ok_or(EFAULT)?;
        let mut pages = (address & PAGE_MASK..end).step_by(PAGE_SIZE);
        // SAFETY: `virt_addr_valid` takes any number and dereferences nothing.
        if !pages.all(|page| unsafe { bindings::shim_virt_addr_valid(page) }) {
            return Err(EFAULT);
        }
        // INVARIANT: Each page is in the linear mapping.
        Ok(Segment {
            address,
            len: len.try_into()?,
        })
    }
}

/// A scatterlist that a consumer has DMA-mapped.
///
/// # Invariants
///
/// Unless `count` is zero, `first` is null or starts a list that is valid for `'a`.
#[derive(Clone, Copy)]
pub struct MappedList<'a> {
    first: *mut bindings::scatterlist,
    count: usize,
    _list: PhantomData<&'a bindings::scatterlist>,
}

impl<'a> MappedList<'a> {
    /// Borrows `count` entries of a C list. With a count of zero the pointer may be anything.
    ///
    /// # Safety
    ///
    /// If `count` is positive, `first` must be null or start a DMA-mapped list that is valid and
    /// unchanged for `'a`.
    pub unsafe fn from_raw(first: *mut bindings::scatterlist, count: c_int) -> Result<Self> {
        let count = usize::try_from(count)?;
        if count > 0 && first.is_null() {
            return Err(EINVAL);
        }
        // INVARIANT: By the safety requirements.
        Ok(Self {
            first,
            count,
            _list: PhantomData,
        })
    }

    pub(crate) fn as_raw(&self) -> (*mut bindings::scatterlist, c_int) {
        (self.first, self.count as c_int)
    }

    /// Returns the number of entries.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns the bytes in all entries.
    pub fn size(&self) -> usize {
        self.entries().map(|(_, len)| len as usize).sum()
    }

    fn entries(&self) -> impl Iterator<Item = (u64, u32)> + 'a {
        let mut next = self.first;
        (0..self.count).map_while(move |_| {
            let entry = core::ptr::NonNull::new(next)?.as_ptr();
            // SAFETY: `entry` belongs to the list, which is valid by the type invariant.
            unsafe {
                next = bindings::shim_sg_next(entry);
                Some(((*entry).dma_address, bindings::shim_sg_dma_len(entry)))
            }
        })
    }
}

/// A scatterlist mapped for a device with virtual DMA, less some bytes at its start.
///
/// # Invariants
///
/// The DMA addresses in `list` are kernel pointers to memory lent to the device.
#[derive(Clone, Copy)]
pub struct VirtualList<'a> {
    list: MappedList<'a>,
    skip: u32,
}

impl<'a> VirtualList<'a> {
    /// Takes `list` from byte `skip` of its first entry.
    ///
    /// # Safety
    ///
    /// A consumer must have mapped `list` for a device with virtual DMA, and lent it to that
    /// device.
    pub(crate) unsafe fn new(list: MappedList<'a>, skip: u32) -> Result<Self> {
        match list.entries().next() {
            Some((_, len)) if skip > len => Err(EINVAL),
            // INVARIANT: By the safety requirements.
            _ => Ok(Self { list, skip }),
        }
    }

    /// Returns the number of entries.
    pub fn count(&self) -> usize {
        self.list.count()
    }

    /// Returns the memory of each entry.
    pub fn segments(&self) -> impl Iterator<Item = Segment> + 'a {
        let mut skip = self.skip;
        self.list.entries().map(move |(address, len)| {
            let skip = core::mem::take(&mut skip).min(len);
            // INVARIANT: A tail of an entry, which is mapped by this type's invariant.
            Segment {
                address: (address as usize).wrapping_add(skip as usize),
                len: len - skip,
            }
        })
    }
}
