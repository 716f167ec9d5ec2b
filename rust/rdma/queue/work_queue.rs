// SPDX-License-Identifier: GPL-2.0

//! Copies of the work requests that are not yet complete.
//!
//! Posts add them at one end, under a lock of their own. Their QP reads them at the other.

use super::{
    completion::Ticket,
    slots::{self, Emptier, Filler, Shape, Vacancy},
};
use crate::{
    log,
    memory::{PdId, Use},
};
use kernel::{alloc::Flags, prelude::*};
use verbs::Sge;

/// The list of a work request.
pub(crate) trait Sges: ExactSizeIterator<Item = Sge> + Clone {}

impl<T: ExactSizeIterator<Item = Sge> + Clone> Sges for T {}

#[derive(Clone, Copy, Default)]
pub(super) struct Entry<T> {
    pub(super) id: u64,
    /// The bytes in all SGEs.
    pub(super) length: u32,
    sge_count: u32,
    pub(super) item: T,
}

#[derive(Clone, Copy, Default)]
struct StoredSge {
    address: u64,
    key: u32,
    /// The bytes in this and all earlier SGEs of the entry.
    end: u32,
}

/// One SGE, and its place in its entry. The default one is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Piece {
    sge: StoredSge,
    start: u32,
    /// Where its key must belong.
    pub(super) pd: PdId,
}

impl Piece {
    /// Finds byte `offset` of the entry, and how many bytes the SGE has from there on.
    #[inline]
    pub(super) fn at(self, offset: u32) -> Option<(Use, usize)> {
        let skipped = offset
            .checked_sub(self.start)
            .filter(|_| offset < self.sge.end)?;
        let start = Use {
            key: self.sge.key,
            address: self.sge.address.checked_add(skipped.into())?,
            by_peer: false,
        };
        Some((start, (self.sge.end - offset) as usize))
    }
}

/// The end that posts reach.
///
/// # Invariants
///
/// Each entry stands for the ticket with its `id`. The consumer has lent what its SGEs name, until
/// it is removed.
pub(crate) struct WorkQueue<T> {
    slots: Filler<Entry<T>, StoredSge>,
}

/// The other end of a [`WorkQueue`].
pub(super) struct Posted<T> {
    slots: Emptier<Entry<T>, StoredSge>,
    pd: PdId,
}

impl<T: Copy + Default> WorkQueue<T> {
    /// Each entry has room for `inline_bytes` too.
    pub(super) fn new(
        pd: PdId,
        [depth, max_sges, inline_bytes]: [u32; 3],
        flags: Flags,
    ) -> Result<(Self, Posted<T>)> {
        let shape = Shape {
            depth,
            parts: max_sges,
            bytes: inline_bytes,
        };
        let (slots, emptier) = slots::new(shape, flags)?;
        Ok((Self { slots }, Posted { slots: emptier, pd }))
    }

    /// Adds an entry. `fill` must overwrite its item, and gets that and the room for its inline
    /// data once nothing else can refuse it.
    ///
    /// # Safety
    ///
    /// The consumer must be posting to this queue the work request of `ticket`, `sges` and `fill`.
    #[inline(always)]
    pub(crate) unsafe fn post(
        &mut self,
        ticket: Ticket,
        sges: impl Sges,
        max_length: u32,
        fill: impl FnOnce(&mut T, &mut [u8]) -> Result,
    ) -> Result {
        let refuse = |cause| log::refuse_request(EINVAL, cause);
        if sges.len() > self.slots.shape().parts as usize {
            return Err(refuse("num_sge is above the queue's limit"));
        }
        let fill = |Vacancy { head, parts, bytes }: Vacancy<'_, Entry<T>, StoredSge>| {
            (head.id, head.length, head.sge_count) = (ticket.id(), 0, sges.len() as u32);
            for (place, sge) in parts.iter_mut().zip(sges) {
                head.length = (head.length.checked_add(sge.length))
                    .filter(|&length| length <= max_length)
                    .ok_or_else(|| refuse("the SGEs add up to more than max_msg_sz"))?;
                *place = StoredSge {
                    address: sge.address,
                    key: sge.key,
                    end: head.length,
                };
            }
            fill(&mut head.item, bytes)
        };
        // INVARIANT: By the safety requirements.
        let posted = self.slots.push(fill);
        posted.ok_or_else(|| log::refuse_request(ENOMEM, "the work queue is full"))?
    }

    /// Lets the entries run. The first completion may free the whole chain of its request, so this
    /// comes after the last look at that.
    #[inline]
    pub(crate) fn publish(&self) {
        self.slots.publish();
    }

    pub(super) fn capacity(&self) -> u32 {
        self.slots.shape().depth
    }

    /// Returns whether it takes `count` more entries.
    #[inline(always)]
    pub(crate) fn has_room(&mut self, count: u32) -> bool {
        self.slots.has_room(count)
    }

    /// Has `count` entries that have moved on still take up room.
    pub(super) fn withhold(&mut self, count: u32) {
        self.slots.withheld = count;
    }

    /// Returns the index that the next entry will have.
    pub(super) fn next(&self) -> u32 {
        self.slots.next()
    }

    /// Returns the item that was the oldest a moment ago.
    pub(super) fn oldest(&mut self) -> Option<&T> {
        self.slots.oldest().map(|entry| &entry.item)
    }
}

