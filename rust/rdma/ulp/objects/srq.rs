// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

pub(super) mod inbox;

use super::{
    buffer::Buffer,
    cq::{Cq, Share},
    pd::Pd,
};
use crate::{
    immediate::Immediate,
    managed::Managed,
    refused::Refused,
    registry::{Handle, Resource, Stage},
};
use core::ptr::null_mut;
use inbox::{Inbox, Item, Member, News};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{new_mutex, Arc, Mutex},
    time::Delta,
};
use rdma::budget::Budget;
use rdma_bindings as bindings;

/// # Invariants
///
/// `srq` is allocated with `inbox` as its context, and is dropped after its QPs.
struct RawSrq {
    srq: Handle<bindings::ib_srq>,
    inbox: Arc<Inbox>,
}

impl Resource for RawSrq {
    const STAGE: Stage = Stage::Srq;
}

impl Drop for RawSrq {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_destroy_srq_user(self.srq.0, null_mut()) };
        self.inbox.arrived.close();
    }
}

/// What a receive needs until it has completed, or its SRQ is destroyed.
struct Posted {
    _item: Arc<Item>,
    buffer: Buffer,
}

#[pin_data]
struct Inner {
    // In the order of destruction.
    raw: Managed<RawSrq>,
    /// By [`Item::id`].
    #[pin]
    posted: Mutex<RBTree<usize, Posted>>,
    share: Share,
    pd: Pd,
    inbox: Arc<Inbox>,
    room: Budget,
}

/// What [`Srq::next`] reports. A `tag` is the one given to [`Qp::with_srq`](crate::Qp::with_srq).
#[non_exhaustive]
pub enum SrqEvent {
    /// A message has taken a buffer. Those of one connection come in order.
    #[non_exhaustive]
    Message {
        /// Its connection.
        tag: u64,
        /// The buffer.
        buffer: Buffer,
        /// The bytes in the buffer: none for a write with immediate data.
        len: usize,
        /// Its immediate data.
        immediate: Option<Immediate>,
    },
    /// A message took a buffer, and then ended its connection or was cut short by that end.
    #[non_exhaustive]
    Failed {
        /// Its connection.
        tag: u64,
        /// The buffer, which can be posted again.
        buffer: Buffer,
        /// As from [`Pending::wait`](crate::Pending::wait).
        error: Error,
    },
    /// Fewer buffers were left than [`Srq::set_limit`] asked for (`IB_EVENT_SRQ_LIMIT_REACHED`).
    Low,
    /// A QP has failed, been disconnected or been dropped, and takes no more buffers
    /// (`IB_EVENT_QP_LAST_WQE_REACHED`). This comes once for each QP. The buffers that it took may
    /// still follow; all are queued once the QP and its transfers have been dropped.
    #[non_exhaustive]
    Ended {
        /// The QP.
        tag: u64,
    },
}

/// Receive buffers that many connections share. Threads may share it too.
///
/// Verbs cannot take a receive back, so it keeps each buffer until a message has used it, or until
/// its last clone and its last QP are dropped.
///
/// A signature MR belongs to one connection, so it cannot be a buffer here. A peer can still write
/// to one with immediate data.
///
/// ```ignore
/// let srq = Srq::new(&pd, &cq, 64)?;
/// for _ in 0..64 {
///     srq.post(Buffer::new(pd.device(), 4096)?)?;
/// }
/// let connection = Qp::with_srq(peer, &srq, 8, tag)?.connect()?.wait(TIMEOUT)?;
///
/// match srq.next(TIMEOUT)? {
///     SrqEvent::Message { tag, buffer, len, .. } => {
///         serve(tag, &buffer[..len]);
///         srq.post(buffer)?;
///     }
///     SrqEvent::Failed { buffer, .. } => srq.post(buffer)?,
///     // Its last messages may still follow, so the tag stays in use.
///     SrqEvent::Ended { tag, .. } => mark_closed(tag),
///     _ => {}
/// }
/// ```
///
/// Two drivers fall short. rxe does not flush the receive of a message that is cut short, so that
/// buffer is freed only with the SRQ. siw has not been run, but by its source it raises no last-WQE
/// event, so dropping one of its QPs that has an SRQ would wait for 60 seconds.
#[derive(Clone)]
pub struct Srq(Arc<Inner>);

impl Srq {
    /// Creates an SRQ for `depth` buffers, which count towards the depth of `cq`.
    ///
    /// Fails with `EOPNOTSUPP` if the device has no SRQs, with `EINVAL` if `depth` is 0 or too much
    /// for it, and otherwise like [`Qp::new`](crate::Qp::new).
    pub fn new(pd: &Pd, cq: &Cq, depth: u32) -> Result<Self> {
        if cq.raw().device() != pd.device() {
            return Err(EXDEV);
        }
        if depth == 0 {
            return Err(EINVAL);
        }
        let share = cq.reserve(depth)?;
        let inbox = Inbox::new()?;

        let mut attr: bindings::ib_srq_init_attr = pin_init::zeroed();
        attr.srq_type = bindings::IB_SRQT_BASIC;
        (attr.attr.max_wr, attr.attr.max_sge) = (depth, 1);
        attr.event_handler = Some(inbox::on_srq_event);
        attr.srq_context = Arc::as_ptr(&inbox).cast_mut().cast();
        let raw = Managed::new(pd.device(), || {
            let pd = pd.0.get()?;
            // SAFETY: The PD is borrowed, and it and the inbox outlive the SRQ.
            let srq = unsafe { bindings::shim_ib_create_srq(pd.as_raw(), &mut attr) };
            // INVARIANT: QPs hold an `Srq`, and have an earlier stage.
            Ok(RawSrq {
                srq: Handle(from_err_ptr(srq)?),
                inbox: inbox.clone(),
            })
        })?;
        let inner = pin_init!(Inner {
            raw,
            posted <- new_mutex!(RBTree::new()),
            share,
            pd: pd.clone(),
            inbox,
            room: Budget::new(depth),
        });
        Arc::pin_init(inner, GFP_KERNEL).map(Self)
    }

