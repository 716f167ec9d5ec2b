// SPDX-License-Identifier: GPL-2.0

//! A signature MR between its handover and its check.

use super::{
    request::Request,
    transfer::{Pending, Remote, Transfer},
};
use crate::objects::{
    blocks::{Buffers, Corrupt},
    mr::{Access, SignatureMr},
    queue_pair::{Kind, QueuePair},
};
use core::ptr::{self, null_mut};
use kernel::{error::to_result, prelude::*, sync::Arc, time::Delta};
use pi::Attrs;
use rdma_bindings as bindings;

/// How long a drop waits for the invalidation before it ends the connection.
const DROP_TIMEOUT: Delta = Delta::from_secs(10);

/// A handover is never signalled, because mlx5 misreports its success. If it fails, it may complete
/// several times, and the request after it fails too.
static HANDOVER_CQE: bindings::ib_cqe = bindings::ib_cqe { done: Some(ignore) };

extern "C" fn ignore(_cq: *mut bindings::ib_cq, _wc: *mut bindings::ib_wc) {}

/// The key of a handover, and the request that will invalidate it.
///
/// # Invariants
///
/// The QP has been connected.
struct Key {
    // Made in advance, so that invalidating needs neither memory nor room.
    invalidation: Request,
    value: u32,
    invalidated: bool,
}

impl Key {
    /// Even if this fails, the handover is no longer outstanding. The key may then still be valid.
    fn invalidate(&mut self, timeout: Delta) -> Result {
        if !core::mem::replace(&mut self.invalidated, true) {
            let mut wr: bindings::ib_rdma_wr = pin_init::zeroed();
            wr.wr.opcode = bindings::IB_WR_LOCAL_INV;
            wr.wr.ex.invalidate_rkey = self.value;
            // SAFETY: By the type invariant. This is the only post, and it names no memory.
            if let Err(error) = unsafe { self.invalidation.post_send(wr) } {
                // Either the QP has been aborted, or removal is about to drain it.
                self.invalidation.qp().device().registry().wait_if_closing();
                return Err(error);
            }
        }
        self.invalidation.finish(timeout).map(drop)
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // The MR is destroyed next, which ends the key in any case.
        let _ = self.invalidate(DROP_TIMEOUT);
    }
}

/// A signature MR and the buffers that are registered in it. Only [`Registered::check`] returns
/// either.
///
/// It makes at most one transfer, of all its blocks, over the connection that registered it.
/// Dropping it destroys the MR and then frees the buffers.
#[must_use = "only `check` reports a bad block"]
pub struct Registered {
    // In the order of destruction.
    key: Key,
    mr: SignatureMr,
    buffers: Buffers,
    address: u64,
    wire_len: u32,
}

impl Registered {
    /// # Safety
    ///
    /// The QP must have been connected.
    pub(crate) unsafe fn new(
        qp: &Arc<QueuePair>,
        mr: SignatureMr,
        attrs: &Attrs,
        mut buffers: Buffers,
        access: Access,
    ) -> Result<Self> {
        if !Arc::ptr_eq(&mr.pd().0, &qp.pd.0) {
            return Err(EXDEV);
        }
        let invalidation = Request::new(qp, Kind::Registration)?;
        let mut wr = prepare(&mr, attrs, &mut buffers, access)?;
        wr.reg.wr.__bindgen_anon_1.wr_cqe = ptr::from_ref(&HANDOVER_CQE).cast_mut();
        // Made before the post, since part of a refused handover may run all the same.
        let registered = Self {
            // INVARIANT: By the safety requirements.
            key: Key {
                invalidation,
                value: wr.reg.key,
                invalidated: false,
            },
            mr,
            buffers,
            address: wr.iova,
            wire_len: wr.wire_length,
        };
        // SAFETY: The QP has been connected, and `invalidation` took the budget. `registered` keeps
        // the MR and the buffers until that has completed, which is after the handover. Removal
        // destroys the MR only once posts to the QP fail.
        unsafe { qp.post_send(ptr::from_ref(&wr).cast()) }?;
        Ok(registered)
    }

    /// Returns what the peer needs to read or write the blocks. It may do so once it has received
    /// any later message on this connection.
    pub fn remote(&self) -> Remote {
        Remote {
            address: self.address,
            len: self.wire_len,
            key: self.key.value,
        }
    }

    /// Waits until the handover has run, for a key that reaches the peer in some other way than by
    /// this connection. It takes a round trip, and fails like [`Pending::wait`].
    pub fn settle(&self, timeout: Delta) -> Result {
        // The handover cannot be signalled, but an empty write after it can, and needs no key.
        let mut wr: bindings::ib_rdma_wr = pin_init::zeroed();
        wr.wr.opcode = bindings::IB_WR_RDMA_WRITE;
        let mut request = Request::new(self.qp(), Kind::Send)?;
        // SAFETY: The QP has been connected. This is the only post, and it names no memory.
        unsafe { request.post_send(wr) }?;
        request.finish(timeout).map(drop)
    }

