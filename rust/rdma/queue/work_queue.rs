// SPDX-License-Identifier: GPL-2.0

//! Copies of the work requests that are not yet complete.

use super::{completion::Ticket, ring::Ring};
use crate::{
    log,
    memory::{PdId, Use},
};
use kernel::{alloc::Flags, prelude::*};
use verbs::Sge;

/// The list of a work request.
pub(crate) trait Sges: ExactSizeIterator<Item = Sge> + Clone {}

impl<T: ExactSizeIterator<Item = Sge> + Clone> Sges for T {}

pub(super) struct Entry<T> {
    pub(super) ticket: Ticket,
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

/// # Invariants
///
/// The consumer has lent what the SGEs of each entry name, until the entry is removed.
pub(crate) struct WorkQueue<T> {
    pd: PdId,
    entries: Ring<Entry<T>>,
    /// `max_sges` for each slot of `entries`.
    sges: KVVec<StoredSge>,
    max_sges: usize,
    /// How many entries have moved on, and still take up room.
    pub(super) moved: u32,
}

impl<T> WorkQueue<T> {
    pub(super) fn new(pd: PdId, depth: u32, max_sges: u32, flags: Flags) -> Result<Self> {
        let max_sges = max_sges as usize;
        Ok(Self {
            pd,
            entries: Ring::new(depth, flags)?,
            sges: KVVec::from_elem(StoredSge::default(), depth as usize * max_sges, flags)?,
            max_sges,
            moved: 0,
        })
    }

    /// Adds an entry. `item` is called last, once nothing else can refuse it.
    ///
    /// # Safety
    ///
    /// The consumer must be posting to this queue the work request of `ticket`, `sges` and
    /// `item`.
    pub(crate) unsafe fn post(
        &mut self,
        ticket: Ticket,
        sges: impl Sges,
        max_length: u32,
        item: impl FnOnce() -> Result<T>,
    ) -> Result {
        let sge_count = sges.len();
        if sge_count > self.max_sges {
            return Err(log::refuse_request(
                EINVAL,
                "num_sge is above the queue's limit",
            ));
        }
        let slot = self
            .entries
            .free_slot()
            .filter(|_| self.room() > 0)
            .ok_or_else(|| log::refuse_request(ENOMEM, "the work queue is full"))?;
        let places = self.sges.get_mut(slot * self.max_sges..).ok_or(EINVAL)?;
        let mut length = 0u32;
        for (place, sge) in places.iter_mut().zip(sges) {
            length = length
                .checked_add(sge.length)
                .filter(|&length| length <= max_length)
                .ok_or_else(|| {
                    log::refuse_request(EINVAL, "the SGEs add up to more than max_msg_sz")
                })?;
            *place = StoredSge {
                address: sge.address,
                key: sge.key,
                end: length,
            };
        }
        // INVARIANT: By the safety requirements.
        self.entries.push(Entry {
            ticket,
            length,
            sge_count: sge_count as u32,
            item: item()?,
        })
    }

    pub(super) fn len(&self) -> u32 {
        self.entries.len()
    }

    pub(super) fn capacity(&self) -> u32 {
        self.entries.capacity()
    }

    /// Returns how many more entries it takes.
    pub(crate) fn room(&self) -> u32 {
        (self.capacity() - self.len()).saturating_sub(self.moved)
    }

    /// Returns where entry `index` is stored, or else where the next one will be.
    pub(super) fn slot(&self, index: u32) -> Option<usize> {
        match index == self.next() {
            true => self.entries.free_slot(),
            false => self.entries.slot(index),
        }
    }

    /// Returns the index of the oldest entry, or of the next one if there is none.
    pub(super) fn oldest(&self) -> u32 {
        self.entries.oldest()
    }

    /// Returns the index that the next entry will have.
    pub(super) fn next(&self) -> u32 {
        self.oldest().wrapping_add(self.len())
    }

    pub(super) fn get(&self, index: u32) -> Option<&Entry<T>> {
        self.entries.get(index)
    }

    pub(super) fn item_mut(&mut self, index: u32) -> Option<(&Ticket, &mut T)> {
        let entry = self.entries.get_mut(index)?;
        Some((&entry.ticket, &mut entry.item))
    }

    pub(super) fn pop(&mut self) -> Option<Entry<T>> {
        self.entries.pop()
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline]
    fn sges(&self, index: u32) -> Option<&[StoredSge]> {
        let first = self.entries.slot(index)? * self.max_sges;
        self.sges
            .get(first..first + self.entries.get(index)?.sge_count as usize)
    }

    /// Finds the SGE with byte `offset` of entry `index`.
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
    pub(super) fn move_oldest(&mut self, to: &mut Self) -> Option<()> {
        let sges = self.sges(self.oldest())?;
        let places = to.sges.get_mut(to.entries.free_slot()? * to.max_sges..)?;
        places.get_mut(..sges.len())?.copy_from_slice(sges);
        // INVARIANT: The loan moves with the entry.
        to.entries.push(self.pop()?).ok()
    }
}