impl<T: Copy + Default> Posted<T> {
    pub(super) fn len(&self) -> u32 {
        self.slots.len()
    }

    /// Returns the index of the oldest entry, or of the next one if there is none.
    pub(super) fn oldest(&self) -> u32 {
        self.slots.oldest()
    }

    /// Returns the index that the next entry will have.
    #[inline]
    pub(super) fn next(&self) -> u32 {
        self.oldest().wrapping_add(self.len())
    }

    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<&Entry<T>> {
        Some(self.slots.get(index)?.head)
    }

    /// Returns the room for the inline data of entry `index`.
    pub(super) fn inline(&self, index: u32) -> Option<&[u8]> {
        Some(self.slots.get(index)?.bytes)
    }

    pub(super) fn item_mut<'a>(
        &'a mut self,
        queue: &'a mut WorkQueue<T>,
        index: u32,
    ) -> Option<&'a mut T> {
        Some(&mut self.slots.head_mut(&mut queue.slots, index)?.item)
    }

    /// Removes the oldest entry.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<Ticket> {
        // SAFETY: By the invariant of `WorkQueue` the entry stood for it, and that goes.
        self.slots.pop(|entry| unsafe { Ticket::new(entry.id) })
    }

    /// Forgets the entries. The next one gets the index that the oldest had.
    pub(super) fn clear(&mut self, queue: &mut WorkQueue<T>) {
        self.slots.clear(&mut queue.slots);
    }

    #[inline(always)]
    fn sges(&self, index: u32) -> Option<&[StoredSge]> {
        let slot = self.slots.get(index)?;
        slot.parts.get(..slot.head.sge_count as usize)
    }

    /// Finds the SGE with byte `offset` of entry `index`.
    #[inline]
    pub(super) fn piece(&self, index: u32, offset: u32) -> Option<Piece> {
        let sges = self.sges(index)?;
        let (before, rest) =
            sges.split_at_checked(sges.partition_point(|sge| sge.end <= offset))?;
        Some(Piece {
            sge: *rest.first()?,
            start: before.last().map_or(0, |sge| sge.end),
            pd: self.pd,
        })
    }

    /// Returns the keys in the SGEs of entry `index`.
    pub(super) fn keys(&self, index: u32) -> impl Iterator<Item = u32> + '_ {
        self.sges(index).into_iter().flatten().map(|sge| sge.key)
    }

    /// Moves the oldest entry to `to`. Returns `None` if there is none, or no room for it.
    pub(super) fn move_oldest(&mut self, to: &mut WorkQueue<T>) -> Option<()> {
        let (entry, sges) = (self.get(self.oldest())?, self.sges(self.oldest())?);
        let fill = |vacancy: Vacancy<'_, Entry<T>, StoredSge>| {
            let places = vacancy.parts.get_mut(..sges.len()).ok_or(EINVAL)?;
            places.copy_from_slice(sges);
            *vacancy.head = *entry;
            Ok(())
        };
        // INVARIANT: The ticket and the loan move with the entry.
        to.slots.push(fill)?.ok()?;
        to.publish();
        self.slots.pop(|_| ())
    }
}
