// SPDX-License-Identifier: GPL-2.0

//! The QP that a connection shares with its requests.

use super::{
    cq::Cq,
    pd::Pd,
    srq::{inbox::Member, Srq},
};
use crate::{
    cm::peer::Peer,
    device::Device,
    gate::{Gate, Pass},
    managed::Managed,
    registry::{Handle, Resource, Stage},
};
use core::ptr::null_mut;
use kernel::{error::to_result, prelude::*, sync::Arc};
use rdma_bindings as bindings;

/// # Invariants
///
/// `qp` is allocated until `gate` has been closed. If it has an SRQ, the member is its context.
#[pin_data]
struct Shared {
    qp: Handle<bindings::ib_qp>,
    member: Option<Arc<Member>>,
    /// Each QP has its own, so that posts on different CPUs share no cache line.
    #[pin]
    gate: Gate,
}

impl Shared {
    /// Refuses later posts, and waits until every request has had its completion, if the driver
    /// keeps that promise of the verbs.
    ///
    /// # Safety
    ///
    /// The QP must be allocated, and calls must not overlap.
    unsafe fn close(&self) {
        self.gate.close();
        // SAFETY: By the safety requirements. Both queues have room for the drain.
        unsafe {
            match &self.member {
                Some(member) => member.drain(self.qp.0),
                None => bindings::ib_drain_qp(self.qp.0),
            }
        }
    }
}

/// # Invariants
///
/// The QP is allocated, and is dropped after its rdma_cm identifier.
struct RawQp(Arc<Shared>);

impl Resource for RawQp {
    const STAGE: Stage = Stage::Qp;
}

impl Drop for RawQp {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe {
            if !self.0.gate.is_closed() {
                self.0.close();
            }
            bindings::ib_destroy_qp_user(self.0.qp.0, null_mut());
        }
    }
}

pub(crate) struct QueuePair {
    // In the order of destruction.
    pub(crate) peer: Peer,
    raw: Managed<RawQp>,
    shared: Arc<Shared>,
    srq: Option<Srq>,
    _cq: Cq,
    pub(crate) pd: Pd,
}

impl QueuePair {
    /// Creates an RC QP with queues between `least` and those of `attr`, which then says what it
    /// got.
    ///
    /// # Safety
    ///
    /// The event handler in `attr`, if any, must suit its context for as long as the QP exists.
    pub(crate) unsafe fn new(
        peer: Peer,
        pd: &Pd,
        cq: &Cq,
        attr: &mut bindings::ib_qp_init_attr,
        least: &bindings::ib_qp_cap,
        srq: Option<(&Srq, u64)>,
    ) -> Result<Self> {
        let device = pd.device();
        if peer.device() != device || cq.raw().device() != device {
            return Err(EXDEV);
        }
        attr.qp_type = bindings::IB_QPT_RC;
        attr.sq_sig_type = bindings::IB_SIGNAL_REQ_WR;

        let mut shared = None;
        let raw = Managed::new(device, || {
            let (id, pd, cq) = (peer.id.get()?, pd.0.get()?, cq.raw().get()?);
            attr.send_cq = cq.as_raw();
            attr.recv_cq = cq.as_raw();
            let member = srq.map(|(srq, tag)| srq.join(tag, attr)).transpose()?;
            // SAFETY: All three are borrowed and outlive the call, and the PD, the CQ and any SRQ
            // and member outlive the QP. The identifier has no QP yet, since `peer` is consumed.
            let mut create = || unsafe { create(id.as_raw(), pd.as_raw(), attr, least) };
            // The QP comes last, so that nothing can fail once it exists.
            let new = try_pin_init!(Shared {
                member,
                gate <- Gate::new(),
                qp: create()?,
            });
            let new = Arc::pin_init(new, GFP_KERNEL)?;
            shared = Some(new.clone());
            // INVARIANT: By the order of our fields and of the stages.
            Ok(RawQp(new))
        })?;
        Ok(Self {
            peer,
            raw,
            shared: shared.ok_or(EINVAL)?,
            srq: srq.map(|(srq, _)| srq.clone()),
            _cq: cq.clone(),
            pd: pd.clone(),
        })
    }

