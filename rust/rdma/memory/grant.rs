// SPDX-License-Identifier: GPL-2.0

//! What a key allows, and what is asked of it.

use kernel::sync::atomic::{Atomic, Relaxed};
use verbs::Access;

/// Why a key does not allow something, for the log.
pub(super) type Denial = &'static str;

/// The identity of a protection domain, which no other has had on any device.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PdId(u64);

impl PdId {
    pub(crate) fn new() -> Self {
        static NEXT: Atomic<u64> = Atomic::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// The identity of a QP, which no other has had. The default is that of none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct QpSerial(u64);

impl QpSerial {
    pub(super) fn new() -> Self {
        static NEXT: Atomic<u64> = Atomic::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A range of addresses, and the rights to it.
#[derive(Clone, Copy)]
pub(super) struct Rights {
    pub(super) access: Access,
    pub(super) iova: u64,
    pub(super) length: u64,
}

impl Rights {
    /// Returns the offset of some addresses that are all within the range.
    #[inline(always)]
    pub(super) fn offset_of(&self, address: u64, length: u64) -> Result<usize, Denial> {
        let fits = |offset: &u64| {
            offset
                .checked_add(length)
                .is_some_and(|end| end <= self.length)
        };
        let offset = address.checked_sub(self.iova).filter(fits);
        Ok(offset.ok_or("the range is out of bounds")? as usize)
    }

    /// Returns the offset of a request that is allowed, if its key has the low byte of `key`.
    #[inline(always)]
    pub(super) fn admit(&self, key: u32, request: &Request) -> Result<usize, Denial> {
        if request.key as u8 != key as u8 {
            return Err("the key is stale");
        }
        if !self.access.contains(request.access) {
            return Err("the key lacks the right");
        }
        self.offset_of(request.address, request.length as u64)
    }
}

/// A use of a key.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) key: u32,
    pub(super) access: Access,
    pub(super) address: u64,
    pub(super) length: usize,
}

impl Request {
    #[inline]
    pub(super) fn writes(&self) -> bool {
        self.access == Access::LOCAL_WRITE || self.access.lets_peer_write()
    }
}
