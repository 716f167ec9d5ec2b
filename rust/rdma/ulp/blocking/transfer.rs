// SPDX-License-Identifier: GPL-2.0

//! Sends, receives, RDMA READs and RDMA WRITEs.

use super::request::Request;
use crate::{
    immediate::Immediate,
    objects::queue_pair::{Kind, QueuePair},
};
use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma::errno::EOPNOTSUPP;
use rdma_bindings as bindings;
use verbs::{Notice, Work};

/// Memory that a peer has registered. ULPs send each other these fields in their own messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address of the first byte.
    pub address: u64,
    /// The number of bytes on the wire.
    pub len: u32,
    /// The rkey.
    pub key: u32,
}

impl Remote {
    fn start(self) -> verbs::Remote {
        verbs::Remote {
            address: self.address,
            rkey: self.key,
        }
    }
}

/// The queue that a transfer is posted to.
#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Send(Work),
    Receive,
}

impl Transfer {
    pub(crate) fn send(immediate: Option<u32>) -> Self {
        Self::Send(Work::Send(immediate.map(on_wire).map(Notice::Immediate)))
    }

    pub(crate) fn read(from: Remote) -> Self {
        Self::Send(Work::Read(from.start()))
    }

    pub(crate) fn write(to: Remote, immediate: Option<u32>) -> Self {
        Self::Send(Work::Write(to.start(), immediate.map(on_wire)))
    }
}

fn on_wire(value: u32) -> verbs::Immediate {
    verbs::Immediate(value.to_be_bytes())
}

/// Returns the work request for a transfer, but for its list.
fn describe(work: Work, qp: &QueuePair) -> Result<bindings::ib_rdma_wr> {
    let (opcode, remote, immediate) = match work {
        Work::Send(None) => (bindings::IB_WR_SEND, None, None),
        Work::Send(Some(Notice::Immediate(data))) => {
            (bindings::IB_WR_SEND_WITH_IMM, None, Some(data))
        }
        Work::Read(from) => (bindings::IB_WR_RDMA_READ, Some(from), None),
        Work::Write(to, None) => (bindings::IB_WR_RDMA_WRITE, Some(to), None),
        Work::Write(to, data) => (bindings::IB_WR_RDMA_WRITE_WITH_IMM, Some(to), data),
        _ => return Err(EOPNOTSUPP),
    };
    let mut wr: bindings::ib_rdma_wr = pin_init::zeroed();
    wr.wr.opcode = opcode;
    if let Some(remote) = remote {
        (wr.remote_addr, wr.rkey) = (remote.address, remote.rkey);
    }
    if let Some(verbs::Immediate(data)) = immediate {
        if !qp.device().has_immediate_data() {
            return Err(EOPNOTSUPP);
        }
        wr.wr.ex.imm_data = u32::from_ne_bytes(data);
    }
    Ok(wr)
}

/// A transfer in flight, which owns its memory: a [`Buffer`](crate::Buffer) or an
/// [`Unchecked`](crate::Unchecked).
///
/// Dropping it before it is done ends the connection, and waits until the device has let go.
#[must_use = "dropping an unfinished transfer ends its connection"]
pub struct Pending<T> {
    // Dropped before the memory.
    request: Request,
    memory: T,
    reclaim: fn(&mut T) -> Result,
    /// `None` for a receive, whose length the completion tells.
    len: Option<u32>,
}

impl<T> Pending<T> {
    /// Posts a transfer of the bytes that `sge` names. `reclaim` is called after its success.
    ///
    /// # Safety
    ///
    /// Owning `memory` must keep those bytes mapped for the QP's device, with nothing else using
    /// them. Except for a receive, the QP must have been connected.
    pub(crate) unsafe fn post(
        qp: &Arc<QueuePair>,
        transfer: Transfer,
        mut sge: bindings::ib_sge,
        memory: T,
        reclaim: fn(&mut T) -> Result,
    ) -> Result<Self> {
        // To some devices, an entry of length 0 means 2 GiB.
        let num_sge = c_int::from(sge.length != 0);
        let (request, len) = if let Transfer::Send(work) = transfer {
            let mut request = Request::new(qp, Kind::Send)?;
            let mut wr = describe(work, qp)?;
            (wr.wr.sg_list, wr.wr.num_sge) = (&raw mut sge, num_sge);
            // SAFETY: By the safety requirements, and `memory` outlives the new request.
            unsafe { request.post_send(wr) }?;
            (request, Some(sge.length))
        } else {
            let mut request = Request::new(qp, Kind::Receive)?;
            let mut wr: bindings::ib_recv_wr = pin_init::zeroed();
            (wr.sg_list, wr.num_sge) = (&raw mut sge, num_sge);
            // SAFETY: By the safety requirements, and `memory` outlives the new request.
            unsafe { request.post_receive(wr) }?;
            (request, None)
        };
        Ok(Self {
            request,
            memory,
            reclaim,
            len,
        })
    }

    /// Waits up to `timeout`, and returns whether the transfer has ended, well or badly. If not,
    /// it goes on.
    pub fn poll(&mut self, timeout: Delta) -> bool {
        self.request.poll(timeout).is_ok()
    }

    /// Waits for the transfer, and returns its memory and the number of bytes on the wire. That is
    /// 0 for a receive that a write with immediate data has taken, as its memory is untouched.
    ///
    /// Any failure ends the connection:
    ///
    /// - `ETIMEDOUT`, `EINTR`: time ran out, or the task was killed.
    /// - `ECONNRESET`, `ENODEV`: the connection or the device had gone.
    /// - `EMSGSIZE`: the message did not fit this receive.
    /// - `EACCES`: the peer refused the key or, for a receive, used a bad one.
    /// - `EREMOTEIO`: the peer refused the request.
    /// - `EHOSTUNREACH`: the peer did not answer.
    /// - `EIO`: anything else.
    pub fn wait(self, timeout: Delta) -> Result<(T, usize)> {
        let (memory, len, _) = self.wait_with_immediate(timeout)?;
        Ok((memory, len))
    }

    /// Like [`Self::wait`], but also returns the immediate data that a receive got.
    pub fn wait_with_immediate(mut self, timeout: Delta) -> Result<(T, usize, Option<Immediate>)> {
        let outcome = self.request.finish(timeout)?;
        (self.reclaim)(&mut self.memory)?;
        let len = self.len.map_or(outcome.received, |len| len as usize);
        Ok((self.memory, len, outcome.immediate))
    }
}
