// SPDX-License-Identifier: GPL-2.0

//! A QP with a slot for each request that it has room for.
//!
//! ```text
//!      claim       post                  the chain has completed,        that has
//!                                        and any hold is released        completed
//! free -----> yours -----> outstanding ----------------------> invalidating ------> yours
//!   ^           |                              (skipped without a live key)     Sink::finished
//!   +-----------+ free
//! ```
//!
//! A slot has one signalled request at a time, so an invalidation never overtakes its transfers.
//! Failures take the same way, and the first one is kept. The key may then still be valid.

use super::chain::Chain;
use crate::{
    completion::Outcome,
    objects::queue_pair::{Entered, QueuePair},
};
use core::{cell::Cell, marker::PhantomPinned, ptr::NonNull};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Full, Relaxed, Release},
        Arc,
    },
};
use rdma::budget::Budget;
use rdma_bindings as bindings;

const CLAIMED: u64 = 1 << 0;
/// Its signalled request has yet to complete.
const POSTED: u64 = 1 << 1;
/// It does not finish until a [`Held`] is released.
const HELD: u64 = 1 << 2;
/// That has yet to be taken, by whoever knows the identifier in the upper half.
const AWAITED: u64 = 1 << 3;
/// Its key is to be invalidated.
const KEYED: u64 = 1 << 4;
const PIPELINED: u64 = 1 << 5;
const ID_SHIFT: u32 = 32;

/// The user of an [`Engine`]. Its functions are called in any context.
pub(crate) trait Sink: Send + Sync + Sized + 'static {
    /// What it keeps in each slot.
    type Data: Send + Sync;

    /// Called once for each post.
    ///
    /// # Safety
    ///
    /// `slot` must be of `engine`, and becomes the callee's.
    unsafe fn finished(engine: &Engine<Self>, slot: &Slot<Self>, outcome: Outcome);

    /// Called for each failed completion or refused post, whose slot may finish much later.
    fn failed(_engine: &Engine<Self>, _outcome: Outcome) {}
}

/// What a slot waits for besides its chain.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    Nothing,
    /// Nothing, unless [`Slot::hold_pipelined`] is called.
    Pipelined,
    /// [`Slot::hold`] with `id`, and then the invalidation of any `key`.
    Answer {
        id: u32,
        key: Option<u32>,
    },
}

#[pin_data]
#[repr(C)]
pub(crate) struct Slot<S: Sink> {
    // First, so that its address is the slot's.
    cqe: bindings::ib_cqe,
    engine: NonNull<Engine<S>>,
    pub(crate) tag: u32,
    state: Atomic<u64>,
    /// Written only while the slot is its user's.
    key: Cell<u32>,
    /// Belongs to the completion handler while the slot is `POSTED`.
    outcome: Cell<Outcome>,
    #[pin]
    pub(crate) data: S::Data,
}

// SAFETY: The engine may be shared, and outlives its slots.
unsafe impl<S: Sink> Send for Slot<S> {}
// SAFETY: As for `Send`, and `state` orders all uses of the cells.
unsafe impl<S: Sink> Sync for Slot<S> {}

/// The completion of unsignalled requests, which they only get if they fail. mlx5 may then give a
/// handover several.
#[repr(C)]
struct Stray<S: Sink> {
    // First, so that its address is this one's.
    cqe: bindings::ib_cqe,
    engine: NonNull<Engine<S>>,
}

// SAFETY: It only points to the engine, which may be shared.
unsafe impl<S: Sink> Send for Stray<S> {}
// SAFETY: As for `Send`.
unsafe impl<S: Sink> Sync for Stray<S> {}

#[pin_data]
pub(crate) struct Engine<S: Sink> {
    // First, since dropping it waits for all completions.
    pub(crate) qp: QueuePair,
    slots: Pin<KVBox<[Slot<S>]>>,
    /// The slots after this many are the sink's from the start, and are never freed.
    claimable: u32,
    unclaimed: Budget,
    next_tag: Atomic<u32>,
    stray: Stray<S>,
    #[pin]
    pub(crate) sink: S,
    #[pin]
    _pinned: PhantomPinned,
}

