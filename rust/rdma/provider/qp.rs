// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use super::{
    object::{CqObject, DeviceObject, PdObject, QpObject},
    upcall::Target,
    Chain, Provider, QpAttrs, QpChange, QpEvents, RecvChain, SendChain,
};
use crate::{bindings, errno::EOPNOTSUPP, log};
use kernel::{error::from_result, prelude::*};

const INTEGRITY_EN: u32 = bindings::IB_QP_CREATE_INTEGRITY_EN as u32;

/// The kinds of QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QpKind {
    /// A reliable connection.
    Rc,
    /// The datagram QP with number 1, which carries the connection manager's messages.
    Gsi,
}

/// What a QP was created with. The sizes are within the device's limits.
#[derive(Clone, Copy)]
pub struct QpCaps {
    /// Its kind.
    pub kind: QpKind,
    /// The depth of the send queue.
    pub send_wrs: u32,
    /// The depth of the receive queue, which is 0 with an SRQ.
    pub recv_wrs: u32,
    /// The most SGEs in a send.
    pub send_sges: u32,
    /// The most SGEs in a receive.
    pub recv_sges: u32,
    /// Whether every send makes a completion.
    pub signal_all: bool,
    /// Whether it takes signature handovers.
    pub integrity: bool,
}

/// What a QP is made from.
pub struct QpInit<'a, P: Provider> {
    /// Its kind and sizes.
    pub caps: QpCaps,
    /// Where sends complete.
    pub send_cq: &'a P::Cq,
    /// Where receives complete.
    pub recv_cq: &'a P::Cq,
    /// Where it takes its receives from, if not from a queue of its own. Only an RC QP has one.
    pub srq: Option<&'a P::Srq>,
    /// The way to its consumer.
    pub events: QpEvents,
}

/// A queue pair.
pub trait QueuePair<P: Provider>: Send + Sync {
    /// Returns its number.
    fn number(&self) -> u32;

