// SPDX-License-Identifier: GPL-2.0

//! A queue's I/O path, without the ULP's types.
//!
//! A slot's record, and its owner, belong to whoever has the slot or holds it. Outside a completion
//! handler, all of those have entered the QP. So once that is closed, and its driver has drained
//! it, they all belong to the teardown.

use super::{
    record::{Record, Source},
    region::Fault,
    request::Request,
};
use crate::{
    completion::Outcome,
    objects::queue_pair::Entered,
    posting::{
        chain::Chain,
        engine::{Engine, Sink, Slot},
    },
    registry::Handle,
};
use core::cell::UnsafeCell;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        Completion, SetOnce,
    },
    types::Opaque,
};
use rdma::errno::ECONNRESET;
use rdma_bindings as bindings;

/// The calls into the ULP's module. None may sleep.
pub(super) trait Upcalls: Sync {
    fn received(&self, bytes: &[u8], outcome: Outcome);

    /// Takes the owner of `tag`, calls `free`, and then hands the owner back.
    ///
    /// # Safety
    ///
    /// The slot must be the caller's and have been committed. The device must have let go.
    unsafe fn completed(&self, tag: u32, verdict: Result<(), Fault>, free: &dyn Fn());

    fn ended(&self, cause: Error);
}

pub(super) struct Shared(pub(super) UnsafeCell<Record>);

// SAFETY: Nothing in a record is tied to a thread.
unsafe impl Send for Shared {}
// SAFETY: One thread at a time has it, as this file's comment says.
unsafe impl Sync for Shared {}

#[pin_data]
pub(super) struct Keeper {
    /// Valid until `stopped` is complete.
    pub(super) upcalls: SetOnce<Handle<dyn Upcalls>>,
    pub(super) transfers: u32,
    pub(super) is_pipelined: bool,
    /// Why the queue ends, or 0.
    pub(super) cause: Atomic<c_int>,
    /// The QP has stopped at a bad block.
    pub(super) is_stalled: Atomic<bool>,
    pub(super) has_ended: Atomic<bool>,
    /// Does what has to sleep.
    #[pin]
    pub(super) work: Opaque<bindings::work_struct>,
    #[pin]
    pub(super) stopped: Completion,
}

// SAFETY: A work item is not tied to a thread.
unsafe impl Send for Keeper {}
// SAFETY: Any thread may queue it.
unsafe impl Sync for Keeper {}

pub(super) type Core = Engine<Keeper>;

impl Sink for Keeper {
    type Data = Shared;

    unsafe fn finished(core: &Core, slot: &Slot<Self>, outcome: Outcome) {
        // Otherwise the key may be valid, so the slot is left to the teardown.
        if !outcome.is_success() {
            return;
        }
        // SAFETY: The slot is ours, and has finished well.
        unsafe {
            match (slot.tag as usize) < core.slots().0.len() {
                true => core.conclude(slot),
                false => core.deliver(slot, outcome),
            }
        }
    }

    fn failed(core: &Core, outcome: Outcome) {
        core.abort(outcome.check(core.qp.device()).err().unwrap_or(EIO));
    }
}

impl Core {
    /// Returns the ULP's side. It must not be used once the teardown is over.
    pub(super) fn upcalls(&self) -> Option<&dyn Upcalls> {
        // SAFETY: By the field's rule. Completions end before the teardown does.
        (self.sink.upcalls.as_ref()).map(|upcalls| unsafe { &*upcalls.0 })
    }

    pub(super) fn cause(&self) -> Option<Error> {
        let cause = self.sink.cause.load(Relaxed);
        (cause != 0).then(|| Error::from_errno(cause))
    }

    pub(super) fn abort(&self, cause: Error) {
        if self.sink.cause.cmpxchg(0, cause.to_errno(), Full).is_ok() {
            self.schedule();
        }
    }

    pub(super) fn schedule(&self) {
        // SAFETY: The work is initialised, and is disabled before it is freed.
        unsafe { bindings::shim_queue_work(self.sink.work.get()) };
    }

