// SPDX-License-Identifier: GPL-2.0

//! A bounded queue whose entries keep their index until they are removed.

use kernel::{alloc::Flags, prelude::*};

/// Indices are consecutive and wrap at 2^32.
pub(super) struct Ring<T> {
    slots: KVVec<Option<T>>,
    oldest: u32,
    oldest_slot: usize,
    len: u32,
}

impl<T> Ring<T> {
    pub(super) fn new(capacity: u32, flags: Flags) -> Result<Self> {
        let mut slots = KVVec::with_capacity(capacity as usize, flags)?;
        (0..capacity).try_for_each(|_| slots.push_within_capacity(None))?;
        Ok(Self {
            slots,
            oldest: 0,
            oldest_slot: 0,
            len: 0,
        })
    }

    pub(super) fn len(&self) -> u32 {
        self.len
    }

    pub(super) fn capacity(&self) -> u32 {
        self.slots.len() as u32
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the index of the oldest entry, or of the next one if there is none.
    pub(super) fn oldest(&self) -> u32 {
        self.oldest
    }

    /// Returns where entry `index` is stored, for callers that keep more about it elsewhere.
    pub(super) fn slot(&self, index: u32) -> Option<usize> {
        let age = index.wrapping_sub(self.oldest);
        (age < self.len).then(|| self.slot_after_oldest(age))
    }

    /// Returns where the next entry will be stored, unless the ring is full.
    pub(super) fn free_slot(&self) -> Option<usize> {
        ((self.len as usize) < self.slots.len()).then(|| self.slot_after_oldest(self.len))
    }

    fn slot_after_oldest(&self, count: u32) -> usize {
        let slot = self.oldest_slot + count as usize;
        slot.checked_sub(self.slots.len()).unwrap_or(slot)
    }

    pub(super) fn get(&self, index: u32) -> Option<&T> {
        self.slots.get(self.slot(index)?)?.as_ref()
    }

    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        let slot = self.slot(index)?;
        self.slots.get_mut(slot)?.as_mut()
    }

    /// Fails with `ENOMEM` if the ring is full.
    pub(super) fn push(&mut self, entry: T) -> Result {
        let slot = self.free_slot().ok_or(ENOMEM)?;
        *self.slots.get_mut(slot).ok_or(ENOMEM)? = Some(entry);
        self.len += 1;
        Ok(())
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let slot = self.slot(self.oldest)?;
        let entry = self.slots.get_mut(slot)?.take()?;
        self.oldest_slot = self.slot_after_oldest(1);
        self.oldest = self.oldest.wrapping_add(1);
        self.len -= 1;
        Some(entry)
    }

    /// Removes the entries that `keep` rejects. The others keep their order, but not their index.
    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        for _ in 0..self.len {
            if let Some(entry) = self.pop().filter(&keep) {
                // The pop has just made room.
                let _ = self.push(entry);
            }
        }
    }

    /// Forgets the entries. The next one gets the index that the oldest had.
    pub(super) fn clear(&mut self) {
        self.len = 0;
    }
}