    /// Changes its attributes. May sleep.
    fn modify(&self, change: &QpChange<'_>) -> Result;

    /// Returns its attributes and sizes. May sleep.
    fn query(&self) -> Result<(QpAttrs, QpCaps)>;

    /// Queues sends. Called in any context.
    fn post_send(&self, chain: &mut SendChain<'_, P>) -> Result;

    /// Queues receives. Called in any context, but never for a QP with an SRQ.
    fn post_recv(&self, chain: &mut RecvChain<'_, P>) -> Result;
}

fn caps_from_raw<P: Provider>(init: &bindings::ib_qp_init_attr) -> Result<QpCaps> {
    let kind = match init.qp_type {
        bindings::IB_QPT_RC => QpKind::Rc,
        bindings::IB_QPT_GSI => QpKind::Gsi,
        _ => return Err(log::refuse(EOPNOTSUPP, "qp_type is neither RC nor GSI")),
    };
    if init.create_flags & !INTEGRITY_EN != 0 {
        return Err(log::refuse(EOPNOTSUPP, "create_flags"));
    }
    let (cap, limits) = (&init.cap, &P::LIMITS);
    for (field, wanted, limit) in [
        ("max_send_wr", cap.max_send_wr, limits.max_qp_wr),
        ("max_recv_wr", cap.max_recv_wr, limits.max_qp_wr),
        ("max_send_sge", cap.max_send_sge, limits.max_sge),
        ("max_recv_sge", cap.max_recv_sge, limits.max_sge),
        ("max_inline_data", cap.max_inline_data, 0),
    ] {
        if wanted > limit {
            log::debug(fmt!("{field} {wanted} is above the limit of {limit}"));
            return Err(EINVAL);
        }
    }
    Ok(QpCaps {
        kind,
        send_wrs: cap.max_send_wr,
        recv_wrs: cap.max_recv_wr,
        send_sges: cap.max_send_sge,
        recv_sges: cap.max_recv_sge,
        signal_all: init.sq_sig_type == bindings::IB_SIGNAL_ALL_WR,
        integrity: init.create_flags != 0,
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    init: *mut bindings::ib_qp_init_attr,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core passes a QP on our device, and its attributes.
    let (device, pd, init) = unsafe { ((*qp).device, (*qp).pd, &mut *init) };
    let our_cq = |cq: *mut bindings::ib_cq| {
        // SAFETY: The CQ is null or exists for this call. On our device it is ours.
        unsafe {
            if cq.is_null() || (*cq).device != device {
                return Err(log::refuse(EINVAL, "a CQ is not of this device"));
            }
            Ok(&CqObject::<P>::get(cq).0)
        }
    };
    from_result(|| {
        // SAFETY: The SRQ is null or exists for this call.
        let srq = unsafe { super::srq::attach::<P>(device, init) }?;
        let caps = caps_from_raw::<P>(init)?;
        // SAFETY: The target is dropped before the QP is freed: on failure, or in `destroy_qp`.
        let target = unsafe { Target::new(qp) }?;
        let init = QpInit {
            caps,
            send_cq: our_cq(init.send_cq)?,
            recv_cq: our_cq(init.recv_cq)?,
            srq,
            events: QpEvents::new(&target, qp),
        };
        // SAFETY: RC and GSI QPs have a PD of their device, and the QP is new and of our size.
        unsafe {
            let (device, pd) = (DeviceObject::<P>::get(device), PdObject::<P>::get(pd));
            let value = device.quotas().qps.admit(|| device.create_qp(pd, init))?;
            (*qp).qp_num = value.number();
            QpObject::<P>::init(qp, (value, target));
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The QP was created, and this is its last use.
    let (value, target) = unsafe { QpObject::<P>::take(qp) };
    drop(target);
    drop(value);
    // SAFETY: The QP's device exists for this call.
    let device = unsafe { DeviceObject::<P>::get((*qp).device) };
    device.quotas().qps.release();
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn modify_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    mask: c_int,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The QP and the attributes exist for this call.
    let (value, change) = unsafe {
        // INVARIANT: These are the core's arguments.
        let change = QpChange {
            raw: &*attr,
            mask: mask as u32,
            kind: (*qp).qp_type,
            netdev: DeviceObject::<P>::get((*qp).device).netdev(),
            limits: &P::LIMITS,
        };
        (&QpObject::<P>::get(qp).0, change)
    };
    from_result(|| value.modify(&change).map(|()| 0))
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn query_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    _: c_int,
    init: *mut bindings::ib_qp_init_attr,
) -> c_int {
    from_result(|| {
        // SAFETY: The QP exists for this call.
        let (attrs, caps) = unsafe { QpObject::<P>::get(qp) }.0.query()?;
        let cap = bindings::ib_qp_cap {
            max_send_wr: caps.send_wrs,
            max_recv_wr: caps.recv_wrs,
            max_send_sge: caps.send_sges,
            max_recv_sge: caps.recv_sges,
            ..Default::default()
        };
        // SAFETY: The QP exists, and the consumer passes two structures to fill.
        unsafe {
            attr.write(bindings::ib_qp_attr {
                cap,
                ..attrs.to_raw()
            });
            init.write(bindings::ib_qp_init_attr {
                cap,
                qp_type: (*qp).qp_type,
                qp_context: (*qp).qp_context,
                send_cq: (*qp).send_cq,
                recv_cq: (*qp).recv_cq,
                srq: (*qp).srq,
                sq_sig_type: if caps.signal_all {
                    bindings::IB_SIGNAL_ALL_WR
                } else {
                    bindings::IB_SIGNAL_REQ_WR
                },
                create_flags: u32::from(caps.integrity) * INTEGRITY_EN,
                ..Default::default()
            });
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn post_send<P: Provider>(
    qp: *mut bindings::ib_qp,
    first: *const bindings::ib_send_wr,
    bad: *mut *const bindings::ib_send_wr,
) -> c_int {
    // SAFETY: The QP and the chain exist for this call, and `ib_post_send` always passes `bad`.
    unsafe {
        let (value, _) = QpObject::<P>::get(qp);
        Chain::new(qp, first).post(bad, |chain| value.post_send(chain))
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn post_recv<P: Provider>(
    qp: *mut bindings::ib_qp,
    first: *const bindings::ib_recv_wr,
    bad: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: The QP and the chain exist for this call, and `ib_post_recv` always passes `bad`.
    unsafe {
        let (value, _) = QpObject::<P>::get(qp);
        Chain::new(qp, first).post(bad, |chain| match (*qp).srq.is_null() {
            true => value.post_recv(chain),
            false => Err(log::refuse_request(
                EINVAL,
                "the QP takes its receives from an SRQ",
            )),
        })
    }
}