    pub(super) fn enter(&self) -> Result<Entered<'_>> {
        let qp = self.qp.enter().ok().filter(|_| self.cause().is_none());
        qp.ok_or(ECONNRESET)
    }

    /// # Safety
    ///
    /// The QP must have been connected, or have received a message. `source` must commit to the
    /// upcalls of this core.
    pub(super) unsafe fn post(
        &self,
        request: &Request<'_>,
        source: &mut dyn Source,
    ) -> Result<u32> {
        let (qp, device) = (self.enter()?, self.qp.device());
        if request.transfers.len() > self.sink.transfers as usize {
            return Err(EINVAL);
        }
        let slot = match request.tag {
            Some(tag) => self.claim(tag)?,
            None => self.claim_any()?,
        };
        let mut chain = Chain::new();
        let (link, tagged) = ((device, self.sink.is_pipelined), (slot.tag, request));
        // SAFETY: The slot is ours until it is posted or freed. The QP is sized for such a chain in
        // each slot. After a failure, nothing has been posted.
        unsafe {
            let record = &mut *slot.data.0.get();
            match record.prepare(link, tagged, source, &mut chain) {
                // If the device refuses, the queue ends, and that hands the owner back.
                Ok(wait) => drop(slot.post(&qp, &mut chain, wait)),
                Err(error) => {
                    let _ = record.release(device);
                    slot.free();
                    return Err(error);
                }
            }
        }
        Ok(slot.tag)
    }

    /// Lets a request complete. `store` is called while its slot is held.
    ///
    /// # Safety
    ///
    /// If `invalidated` is some, the caller must be handling the message that invalidated it.
    pub(super) unsafe fn answer(
        &self,
        (tag, id): (u32, u32),
        invalidated: Option<u32>,
        store: &mut dyn FnMut(),
    ) -> Result {
        let _qp = self.enter()?;
        let slot = self.slots().0.get(tag as usize);
        let held = slot.and_then(|slot| slot.hold(id)).ok_or(ENOENT)?;
        if invalidated.is_some() && invalidated != held.key() {
            self.abort(EACCES);
            return Err(EACCES);
        }
        store();
        // A peer can guess a key, and so could invalidate it before its registration has run.
        match invalidated.is_some() && held.had_completed() {
            // SAFETY: The chain's completion came before the message's.
            true => unsafe { held.release_unkeyed() },
            false => held.release(),
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The slot must be the caller's, and its request have finished well.
    unsafe fn conclude(&self, slot: &Slot<Keeper>) {
        let device = self.qp.device();
        // SAFETY: By the safety requirements. Its key is invalid, or else only ours to use.
        let (verdict, withheld) = unsafe {
            let record = &mut *slot.data.0.get();
            (record.release(device), record.withheld.take())
        };
        let (Ok(()), Some(message)) = (verdict, withheld) else {
            // SAFETY: As above.
            return unsafe { self.hand_back(slot, verdict) };
        };
        let mut chain = Chain::new();
        let added = chain.transfer(device, message.work, message.sge, false);
        chain.signal();
        match added.and_then(|()| self.enter()) {
            // SAFETY: The slot is ours, its last chain has made room, and the bytes are its own.
            Ok(qp) => drop(unsafe { slot.post(&qp, &mut chain, message.wait) }),
            Err(error) => self.abort(error),
        }
    }

    /// # Safety
    ///
    /// As for [`Upcalls::completed`].
    pub(super) unsafe fn hand_back(&self, slot: &Slot<Keeper>, verdict: Result<(), Fault>) {
        if let Some(upcalls) = self.upcalls() {
            // SAFETY: By the safety requirements. The callee frees the slot once.
            unsafe { upcalls.completed(slot.tag, verdict, &|| slot.free()) };
        }
    }

    /// # Safety
    ///
    /// The slot must be the caller's, and its receive have finished well.
    unsafe fn deliver(&self, slot: &Slot<Keeper>, outcome: Outcome) {
        let (Ok(qp), Some(upcalls)) = (self.enter(), self.upcalls()) else {
            return;
        };
        let deliver = |bytes: &mut [u8]| upcalls.received(bytes, outcome);
        // SAFETY: By the safety requirements. That receive has made room for this one.
        unsafe {
            let mailbox = &mut (*slot.data.0.get()).mailbox;
            mailbox.open(self.qp.device(), outcome.received, deliver);
            // A failure ends the queue.
            let _ = slot.receive(&qp, mailbox.whole());
        }
    }
}
