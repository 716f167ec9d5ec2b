// SPDX-License-Identifier: GPL-2.0

//! A queue with the ULP's types, and the handler that it calls.

use super::{
    keeper::{Core, Upcalls},
    record::Source,
    region::Fault,
    request::{Draft, Request},
};
use crate::{
    cm::peer::Peer, completion::Outcome, device::Device, immediate::Immediate, refused::Refused,
};
use core::{
    cell::UnsafeCell,
    marker::PhantomData,
    mem::{self, MaybeUninit},
};
use kernel::{
    bindings::scatterlist,
    prelude::*,
    sync::{Arc, UniqueArc},
};
use loan::{Direction, Pages, Payload};
use pi::BadBlock;
use rdma::errno::ECANCELED;

/// A ULP's side of a [`Queue`].
///
/// Its functions must not sleep. They run in a softirq, on a workqueue, or within an answer, and so
/// on several CPUs at once. They may post, answer and abort.
pub trait Handler: Send + Sync + Sized + 'static {
    /// What a request borrows its pages from.
    type Owner: Pages;
    /// What an answer tells its request, such as the peer's status.
    type Reply: Copy + Send;

    /// Takes each of the peer's messages, in order. Its buffer is posted again afterwards.
    fn received(&self, queue: &Queue<Self>, message: Message<'_, Self>);

    /// Takes back each request that a post has accepted. Its tag is free again, the peer and the
    /// device can no longer reach its pages, and their status has been checked.
    fn completed(&self, queue: &Queue<Self>, verdict: Result<Done<Self>, Failure<Self>>);

    /// Called once, after all else. `cause` is that of [`Queue::abort`], or an error of
    /// [`Pending::wait`](crate::Pending::wait): `ECONNRESET` if the peer has disconnected.
    fn ended(&self, _queue: &Queue<Self>, _cause: Error) {}
}

/// A request that has succeeded, with no bad block.
///
/// That covers the blocks that moved over its queue. Whether the peer moved all that were exposed
/// is for the protocol to tell.
#[non_exhaustive]
pub struct Done<H: Handler> {
    /// Its tag.
    pub tag: u32,
    /// What it borrowed.
    pub owner: H::Owner,
    /// Its answer, if it awaited one.
    pub reply: Option<H::Reply>,
}

/// A request that had a bad block, or whose queue has ended.
#[non_exhaustive]
pub struct Failure<H: Handler> {
    /// Its tag.
    pub tag: u32,
    /// `EILSEQ` for a bad block, which affects no other request. Otherwise why the queue has ended.
    pub error: Error,
    /// The first bad block.
    pub bad_block: Option<BadBlock>,
    /// What [`Pages::fail`] has made of its owner.
    pub owner: <H::Owner as Pages>::Failed,
    /// Its answer, if it got one.
    pub reply: Option<H::Reply>,
}

/// A message from the peer, for the time of [`Handler::received`].
pub struct Message<'a, H: Handler> {
    queue: &'a Queue<H>,
    bytes: &'a [u8],
    outcome: Outcome,
    /// What it says of a key only holds in its place among the completions.
    _not_send: PhantomData<*const ()>,
}

impl<'a, H: Handler> Message<'a, H> {
    /// Returns its bytes: none for a write with immediate data.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Returns its immediate data.
    pub fn immediate(&self) -> Option<Immediate> {
        self.outcome.immediate
    }

    /// Returns the key that it has invalidated.
    pub fn invalidated(&self) -> Option<u32> {
        self.outcome.invalidated
    }

    /// Like [`Queue::answer`], but spares the invalidation if this message has done it. If it has
    /// invalidated any other key, the queue ends, and this fails with `EACCES`.
    pub fn answer(self, tag: u32, id: u32, reply: H::Reply) -> Result {
        // SAFETY: It only exists during its upcall.
        unsafe { self.queue.answer_with(tag, id, reply, self.invalidated()) }
    }
}

