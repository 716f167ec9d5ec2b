// SPDX-License-Identifier: GPL-2.0

//! One signalled work request, from posting to completion.

use super::slot::Slot;
use crate::{
    completion::Outcome,
    objects::queue_pair::{Kind, QueuePair},
};
use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma_bindings as bindings;

/// A place in a QP for one request. Once it is dropped, the device is done with that request.
pub(crate) struct Request {
    qp: Arc<QueuePair>,
    kind: Kind,
    slot: Arc<Slot>,
    in_flight: bool,
}

impl Request {
    /// Fails with `EAGAIN` if the QP already has its depth of this kind.
    pub(crate) fn new(qp: &Arc<QueuePair>, kind: Kind) -> Result<Self> {
        let slot = Slot::new()?;
        if !qp.budget(kind).take(1) {
            return Err(EAGAIN);
        }
        Ok(Self {
            qp: qp.clone(),
            kind,
            slot,
            in_flight: false,
        })
    }

    pub(crate) fn qp(&self) -> &Arc<QueuePair> {
        &self.qp
    }

    /// # Safety
    ///
    /// As for [`QueuePair::post_send`], which this gives its `wr_cqe`. At most one post is allowed.
    pub(crate) unsafe fn post_send(&mut self, mut wr: bindings::ib_rdma_wr) -> Result {
        wr.wr.send_flags = bindings::IB_SEND_SIGNALED as c_int;
        self.post(|qp, cqe| {
            wr.wr.__bindgen_anon_1.wr_cqe = cqe;
            // SAFETY: By the safety requirements. `wr.wr` is the first field.
            unsafe { qp.post_send(core::ptr::from_ref(&wr).cast()) }
        })
    }

    /// # Safety
    ///
    /// As for [`QueuePair::post_receive`], which this gives its `wr_cqe`. At most one post is
    /// allowed.
    pub(crate) unsafe fn post_receive(&mut self, mut wr: bindings::ib_recv_wr) -> Result {
        self.post(|qp, cqe| {
            wr.__bindgen_anon_1.wr_cqe = cqe;
            // SAFETY: By the safety requirements.
            unsafe { qp.post_receive(&wr) }
        })
    }

    fn post(&mut self, post: impl FnOnce(&QueuePair, *mut bindings::ib_cqe) -> Result) -> Result {
        Slot::post(&self.slot, |cqe| post(&self.qp, cqe))?;
        self.in_flight = true;
        Ok(())
    }

    /// Waits for the completion. The request goes on if this fails.
    pub(crate) fn poll(&mut self, timeout: Delta) -> Result {
        if self.in_flight {
            self.slot.wait(timeout)?;
            self.in_flight = false;
        }
        Ok(())
    }

    /// Waits for the completion, and ends the connection unless it is a success in time. Either
    /// way, the device is done with the request.
    pub(crate) fn finish(&mut self, timeout: Delta) -> Result<Outcome> {
        self.poll(timeout)
            .and_then(|()| self.slot.check(self.qp.device()))
            .inspect_err(|_| self.cancel())
    }

    fn cancel(&mut self) {
        self.qp.abort();
        if core::mem::take(&mut self.in_flight) {
            self.slot.wait_forever();
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.poll(Delta::ZERO).is_err() {
            self.cancel();
        }
        self.qp.budget(self.kind).give_back(1);
    }
}
