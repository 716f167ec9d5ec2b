// SPDX-License-Identifier: GPL-2.0

//! A QP's two queues and its state, which nothing else changes.

use super::{
    attrs::QpAttrs,
    completion::{Completion, QpId},
    cq::{Cq, Notification},
    posting::{Fresh, Posting},
    send_queue::{Detail, Queued, Request},
    srq::Srq,
    upcall::{Target, Upcall},
    work_queue::{Piece, Posted},
};
use crate::{
    bindings,
    memory::{Attachment, Blocks, KeyTable, Keys, PdId, RecentKeys},
    owner::Owner,
};
use core::cell::{Cell, Ref, RefCell};
use kernel::sync::Arc;
use verbs::{Data, QpKind, QpState, Status};

/// An asynchronous event of a QP.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum QpEvent {
    /// It failed in a way that no completion can report.
    Fatal = bindings::IB_EVENT_QP_FATAL,
    /// It failed because the peer sent an invalid request.
    InvalidRequest = bindings::IB_EVENT_QP_REQ_ERR,
    /// It failed because the peer was denied access.
    AccessViolation = bindings::IB_EVENT_QP_ACCESS_ERR,
    /// Its first packet arrived before it was ready to send.
    Established = bindings::IB_EVENT_COMM_EST,
    /// In SQD, the sends that had begun have completed.
    Drained = bindings::IB_EVENT_SQ_DRAINED,
}

/// The last run of adjacent WRITE payloads, which is all that a receive's completion may claim.
#[derive(Clone, Copy, Default)]
pub(super) struct Written {
    /// The key and the address at which it ends.
    pub(super) end: (u32, u64),
    pub(super) length: u32,
}

/// How far the oldest entry of a queue has been filled.
#[derive(Default)]
pub(super) struct Filling {
    stored: Cell<u32>,
    /// The SGE that took the last byte, and the entry's length. It spares each packet a search.
    piece: Cell<Piece>,
    room: Cell<u32>,
}

impl Filling {
    /// Finds the place of the next byte in the oldest of `entries`, and returns that one's length.
    #[inline(always)]
    pub(super) fn locate<T: Copy + Default>(&self, entries: &Posted<T>) -> Option<u32> {
        let oldest = entries.oldest();
        let length = entries.get(oldest).map(|entry| entry.length);
        self.room.set(length.unwrap_or(0));
        (self.piece).set(entries.piece(oldest, self.stored.get()).unwrap_or_default());
        length
    }

    /// Starts again, as it must whenever an entry that it may have filled goes. Returns how many
    /// bytes that has got.
    pub(super) fn finish(&self) -> u32 {
        self.piece.take();
        self.stored.take()
    }
}

/// A CQ, as one queue fills it.
pub(super) struct Outlet {
    cq: Cq,
    held: Cell<Option<Notification>>,
    overflowed: Cell<bool>,
}

impl Outlet {
    fn new(cq: &Cq) -> Self {
        Self {
            cq: cq.clone(),
            held: Cell::new(None),
            overflowed: Cell::new(false),
        }
    }

    #[inline]
    fn has_news(&self) -> bool {
        self.held.get().is_some() || self.overflowed.get()
    }

    #[inline]
    fn notify_core(&self) {
        if let (Some(notification), true) = (self.held.get(), self.cq.is_cores()) {
            self.held.set(None);
            self.cq.notify(notification);
        }
    }

    #[inline]
    fn notify(&self) {
        if let Some(notification) = self.held.take() {
            self.cq.notify(notification);
        }
        if self.overflowed.take() {
            self.cq.report_overflow();
        }
    }
}

/// What the consumer has attached a QP to.
pub(crate) struct Ends<'a> {
    pub(crate) id: QpId,
    pub(crate) consumer: &'a Target<bindings::ib_qp>,
    pub(crate) send_cq: &'a Cq,
    pub(crate) recv_cq: &'a Cq,
    pub(crate) srq: Option<&'a Srq>,
}