struct Loan<H: Handler> {
    owner: Option<H::Owner>,
    reply: Option<H::Reply>,
}

impl<H: Handler> Drop for Loan<H> {
    /// The teardown hands back every owner whose pages the device is sure to have let go of.
    fn drop(&mut self) {
        mem::forget(self.owner.take());
    }
}

/// A connection with its own CQ, and with all that its requests need made in advance.
///
/// Only [`Queue::connect`] and [`Queue::stop`] sleep or allocate. The rest works in any context and
/// on any number of CPUs, so memory reclaim may wait for it.
///
/// Any failed work request ends the queue, and so do the peer's disconnection and the device's
/// removal. There is no way back: make a new one.
pub struct Queue<H: Handler> {
    pub(super) core: Arc<Core>,
    /// By tag. Each belongs to whoever has or holds that slot.
    loans: KVVec<UnsafeCell<Loan<H>>>,
    handler: H,
}

// SAFETY: One thread at a time has a loan, whose contents are `Send`.
unsafe impl<H: Handler> Sync for Queue<H> {}

/// The memory of a [`Queue`].
pub(super) struct Room<H: Handler> {
    queue: UniqueArc<MaybeUninit<Queue<H>>>,
    loans: KVVec<UnsafeCell<Loan<H>>>,
}

impl<H: Handler> Queue<H> {
    pub(super) fn reserve(requests: u32) -> Result<Room<H>> {
        let mut loans = KVVec::with_capacity(requests as usize, GFP_KERNEL)?;
        for _ in 0..requests {
            let (owner, reply) = (None, None);
            loans.push_within_capacity(UnsafeCell::new(Loan { owner, reply }))?;
        }
        let queue = UniqueArc::new_uninit(GFP_KERNEL)?;
        Ok(Room { queue, loans })
    }

    pub(super) fn new(room: Room<H>, core: Arc<Core>, handler: H) -> Arc<Self> {
        let queue = Self {
            core,
            loans: room.loans,
            handler,
        };
        room.queue.write(queue).into()
    }

    /// Returns its handler.
    pub fn handler(&self) -> &H {
        &self.handler
    }

    /// Returns the other end.
    pub fn peer(&self) -> &Peer {
        &self.core.qp.peer
    }

    /// Returns its device.
    pub fn device(&self) -> &Device {
        self.peer().device()
    }

    /// Returns whether [`Config::pipelining`](crate::Config::pipelining) is in effect.
    pub fn is_pipelined(&self) -> bool {
        self.core.sink.is_pipelined
    }

