// SPDX-License-Identifier: GPL-2.0

//! A slot that a thread waits for.

use super::endpoint::{Endpoint, Kind, Waiters};
use crate::{
    completion::Outcome,
    posting::{
        chain::Chain,
        engine::{Held, Slot, Wait},
    },
    registry::Handle,
};
use core::ptr::from_ref;
use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma_bindings as bindings;

/// A place in a QP for one post. Once it is dropped, the device is done with that.
///
/// # Invariants
///
/// `slot` is a claimed slot of `endpoint`, which is ours unless it is `in_flight`.
pub(super) struct Request {
    endpoint: Arc<Endpoint>,
    kind: Kind,
    slot: Handle<Slot<Waiters>>,
    in_flight: bool,
}

impl Request {
    /// Fails with `EAGAIN` if the QP already has its depth of this kind.
    pub(super) fn new(endpoint: &Arc<Endpoint>, kind: Kind) -> Result<Self> {
        let budget = endpoint.budget(kind);
        if !budget.take(1) {
            return Err(EAGAIN);
        }
        let slot = endpoint.claim_any().inspect_err(|_| budget.give_back(1))?;
        Ok(Self {
            endpoint: endpoint.clone(),
            kind,
            slot: Handle(from_ref(slot).cast_mut()),
            in_flight: false,
        })
    }

    pub(super) fn endpoint(&self) -> &Arc<Endpoint> {
        &self.endpoint
    }

    fn slot(&self) -> &Slot<Waiters> {
        // SAFETY: By the type invariant.
        unsafe { &*self.slot.0 }
    }

    /// Posts `chain`, whose `key` is invalidated once [`Self::hold`] is released. If the device
    /// refuses, the connection ends.
    ///
    /// # Safety
    ///
    /// As for [`Slot::post`], with `self` for the slot. At most one post is allowed.
    pub(super) unsafe fn post(&mut self, chain: &mut Chain, key: Option<u32>) -> Result {
        let qp = self.endpoint.qp.enter()?;
        self.in_flight = true;
        let wait = key.map_or(Wait::Nothing, |_| Wait::Answer { id: 0, key });
        // SAFETY: By the safety requirements.
        unsafe { self.slot().post(&qp, chain, wait) }.inspect_err(|_| self.endpoint.qp.abort())
    }

    /// # Safety
    ///
    /// As for [`Slot::receive`], with `self` for the slot. At most one post is allowed.
    pub(super) unsafe fn receive(&mut self, sge: bindings::ib_sge) -> Result {
        if self.endpoint.qp.has_srq() {
            return Err(EINVAL);
        }
        let qp = self.endpoint.qp.enter()?;
        self.in_flight = true;
        // SAFETY: By the safety requirements.
        unsafe { self.slot().receive(&qp, sge) }.inspect_err(|_| self.endpoint.qp.abort())
    }

    /// Returns the hold on a post with a key, the first time.
    pub(super) fn hold(&self) -> Option<Held<'_, Waiters>> {
        self.slot().hold(0)
    }

    /// Waits until the slot has finished. The request goes on if this fails.
    pub(super) fn poll(&mut self, timeout: Delta) -> Result {
        if self.in_flight {
            self.slot().data.wait(timeout)?;
            self.in_flight = false;
        }
        Ok(())
    }

    /// Does that, and ends the connection unless it is a success in time. Either way, the device is
    /// done with the request.
    pub(super) fn finish(&mut self, timeout: Delta) -> Result<Outcome> {
        self.poll(timeout)
            // SAFETY: It is no longer in flight.
            .and_then(|()| unsafe { self.slot().outcome() }.check(self.endpoint.qp.device()))
            .inspect_err(|_| self.cancel())
    }

    fn cancel(&mut self) {
        self.endpoint.qp.abort();
        if core::mem::take(&mut self.in_flight) {
            self.slot().data.wait_forever();
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.poll(Delta::ZERO).is_err() {
            self.cancel();
        }
        // SAFETY: It is no longer in flight.
        unsafe { self.slot().free() };
        self.endpoint.budget(self.kind).give_back(1);
    }
}