/// A QP, as its transport serves it. No method sleeps. Only [`Self::notify`] and those about an
/// SRQ call the consumer's handlers, which must not happen within the consumer's own post.
///
/// Send requests have consecutive indices, which wrap at 2^32. Offsets and lengths count bytes on
/// the wire.
///
/// # Invariants
///
/// It is not `Sync`, so no entry goes while a method copies.
pub struct Queues<A: Attachment> {
    pub(super) posting: Arc<Posting>,
    /// Neither is borrowed while a handler is called.
    pub(super) posted_sends: RefCell<Posted<Queued>>,
    pub(super) posted_receives: RefCell<Posted<()>>,
    /// As in `posting`, where each load is a call.
    state: Cell<QpState>,
    keys: KeyTable<A>,
    recent_keys: RecentKeys<A>,
    pub(super) id: QpId,
    pub(super) consumer: Upcall<bindings::ib_qp>,
    pub(super) sends: Outlet,
    pub(super) receives: Outlet,
    pub(super) srq: Option<Srq>,
    attrs: QpAttrs,
    /// The registrations and invalidations that have run since the last reset.
    pub(super) locals_run: Cell<u64>,
    /// Of the oldest send, if it is a READ.
    pub(super) read: Filling,
    pub(super) received: Filling,
    /// The send and the SGE that were gathered last. It is forgotten whenever a send goes.
    pub(super) gathering: Cell<Option<(u32, Piece)>>,
    pub(super) written: Cell<Written>,
    /// A bit for each [`QpEvent`] that is yet to be raised.
    pub(super) unraised: Cell<u32>,
    /// Likewise for those that have been raised, and wait for [`Self::notify`].
    undelivered: Cell<u32>,
    pub(super) reported_last_wqe: Cell<bool>,
    /// It is in SQD, and some sends may still be on their way.
    draining: Cell<bool>,
    /// A bad block leads to SQD.
    pub(super) pipelines: Cell<bool>,
    lost_completions: Cell<u32>,
}

impl<A: Attachment> Queues<A> {
    /// # Safety
    ///
    /// The consumer of `fresh` must have chosen `ends`. The result must be dropped before that QP
    /// is freed.
    pub(crate) unsafe fn new(fresh: Fresh, keys: KeyTable<A>, ends: Ends<'_>) -> Self {
        Self {
            state: Cell::new(fresh.posting.state()),
            posting: fresh.posting,
            posted_sends: RefCell::new(fresh.sends),
            posted_receives: RefCell::new(fresh.receives),
            keys,
            recent_keys: RecentKeys::of_new_qp(),
            id: ends.id,
            consumer: ends.consumer.upcall(),
            sends: Outlet::new(ends.send_cq),
            receives: Outlet::new(ends.recv_cq),
            srq: ends.srq.cloned(),
            attrs: QpAttrs::default(),
            locals_run: Cell::new(0),
            read: Filling::default(),
            received: Filling::default(),
            gathering: Cell::default(),
            written: Cell::default(),
            unraised: Cell::new(0),
            undelivered: Cell::new(0),
            reported_last_wqe: Cell::new(false),
            draining: Cell::new(false),
            pipelines: Cell::new(false),
            lost_completions: Cell::new(0),
        }
    }

