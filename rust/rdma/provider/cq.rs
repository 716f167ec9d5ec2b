// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use super::{
    arguments::driver_data,
    object::{CqObject, DeviceObject},
    traits::Provider,
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    owner::Owner,
    queue::{Arm, Cq, Target, UserRing},
};
use kernel::{
    error::from_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// Pins the ring that a program names for at least `wanted` entries. Returns its size too.
///
/// # Safety
///
/// `udata` must be that of a command in progress for `cq`, which is on a `P` device. The ring must
/// not outlive that CQ.
unsafe fn ring_of<P: Provider>(
    cq: *mut bindings::ib_cq,
    wanted: u32,
    udata: *mut bindings::ib_udata,
) -> Result<(UserRing, u32)> {
    // SAFETY: By the safety requirements.
    let ring: bindings::rsig_ib_cq = unsafe { driver_data(udata) }?;
    if ring.reserved != 0 || !(wanted..=P::LIMITS.max_cqe).contains(&ring.entries) {
        return Err(log::refuse(
            EINVAL,
            "the ring is below cqe or above max_cqe",
        ));
    }
    // SAFETY: By the safety requirements.
    let pinned = unsafe { UserRing::new((*cq).device, ring.ring, ring.entries) }?;
    Ok((pinned, ring.entries))
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_cq<P: Provider>(
    cq: *mut bindings::ib_cq,
    init: *const bindings::ib_cq_init_attr,
    attrs: *mut bindings::uverbs_attr_bundle,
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
        let target = unsafe {
            match bindings::shim_cq_is_polled_by_core(cq) {
                true => Target::of_core(cq),
                false => Target::new(cq),
            }
        }?;
        let owner = Owner::of_call(attrs);
        let (value, size) = device.quotas.cqs.admit(owner, || match owner {
            Owner::Kernel => Ok((Cq::of_module(init.cqe, &target)?, init.cqe)),
            Owner::User => {
                // SAFETY: These are the command's arguments. Its QPs and counters, which share the
                // ring, are destroyed before the CQ.
                let (ring, size) = unsafe {
                    let udata = bindings::shim_uverbs_udata(attrs);
                    ring_of::<P>(cq, init.cqe, udata)
                }?;
                Ok((Cq::of_program(ring, &target)?, size))
            }
        })?;
        // SAFETY: The CQ is new and of our size.
        unsafe {
            (*cq).cqe = size as c_int;
            CqObject::init(cq, (target, value));
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn resize_user_cq<P: Provider>(
    cq: *mut bindings::ib_cq,
    wanted: c_uint,
    udata: *mut bindings::ib_udata,
) -> c_int {
    from_result(|| {
        // SAFETY: These are the command's arguments, and the CQ exists for this call. The core lets
        // two threads resize it at once, so its size is stored as an atomic.
        unsafe {
            let (ring, size) = ring_of::<P>(cq, wanted, udata)?;
            CqObject::get(cq).1.resize(ring)?;
            Atomic::from_ptr(&raw mut (*cq).cqe).store(size as c_int, Relaxed);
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
    // SAFETY: The CQ was created, and after the wait this is its last use.
    unsafe {
        bindings::shim_cq_wait_for_poller(cq);
        let owner = CqObject::get(cq).1.owner();
        drop(CqObject::take(cq));
        DeviceObject::<P>::get((*cq).device)
            .quotas
            .cqs
            .release(owner);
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
