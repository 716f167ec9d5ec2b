// SPDX-License-Identifier: GPL-2.0

//! An MR's copy of a scatterlist.

use super::segment::Segment;
use core::ops::Range;
use kernel::{alloc::Flags, prelude::*};
use pi::{
    vector::{Span, Spans},
    Fault, Memory,
};

/// Segments that are addressed as one run of bytes.
///
/// Storage targets keep thousands of these, of 256 segments each. As two arrays they fill their
/// slabs exactly.
pub(super) struct SegmentList {
    addresses: KVec<usize>,
    /// For each, the bytes in that and all earlier segments.
    ends: KVec<u32>,
    /// The vectors may have more room than the consumer asked for.
    capacity: usize,
    /// The address that would continue the last segment.
    follower: Option<usize>,
}

impl SegmentList {
    pub(super) fn new(capacity: u32, flags: Flags) -> Result<Self> {
        Ok(Self {
            addresses: KVec::with_capacity(capacity as usize, flags)?,
            ends: KVec::with_capacity(capacity as usize, flags)?,
            capacity: capacity as usize,
            follower: None,
        })
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn size(&self) -> u32 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(super) fn clear(&mut self) {
        self.addresses.clear();
        self.ends.clear();
    }

    /// Returns segment number `index`, and where that starts.
    #[inline(always)]
    fn get(&self, index: usize) -> Option<(Segment, usize)> {
        let start = self.ends.get(index.wrapping_sub(1)).copied().unwrap_or(0);
        let segment = Segment {
            address: *self.addresses.get(index)?,
            len: self.ends.get(index)? - start,
        };
        Some((segment, start as usize))
    }

    /// Appends a segment, unless there is no room or the list would be longer than `max_size`.
    #[inline]
    pub(super) fn push(&mut self, segment: Segment, max_size: u32) -> Option<()> {
        let end = self.size().checked_add(segment.len);
        let end = end.filter(|&end| end <= max_size)?;
        if let (Some(last), true) = (self.ends.last_mut(), self.follower == Some(segment.address)) {
            (*last, self.follower) = (end, segment.end());
            return Some(());
        }
        if self.ends.len() == self.capacity {
            return None;
        }
        self.addresses.push_within_capacity(segment.address).ok()?;
        self.follower = segment.end();
        self.ends.push_within_capacity(end).ok()
    }
}

/// One list of a live registration, or a single segment, addressed from zero.
///
/// # Invariants
///
/// The segments and `current` are lent to the device during `'a`, and for writing if `writable`.
pub struct List<'a> {
    segments: Option<&'a SegmentList>,
    /// The segment that was used last, its number and where it starts. Most blocks and tuples are
    /// in that.
    current: Segment,
    index: u32,
    start: usize,
    writable: bool,
}

impl<'a> List<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type invariant.
    #[inline(always)]
    pub(super) unsafe fn new(segments: &'a SegmentList, writable: bool) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            segments: Some(segments),
            current: segments.get(0).map_or(Segment::EMPTY, |(first, _)| first),
            index: 0,
            start: 0,
            writable,
        }
    }

    /// # Safety
    ///
    /// As for [`Self::new`].
    #[inline(always)]
    pub(super) unsafe fn of_one(segment: Segment, writable: bool) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            segments: None,
            current: segment,
            index: 0,
            start: 0,
            writable,
        }
    }

    /// Makes the segment that holds byte `position` current, and returns the offset in it.
    #[inline(always)]
    fn find(&mut self, position: usize) -> Option<usize> {
        match position.wrapping_sub(self.start) {
            at if at < self.current.len as usize => Some(at),
            _ => self.move_to(position),
        }
    }

    #[inline(never)]
    fn move_to(&mut self, position: usize) -> Option<usize> {
        let (segments, next) = (self.segments?, self.index as usize + 1);
        match segments.get(next) {
            Some((segment, start)) if position.wrapping_sub(start) < segment.len as usize => {
                (self.index, self.current, self.start) = (next as u32, segment, start);
                Some(position.wrapping_sub(start))
            }
            _ => self.search(position),
        }
    }

    #[inline(never)]
    fn search(&mut self, position: usize) -> Option<usize> {
        let ends = &self.segments?.ends;
        let index = ends.partition_point(|&end| end as usize <= position);
        (self.current, self.start) = self.segments?.get(index)?;
        self.index = index as u32;
        position.checked_sub(self.start)
    }

    /// Calls `copy` with each segment of the `len` bytes at `offset`, the offset in that segment,
    /// and its part of `0..len`.
    #[cold]
    #[inline(never)]
    fn walk(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(Segment, usize, Range<usize>) -> Option<()>,
    ) -> Option<()> {
        let mut done = 0;
        while done < len {
            let at = self.find(offset.checked_add(done)?)?;
            let part = done..len.min(done + (self.current.len as usize - at));
            done = part.end;
            copy(self.current, at, part)?;
        }
        Some(())
    }

    /// As [`Segment::atomic`].
    pub(super) fn atomic(&mut self, offset: usize, operation: verbs::Atomic) -> Option<u64> {
        let at = self.find(offset).filter(|_| self.writable)?;
        // SAFETY: The segment is lent for writing by the type invariant.
        unsafe { self.current.atomic(at, operation) }
    }
}

impl Memory for List<'_> {
    #[inline(always)]
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: The segments are lent by the type invariant.
        let done = unsafe {
            self.current
                .read(offset.wrapping_sub(self.start), dst)
                .or_else(|| {
                    self.walk(offset, dst.len(), |segment, at, part| {
                        segment.read(at, dst.get_mut(part)?)
                    })
                })
        };
        done.ok_or(Fault)
    }

    #[inline(always)]
    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        if !self.writable {
            return Err(Fault);
        }
        // SAFETY: The segments are lent for writing by the type invariant.
        let done = unsafe {
            self.current
                .write(offset.wrapping_sub(self.start), src)
                .or_else(|| {
                    self.walk(offset, src.len(), |segment, at, part| {
                        segment.write(at, src.get(part)?)
                    })
                })
        };
        done.ok_or(Fault)
    }
}

impl Spans for List<'_> {
    #[inline(always)]
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault> {
        let at = self.find(offset).ok_or(Fault)?;
        // SAFETY: By the type invariant; the span borrows `self`.
        unsafe { self.current.span(at, self.writable) }.ok_or(Fault)
    }
}

/// The memory of a signature MR, while some payloads move. Only received ones can write to it.
pub struct Lists<'a> {
    /// The data, which may have the tuples between its blocks.
    pub data: List<'a>,
    /// The separate tuples.
    pub prot: List<'a>,
}