    pub(crate) fn device(&self) -> &Device {
        self.raw.device()
    }

    pub(crate) fn has_srq(&self) -> bool {
        self.srq.is_some()
    }

    /// Holds off the QP's drain and its device's removal. Callable in any context.
    pub(crate) fn enter(&self) -> Result<Entered<'_>> {
        Ok(Entered {
            _pass: self.shared.gate.enter().ok_or(ENODEV)?,
            qp: self.shared.qp.0,
        })
    }

    /// Ends the connection, so that every request, earlier or later, completes soon.
    pub(crate) fn abort(&self) {
        // Otherwise it is being drained.
        if let Ok(qp) = self.enter() {
            // Any state may change to this one.
            let _ = qp.move_to(bindings::IB_QPS_ERR);
            self.peer.disconnect();
        }
    }

    /// Refuses later posts, and waits until the last completion has been handled.
    ///
    /// # Safety
    ///
    /// Must be called at most once. The device's removal must wait for it before it destroys QPs.
    pub(crate) unsafe fn close(&self) {
        // SAFETY: By the safety requirements.
        unsafe { self.shared.close() }
    }
}

/// # Safety
///
/// As for `rdma_create_qp_range`.
unsafe fn create(
    id: *mut bindings::rdma_cm_id,
    pd: *mut bindings::ib_pd,
    attr: &mut bindings::ib_qp_init_attr,
    least: &bindings::ib_qp_cap,
) -> Result<Handle<bindings::ib_qp>> {
    let (create, destroy) = (bindings::rdma_create_qp, bindings::rdma_destroy_qp);
    // SAFETY: By the safety requirements. Those are the functions that it passes.
    to_result(unsafe {
        bindings::__rdma_create_qp_range(id, pd, attr, least, Some(create), Some(destroy))
    })?;
    // SAFETY: That has set the field, and nothing changes it.
    Ok(Handle(unsafe { (*id).qp }))
}

/// # Invariants
///
/// `qp` is allocated, and not yet being drained.
pub(crate) struct Entered<'a> {
    qp: *mut bindings::ib_qp,
    _pass: Pass<'a>,
}

impl Entered<'_> {
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_qp {
        self.qp
    }

    /// May sleep.
    pub(crate) fn move_to(&self, state: bindings::ib_qp_state) -> Result {
        let mut attr: bindings::ib_qp_attr = pin_init::zeroed();
        attr.qp_state = state;
        let mask = bindings::IB_QP_STATE as c_int;
        // SAFETY: By the type invariant.
        to_result(unsafe { bindings::ib_modify_qp(self.qp, &mut attr, mask) })
    }

    /// A failure names the first request that was not taken.
    ///
    /// # Safety
    ///
    /// The QP must have been connected. `wr` must be a valid chain for which it has room, each
    /// request with a `wr_cqe`. All that one names must stay valid until it has completed.
    pub(crate) unsafe fn post_send(
        &self,
        wr: *const bindings::ib_send_wr,
    ) -> Result<(), (Error, *const bindings::ib_send_wr)> {
        let mut refused = wr;
        // SAFETY: By the safety requirements and the type invariant.
        to_result(unsafe { bindings::shim_ib_post_send(self.qp, wr, &mut refused) })
            .map_err(|error| (error, refused))
    }

    /// # Safety
    ///
    /// As for [`Self::post_send`], except that the QP need not have been connected. It must have no
    /// SRQ, and `wr` must be one request.
    pub(crate) unsafe fn post_receive(&self, wr: &bindings::ib_recv_wr) -> Result {
        // SAFETY: By the safety requirements and the type invariant.
        to_result(unsafe { bindings::shim_ib_post_recv(self.qp, wr) })
    }
}