    /// Sends the blocks.
    pub fn send(self) -> Result<Pending<Unchecked>> {
        self.post(Transfer::send(None))
    }

    /// Sends the blocks, and `value` as [`Immediate`](crate::Immediate) data, which no tuple covers.
    pub fn send_with_immediate(self, value: u32) -> Result<Pending<Unchecked>> {
        self.post(Transfer::send(Some(value)))
    }

    /// Posts a receive for the blocks. The receive queue could overtake the handover, so this first
    /// calls [`Self::settle`].
    pub fn receive(self, timeout: Delta) -> Result<Pending<Unchecked>> {
        self.settle(timeout)?;
        self.post(Transfer::Receive)
    }

    /// Reads the blocks from the peer. Fails with `EINVAL` unless the wire lengths are equal.
    pub fn read(self, from: Remote) -> Result<Pending<Unchecked>> {
        self.check_len(from)?;
        self.post(Transfer::read(from))
    }

    /// Writes the blocks to the peer. Fails with `EINVAL` unless the wire lengths are equal.
    pub fn write(self, to: Remote) -> Result<Pending<Unchecked>> {
        self.check_len(to)?;
        self.post(Transfer::write(to, None))
    }

    /// Like [`Self::write`], and then completes one of the peer's receives with `value`.
    pub fn write_with_immediate(self, to: Remote, value: u32) -> Result<Pending<Unchecked>> {
        self.check_len(to)?;
        self.post(Transfer::write(to, Some(value)))
    }

    /// Invalidates the key, and then asks for the verdict (`ib_check_mr_status`). Returns the MR,
    /// ready for reuse, and the buffers if no block was bad.
    ///
    /// The verdict covers the blocks that moved over this connection; whether the peer moved them
    /// all is for the protocol to tell. The call itself fails like [`Pending::wait`].
    pub fn check(mut self, timeout: Delta) -> Result<(SignatureMr, Result<Buffers, Corrupt>)> {
        self.key.invalidate(timeout)?;
        let error = self.mr.take_error()?;
        let Self {
            mr, mut buffers, ..
        } = self;
        buffers.data.reclaim()?;
        if let Some(prot) = &mut buffers.prot {
            prot.reclaim()?;
        }
        match error {
            None => Ok((mr, Ok(buffers))),
            Some(error) => Ok((mr, Err(Corrupt { error, buffers }))),
        }
    }

    fn qp(&self) -> &Arc<QueuePair> {
        self.key.invalidation.qp()
    }

    fn check_len(&self, remote: Remote) -> Result {
        (remote.len == self.wire_len).then_some(()).ok_or(EINVAL)
    }

    fn post(self, transfer: Transfer) -> Result<Pending<Unchecked>> {
        let sge = bindings::ib_sge {
            addr: self.address,
            length: self.wire_len,
            lkey: self.key.value,
        };
        let qp = self.qp().clone();
        // SAFETY: The key reaches only our buffers, and the QP has been connected.
        unsafe { Pending::post(&qp, transfer, sge, Unchecked(self), |_| Ok(())) }
    }
}

/// A registration after its transfer, which succeeds even if a block is bad.
#[must_use = "only `check` reports a bad block"]
pub struct Unchecked(Registered);

impl Unchecked {
    /// See [`Registered::check`].
    pub fn check(self, timeout: Delta) -> Result<(SignatureMr, Result<Buffers, Corrupt>)> {
        self.0.check(timeout)
    }
}

fn prepare(
    mr: &SignatureMr,
    attrs: &Attrs,
    buffers: &mut Buffers,
    access: Access,
) -> Result<bindings::ib_sig_handover_wr> {
    let device = mr.pd().device();
    let data = buffers.data.lend(device)?;
    let prot = buffers.prot.as_mut().map(|prot| prot.lend(device));
    let prot = prot.transpose()?;
    let mr = mr.raw().get()?;
    let mut wr = pin_init::zeroed();
    // SAFETY: The MR is borrowed and not in use, and each list has one entry that is mapped for its
    // device.
    to_result(unsafe {
        bindings::ib_prep_sig_handover(
            &mut wr,
            mr.as_raw(),
            &rdma::signature::attrs_to_raw(attrs),
            data.list(),
            1,
            prot.as_ref().map_or(null_mut(), |prot| prot.list()),
            prot.is_some().into(),
            access.as_raw(),
        )
    })?;
    Ok(wr)
}
