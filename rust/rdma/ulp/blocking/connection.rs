// SPDX-License-Identifier: GPL-2.0

//! A reliable connection, from its QP to its end.

use super::{
    endpoint::Endpoint,
    registered::Registered,
    transfer::{Direction, Pending},
};
use crate::{
    cm::peer::{ConnectError, Peer},
    objects::{
        blocks::Buffers,
        buffer::Buffer,
        cq::Cq,
        mr::{Access, SignatureMr},
        pd::Pd,
        srq::Srq,
    },
    posting::work::{self, Notice, Remote},
    refused::Refused,
};
use core::ops::RangeInclusive;
use kernel::{prelude::*, sync::Arc, time::Delta};
use pi::Attrs;
use rdma_bindings as bindings;
use verbs::Work;

type Attempt = Result<Pending<Buffer>, Refused<Buffer>>;

/// Ends the connection when dropped, although requests may keep the QP.
struct Owner(Arc<Endpoint>);

impl Owner {
    /// # Safety
    ///
    /// Except for a receive, the QP must have been connected.
    unsafe fn post(&self, direction: Direction, mut buffer: Buffer, len: usize) -> Attempt {
        match buffer.lend_entry(&self.0.qp.pd, len) {
            // SAFETY: The entry lies within the buffer, which is mapped for this device. The QP's
            // state is up to our caller.
            Ok(sge) => unsafe { Pending::post(&self.0, direction, sge, buffer, Buffer::reclaim) },
            Err(error) => Err(Refused {
                error,
                value: buffer,
            }),
        }
    }

    fn receive(&self, buffer: Buffer) -> Attempt {
        let len = buffer.len();
        // SAFETY: This is a receive.
        unsafe { self.post(Direction::Receive, buffer, len) }
    }

    fn receive_empty(&self) -> Result<Pending<()>> {
        let nothing = bindings::ib_sge::default();
        // SAFETY: This is a receive, of no bytes.
        Ok(unsafe { Pending::post(&self.0, Direction::Receive, nothing, (), |()| Ok(())) }?)
    }

    fn peer(&self) -> &Peer {
        &self.0.qp.peer
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.qp.abort();
    }
}

/// An RC queue pair that is not connected yet.
pub struct Qp(Owner);

impl Qp {
    /// Creates a QP for `peer`, with signatures enabled if the device has them.
    ///
    /// It takes `depth` each of receives, other transfers and registrations at a time. One more
    /// fails with `EAGAIN`, until a [`Pending`] or [`Registered`] of that kind is consumed.
    ///
    /// Fails with `EXDEV` unless all three are of one device, with `ENOSPC` if the CQ has too
    /// little depth left, and with `EINVAL` if `depth` is 0 or too much for the device.
    pub fn new(peer: Peer, pd: &Pd, cq: &Cq, depth: u32) -> Result<Self> {
        Self::with_range(peer, pd, cq, depth..=depth)
    }

    /// Creates a QP of the largest of `depths` that the CQ has room for and the device really
    /// creates (`rdma_create_qp_range`).
    ///
    /// Fails as [`Qp::new`] would for the smallest, and with `EINVAL` if the range is empty. rsig
    /// is asked only once, so there a large depth can also fail with `ENOMEM`.
    pub fn with_range(peer: Peer, pd: &Pd, cq: &Cq, depths: RangeInclusive<u32>) -> Result<Self> {
        let qp = Endpoint::create(peer, pd, cq, depths, None)?;
        Ok(Self(Owner(qp)))
    }

    /// Like [`Self::new`] with the PD and the CQ of `srq`, from which it takes its receives. Those
    /// of its own fail with `EINVAL`. `tag` stands for it in each [`SrqEvent`](crate::SrqEvent).
    pub fn with_srq(peer: Peer, srq: &Srq, depth: u32, tag: u64) -> Result<Self> {
        let qp = Endpoint::create(peer, srq.pd(), srq.cq(), depth..=depth, Some((srq, tag)))?;
        Ok(Self(Owner(qp)))
    }

    /// Returns how many requests of each kind it takes at a time.
    pub fn depth(&self) -> u32 {
        self.0 .0.depth()
    }

    /// Posts a receive ahead of the peer's first message.
    pub fn receive(&self, buffer: Buffer) -> Result<Pending<Buffer>> {
        Ok(self.0.receive(buffer)?)
    }

    /// Like [`Self::receive`], but a failure gives the buffer back.
    pub fn try_receive(&self, buffer: Buffer) -> Result<Pending<Buffer>, Refused<Buffer>> {
        self.0.receive(buffer)
    }

    /// Does the same for [`Connection::receive_empty`].
    pub fn receive_empty(&self) -> Result<Pending<()>> {
        self.0.receive_empty()
    }

    /// Asks a resolved peer to connect, or accepts one that came from a listener.
    pub fn connect(self) -> Result<Connecting> {
        self.connect_with(&[])
    }

    /// Does that with private data, as [`Queue::connect`](crate::Queue::connect) does.
    pub fn connect_with(self, private_data: &[u8]) -> Result<Connecting> {
        self.0.peer().connect(private_data)?;
        Ok(Connecting(self.0))
    }
}

/// A connection that the peer has yet to confirm.
#[must_use = "dropping it abandons the connection"]
pub struct Connecting(Owner);

impl Connecting {
    /// Waits for the peer. Fails with `ECONNREFUSED`, `EHOSTUNREACH` or `ETIMEDOUT`.
    pub fn wait(self, timeout: Delta) -> Result<Connection> {
        Ok(self.try_wait(timeout)?)
    }

