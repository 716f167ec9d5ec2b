// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use super::{
    object::{CqObject, DeviceObject},
    traits::Provider,
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    queue::{Arm, Cq, Target},
};
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_cq<P: Provider>(
    cq: *mut bindings::ib_cq,
    init: *const bindings::ib_cq_init_attr,
    _: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: The core passes a CQ on our device, and its attributes.
    let (device, init) = unsafe { (DeviceObject::<P>::get((*cq).device), &*init) };
    from_result(|| {
        if init.flags != 0 {
            return Err(log::refuse(EOPNOTSUPP, "CQ creation flags"));
        }
        if !(1..=P::LIMITS.max_cqe).contains(&init.cqe) {
            return Err(log::refuse(EINVAL, "cqe is 0 or above max_cqe"));
        }
        // SAFETY: The CQ's device exists for this call.
        if init.comp_vector >= unsafe { (*(*cq).device).num_comp_vectors } as u32 {
            return Err(log::refuse(EINVAL, "comp_vector is out of range"));
        }
        // SAFETY: The target is dropped before the CQ is freed: on failure, or in `destroy_cq`.
        let target = unsafe { Target::new(cq) }?;
        let value = device.quotas.cqs.admit(|| Cq::new(init.cqe, &target))?;
        // SAFETY: The CQ is new and of our size.
        unsafe {
            (*cq).cqe = init.cqe as c_int;
            CqObject::init(cq, (target, value));
        }
        Ok(0)
    })
}

/// The core next cancels the work that the CQ's handler queues, and only then destroys the CQ.
///
/// # Safety
///
/// Must be called by the core as this operation of a provider's device.
pub(super) unsafe extern "C" fn pre_destroy_cq(cq: *mut bindings::ib_cq) -> c_int {
    // SAFETY: The CQ exists for this call.
    let (target, _) = unsafe { CqObject::get(cq) };
    target.revoke();
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_cq<P: Provider>(
    cq: *mut bindings::ib_cq,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The CQ was created, and this is its last use.
    unsafe {
        drop(CqObject::take(cq));
        DeviceObject::<P>::get((*cq).device).quotas.cqs.release();
    }
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a provider's device.
pub(super) unsafe extern "C" fn poll_cq(
    cq: *mut bindings::ib_cq,
    max: c_int,
    entries: *mut bindings::ib_wc,
) -> c_int {
    // SAFETY: The CQ exists for this call.
    let (_, cq) = unsafe { CqObject::get(cq) };
    let mut count = 0;
    cq.poll(usize::try_from(max).unwrap_or(0), |completion| {
        // SAFETY: The caller's array has `max` entries.
        unsafe { entries.add(count).write(completion) };
        count += 1;
    });
    count as c_int
}

/// # Safety
///
/// Must be called by the core as this operation of a provider's device.
pub(super) unsafe extern "C" fn req_notify_cq(
    cq: *mut bindings::ib_cq,
    flags: bindings::ib_cq_notify_flags,
) -> c_int {
    // SAFETY: The CQ exists for this call.
    let (_, cq) = unsafe { CqObject::get(cq) };
    let waiting = cq.arm(match flags & bindings::IB_CQ_SOLICITED_MASK {
        bindings::IB_CQ_SOLICITED => Arm::Solicited,
        _ => Arm::Any,
    });
    c_int::from(waiting && flags & bindings::IB_CQ_REPORT_MISSED_EVENTS != 0)
}