    /// Lends `owner` to the device, lets `write` fill in the message, and posts the whole request
    /// as one chain. Returns its tag. [`Handler::completed`] follows, perhaps before this returns.
    ///
    /// A refused request posts nothing, and `write` is not called:
    ///
    /// - `EBUSY`, `EAGAIN`: its tag is in use, or all are.
    /// - `ECONNRESET`: the queue has ended.
    /// - `EINVAL`: its parts or lengths do not fit together, or the queue was not made for it.
    /// - `EMSGSIZE`: its message or a list is too long, or a plain MR would have a gap.
    /// - `EACCES`: the owner does not allow that direction.
    /// - `EOPNOTSUPP`: the device lacks its format, or immediate data.
    /// - `ENOMEM`: the pages cannot be mapped, or exceed the software path's buffer.
    pub fn post(
        &self,
        request: &Request<'_>,
        owner: H::Owner,
        write: impl FnOnce(Draft<'_>),
    ) -> Result<u32, Refused<H::Owner>> {
        let mut post = Post {
            queue: self,
            parts: Some((owner, write)),
        };
        // SAFETY: A ULP only gets at a queue once it is connected, or from an upcall. The first of
        // those is for a message, or comes when the queue has ended.
        let result = unsafe { self.core.post(request, &mut post) };
        match (result, post.parts) {
            (Err(error), Some((value, _))) => Err(Refused { error, value }),
            (result, _) => Ok(result.unwrap_or_default()),
        }
    }

    /// Tells the request that awaits `id` under `tag` that the peer is done with it. Its key is
    /// then invalidated and its status checked. [`Handler::completed`] may be called before this
    /// returns.
    ///
    /// Both numbers may come straight from the peer. Fails with `ENOENT` if no request awaits them,
    /// as after a first answer, and with `ECONNRESET` if the queue has ended.
    pub fn answer(&self, tag: u32, id: u32, reply: H::Reply) -> Result {
        // SAFETY: There is no key.
        unsafe { self.answer_with(tag, id, reply, None) }
    }

    /// # Safety
    ///
    /// As for [`Core::answer`].
    unsafe fn answer_with(&self, tag: u32, id: u32, reply: H::Reply, key: Option<u32>) -> Result {
        let loan = self.loans.get(tag as usize).ok_or(ENOENT)?;
        // SAFETY: By the safety requirements. The slot is held during the closure's call.
        unsafe { (self.core).answer((tag, id), key, &mut || (*loan.get()).reply = Some(reply)) }
    }

    /// Ends the queue, unless it has ended. Verbs cannot cancel one request, so this is also what a
    /// timeout does.
    ///
    /// A workqueue that reclaim may wait for then disconnects, and destroys the MRs. It fails each
    /// outstanding request with `cause`, and calls [`Handler::ended`].
    pub fn abort(&self, cause: Error) {
        self.core.abort(cause);
    }

    /// Aborts with `ECANCELED`, and waits until the handler's last call has returned.
    pub fn stop(&self) {
        self.core.stop(ECANCELED);
    }
}

impl<H: Handler> Upcalls for Queue<H> {
    fn received(&self, bytes: &[u8], outcome: Outcome) {
        let message = Message {
            queue: self,
            bytes,
            outcome,
            _not_send: PhantomData,
        };
        self.handler.received(self, message);
    }

    unsafe fn completed(&self, tag: u32, verdict: Result<(), Fault>, free: &dyn Fn()) {
        let loan = self.loans.get(tag as usize).map(|loan| {
            // SAFETY: The slot is ours.
            let loan = unsafe { &mut *loan.get() };
            (loan.owner.take(), loan.reply.take())
        });
        free();
        let Some((Some(owner), reply)) = loan else {
            return;
        };
        let verdict = match verdict {
            Ok(()) => Ok(Done { tag, owner, reply }),
            Err(Fault { error, bad_block }) => Err(Failure {
                tag,
                error,
                bad_block,
                owner: owner.fail(error),
                reply,
            }),
        };
        self.handler.completed(self, verdict);
    }

    fn ended(&self, cause: Error) {
        self.handler.ended(self, cause);
    }
}

/// The arguments of [`Queue::post`], until they are committed.
struct Post<'a, H: Handler, F> {
    queue: &'a Queue<H>,
    parts: Option<(H::Owner, F)>,
}

// SAFETY: Both ask the owner, which is only moved.
unsafe impl<H: Handler, F: FnOnce(Draft<'_>)> Source for Post<'_, H, F> {
    fn allows(&self, direction: Direction) -> bool {
        (self.parts.as_ref()).is_some_and(|(owner, _)| owner.allows(direction))
    }

    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize> {
        // SAFETY: The requirements are the same.
        unsafe { self.parts.as_mut().ok_or(EINVAL)?.0.fill(payload, list) }
    }

    unsafe fn commit(&mut self, draft: Draft<'_>) {
        let loan = self.queue.loans.get(draft.tag as usize);
        if let Some((loan, (owner, write))) = loan.zip(self.parts.take()) {
            // SAFETY: The slot is our caller's.
            unsafe { (*loan.get()).owner = Some(owner) };
            write(draft);
        }
    }
}
