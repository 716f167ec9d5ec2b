// SPDX-License-Identifier: GPL-2.0

//! How a transport serves the peer's READs, WRITEs, atomics and invalidations.
//!
//! Each call checks what its key grants, since that can be revoked at any time.

use super::pair::{Queues, Written};
use crate::{
    bindings, log,
    memory::{Attachment, Copier, Keys, Use},
};
use kernel::prelude::*;
use verbs::{Access, Atomic, Data, Denied, Flush, Remote, Room};

fn by_peer(key: u32, address: u64) -> Use {
    Use {
        key,
        address,
        by_peer: true,
    }
}

impl<A: Attachment> Queues<A> {
    /// Returns the PD's keys, if the QP has a peer and gives it `access`.
    fn keys_for_peer(&self, access: Access) -> Result<Keys<'_, A>, Denied> {
        let is_connected = self.posting.caps.kind.is_connected() && self.state().is_receiving();
        if !is_connected || !self.attrs().access.contains(access) {
            log::debug(fmt!("the QP lacks the remote right"));
            return Err(Denied);
        }
        Ok(self.keys(self.posting.pd))
    }

    /// Calls `f` for the MR of `key`, unless that is a DMA MR. It need not be registered.
    pub fn attachment<T>(&self, key: u32, f: impl FnOnce(&A) -> T) -> Option<T> {
        self.keys(self.posting.pd).attachment(key, f)
    }

    /// Checks the rights and bounds of a whole message.
    pub fn check_for_peer(
        &self,
        key: u32,
        access: Access,
        address: u64,
        length: u32,
    ) -> Result<(), Denied> {
        self.keys_for_peer(access)?
            .check(key, access, address, length)
    }

    /// Fills the payloads of READ responses. A `replay` has been sent before.
    pub fn read_for_peer(
        &self,
        key: u32,
        address: u64,
        room: &mut Room<'_, '_>,
        replay: bool,
        copier: impl Copier,
    ) -> Result<(), Denied> {
        let keys = self.keys_for_peer(Access::REMOTE_READ)?;
        // SAFETY: The peer reads.
        unsafe { keys.read(by_peer(key, address), room, replay, copier) }.map(drop)
    }

    /// Stores payloads of a WRITE, which are its `last` or not.
    pub fn write_for_peer(
        &self,
        key: u32,
        address: u64,
        data: &Data<'_>,
        last: bool,
    ) -> Result<(), Denied> {
        let keys = self.keys_for_peer(Access::REMOTE_WRITE)?;
        // SAFETY: The peer writes.
        unsafe { keys.write(by_peer(key, address), data, last) }?;
        let (before, length) = (self.written.get(), data.len() as u32);
        let before = if before.end == (key, address) {
            before.length
        } else {
            0
        };
        self.written.set(Written {
            end: (key, address.wrapping_add(length.into())),
            length: before.saturating_add(length),
        });
        Ok(())
    }

    /// Carries out an atomic operation, and returns what was there.
    pub fn atomic_for_peer(&self, at: Remote, operation: Atomic) -> Result<u64, Denied> {
        self.keys_for_peer(operation.right())?.atomic(at, operation)
    }

    /// Makes what has been written to a range visible to all CPUs. No MR has the right to more.
    pub fn flush_for_peer(&self, at: Remote, length: u32, flush: Flush) -> Result<(), Denied> {
        // One that needs no right would tell the peer which local keys exist.
        (flush.global || flush.persistent)
            .then_some(())
            .ok_or(Denied)?;
        let keys = self.keys_for_peer(flush.right())?;
        match flush.whole_mr {
            true => keys.check_rights(at.rkey, flush.right()),
            false => keys.check(at.rkey, flush.right(), at.address, length),
        }?;
        // SAFETY: No precondition.
        unsafe { bindings::shim_mb() };
        Ok(())
    }

    /// Revokes `key`. That can be repeated until its MR is posted again.
    pub fn invalidate_for_peer(&self, key: u32) -> Result<(), Denied> {
        self.keys_for_peer(Access::LOCAL_READ)?
            .invalidate_for_peer(key)
    }
}