    /// Like [`Self::wait`], but a failure has the private data of the peer's refusal.
    pub fn try_wait(self, timeout: Delta) -> Result<Connection, ConnectError> {
        self.0.peer().await_connection(timeout)?;
        // INVARIANT: That succeeded.
        Ok(Connection(self.0))
    }
}

/// A connected QP, which threads may share. Dropping it disconnects, and fails its transfers.
///
/// Its methods fail with `EXDEV` for a buffer of another device, and with `EINVAL` for one that is
/// too short. Those that start with `try_` then give back what they took, and the others free it.
///
/// # Invariants
///
/// The QP has been connected. mlx5 does not check that before it takes a send.
pub struct Connection(Owner);

impl Connection {
    /// Returns the other end.
    pub fn peer(&self) -> &Peer {
        self.0.peer()
    }

    /// Returns how many requests of each kind it takes at a time.
    pub fn depth(&self) -> u32 {
        self.0 .0.depth()
    }

    /// Posts a receive. Messages fill receives in the order of posting.
    pub fn receive(&self, buffer: Buffer) -> Result<Pending<Buffer>> {
        Ok(self.0.receive(buffer)?)
    }

    /// Like [`Self::receive`], but a failure gives the buffer back.
    pub fn try_receive(&self, buffer: Buffer) -> Result<Pending<Buffer>, Refused<Buffer>> {
        self.0.receive(buffer)
    }

    /// Posts a receive without a buffer, which is enough for a write with immediate data or for an
    /// empty send.
    pub fn receive_empty(&self) -> Result<Pending<()>> {
        self.0.receive_empty()
    }

    /// Sends the first `len` bytes of `buffer`, as soon as the peer has a receive.
    pub fn send(&self, buffer: Buffer, len: usize) -> Result<Pending<Buffer>> {
        Ok(self.try_send(buffer, len, None)?)
    }

    /// Like [`Self::send`], with `value` as [`Immediate`](crate::Immediate) data.
    pub fn send_with_immediate(
        &self,
        buffer: Buffer,
        len: usize,
        value: u32,
    ) -> Result<Pending<Buffer>> {
        Ok(self.try_send(buffer, len, Some(Notice::Immediate(value)))?)
    }

    /// Like [`Self::send`], with any immediate data or invalidation.
    pub fn try_send(
        &self,
        buffer: Buffer,
        len: usize,
        notice: Option<Notice>,
    ) -> Result<Pending<Buffer>, Refused<Buffer>> {
        self.post(work::send(notice), buffer, len)
    }

    /// Reads all of `from` into the start of `buffer`.
    pub fn read(&self, buffer: Buffer, from: Remote) -> Result<Pending<Buffer>> {
        Ok(self.try_read(buffer, from)?)
    }

    /// Like [`Self::read`].
    pub fn try_read(
        &self,
        buffer: Buffer,
        from: Remote,
    ) -> Result<Pending<Buffer>, Refused<Buffer>> {
        self.post(work::read(from), buffer, from.len as usize)
    }

    /// Writes the start of `buffer` over all of `to`.
    pub fn write(&self, buffer: Buffer, to: Remote) -> Result<Pending<Buffer>> {
        Ok(self.try_write(buffer, to, None)?)
    }

    /// Like [`Self::write`], and then completes one of the peer's receives with `value` as
    /// [`Immediate`](crate::Immediate) data, as soon as it has one.
    pub fn write_with_immediate(
        &self,
        buffer: Buffer,
        to: Remote,
        value: u32,
    ) -> Result<Pending<Buffer>> {
        Ok(self.try_write(buffer, to, Some(value))?)
    }

    /// Like [`Self::write`], with any immediate data.
    pub fn try_write(
        &self,
        buffer: Buffer,
        to: Remote,
        immediate: Option<u32>,
    ) -> Result<Pending<Buffer>, Refused<Buffer>> {
        self.post(work::write(to, immediate), buffer, to.len as usize)
    }

    /// Hands `buffers` over to `mr` under a new key (`ib_prep_sig_handover`), without waiting.
    ///
    /// Fails with `EINVAL` for bad attributes or lengths, with `EOPNOTSUPP` for attributes that
    /// devices do not implement, and with `EXDEV` for an MR of another PD.
    pub fn register(
        &self,
        mr: SignatureMr,
        attrs: &Attrs,
        buffers: Buffers,
        access: Access,
    ) -> Result<Registered> {
        let (registered, posted) =
            // SAFETY: By the type invariant.
            unsafe { Registered::new(&self.0 .0, mr, attrs, buffers, access) }?;
        posted.map(|()| registered)
    }

    /// Like [`Self::register`]. If the device itself refuses the post, part of that may have run.
    /// So this succeeds, the connection ends, and the next call on the registration fails.
    pub fn try_register(
        &self,
        mr: SignatureMr,
        attrs: &Attrs,
        buffers: Buffers,
        access: Access,
    ) -> Result<Registered, Refused<(SignatureMr, Buffers)>> {
        // SAFETY: By the type invariant.
        Ok(unsafe { Registered::new(&self.0 .0, mr, attrs, buffers, access) }?.0)
    }

    fn post(&self, work: Work, buffer: Buffer, len: usize) -> Attempt {
        // SAFETY: By the type invariant.
        unsafe { self.0.post(Direction::Send(work), buffer, len) }
    }
}
