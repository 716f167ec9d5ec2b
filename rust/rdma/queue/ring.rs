// SPDX-License-Identifier: GPL-2.0

//! A bounded queue for one owner.

use kernel::{alloc::Flags, prelude::*};

pub(super) struct Ring<T> {
    slots: KVVec<Option<T>>,
    oldest: usize,
    next: usize,
}

impl<T> Ring<T> {
    pub(super) fn new(capacity: u32, flags: Flags) -> Result<Self> {
        let mut slots = KVVec::with_capacity(capacity as usize, flags)?;
        (0..capacity).try_for_each(|_| slots.push_within_capacity(None))?;
        Ok(Self {
            slots,
            oldest: 0,
            next: 0,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.get(self.oldest).is_none_or(Option::is_none)
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        Some(slot + 1)
            .filter(|&next| next < self.slots.len())
            .unwrap_or(0)
    }

    /// Fails with `ENOMEM` if the ring is full.
    #[inline(always)]
    pub(super) fn push(&mut self, entry: T) -> Result {
        let slot = self.slots.get_mut(self.next).filter(|slot| slot.is_none());
        *slot.ok_or(ENOMEM)? = Some(entry);
        self.next = self.after(self.next);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        let entry = self.slots.get_mut(self.oldest)?.take()?;
        self.oldest = self.after(self.oldest);
        Some(entry)
    }

    /// Removes the entries that `keep` rejects. The others keep their order.
    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        let end = self.next;
        while let Some(entry) = self.pop() {
            if keep(&entry) {
                // The pop has just made room.
                let _ = self.push(entry);
            }
            if self.oldest == end {
                break;
            }
        }
    }
}
