// SPDX-License-Identifier: GPL-2.0

//! An MR's copy of a scatterlist.

use crate::device::Device;
use core::ops::Range;
use kernel::prelude::*;
use pi::vector::{Span, Spans};
use rdma::{
    dma::{Segment, VirtualList},
    log,
    provider::Provider,
};

#[derive(Clone, Copy)]
struct Extent {
    segment: Segment,
    /// The bytes in this and all earlier segments.
    end: u32,
}

/// Checks that an MR with room for `capacity` entries can take all those of `list`.
pub(crate) fn check_list(list: VirtualList<'_>, capacity: usize) -> Result {
    if list.count() > capacity {
        return Err(log::refuse_request(
            ENOMEM,
            "a list has more entries than the MR",
        ));
    }
    Ok(())
}

/// Segments that are addressed as one run of bytes.
pub(crate) struct SegmentList {
    extents: KVec<Extent>,
    /// The vector may have more room than the consumer asked for.
    capacity: usize,
    /// Where the last access ended, which is where the next one usually starts.
    recent: usize,
}

impl SegmentList {
    pub(crate) fn new(capacity: u32) -> Result<Self> {
        Ok(Self {
            extents: KVec::with_capacity(capacity as usize, GFP_KERNEL)?,
            capacity: capacity as usize,
            recent: 0,
        })
    }

    pub(crate) fn size(&self) -> u32 {
        self.extents.last().map_or(0, |extent| extent.end)
    }

    pub(crate) fn clear(&mut self) {
        self.extents.clear();
    }

    /// Appends a segment, or fails and changes nothing if that exceeds a limit.
    pub(crate) fn push(&mut self, segment: Segment) -> Result {
        let end = self
            .size()
            .checked_add(segment.size())
            .filter(|&end| end <= Device::LIMITS.max_mr_size)
            .ok_or(EINVAL)?;
        if let Some(last) = self.extents.last_mut() {
            if let Some(segment) = last.segment.join(&segment) {
                *last = Extent { segment, end };
                return Ok(());
            }
        }
        if self.extents.len() == self.capacity {
            return Err(ENOMEM);
        }
        Ok(self.extents.push_within_capacity(Extent { segment, end })?)
    }

    /// Replaces the contents with the whole of `list`, and returns its length.
    pub(crate) fn assign(&mut self, list: VirtualList<'_>) -> Result<u32> {
        self.clear();
        check_list(list, self.capacity)?;
        list.segments().try_for_each(|segment| self.push(segment))?;
        Ok(self.size())
    }

    /// Calls `copy` with each segment of the `len` bytes at `offset`, the offset in that segment,
    /// and its part of `0..len`.
    fn walk(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(&Segment, usize, Range<usize>) -> Option<()>,
    ) -> Option<()> {
        let mut done = 0;
        while done < len {
            let position = offset.checked_add(done)?;
            let Extent { segment, end } = *self.seek(position)?;
            let left = end as usize - position;
            let part = done..len.min(done + left);
            done = part.end;
            copy(&segment, segment.size() as usize - left, part)?;
        }
        Some(())
    }

    #[inline]
    fn seek(&mut self, position: usize) -> Option<&Extent> {
        let holds = |extent: &Extent| {
            ((extent.end - extent.segment.size()) as usize..extent.end as usize).contains(&position)
        };
        if !self.extents.get(self.recent).is_some_and(holds) {
            self.recent = self
                .extents
                .partition_point(|extent| extent.end as usize <= position);
        }
        self.extents.get(self.recent)
    }
}

impl pi::Memory for SegmentList {
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), pi::Fault> {
        self.walk(offset, dst.len(), |segment, at, part| {
            segment.read(at, dst.get_mut(part)?).ok()
        })
        .ok_or(pi::Fault)
    }

    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), pi::Fault> {
        self.walk(offset, src.len(), |segment, at, part| {
            segment.write(at, src.get(part)?).ok()
        })
        .ok_or(pi::Fault)
    }
}

impl Spans for SegmentList {
    #[inline]
    fn span(&mut self, offset: usize) -> Result<Span<'_>, pi::Fault> {
        let Extent { segment, end } = self.seek(offset).ok_or(pi::Fault)?;
        let left = *end as usize - offset;
        let span = segment.span(segment.size() as usize - left);
        span.map_err(|_| pi::Fault)
    }
}

/// The lists of an MR's next registration. They change places with the live ones, so that neither
/// is copied, and a registration without a new mapping keeps the lists that it has.
pub(crate) struct Staged<T> {
    lists: T,
    fresh: bool,
}

impl<T> Staged<T> {
    pub(crate) fn new(lists: T) -> Self {
        Self {
            lists,
            fresh: false,
        }
    }

    /// Returns the lists to be overwritten.
    pub(crate) fn stage(&mut self) -> &mut T {
        self.fresh = true;
        &mut self.lists
    }

    pub(crate) fn commit(&mut self, live: &mut T) {
        if core::mem::take(&mut self.fresh) {
            core::mem::swap(&mut self.lists, live);
        }
    }
}
