// SPDX-License-Identifier: GPL-2.0

//! The creation and destruction of queue pairs.

use super::{
    arguments::no_driver_data,
    object::{CqObject, DeviceObject, PdObject, Qp, QpObject, SrqObject},
    traits::{Provider, QueuePair},
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    owner::Owner,
    queue::{Ends, Fresh, QpAttrs, QpCaps, QpId, QpLock, Queues, Srq, Target},
};
use kernel::{error::from_result, prelude::*, rbtree::RBTree, sync::new_mutex};
use verbs::{QpKind, QpState};

pub(super) const INTEGRITY_EN: u32 = bindings::IB_QP_CREATE_INTEGRITY_EN as u32;

/// Programs count on some, as every card has it.
const LEAST_INLINE: u32 = 64;

fn caps_from_raw<P: Provider>(init: &bindings::ib_qp_init_attr, owner: Owner) -> Result<QpCaps> {
    let kind = match init.qp_type {
        bindings::IB_QPT_RC => QpKind::Rc,
        bindings::IB_QPT_UC => QpKind::Uc,
        bindings::IB_QPT_UD => QpKind::Ud,
        bindings::IB_QPT_GSI if owner == Owner::Kernel => QpKind::Gsi,
        _ => return Err(log::refuse(EOPNOTSUPP, "qp_type is not RC, UC or UD")),
    };
    let flags = if kind == QpKind::Uc || kind == QpKind::Ud {
        0
    } else {
        INTEGRITY_EN
    };
    if init.create_flags & !flags != 0 {
        return Err(log::refuse(EOPNOTSUPP, "create_flags"));
    }
    let (cap, limits) = (&init.cap, &P::LIMITS);
    let max_inline = match owner {
        Owner::Kernel => 0,
        Owner::User => limits.max_inline,
    };
    for (field, wanted, limit) in [
        ("max_send_wr", cap.max_send_wr, limits.max_qp_wr),
        ("max_recv_wr", cap.max_recv_wr, limits.max_qp_wr),
        ("max_send_sge", cap.max_send_sge, limits.max_sge),
        ("max_recv_sge", cap.max_recv_sge, limits.max_sge),
        ("max_inline_data", cap.max_inline_data, max_inline),
    ] {
        if wanted > limit {
            log::debug(fmt!("{field} {wanted} is above the limit of {limit}"));
            return Err(EINVAL);
        }
    }
    Ok(QpCaps {
        kind,
        owner,
        send_wrs: cap.max_send_wr,
        recv_wrs: cap.max_recv_wr,
        send_sges: cap.max_send_sge,
        recv_sges: cap.max_recv_sge,
        inline_bytes: cap.max_inline_data.max(LEAST_INLINE).min(max_inline),
        signal_all: init.sq_sig_type == bindings::IB_SIGNAL_ALL_WR,
        integrity: init.create_flags != 0,
    })
}

/// The attributes are true, and a module has no inline data.
///
/// # Safety
///
/// `most` must be valid for writes.
pub(super) unsafe extern "C" fn query_qp_cap(
    _: *mut bindings::ib_device,
    _: *const bindings::ib_qp_init_attr,
    most: *mut bindings::ib_qp_cap,
) {
    // SAFETY: By the safety requirements.
    unsafe { (*most).max_inline_data = 0 };
}