    #[inline]
    pub(super) fn keys(&self, pd: PdId) -> Keys<'_, A> {
        self.keys.of(pd, &self.recent_keys)
    }

    #[inline(always)]
    pub(super) fn send_queue(&self) -> Option<Ref<'_, Posted<Queued>>> {
        self.posted_sends.try_borrow().ok()
    }

    #[inline(always)]
    pub(super) fn receive_queue(&self) -> Option<Ref<'_, Posted<()>>> {
        self.posted_receives.try_borrow().ok()
    }

    /// Returns the state.
    pub fn state(&self) -> QpState {
        self.state.get()
    }

    fn move_to(&self, state: QpState) {
        if self.state.replace(state) != state {
            self.posting.set_state(state);
        }
    }

    /// Returns the attributes.
    pub fn attrs(&self) -> &QpAttrs {
        &self.attrs
    }

    /// Moves to the error state. What was posted is still to be flushed, as are later posts.
    pub fn enter_error(&self) {
        self.move_to(QpState::Error);
    }

    /// Starts to drain by itself, and will say when that is done.
    pub(super) fn stop(&self) {
        if self.state().is_sending() {
            self.move_to(QpState::Sqd);
            self.draining.set(true);
            (self.unraised).set(self.unraised.get() | 1 << QpEvent::Drained as u32);
        }
    }

    /// Takes the state and the attributes that the consumer has asked for.
    pub(super) fn set(&mut self, state: QpState, attrs: QpAttrs) {
        let (drained, starts_to_drain) = (
            1 << QpEvent::Drained as u32,
            state == QpState::Sqd && self.state() != state,
        );
        self.attrs = attrs;
        self.undelivered.set(0);
        self.draining.set(starts_to_drain);
        self.move_to(state);
        match state {
            QpState::Rtr => self.unraised.set(u32::MAX),
            QpState::Sqd if starts_to_drain && attrs.wants_drained => {
                *self.unraised.get_mut() |= drained
            }
            QpState::Rts | QpState::Sqd => *self.unraised.get_mut() &= !drained,
            _ => self.unraised.set(0),
        }
    }

    /// Lets go of the MRs that a program's handover holds if it has not run.
    #[inline(always)]
    pub(super) fn release(&self, request: &Request) {
        if let (Owner::User, &Detail::Handover { grant, .. }) =
            (self.posting.caps.owner, &request.detail)
        {
            self.keys(self.posting.pd).abandon(&grant);
        }
    }

    /// Forgets all work requests, and the completions that are not yet polled.
    pub(super) fn discard_work(&mut self) {
        if let (Some(queue), Owner::User) = (self.send_queue(), self.posting.caps.owner) {
            (0..)
                .map_while(|age| queue.get(queue.oldest().wrapping_add(age)))
                .for_each(|entry| self.release(&entry.item.request));
        }
        self.posting.send.lock().clear(self.posted_sends.get_mut());
        (self.posted_receives.get_mut()).clear(&mut self.posting.recv.lock());
        for outlet in [&self.sends, &self.receives] {
            outlet.cq.forget(self.id);
            outlet.held.set(None);
        }
        self.locals_run.set(0);
        self.read.finish();
        self.received.finish();
        self.gathering.take();
        self.written.take();
        self.reported_last_wqe.set(false);
    }

    /// Has the next [`Self::notify`] report an event, if a peer could have caused it: once, in the
    /// state that goes with it, and on a QP that its consumer has made ready and not ended.
    /// Handlers count on that.
    pub fn raise(&self, event: QpEvent) {
        let state = match event {
            QpEvent::Established => QpState::Rtr,
            QpEvent::Drained => QpState::Sqd,
            _ => QpState::Error,
        };
        let (bit, unraised) = (1 << event as u32, self.unraised.get());
        if self.state() == state && unraised & bit != 0 {
            self.unraised.set(unraised & !bit);
            self.undelivered.set(self.undelivered.get() | bit);
        }
    }

    /// Returns whether it is in SQD, and not yet known to be drained.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.draining.get() && self.state() == QpState::Sqd
    }

    /// Says that no send is on its way any more.
    pub fn drained(&self) {
        self.draining.set(false);
        self.raise(QpEvent::Drained);
    }

    /// Returns whether [`Self::notify`] has anything to tell.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.sends.has_news() || self.receives.has_news() || self.undelivered.get() != 0
    }

    /// Calls the handlers of the CQs that have got completions, and then that of the QP for its
    /// events. A handler starts a softirq or a task, so each call should cover several completions.
    #[inline(always)]
    pub fn notify(&self) {
        self.sends.notify();
        self.receives.notify();
        let mut events = self.undelivered.take();
        while events != 0 {
            // The highest are those that must not come after a failure.
            let event = events.ilog2();
            events ^= 1 << event;
            self.consumer.raise(event);
        }
    }

    /// The same for the CQs that the core polls, which may be told within a post.
    #[inline]
    pub fn notify_core(&self) {
        self.sends.notify_core();
        self.receives.notify_core();
    }

    /// Returns how many completions have found their CQ full since the last call.
    pub fn take_lost_completions(&self) -> u32 {
        self.lost_completions.take()
    }

    pub(super) fn report(&self, outlet: &Outlet, completion: Completion, solicited: bool) {
        // A consumer that has seen the error must find that the QP flushes.
        if completion.status != Status::Success && self.posting.caps.kind != QpKind::Gsi {
            self.enter_error();
        }
        match outlet.cq.push(completion, solicited) {
            Ok(None) => {}
            Ok(notification @ Some(_)) => outlet.held.set(notification),
            Err(_) => {
                outlet.overflowed.set(true);
                let lost = &self.lost_completions;
                lost.set(lost.get().saturating_add(1));
            }
        }
    }

    /// Stores `data`, which is the `last` of its message or not, in the oldest entry of a queue.
    /// Its `offset` must be what is stored there so far.
    ///
    /// # Safety
    ///
    /// `entries` must give one of this QP's queues, and only if its oldest is a READ, an atomic or
    /// a receive. `filling` must be that queue's.
    #[inline]
    pub(super) unsafe fn scatter<'a, T: Copy + Default + 'a>(
        &self,
        entries: impl Fn() -> Option<Ref<'a, Posted<T>>>,
        filling: &Filling,
        offset: u32,
        mut data: Data<'_>,
        last: bool,
    ) -> Result<Blocks, Status> {
        if offset != filling.stored.get() || !self.state().is_receiving() {
            return Err(Status::LocalOperation);
        }
        let mut blocks = Blocks::Good;
        while !data.is_empty() {
            let offset = filling.stored.get();
            if filling.piece.get().at(offset).is_none() {
                filling.locate(&*entries().ok_or(Status::LocalProtection)?);
            }
            if data.len() > filling.room.get().saturating_sub(offset) as usize {
                return Err(Status::LocalLength);
            }
            let piece = filling.piece.get();
            let (start, length) = piece.at(offset).ok_or(Status::LocalProtection)?;
            let part = data.front(length);
            // SAFETY: The entry names the bytes, and stays by the type invariant.
            let stored = unsafe {
                self.keys(piece.pd)
                    .write(start, &part, last || part.len() == length)
            };
            blocks = blocks.max(stored.map_err(|_| Status::LocalProtection)?);
            filling.stored.set(offset + part.len() as u32);
            data.advance(part.len());
        }
        Ok(blocks)
    }
}

impl<A: Attachment> Drop for Queues<A> {
    fn drop(&mut self) {
        // By its locks, this also waits for a post whose requests have already completed.
        self.discard_work();
    }
}
