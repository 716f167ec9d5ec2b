// SPDX-License-Identifier: GPL-2.0

//! The QP that a connection shares with its requests.

use super::{
    cq::{Cq, Share},
    pd::Pd,
    srq::{inbox::Member, Srq},
};
use crate::{
    cm::peer::Peer,
    device::Device,
    managed::Managed,
    registry::{Handle, Resource, Stage},
    sizing::{cap_for, depth_of},
};
use core::{ops::RangeInclusive, ptr::null_mut};
use kernel::{error::to_result, prelude::*, sync::Arc};
use rdma::budget::Budget;
use rdma_bindings as bindings;

/// The kinds of request. A QP takes its depth of each.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Send,
    Receive,
    Registration,
}

/// # Invariants
///
/// The QP is allocated, and is dropped after its rdma_cm identifier. If it has an SRQ, the member
/// is its context.
struct RawQp(Handle<bindings::ib_qp>, Option<Arc<Member>>);

impl RawQp {
    fn as_raw(&self) -> *mut bindings::ib_qp {
        self.0 .0
    }
}

impl Resource for RawQp {
    const STAGE: Stage = Stage::Qp;
}

impl Drop for RawQp {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. Both queues have room for the drain, after which every
        // request has had its completion, if the driver keeps that promise of the verbs.
        unsafe {
            match &self.1 {
                Some(member) => member.drain(self.as_raw()),
                None => bindings::ib_drain_qp(self.as_raw()),
            }
            bindings::ib_destroy_qp_user(self.as_raw(), null_mut());
        }
    }
}

pub(crate) struct QueuePair {
    // In the order of destruction.
    pub(crate) peer: Peer,
    raw: Managed<RawQp>,
    srq: Option<Srq>,
    cq: Share,
    pub(crate) pd: Pd,
    sends: Budget,
    receives: Budget,
    registrations: Budget,
}

impl QueuePair {
    pub(crate) fn new(
        peer: Peer,
        pd: &Pd,
        cq: &Cq,
        depths: RangeInclusive<u32>,
        srq: Option<(&Srq, u64)>,
    ) -> Result<Self> {
        let device = pd.device();
        if peer.device() != device || cq.raw().device() != device {
            return Err(EXDEV);
        }
        let least = *depths.start();
        if least == 0 || depths.is_empty() {
            return Err(EINVAL);
        }
        // This also bounds the products in `cap_for`.
        let mut share = cq.reserve_most(depths)?;

        let mut attr: bindings::ib_qp_init_attr = pin_init::zeroed();
        attr.qp_type = bindings::IB_QPT_RC;
        attr.sq_sig_type = bindings::IB_SIGNAL_REQ_WR;
        attr.cap = cap_for(share.depth());
        if device.has_signatures() {
            attr.create_flags = bindings::IB_QP_CREATE_INTEGRITY_EN as u32;
        }

        let raw = Managed::new(device, || {
            pd.0.get()?.claim_for(cq)?;
            let (id, pd, cq) = (peer.id.get()?, pd.0.get()?, cq.raw().get()?);
            attr.send_cq = cq.as_raw();
            attr.recv_cq = cq.as_raw();
            let member = srq.map(|(srq, tag)| srq.join(tag, &mut attr)).transpose()?;
            // SAFETY: All three are borrowed and outlive the call, and the PD, the CQ and any SRQ
            // and member outlive the QP. The identifier has no QP yet, since `peer` is consumed.
            // The two functions are the ones that `rdma_create_qp_range` passes.
            to_result(unsafe {
                bindings::__rdma_create_qp_range(
                    id.as_raw(),
                    pd.as_raw(),
                    &mut attr,
                    &cap_for(least),
                    Some(bindings::rdma_create_qp),
                    Some(bindings::rdma_destroy_qp),
                )
            })?;
            // SAFETY: That has set the field, and nothing changes it.
            // INVARIANT: By the order of our fields and of the stages.
            Ok(RawQp(Handle(unsafe { (*id.as_raw()).qp }), member))
        })?;
        share.limit(depth_of(&attr));
        let depth = share.depth();
        Ok(Self {
            peer,
            raw,
            srq: srq.map(|(srq, _)| srq.clone()),
            cq: share,
            pd: pd.clone(),
            sends: Budget::new(depth),
            receives: Budget::new(depth),
            registrations: Budget::new(depth),
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.raw.device()
    }

    pub(crate) fn depth(&self) -> u32 {
        self.cq.depth()
    }

    pub(crate) fn budget(&self, kind: Kind) -> &Budget {
        match kind {
            Kind::Send => &self.sends,
            Kind::Receive => &self.receives,
            Kind::Registration => &self.registrations,
        }
    }

    /// Ends the connection, so that every request, earlier or later, completes soon.
    pub(crate) fn abort(&self) {
        // Otherwise the device's removal drains the QP.
        if let Ok(qp) = self.raw.get() {
            let mut attr: bindings::ib_qp_attr = pin_init::zeroed();
            attr.qp_state = bindings::IB_QPS_ERR;
            // SAFETY: The QP is borrowed, and any state may change to this one.
            unsafe {
                bindings::ib_modify_qp(qp.as_raw(), &mut attr, bindings::IB_QP_STATE as c_int)
            };
            self.peer.disconnect();
        }
    }

    /// # Safety
    ///
    /// The QP must have been connected. `wr` must be one valid request with a `wr_cqe`, within the
    /// budget. If this succeeds, all that it names must stay valid until it has completed.
    pub(crate) unsafe fn post_send(&self, wr: *const bindings::ib_send_wr) -> Result {
        let qp = self.raw.get()?;
        // SAFETY: By the safety requirements; the QP is borrowed.
        self.check_post(unsafe { bindings::shim_ib_post_send(qp.as_raw(), wr) })
    }

    /// # Safety
    ///
    /// As for [`Self::post_send`], except that the QP need not have been connected.
    pub(crate) unsafe fn post_receive(&self, wr: &bindings::ib_recv_wr) -> Result {
        if self.srq.is_some() {
            return Err(EINVAL);
        }
        let qp = self.raw.get()?;
        // SAFETY: By the safety requirements; the QP is borrowed.
        self.check_post(unsafe { bindings::shim_ib_post_recv(qp.as_raw(), wr) })
    }

    /// mlx5 may leave the first entries of a refused handover in its queue. They must never run.
    fn check_post(&self, status: c_int) -> Result {
        to_result(status).inspect_err(|_| self.abort())
    }
}