    /// Adds a buffer. Messages take buffers in the order of posting.
    ///
    /// Fails with `EAGAIN` if [`Self::next`] has yet to return `depth` of them, and with `EXDEV`
    /// for a buffer of another device.
    pub fn post(&self, buffer: Buffer) -> Result {
        Ok(self.try_post(buffer)?)
    }

    /// Like [`Self::post`], but a failure gives the buffer back.
    pub fn try_post(&self, mut buffer: Buffer) -> Result<(), Refused<Buffer>> {
        let node = RBTreeNodeReservation::new(GFP_KERNEL);
        // Held throughout, so that `next` cannot look for the buffer before it is there.
        let mut posted = self.0.posted.lock();
        // SAFETY: `posted` keeps both until the completion has been handled or the SRQ destroyed.
        match node.and_then(|node| Ok((node, unsafe { self.receive(&mut buffer) }?))) {
            Ok((node, _item)) => {
                posted.insert(node.into_node(_item.id(), Posted { _item, buffer }));
                Ok(())
            }
            Err(error) => Err(Refused {
                error,
                value: buffer,
            }),
        }
    }

    /// # Safety
    ///
    /// The buffer and the result must be kept until the receive is over.
    unsafe fn receive(&self, buffer: &mut Buffer) -> Result<Arc<Item>> {
        let len = buffer.len();
        let mut sge = buffer.lend_entry(&self.0.pd, len)?;
        let item = Item::new()?;
        let mut wr: bindings::ib_recv_wr = pin_init::zeroed();
        wr.__bindgen_anon_1.wr_cqe = Arc::as_ptr(&item).cast_mut().cast();
        (wr.sg_list, wr.num_sge) = (&raw mut sge, 1);

        let raw = self.0.raw.get()?;
        if !self.0.room.take(1) {
            return Err(EAGAIN);
        }
        // SAFETY: The SRQ is borrowed. The CQ has room for each receive, and the rest is up to our
        // caller.
        to_result(unsafe { bindings::shim_ib_post_srq_recv(raw.srq.0, &wr) })
            .inspect_err(|_| self.0.room.give_back(1))?;
        Ok(item)
    }

    /// Asks for one [`SrqEvent::Low`], when a message leaves fewer than `limit` buffers posted.
    /// 0 withdraws that. Fails with `EINVAL` if `limit` is more than the SRQ can hold.
    pub fn set_limit(&self, limit: u32) -> Result {
        let raw = self.0.raw.get()?;
        let mut attr = bindings::ib_srq_attr {
            srq_limit: limit,
            ..Default::default()
        };
        // SAFETY: The SRQ is borrowed.
        to_result(unsafe { bindings::ib_modify_srq(raw.srq.0, &mut attr, bindings::IB_SRQ_LIMIT) })
    }

    /// Waits for the next event. Fails with `ETIMEDOUT` or `EINTR`, which end nothing, and with
    /// `ENODEV` once the device has gone.
    pub fn next(&self, timeout: Delta) -> Result<SrqEvent> {
        self.0.inbox.arrived.wait(timeout)?;
        self.0.raw.get()?;
        let item = self.0.inbox.take().ok_or(ENODEV)?;
        let (tag, outcome) = match item.news.copy().ok_or(EIO)? {
            News::Low => return Ok(SrqEvent::Low),
            News::Ended(tag) => return Ok(SrqEvent::Ended { tag }),
            News::Completed(tag, outcome) => (tag, outcome),
        };
        let posted = self.0.posted.lock().remove(&item.id());
        let mut buffer = posted.ok_or(EIO)?.buffer;
        self.0.room.give_back(1);
        buffer.reclaim()?;
        Ok(match outcome.check(self.0.pd.device()) {
            Ok(outcome) => SrqEvent::Message {
                tag,
                buffer,
                len: outcome.received,
                immediate: outcome.immediate,
            },
            Err(error) => SrqEvent::Failed { tag, buffer, error },
        })
    }

    pub(crate) fn pd(&self) -> &Pd {
        &self.0.pd
    }

    pub(crate) fn cq(&self) -> &Cq {
        &self.0.share.cq
    }

    /// Attaches the QP that `attr` describes, which must outlive neither `self` nor the result.
    pub(crate) fn join(
        &self,
        tag: u64,
        attr: &mut bindings::ib_qp_init_attr,
    ) -> Result<Arc<Member>> {
        attr.srq = self.0.raw.get()?.srq.0;
        Member::new(&self.0.inbox, tag, attr)
    }
}