impl<S: Sink> Engine<S> {
    /// `qp` gets the address that the engine will have, and `data` each tag.
    pub(crate) fn new<D: PinInit<S::Data, Error>>(
        qp: impl FnOnce(NonNull<Self>) -> Result<QueuePair>,
        [claimable, others]: [u32; 2],
        mut data: impl FnMut(u32) -> D,
        sink: impl PinInit<S, Error>,
    ) -> Result<Arc<Self>> {
        let count = claimable.checked_add(others).ok_or(EINVAL)? as usize;
        let engine = try_pin_init!(&this in Self {
            qp: qp(this)?,
            slots: KVBox::pin_slice(
                |tag| Slot::new(this, tag as u32, data(tag as u32)),
                count,
                GFP_KERNEL,
            )?,
            unclaimed: Budget::new(claimable),
            claimable,
            next_tag: Atomic::new(0),
            stray: Stray {
                cqe: bindings::ib_cqe { done: Some(complete_stray::<S>) },
                engine: this,
            },
            sink <- sink,
            _pinned: PhantomPinned,
        });
        Arc::pin_init(engine, GFP_KERNEL)
    }

    /// Returns the slots that can be claimed, and the others.
    pub(crate) fn slots(&self) -> (&[Slot<S>], &[Slot<S>]) {
        let slots = self.slots.split_at_checked(self.claimable as usize);
        slots.unwrap_or_default()
    }

    /// Fails with `EINVAL` if there is no such slot, and with `EBUSY` if it is taken.
    pub(crate) fn claim(&self, tag: u32) -> Result<&Slot<S>> {
        let slot = self.slots().0.get(tag as usize).ok_or(EINVAL)?;
        // A claim that is bound to fail must not take the room of another.
        if slot.is_claimed() || !self.unclaimed.take(1) {
            return Err(EBUSY);
        }
        if !slot.try_claim() {
            self.unclaimed.give_back(1);
            return Err(EBUSY);
        }
        Ok(slot)
    }

    /// Fails with `EAGAIN` if all slots are taken.
    pub(crate) fn claim_any(&self) -> Result<&Slot<S>> {
        if !self.unclaimed.take(1) {
            return Err(EAGAIN);
        }
        // One is free at all times now. They tend to be freed in order, so it is usually the next.
        let slots = self.slots().0.iter().cycle();
        let mut slots = slots.skip(self.next_tag.load(Relaxed) as usize);
        let slot = slots.find(|slot| slot.try_claim()).ok_or(EAGAIN)?;
        self.next_tag.store(slot.tag + 1, Relaxed);
        Ok(slot)
    }
}

