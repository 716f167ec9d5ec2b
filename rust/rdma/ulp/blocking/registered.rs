// SPDX-License-Identifier: GPL-2.0

//! A signature MR between its handover and its check.

use super::{
    endpoint::{Endpoint, Kind},
    request::Request,
    transfer::{Direction, Pending},
};
use crate::{
    objects::{
        blocks::{Buffers, Corrupt},
        mr::{Access, SignatureMr},
    },
    posting::{
        chain::Chain,
        work::{self, Notice, Remote},
    },
    refused::Refused,
};
use core::ptr::null_mut;
use kernel::{error::to_result, prelude::*, sync::Arc, time::Delta};
use pi::Attrs;
use rdma_bindings as bindings;

/// How long a drop waits for the invalidation before it ends the connection.
const DROP_TIMEOUT: Delta = Delta::from_secs(10);

type Attempt = Result<Pending<Unchecked>, Refused<Registered>>;

/// The key of a handover, and the request that posted it.
///
/// # Invariants
///
/// The QP has been connected. If `is_idle`, the handover has run and nothing can use the key.
struct Key {
    request: Request,
    value: u32,
    is_local: bool,
    is_idle: bool,
}

impl Key {
    /// Starts to end the key, unless that has been done.
    fn revoke(&self) {
        match self.request.hold() {
            // SAFETY: By the type invariant.
            Some(held) if self.is_idle => unsafe { held.release_unkeyed() },
            Some(held) => held.release(),
            None => {}
        }
    }

    /// Even if this fails, the handover has run or its QP has failed. The key may still be valid.
    fn end(&mut self, timeout: Delta) -> Result {
        self.revoke();
        self.request.finish(timeout).map(drop).inspect_err(|_| {
            // Removal refuses the invalidation, and is then about to drain the QP.
            self.request
                .endpoint()
                .qp
                .device()
                .registry()
                .wait_if_closing();
        })
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // The MR is destroyed next, which ends the key in any case.
        let _ = self.end(DROP_TIMEOUT);
    }
}

