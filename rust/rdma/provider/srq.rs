// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use super::{
    arguments::no_driver_data,
    object::{DeviceObject, PdObject, SrqObject},
    traits::Provider,
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    queue::{Srq, Target},
};
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_srq<P: Provider>(
    srq: *mut bindings::ib_srq,
    init: *mut bindings::ib_srq_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core passes an SRQ in a PD of our device, and its attributes.
    let (device, pd, init) = unsafe {
        (
            DeviceObject::<P>::get((*srq).device),
            PdObject::<P>::get((*srq).pd),
            &*init,
        )
    };
    let (depth, max_sges) = (init.attr.max_wr, init.attr.max_sge);
    from_result(|| {
        // SAFETY: It is the command's.
        unsafe { no_driver_data(udata) }?;
        if init.srq_type != bindings::IB_SRQT_BASIC {
            return Err(log::refuse(EOPNOTSUPP, "srq_type is not IB_SRQT_BASIC"));
        }
        if !(1..=P::LIMITS.max_qp_wr).contains(&depth) {
            return Err(log::refuse(EINVAL, "max_wr is 0 or above max_srq_wr"));
        }
        if max_sges > P::LIMITS.max_sge {
            return Err(log::refuse(EINVAL, "max_sge is above max_srq_sge"));
        }
        // SAFETY: The target is dropped before the SRQ is freed: on failure, or in `destroy_srq`.
        let target = unsafe { Target::new(srq) }?;
        let value = device.quotas.srqs.admit(pd.owner, || {
            Srq::new(pd.id, pd.owner, depth, max_sges, &target)
        })?;
        // SAFETY: The SRQ is new and of our size.
        unsafe { SrqObject::init(srq, (target, value)) };
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_srq<P: Provider>(
    srq: *mut bindings::ib_srq,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The SRQ was created, and this is its last use.
    unsafe {
        let owner = SrqObject::get(srq).1.owner();
        drop(SrqObject::take(srq));
        DeviceObject::<P>::get((*srq).device)
            .quotas
            .srqs
            .release(owner);
    }
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn modify_srq<P: Provider>(
    srq: *mut bindings::ib_srq,
    attr: *mut bindings::ib_srq_attr,
    mask: bindings::ib_srq_attr_mask,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The SRQ and the attributes exist for this call.
    let ((_, srq), attr) = unsafe { (SrqObject::get(srq), &*attr) };
    from_result(|| {
        // SAFETY: It is the command's.
        unsafe { no_driver_data(udata) }?;
        if mask & !(bindings::IB_SRQ_MAX_WR | bindings::IB_SRQ_LIMIT) != 0 {
            return Err(log::refuse(EOPNOTSUPP, "srq_attr_mask has an unknown bit"));
        }
        let depth = (mask & bindings::IB_SRQ_MAX_WR != 0).then_some(attr.max_wr);
        let limit = (mask & bindings::IB_SRQ_LIMIT != 0).then_some(attr.srq_limit);
        if depth.is_some_and(|depth| !(1..=P::LIMITS.max_qp_wr).contains(&depth)) {
            return Err(log::refuse(EINVAL, "max_wr is 0 or above max_srq_wr"));
        }
        if limit.is_some_and(|limit| limit > depth.unwrap_or(srq.attrs().max_wr)) {
            return Err(log::refuse(EINVAL, "srq_limit is above max_wr"));
        }
        if let Some(depth) = depth {
            srq.resize(depth)?;
        }
        if let Some(limit) = limit {
            srq.set_limit(limit);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a provider's device.
pub(super) unsafe extern "C" fn query_srq(
    srq: *mut bindings::ib_srq,
    attr: *mut bindings::ib_srq_attr,
) -> c_int {
    // SAFETY: The SRQ exists for this call, and the consumer passes a structure to fill.
    unsafe { attr.write(SrqObject::get(srq).1.attrs()) };
    0
}
