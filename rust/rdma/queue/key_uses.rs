// SPDX-License-Identifier: GPL-2.0

//! Which requests of a send queue use an MR, without a search of the whole queue.
//!
//! Each request points to an earlier one that may use the same MR. A run of requests with one key,
//! as with the DMA key, takes one step. Indices are not cleared as their requests complete, so
//! whoever follows them checks each.

const BUCKETS: usize = 64;

/// Two places to look: a request with one key, and one with several.
pub(super) type Trail = [u32; 2];

pub(super) struct KeyUses {
    /// The newest request with a single key of each bucket, that key, and the request before it.
    newest: [(u32, u32, u32); BUCKETS],
    newest_mixed: u32,
}

impl KeyUses {
    /// The first request will have index `next`.
    pub(super) fn new(next: u32) -> Self {
        let none = next.wrapping_sub(1);
        Self {
            newest: [(none, 0, none); BUCKETS],
            newest_mixed: none,
        }
    }

    fn bucket(key: u32) -> usize {
        (key >> 8) as usize % BUCKETS
    }

    /// Returns where to start looking for the MR of `key`.
    #[inline]
    pub(super) fn trail(&self, key: u32) -> Trail {
        [self.newest[Self::bucket(key)].0, self.newest_mixed]
    }

    /// Notes request `index`, and returns where to look after it.
    #[inline]
    pub(super) fn add(&mut self, index: u32, mut keys: impl Iterator<Item = u32>) -> u32 {
        let Some(key) = keys.next() else {
            return index;
        };
        if keys.any(|other| other != key) {
            return core::mem::replace(&mut self.newest_mixed, index);
        }
        let place = &mut self.newest[Self::bucket(key)];
        let (newest, its_key, before) = *place;
        // Requests complete in order, so this one stands for the last if that has the same key.
        let earlier = if its_key == key { before } else { newest };
        *place = (index, key, earlier);
        earlier
    }
}