/// A signature MR and the buffers that are registered in it. Only [`Registered::check`] returns
/// either.
///
/// It makes at most one transfer, of all its blocks, over the connection that registered it.
/// Dropping it destroys the MR and then frees the buffers. So does a failed call, unless its name
/// starts with `try_`.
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
    /// Also returns whether the device took the post.
    ///
    /// # Safety
    ///
    /// The QP must have been connected.
    pub(super) unsafe fn new(
        endpoint: &Arc<Endpoint>,
        mut mr: SignatureMr,
        attrs: &Attrs,
        mut buffers: Buffers,
        access: Access,
    ) -> Result<(Self, Result), Refused<(SignatureMr, Buffers)>> {
        let mut chain = Chain::new();
        let mut build = || {
            if !Arc::ptr_eq(&mr.pd().0, &endpoint.qp.pd.0) {
                return Err(EXDEV);
            }
            let request = Request::new(endpoint, Kind::Registration)?;
            let wr = prepare(&mr, attrs, &mut buffers, access)?;
            if let Some(key) = mr.stale_key {
                // Signalled, so that the next invalidation knows when it can have this one's room.
                chain.invalidate(key)?;
                chain.signal();
            }
            chain.register(wr.reg)?;
            Ok((request, wr))
        };
        let (request, wr) = match build() {
            Ok(built) => built,
            Err(error) => {
                let value = (mr, buffers);
                return Err(Refused { error, value });
            }
        };
        mr.stale_key = None;
        let mut new = Self {
            // INVARIANT: By the safety requirements.
            key: Key {
                request,
                value: wr.reg.key,
                is_local: access == Access::Local,
                is_idle: false,
            },
            mr,
            buffers,
            address: wr.iova,
            wire_len: wr.wire_length,
        };
        // SAFETY: The QP has been connected, and the request took the budget. `new` keeps the MR
        // and the buffers until its transfer or its invalidation has completed, which is after the
        // handover. Removal destroys the MR only once posts to the QP fail.
        let posted = unsafe { new.key.request.post(&mut chain, Some(wr.reg.key)) };
        Ok((new, posted))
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
        let nowhere = Remote {
            address: 0,
            len: 0,
            key: 0,
        };
        let (write, nothing) = (
            Direction::Send(work::write(nowhere, None)),
            Default::default(),
        );
        // SAFETY: The QP has been connected, and this names no memory.
        let write = unsafe { Pending::post(self.endpoint(), write, nothing, (), |()| Ok(())) }?;
        write.wait(timeout).map(drop)
    }

    /// Sends the blocks.
    pub fn send(self) -> Result<Pending<Unchecked>> {
        Ok(self.try_send(None)?)
    }

    /// Sends the blocks, and `value` as [`Immediate`](crate::Immediate) data, which no tuple
    /// covers.
    pub fn send_with_immediate(self, value: u32) -> Result<Pending<Unchecked>> {
        Ok(self.try_send(Some(Notice::Immediate(value)))?)
    }

    /// Like [`Self::send`], with any immediate data or invalidation.
    pub fn try_send(self, notice: Option<Notice>) -> Result<Pending<Unchecked>, Refused<Self>> {
        self.post(Ok(()), Direction::Send(work::send(notice)))
    }

    /// Posts a receive for the blocks. The receive queue could overtake the handover, so this first
    /// calls [`Self::settle`].
    pub fn receive(self, timeout: Delta) -> Result<Pending<Unchecked>> {
        Ok(self.try_receive(timeout)?)
    }

    /// Like [`Self::receive`].
    pub fn try_receive(self, timeout: Delta) -> Result<Pending<Unchecked>, Refused<Self>> {
        let settled = self.settle(timeout);
        self.post(settled, Direction::Receive)
    }

    /// Reads the blocks from the peer. Fails with `EINVAL` unless the wire lengths are equal.
    pub fn read(self, from: Remote) -> Result<Pending<Unchecked>> {
        Ok(self.try_read(from)?)
    }

    /// Like [`Self::read`].
    pub fn try_read(self, from: Remote) -> Result<Pending<Unchecked>, Refused<Self>> {
        let fits = self.check_len(from);
        self.post(fits, Direction::Send(work::read(from)))
    }

    /// Writes the blocks to the peer. Fails with `EINVAL` unless the wire lengths are equal.
    pub fn write(self, to: Remote) -> Result<Pending<Unchecked>> {
        Ok(self.try_write(to, None)?)
    }

    /// Like [`Self::write`], and then completes one of the peer's receives with `value`.
    pub fn write_with_immediate(self, to: Remote, value: u32) -> Result<Pending<Unchecked>> {
        Ok(self.try_write(to, Some(value))?)
    }

    /// Like [`Self::write`], with any immediate data.
    pub fn try_write(
        self,
        to: Remote,
        immediate: Option<u32>,
    ) -> Result<Pending<Unchecked>, Refused<Self>> {
        let fits = self.check_len(to);
        self.post(fits, Direction::Send(work::write(to, immediate)))
    }

    /// Invalidates the key, and then asks for the verdict (`ib_check_mr_status`). Returns the MR,
    /// ready for reuse, and the buffers if no block was bad.
    ///
    /// The verdict covers the blocks that moved over this connection; whether the peer moved them
    /// all is for the protocol to tell. The call itself fails like [`Pending::wait`]. An
    /// invalidation waits for earlier sends, so use [`Self::revoke`] first if one may be stuck.
    pub fn check(mut self, timeout: Delta) -> Result<(SignatureMr, Result<Buffers, Corrupt>)> {
        self.key.end(timeout)?;
        let Self {
            key,
            mut mr,
            mut buffers,
            ..
        } = self;
        mr.stale_key = key.is_idle.then_some(key.value);
        let error = mr.take_error()?;
        buffers.data.reclaim()?;
        if let Some(prot) = &mut buffers.prot {
            prot.reclaim()?;
        }
        match error {
            None => Ok((mr, Ok(buffers))),
            Some(error) => Ok((mr, Err(Corrupt { error, buffers }))),
        }
    }

    /// Starts the invalidation of [`Self::check`], for [`Unchecked::poll`] to wait for.
    pub fn revoke(self) -> Unchecked {
        self.key.revoke();
        Unchecked(self)
    }

    fn endpoint(&self) -> &Arc<Endpoint> {
        self.key.request.endpoint()
    }

    fn check_len(&self, remote: Remote) -> Result {
        (remote.len == self.wire_len).then_some(()).ok_or(EINVAL)
    }

    fn post(self, ready: Result, direction: Direction) -> Attempt {
        if let Err(error) = ready {
            return Err(Refused { error, value: self });
        }
        let sge = bindings::ib_sge {
            addr: self.address,
            length: self.wire_len,
            lkey: self.key.value,
        };
        let endpoint = self.endpoint().clone();
        let transferred = |done: &mut Unchecked| {
            // INVARIANT: The transfer followed the handover, and was the key's only use.
            done.0.key.is_idle = done.0.key.is_local;
            Ok(())
        };
        // SAFETY: The key reaches only our buffers, and the QP has been connected.
        unsafe { Pending::post(&endpoint, direction, sge, Unchecked(self), transferred) }.map_err(
            |Refused { error, value }| Refused {
                error,
                value: value.0,
            },
        )
    }
}

/// A registration after its transfer, which succeeds even if a block is bad.
#[must_use = "only `check` reports a bad block"]
pub struct Unchecked(Registered);

impl Unchecked {
    /// See [`Registered::check`]. After a transfer with [`Access::Local`] it waits for nothing:
    /// only we can use that key, so the MR's next registration invalidates it.
    pub fn check(self, timeout: Delta) -> Result<(SignatureMr, Result<Buffers, Corrupt>)> {
        self.0.check(timeout)
    }

    /// Waits up to `timeout`, and returns whether [`Self::check`] would no longer wait. If not, the
    /// invalidation goes on, and so does the connection.
    pub fn poll(&mut self, timeout: Delta) -> bool {
        self.0.key.revoke();
        self.0.key.request.poll(timeout).is_ok()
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