impl<S: Sink> Slot<S> {
    fn new(
        engine: NonNull<Engine<S>>,
        tag: u32,
        data: impl PinInit<S::Data, Error>,
    ) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            cqe: bindings::ib_cqe { done: Some(complete::<S>) },
            engine,
            tag,
            state: Atomic::new(0),
            key: Cell::new(0),
            outcome: Cell::new(Outcome::SUCCESS),
            data <- data,
        })
    }

    fn engine(&self) -> &Engine<S> {
        // SAFETY: Slots are only reached through their engine, or by a completion that it awaits.
        unsafe { self.engine.as_ref() }
    }

    fn try_claim(&self) -> bool {
        self.state.cmpxchg(0, CLAIMED, Acquire).is_ok()
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.state.load(Acquire) != 0
    }

    /// Returns the `wr_cqe` of its signalled requests.
    pub(crate) fn cqe(&self) -> *mut bindings::ib_cqe {
        core::ptr::from_ref(self).cast_mut().cast()
    }

    /// # Safety
    ///
    /// The slot must have been claimed, and be the caller's.
    pub(crate) unsafe fn free(&self) {
        self.state.store(0, Release);
        self.engine().unclaimed.give_back(1);
    }

    /// Returns how it ended.
    ///
    /// # Safety
    ///
    /// The slot must be the caller's.
    pub(crate) unsafe fn outcome(&self) -> Outcome {
        self.outcome.get()
    }

    /// Posts `chain`. The slot finishes even if the device refuses that, perhaps within this call.
    /// The QP must then be made to fail, since part of the chain may be in its queue.
    ///
    /// # Safety
    ///
    /// The slot must be the caller's, which it then ceases to be. `qp` must be the engine's, have
    /// been connected, and have room. The chain must end with its signalled request, or else `wait`
    /// must have a key. What it names must stay valid until the slot has finished well, or until a
    /// later request has completed.
    pub(crate) unsafe fn post(&self, qp: &Entered<'_>, chain: &mut Chain, wait: Wait) -> Result {
        let mut state = CLAIMED | if chain.is_signalled() { POSTED } else { 0 };
        match wait {
            Wait::Nothing => {}
            Wait::Pipelined => state |= PIPELINED,
            Wait::Answer { id, key } => {
                state |= HELD | AWAITED | (u64::from(id) << ID_SHIFT);
                state |= key.map_or(0, |_| KEYED);
                self.key.set(key.unwrap_or(0));
            }
        }
        self.outcome.set(Outcome::SUCCESS);
        self.state.store(state, Release);
        // SAFETY: By the safety requirements.
        unsafe { self.send(qp, chain) }
    }

    /// # Safety
    ///
    /// As for [`Self::post`], but the slot must be `POSTED` if the chain is signalled.
    unsafe fn send(&self, qp: &Entered<'_>, chain: &mut Chain) -> Result {
        let stray = core::ptr::from_ref(&self.engine().stray).cast_mut().cast();
        // SAFETY: By the safety requirements. The engine outlives its QP.
        let Err((error, refused)) = (unsafe { qp.post_send(chain.join(self.cqe(), stray)) }) else {
            return Ok(());
        };
        match chain.is_signalled() && !chain.is_signalled_before(refused) {
            // SAFETY: It will have no completion.
            true => unsafe { self.complete(Outcome::refused(error)) },
            false => S::failed(self.engine(), Outcome::refused(error)),
        }
        Err(error)
    }

    /// Like [`Self::post`], for a receive.
    ///
    /// # Safety
    ///
    /// The slot must be the caller's, which it then ceases to be. `qp` must be the engine's, and
    /// have room. The bytes must stay valid until the slot has finished.
    pub(crate) unsafe fn receive(&self, qp: &Entered<'_>, mut sge: bindings::ib_sge) -> Result {
        let mut wr: bindings::ib_recv_wr = pin_init::zeroed();
        wr.__bindgen_anon_1.wr_cqe = self.cqe();
        // To some devices, an entry of length 0 means 2 GiB.
        (wr.num_sge, wr.sg_list) = (c_int::from(sge.length != 0), &raw mut sge);
        self.outcome.set(Outcome::SUCCESS);
        self.state.store(CLAIMED | POSTED, Release);
        // SAFETY: By the safety requirements. A refused receive will have no completion.
        unsafe {
            (qp.post_receive(&wr)).inspect_err(|&error| self.complete(Outcome::refused(error)))
        }
    }

    /// Takes the hold that [`Wait::Answer`] made, if it has that `id` and is still there.
    pub(crate) fn hold(&self, id: u32) -> Option<Held<'_, S>> {
        self.take_hold(|state| {
            (state & AWAITED != 0 && state >> ID_SHIFT == id.into()).then(|| state - AWAITED)
        })
    }

    /// Keeps the slot from finishing, if its chain is [`Wait::Pipelined`] and has not completed.
    pub(crate) fn hold_pipelined(&self) -> Option<Held<'_, S>> {
        self.take_hold(|state| (state == CLAIMED | POSTED | PIPELINED).then_some(state | HELD))
    }

    fn take_hold(&self, change: impl Fn(u64) -> Option<u64>) -> Option<Held<'_, S>> {
        let mut state = self.state.load(Relaxed);
        while let Err(changed) = self.state.cmpxchg(state, change(state)?, Acquire) {
            state = changed;
        }
        Some(Held { slot: self, state })
    }

    /// # Safety
    ///
    /// The slot's signalled request must have ended, and this must not overlap another such call.
    unsafe fn complete(&self, outcome: Outcome) {
        if !outcome.is_success() {
            S::failed(self.engine(), outcome);
        }
        // After a fatal error, mlx5 can repeat completions.
        if self.state.load(Acquire) & POSTED == 0 {
            return;
        }
        if self.outcome.get().is_success() {
            self.outcome.set(outcome);
        }
        // SAFETY: The bit is ours.
        unsafe { self.clear(POSTED) };
    }

    /// Whoever ends the last of the slot's waits moves it on.
    ///
    /// # Safety
    ///
    /// `bits` must be set, and be the caller's to clear.
    unsafe fn clear(&self, bits: u64) {
        let state = self.state.fetch_sub(bits, Full) - bits;
        if state & (POSTED | HELD) != 0 {
            return;
        }
        if state & KEYED == 0 {
            // SAFETY: Nothing else has a claim on the slot.
            return unsafe { S::finished(self.engine(), self, self.outcome.get()) };
        }

        self.state.store(CLAIMED | POSTED, Release);
        let mut chain = Chain::new();
        let added = chain.invalidate(self.key.get());
        chain.signal();
        match added.and_then(|()| self.engine().qp.enter()) {
            // SAFETY: The QP took the registration, and the slot's chain has made room.
            Ok(qp) => drop(unsafe { self.send(&qp, &mut chain) }),
            // SAFETY: It will have no completion.
            Err(error) => unsafe { self.complete(Outcome::refused(error)) },
        }
    }
}

