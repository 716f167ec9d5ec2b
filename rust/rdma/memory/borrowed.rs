// SPDX-License-Identifier: GPL-2.0

//! A consumer's two lists, kept for the CPU to use.

use super::{
    list::{List, Lists, SegmentList},
    scatterlist::PageList,
};
use kernel::prelude::*;

/// Copies of a data list and a protection list. They say nothing of whether those are still lent.
pub(crate) struct Borrowed([SegmentList; 2]);

impl Borrowed {
    pub(crate) fn new(entries: u32) -> Result<Self> {
        let list = || SegmentList::new(entries, GFP_KERNEL);
        Ok(Self([list()?, list()?]))
    }

    pub(crate) fn has_room_for(&self, lists: [PageList<'_>; 2]) -> bool {
        (self.0.iter().zip(lists)).all(|(ours, theirs)| theirs.count() <= ours.capacity())
    }

    pub(crate) fn set(&mut self, lists: [PageList<'_>; 2]) -> Option<()> {
        (self.0.iter_mut().zip(lists)).try_for_each(|(ours, theirs)| {
            ours.clear();
            (theirs.segments()).try_for_each(|segment| ours.push(segment, u32::MAX))
        })
    }

    /// # Safety
    ///
    /// The pages that were set last must be lent while the result lives, and for writing if it is
    /// `writable`.
    pub(crate) unsafe fn open(&self, writable: bool) -> Lists<'_> {
        // SAFETY: By the safety requirements.
        let open = |list| unsafe { List::new(list, writable) };
        let [data, prot] = self.0.each_ref().map(open);
        Lists { data, prot }
    }
}
