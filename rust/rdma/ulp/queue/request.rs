// SPDX-License-Identifier: GPL-2.0

//! What one post to a queue does.

use crate::{
    objects::mr::Access,
    posting::work::{self, Notice, Remote},
};
use kernel::prelude::*;
use pi::Signature;
use verbs::Work;

/// An RDMA READ or WRITE between a request's pages and the peer's memory.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub(super) work: Work,
    pub(super) offset: u32,
    pub(super) len: u32,
}

impl Transfer {
    fn new(work: Work, remote: Remote) -> Self {
        let (offset, len) = (0, remote.len);
        Self { work, offset, len }
    }

    fn is_read(&self) -> bool {
        matches!(self.work, Work::Read(_))
    }

    /// Reads all of `from`.
    pub fn read(from: Remote) -> Self {
        Self::new(work::read(from), from)
    }

    /// Writes over all of `to`.
    pub fn write(to: Remote) -> Self {
        Self::new(work::write(to, None), to)
    }

    /// Like [`Self::write`], and then completes one of the peer's receives with `value`. That does
    /// not wait for the verdict.
    pub fn write_with_immediate(to: Remote, value: u32) -> Self {
        Self::new(work::write(to, Some(value)), to)
    }

    /// Starts this far into the request's pages, in bytes on the wire.
    #[must_use]
    pub fn at(self, offset: u32) -> Self {
        Self { offset, ..self }
    }
}

/// Which ways a registration's bytes go.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub(super) outgoing: bool,
    pub(super) incoming: bool,
}

/// One chain of work requests for [`Queue::post`](crate::Queue::post).
///
/// It registers its owner's pages if it exposes or transfers them, and it cannot do both. Then come
/// its transfers, and then its message. It needs at least one of those.
///
/// ```ignore
/// // An initiator's read, and a command without data.
/// Request::new().expose(Access::RemoteWrite).protect(&signature).send(64).await_answer(id)
/// Request::new().send(64).await_answer(id)
/// // A target's part of that read. The response is only sent if all blocks were good.
/// Request::new().transfers(&[Transfer::write(to)]).protect(&signature).send(16)
/// ```
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct Request<'a> {
    pub(super) tag: Option<u32>,
    pub(super) exposed: Option<Access>,
    pub(super) signature: Option<&'a Signature>,
    pub(super) transfers: &'a [Transfer],
    pub(super) message: Option<u32>,
    pub(super) notice: Option<Notice>,
    pub(super) answer: Option<u32>,
}

impl<'a> Request<'a> {
    /// Starts one that does nothing yet.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this tag, such as blk-mq's, instead of any free one.
    #[inline]
    pub fn tag(mut self, tag: u32) -> Self {
        self.tag = Some(tag);
        self
    }

    /// Lets the peer reach the pages until it has answered. It needs [`Self::await_answer`].
    #[inline]
    pub fn expose(mut self, access: Access) -> Self {
        self.exposed = Some(access);
        self
    }

    /// Moves the pages with these transfers, in order.
    #[inline]
    pub fn transfers(mut self, transfers: &'a [Transfer]) -> Self {
        self.transfers = transfers;
        self
    }

    /// Registers the pages in a signature MR instead of a plain one. On the software path, their
    /// bytes must go only one way.
    ///
    /// Pages in a plain MR have no integrity payload, and no gaps: only the first entry may start
    /// within a page, and only the last may end within one.
    #[inline]
    pub fn protect(mut self, signature: &'a Signature) -> Self {
        self.signature = Some(signature);
        self
    }

    /// Sends a message of `len` bytes. After transfers, the peer gets it only if they have
    /// succeeded and no block was bad.
    #[inline]
    pub fn send(mut self, len: u32) -> Self {
        self.message = Some(len);
        self
    }

    /// Adds immediate data or an invalidation to the message.
    #[inline]
    pub fn notice(mut self, notice: Notice) -> Self {
        self.notice = Some(notice);
        self
    }

    /// Does not complete before an [`answer`](crate::Message::answer) with its tag and this `id`.
    /// Vary the `id` between the uses of a tag, and a repeated answer cannot complete a later one.
    #[inline]
    pub fn await_answer(mut self, id: u32) -> Self {
        self.answer = Some(id);
        self
    }

    /// A cancelled message would never be answered. And the QP also stops if a READ ends within a
    /// block, which would check as bad until the next READ had finished it.
    pub(super) fn suits_pipelining(&self) -> bool {
        let reads = self.transfers.iter().filter(|each| each.is_read());
        self.answer.is_none() && reads.count() <= 1
    }

    /// Checks that its parts fit together. Returns how its pages are used, if they are.
    pub(super) fn flow(&self) -> Result<Option<Flow>> {
        if self.message.is_none() && (self.transfers.is_empty() || self.notice.is_some()) {
            return Err(EINVAL);
        }
        let is_read = Transfer::is_read;
        let (outgoing, incoming) = match (self.exposed, self.transfers) {
            (None, []) if self.signature.is_none() => return Ok(None),
            (None, all @ [_, ..]) => (!all.iter().all(is_read), all.iter().any(is_read)),
            (Some(access), []) if access != Access::Local && self.answer.is_some() => {
                (access != Access::RemoteWrite, access != Access::RemoteRead)
            }
            _ => return Err(EINVAL),
        };
        Ok(Some(Flow { outgoing, incoming }))
    }
}

/// A request that has been accepted, and is about to be posted.
#[non_exhaustive]
pub struct Draft<'a> {
    /// Its tag.
    pub tag: u32,
    /// What the peer needs to reach its pages, if it exposes them.
    pub remote: Option<Remote>,
    /// Its message, which starts as zeros.
    pub message: &'a mut [u8],
}