/// Keeps a slot from finishing. If it is not released, the slot never does.
#[must_use]
pub(crate) struct Held<'a, S: Sink> {
    slot: &'a Slot<S>,
    /// As it was when this was taken.
    state: u64,
}

impl<S: Sink> Held<'_, S> {
    pub(crate) fn key(&self) -> Option<u32> {
        (self.state & KEYED != 0).then(|| self.slot.key.get())
    }

    /// Returns whether the slot's chain had completed when this was taken.
    pub(crate) fn had_completed(&self) -> bool {
        self.state & POSTED == 0
    }

    /// Lets the slot finish, perhaps within this call, once its key is invalid.
    pub(crate) fn release(self) {
        // SAFETY: The bit is ours.
        unsafe { self.slot.clear(HELD) }
    }

    /// Does that without an invalidation.
    ///
    /// # Safety
    ///
    /// The registration must have run, and nothing may be able to use its key any more.
    pub(crate) unsafe fn release_unkeyed(self) {
        // SAFETY: Both bits are ours.
        unsafe { self.slot.clear(HELD | (self.state & KEYED)) }
    }
}

/// # Safety
///
/// Only for the completion of a request whose `wr_cqe` is a live `Slot<S>`.
unsafe extern "C" fn complete<S: Sink>(_cq: *mut bindings::ib_cq, wc: *mut bindings::ib_wc) {
    // SAFETY: By the safety requirements. The QP has one CQ, whose handlers never overlap.
    unsafe {
        let slot = (*wc).__bindgen_anon_1.wr_cqe.cast::<Slot<S>>();
        (*slot).complete(Outcome::new(&*wc));
    }
}

/// # Safety
///
/// Only for the completion of a request whose `wr_cqe` is a live `Stray<S>`.
unsafe extern "C" fn complete_stray<S: Sink>(_cq: *mut bindings::ib_cq, wc: *mut bindings::ib_wc) {
    // SAFETY: By the safety requirements.
    let (outcome, engine) = unsafe {
        let stray = (*wc).__bindgen_anon_1.wr_cqe.cast::<Stray<S>>();
        (Outcome::new(&*wc), (*stray).engine.as_ref())
    };
    if !outcome.is_success() {
        S::failed(engine, outcome);
    }
}
