// SPDX-License-Identifier: GPL-2.0

//! The MR of a program's memory, and the holds that windows and signature keys have on it.

use super::{
    grant::{Denial, Request, Rights},
    pinned::Pinned,
    rwlock::RwLock,
    segment::Segment,
};
use crate::{context::BottomHalvesOff, log, owner::Owner};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Relaxed, Release},
        Arc,
    },
};
use verbs::Access;

const CLOSED: u32 = u32::MAX;
const DESTROYED: Denial = "the MR is destroyed";

/// It never changes, and cannot be invalidated.
///
/// # Invariants
///
/// While `pinned` has the pages, the bytes of `rights` are at `start`, and are writable if those
/// include [`Access::LOCAL_WRITE`], as any right to write does. It has them until `holds` is
/// `CLOSED`.
#[pin_data]
pub(super) struct UserMemory {
    tag: u8,
    rights: Rights,
    start: usize,
    holds: Atomic<u32>,
    /// Locked for each copy. It is emptied when the MR is destroyed, because the rest may be
    /// dropped in any context.
    #[pin]
    pinned: RwLock<Option<Pinned>>,
}

impl UserMemory {
    pub(super) fn new(pinned: Pinned, tag: u8, access: Access, iova: u64) -> Result<Arc<Self>> {
        let refuse = |cause| log::refuse(EINVAL, cause);
        access.check_for_user_mr().map_err(refuse)?;
        let rights = Rights {
            access,
            iova: if access.contains(Access::ZERO_BASED) {
                0
            } else {
                iova
            },
            length: pinned.len() as u64,
        };
        if rights
            .iova
            .checked_add(rights.length.saturating_sub(1))
            .is_none()
        {
            return Err(refuse("the MR's addresses wrap"));
        }
        if access.contains(Access::LOCAL_WRITE) && !pinned.is_writable() {
            return Err(EINVAL);
        }
        // INVARIANT: By the checks above.
        let memory = pin_init!(Self {
            tag,
            rights,
            start: pinned.start(),
            holds: Atomic::new(0),
            pinned <- RwLock::new(Some(pinned)),
        });
        Arc::pin_init(memory, Owner::User.flags())
    }

    /// Runs `copy` if `request` is allowed, with its bytes. Those stay pinned meanwhile, and are
    /// writable if it writes. Bottom halves must be off.
    #[inline(always)]
    pub(super) fn with<T>(
        &self,
        request: &Request,
        copy: impl FnOnce(Segment) -> T,
    ) -> Result<T, Denial> {
        let offset = self.rights.admit(self.tag.into(), request)?;
        let bytes = Segment::at(self.start + offset, request.length)?;
        (self.pinned).read(|pinned| pinned.as_ref().map(|_| copy(bytes)).ok_or(DESTROYED))
    }

    pub(super) fn check_rights(&self, key: u32, access: Access) -> Result<(), Denial> {
        let request = Request {
            key,
            access,
            address: self.rights.iova,
            length: 0,
        };
        self.with(&request, drop)
    }

    /// Returns a hold on some bytes, if `key` is this MR's. Callable in any context.
    pub(super) fn hold(
        this: &Arc<Self>,
        key: u32,
        address: u64,
        length: u64,
    ) -> Result<Hold, Denial> {
        if key as u8 != this.tag {
            return Err("the key is stale");
        }
        let start = this.start + this.rights.offset_of(address, length)?;
        let mut holds = this.holds.load(Relaxed);
        loop {
            if holds >= CLOSED - 1 {
                return Err(DESTROYED);
            }
            match this.holds.cmpxchg(holds, holds + 1, Acquire) {
                Ok(_) => break,
                Err(changed) => holds = changed,
            }
        }
        // INVARIANT: It has just been counted, and the bytes are within the MR.
        Ok(Hold {
            memory: this.clone(),
            start,
        })
    }

    /// Refuses new holds, unless there are some. Returns whether it does.
    pub(super) fn close(&self) -> bool {
        matches!(self.holds.cmpxchg(0, CLOSED, Acquire), Ok(_) | Err(CLOSED))
    }

    /// Waits for the copies in progress, and unpins the pages if nothing holds them. May sleep.
    pub(super) fn retire(&self) {
        if self.close() {
            let bh = BottomHalvesOff::new();
            let pinned = self.pinned.write_urgently(Option::take);
            drop(bh);
            drop(pinned);
        }
    }
}

/// Keeps a user MR from being destroyed. It may be dropped in any context.
///
/// # Invariants
///
/// It is counted in `memory.holds`, so the bytes that it was made for stay at `start`.
pub(super) struct Hold {
    memory: Arc<UserMemory>,
    start: usize,
}

impl Hold {
    pub(super) fn start(&self) -> usize {
        self.start
    }

    /// Returns the MR's rights. Its bytes are writable if they include [`Access::LOCAL_WRITE`].
    pub(super) fn access(&self) -> Access {
        self.memory.rights.access
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.memory.holds.fetch_sub(1, Release);
    }
}