/// Returns the SRQ that a new QP names. Such a QP has no receive queue, so its sizes become 0.
///
/// # Safety
///
/// `device` must be a provider's, and `init.srq` null or valid for `'a`.
unsafe fn srq_of<'a>(
    device: *mut bindings::ib_device,
    init: &mut bindings::ib_qp_init_attr,
) -> Result<Option<&'a Srq>> {
    if init.srq.is_null() {
        return Ok(None);
    }
    if init.qp_type == bindings::IB_QPT_GSI {
        return Err(log::refuse(EOPNOTSUPP, "the GSI QP cannot have an SRQ"));
    }
    // SAFETY: By the safety requirements.
    if unsafe { (*init.srq).device } != device {
        return Err(log::refuse(EINVAL, "srq is not of this device"));
    }
    (init.cap.max_recv_wr, init.cap.max_recv_sge) = (0, 0);
    // SAFETY: The SRQ is valid, and on our device it is ours.
    Ok(Some(unsafe { &SrqObject::get(init.srq).1 }))
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    init: *mut bindings::ib_qp_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    let owner = Owner::of_call(udata);
    // SAFETY: The core passes a QP on our device, and its attributes.
    let (device, pd, init) = unsafe { ((*qp).device, (*qp).pd, &mut *init) };
    let our_cq = |cq: *mut bindings::ib_cq| {
        // SAFETY: The CQ is null or exists for this call. On our device it is ours.
        unsafe {
            if cq.is_null() || (*cq).device != device {
                return Err(log::refuse(EINVAL, "a CQ is not of this device"));
            }
            Ok(&CqObject::get(cq).1)
        }
    };
    from_result(|| {
        // SAFETY: It is the command's.
        unsafe { no_driver_data(udata) }?;
        // SAFETY: The SRQ is null or exists for this call.
        let srq = unsafe { srq_of(device, init) }?;
        let caps = caps_from_raw::<P>(init, owner)?;
        let (send_cq, recv_cq) = (our_cq(init.send_cq)?, our_cq(init.recv_cq)?);
        // SAFETY: QPs of these kinds have a PD of their device.
        let (device, pd) = unsafe { (DeviceObject::<P>::get(device), PdObject::<P>::get(pd)) };
        let owners = [
            pd.owner,
            send_cq.owner(),
            recv_cq.owner(),
            srq.map_or(owner, Srq::owner),
        ];
        if owners != [owner; 4] {
            return Err(log::refuse(
                EINVAL,
                "a QP and its objects have different owners",
            ));
        }
        let object = device.quotas.qps.admit(owner, || {
            let groups = (caps.kind == QpKind::Ud)
                .then(|| KBox::pin_init(new_mutex!(RBTree::new()), owner.flags()))
                .transpose()?;
            // SAFETY: It is dropped before the QP is freed: on failure, or in `destroy_qp`.
            let consumer = unsafe { Target::new(qp) }?;
            let fresh = Fresh::new(caps, pd.id, srq)?;
            let posting = fresh.posting.clone();
            let lock = QpLock::new()?;
            let (value, context) = device.provider.create_qp(&pd.value, &caps, lock.share())?;
            let ends = Ends {
                id: match owner {
                    Owner::Kernel => QpId::of(qp),
                    Owner::User => QpId::of_program(value.number() & 0xff_ffff),
                },
                consumer: &consumer,
                send_cq,
                recv_cq,
                srq,
            };
            // SAFETY: These are its ends. The queues are dropped on failure, or in `destroy_qp`.
            lock.fill(context, unsafe {
                Queues::new(fresh, device.keys.share(), ends)
            })?;
            Ok(Qp::<P> {
                consumer,
                lock,
                value,
                posting,
                groups,
            })
        })?;
        init.cap.max_inline_data = caps.inline_bytes;
        // SAFETY: The QP is new and of our size.
        unsafe {
            (*qp).qp_num = match caps.kind {
                QpKind::Gsi => 1,
                _ => object.value.number() & 0xff_ffff,
            };
            QpObject::<P>::init(qp, object);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_qp<P: Provider>(
    raw: *mut bindings::ib_qp,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The QP was created on our device.
    let (device, qp) = unsafe {
        (
            DeviceObject::<P>::get((*raw).device),
            QpObject::<P>::get(raw),
        )
    };
    qp.consumer.revoke();
    // Like any QP that is reset, it may still owe its peer an ACK.
    let attrs = QpAttrs::default();
    (qp.lock).with(|context, queues| qp.value.enter(context, queues, QpState::Reset, &attrs));
    qp.lock.empty();
    let owner = qp.posting.caps.owner;
    // SAFETY: This is its last use: no run is left, whose handlers could post.
    drop(unsafe { QpObject::<P>::take(raw) });
    device.quotas.qps.release(owner);
    0
}
