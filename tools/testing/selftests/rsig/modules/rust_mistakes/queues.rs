// SPDX-License-Identifier: GPL-2.0

//! The same for queues.

use crate::TIMEOUT;
use kernel::{prelude::*, sync::SetOnce};
use rdma_ulp::{
    Access, Done, Failure, Handler, Message, Pages, Part, PendingQueue, Queue, Request,
};

type Verdict<H> = Result<Done<H>, Failure<H>>;

/// Any handler whose requests borrow parts of a pool.
pub trait Pooled: Handler<Owner = Part, Reply = ()> {}

fn command() -> Request<'static> {
    let request = Request::new().expose(Access::RemoteWrite);
    request.send(8).await_answer(0)
}

/// Freeing pages that are still registered. Only a refusal gives them back at once.
pub fn free_lent(queue: &Queue<impl Pooled>, part: Part) {
    let posted = queue.post(&command(), part, |_| ());
    #[cfg(mistakes)]
    drop(part); // error[E0382]: use of moved value: `part`
    drop(posted.map_err(|refused| refused.value));
}

/// Reading pages through a reference from before the post.
pub fn read_lent(queue: &Queue<impl Pooled>, part: Part) -> Result<u8> {
    let first = &part.data()[0];
    #[cfg(not(mistakes))]
    let first = &{ *first };
    queue.post(&command(), part, |_| ())?; // error[E0505]: cannot move out of `part`
    Ok(*first)
}

/// Reading data without looking at its verdict.
pub fn ignore_verdict(verdict: Verdict<impl Pooled>) -> Option<u8> {
    #[cfg(mistakes)]
    return Some(verdict.owner.data()[0]); // error[E0609]: no field `owner` on type
    Some(verdict.ok()?.owner.data()[0])
}

/// Completing a failed request as good. Only its owner's own `Failed` type comes back.
pub fn complete_failed<H: Handler>(verdict: Verdict<H>, end_ok: fn(H::Owner)) {
    match verdict {
        Ok(done) => end_ok(done.owner),
        #[cfg(mistakes)]
        Err(failure) => end_ok(failure.owner), // error[E0308]: mismatched types
        Err(_) => {}
    }
}

/// Completing a request as soon as the peer has answered, before the check.
pub fn complete_answered<H: Pooled>(message: Message<'_, H>, end_ok: fn(Part)) -> Result {
    #[cfg(mistakes)]
    end_ok(message.answer(0, 0, ())?); // error[E0308]: `?` operator has incompatible types
    let _ = end_ok;
    message.answer(0, 0, ())
}

/// Making up a good verdict.
pub fn forge_verdict<H: Pooled>(owner: Part, done: Done<H>) -> Done<H> {
    let (tag, reply) = (0, None::<()>);
    #[cfg(mistakes)]
    return Done { tag, owner, reply }; // error[E0639]: cannot create non-exhaustive struct
    drop((tag, owner, reply));
    done
}

/// Letting one message's invalidation stand for two requests.
pub fn answer_twice<H: Pooled>(queue: &Queue<H>, message: Message<'_, H>) -> Result {
    message.answer(0, 0, ())?;
    #[cfg(mistakes)]
    message.answer(1, 0, ())?; // error[E0382]: use of moved value: `message`
    queue.answer(1, 0, ())
}

/// Keeping a message's bytes, whose buffer is posted again.
pub fn keep_message<H: Pooled>(message: Message<'_, H>, kept: &SetOnce<&'static [u8]>) -> usize {
    #[cfg(mistakes)]
    kept.populate(message.bytes()); // error[E0521]: borrowed data escapes
    let _ = kept;
    message.bytes().len()
}

/// Keeping a draft's message, which the device is about to read.
pub fn keep_draft(queue: &Queue<impl Pooled>, part: Part) -> Result {
    let mut kept = None;
    #[cfg(mistakes)]
    let _ = queue.post(&command(), part, |draft| kept = Some(draft.message)); // error[E0521]
    #[cfg(not(mistakes))]
    queue.post(&command(), part, |draft| kept = Some(draft.tag))?;
    kept.map(drop).ok_or(EIO)
}

/// Posting before the connection is up.
pub fn post_early(queue: PendingQueue<impl Pooled>, part: Part) -> Result<u32> {
    #[cfg(not(mistakes))]
    let queue = queue.wait(TIMEOUT)?;
    Ok(queue.post(&command(), part, |_| ())?) // error[E0599]: no method named `post` found
}

/// Lending what only borrows its pages, which would be freed if the queue were forgotten.
pub fn lend_borrowed(part: &mut Part) {
    fn lend(_: impl Pages) {}
    #[cfg(mistakes)]
    lend(part); // error[E0277]: the trait bound `&mut
    lend(None::<Part>);
    let _ = part;
}
