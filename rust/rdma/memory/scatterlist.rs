// SPDX-License-Identifier: GPL-2.0

//! The lists that consumers map into MRs.

use super::segment::Segment;
use crate::bindings;
use abi::Sges;
use core::{marker::PhantomData, ptr::NonNull};
use kernel::{bindings::sg_next, prelude::*};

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

    /// Returns the bytes in all entries.
    pub fn size(&self) -> usize {
        self.entries().map(|(_, len)| len as usize).sum()
    }

    fn raw_entries(&self) -> impl Iterator<Item = *mut bindings::scatterlist> + 'a {
        let mut next = self.first;
        (0..self.count).map_while(move |_| {
            let entry = NonNull::new(next)?.as_ptr();
            // SAFETY: `entry` belongs to the list, which is valid by the type invariant.
            next = unsafe { sg_next(entry.cast()) }.cast();
            Some(entry)
        })
    }

    fn entries(&self) -> impl Iterator<Item = (u64, u32)> + 'a {
        let mut next = self.first;
        (0..self.count).map_while(move |_| {
            let (entry, mut address) = (NonNull::new(next)?.as_ptr(), 0);
            // SAFETY: `entry` belongs to the list, which is valid by the type invariant.
            let len = unsafe { bindings::shim_sg_dma_step(entry, &mut address, &mut next) };
            Some((address, len))
        })
    }
}

/// A scatterlist whose pages a consumer lends to the CPU, and has not DMA-mapped.
#[derive(Clone, Copy)]
pub struct PageList<'a>(MappedList<'a>);

impl<'a> PageList<'a> {
    /// Like [`MappedList::from_raw`].
    ///
    /// # Safety
    ///
    /// If `count` is positive, `first` must be null or start a list of pages that is valid and
    /// unchanged for `'a`.
    pub unsafe fn from_raw(first: *mut bindings::scatterlist, count: c_int) -> Result<Self> {
        // SAFETY: By the safety requirements; its DMA addresses are never read.
        unsafe { MappedList::from_raw(first, count) }.map(Self)
    }

    /// Returns the bytes in all entries.
    pub fn size(&self) -> usize {
        self.segments().map(|segment| segment.len as usize).sum()
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.0.count
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = Segment> + 'a {
        // SAFETY: The entry is valid and has a page. Without highmem, that is always mapped.
        self.0.raw_entries().map(|entry| unsafe {
            Segment {
                address: bindings::shim_sg_virt(entry) as usize,
                len: (*entry).length,
            }
        })
    }
}

/// A scatterlist mapped for a device with virtual DMA, less some bytes at its start.
///
/// # Invariants
///
/// The DMA addresses in `list` are kernel pointers to memory that a registration of it will lend.
#[derive(Clone, Copy)]
pub(crate) struct VirtualList<'a> {
    list: MappedList<'a>,
    skip: u32,
}

impl<'a> VirtualList<'a> {
    /// Takes `list` from byte `skip` of its first entry.
    ///
    /// # Safety
    ///
    /// A consumer must be mapping `list` into an MR of a device with virtual DMA.
    #[inline]
    pub(crate) unsafe fn new(list: MappedList<'a>, skip: u32) -> Result<Self> {
        if skip > 0 && list.entries().next().is_some_and(|(_, len)| skip > len) {
            return Err(EINVAL);
        }
        // INVARIANT: By the safety requirements.
        Ok(Self { list, skip })
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.list.count
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = Segment> + 'a {
        let mut skip = self.skip;
        self.list.entries().map(move |(address, len)| {
            let skip = core::mem::take(&mut skip).min(len);
            Segment {
                address: (address as usize).wrapping_add(skip as usize),
                len: len - skip,
            }
        })
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Module(VirtualList<'a>),
    Program(Sges<'a>),
}

/// The shape of a list that a signature MR has taken.
#[derive(Clone, Copy)]
pub struct Mapped<'a> {
    source: Source<'a>,
    size: u32,
}

impl<'a> Mapped<'a> {
    pub(super) fn of_list(list: VirtualList<'a>, size: u32) -> Self {
        let source = Source::Module(list);
        Self { source, size }
    }

    pub(super) fn of_sges(sges: Sges<'a>, size: u32) -> Self {
        let source = Source::Program(sges);
        Self { source, size }
    }

    /// Returns the number of entries.
    #[inline]
    pub fn count(&self) -> u32 {
        match self.source {
            Source::Module(list) => list.count() as u32,
            Source::Program(sges) => sges.iter().len() as u32,
        }
    }

    /// Returns the bytes in all entries.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Returns the length of each entry.
    pub fn lengths(&self) -> impl Iterator<Item = u32> + 'a {
        let (mut segments, mut sges) = match self.source {
            Source::Module(list) => (Some(list.segments()), Sges::default().iter()),
            Source::Program(sges) => (None, sges.iter()),
        };
        core::iter::from_fn(move || match &mut segments {
            Some(segments) => segments.next().map(|segment| segment.len),
            None => sges.next().map(|sge| sge.length),
        })
    }
}
