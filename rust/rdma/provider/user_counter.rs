// SPDX-License-Identifier: GPL-2.0

//! A program's MR counters, which are a module's behind other arguments.

use super::{arguments::Arguments, mr_counter, object::DeviceObject, traits::Provider};
use crate::{
    bindings::{
        ib_cq, ib_mr_counter, ib_mr_counts, rsig_ib_counts, uverbs_attr_bundle, IB_MR_COUNT_READS,
        IB_MR_COUNT_WRITES, RSIG_IB_ATTR_COUNTER_COUNTS, RSIG_IB_ATTR_COUNTER_CQ,
        RSIG_IB_ATTR_COUNTER_FLAGS, RSIG_IB_ATTR_COUNTER_HANDLE, RSIG_IB_ATTR_COUNTER_MR,
        RSIG_IB_ATTR_COUNTER_WR_ID, RSIG_IB_COUNT_READS, RSIG_IB_COUNT_WRITES,
    },
    errno::EOPNOTSUPP,
    extension::{self, Counts},
    log,
    owner::Owner,
    queue::Ticket,
};
use kernel::{
    error::{from_err_ptr, from_result},
    prelude::*,
};

static_assert!(RSIG_IB_COUNT_READS == IB_MR_COUNT_READS);
static_assert!(RSIG_IB_COUNT_WRITES == IB_MR_COUNT_WRITES);

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn create<P: Provider>(attrs: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition. The CQ is on our device.
    from_result(|| unsafe {
        let arguments = Arguments::new(attrs);
        let cq: *mut ib_cq = arguments.object(RSIG_IB_ATTR_COUNTER_CQ)?;
        let flags: u32 = arguments.value(RSIG_IB_ATTR_COUNTER_FLAGS).ok_or(EINVAL)?;
        if !P::HAS_CREATE_MR_COUNTER {
            return Err(log::refuse(EOPNOTSUPP, "the device has no MR counters"));
        }
        extension::check_counter_flags(flags)?;
        let quota = &DeviceObject::<P>::get((*cq).device).quotas.mrs;
        let counter = quota.admit(Owner::User, || {
            from_err_ptr(mr_counter::create::<P>(cq, flags))
        })?;
        (*counter).cq = cq;
        extension::add_cq_users(cq, 1);
        arguments.set_object(RSIG_IB_ATTR_COUNTER_HANDLE, counter);
        Ok(0)
    })
}

/// # Safety
///
/// `counter` must be from [`create`], and this be its last use.
pub(super) unsafe extern "C" fn destroy<P: Provider>(counter: *mut c_void) {
    let counter = counter.cast::<ib_mr_counter>();
    // SAFETY: By the safety requirements. It keeps its CQ, and that its device.
    unsafe {
        let cq = (*counter).cq;
        mr_counter::destroy::<P>(counter);
        DeviceObject::<P>::get((*cq).device)
            .quotas
            .mrs
            .release(Owner::User);
        extension::add_cq_users(cq, -1);
    }
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn set_bound<P: Provider, const BOUND: bool>(
    attrs: *mut uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition.
    from_result(|| unsafe {
        let arguments = Arguments::new(attrs);
        let counter = arguments.object(RSIG_IB_ATTR_COUNTER_HANDLE)?;
        let mr = arguments.object(RSIG_IB_ATTR_COUNTER_MR)?;
        Ok(mr_counter::set_bound::<P, BOUND>(counter, mr))
    })
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn read<P: Provider>(attrs: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition.
    from_result(|| unsafe {
        let (arguments, mut counts) = (Arguments::new(attrs), ib_mr_counts::default());
        mr_counter::read::<P>(arguments.object(RSIG_IB_ATTR_COUNTER_HANDLE)?, &mut counts);
        let counts = rsig_ib_counts {
            operations: counts.operations,
            bytes: counts.bytes,
            errors: counts.errors,
        };
        arguments.output(RSIG_IB_ATTR_COUNTER_COUNTS, &counts)?;
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn arm<P: Provider>(attrs: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition. A program's CQ takes the
    // identifier for a number.
    from_result(|| unsafe {
        let arguments = Arguments::new(attrs);
        let counter = arguments.object(RSIG_IB_ATTR_COUNTER_HANDLE)?;
        let counts: rsig_ib_counts = arguments.value(RSIG_IB_ATTR_COUNTER_COUNTS).ok_or(EINVAL)?;
        let id = arguments.value(RSIG_IB_ATTR_COUNTER_WR_ID).ok_or(EINVAL)?;
        let threshold = Counts {
            operations: counts.operations,
            bytes: counts.bytes,
            errors: counts.errors,
        };
        Ok(mr_counter::arm_for::<P>(
            counter,
            threshold,
            Ticket::new(id),
        ))
    })
}
