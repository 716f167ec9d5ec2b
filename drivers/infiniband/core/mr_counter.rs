// SPDX-License-Identifier: GPL-2.0

//! The C entry points of MR counters. `include/rdma/ib_mr_counter.h` documents them.
//!
//! They check what is the same on every device, and call its hooks.

use kernel::{error::from_err_ptr, prelude::*};
use rdma::{errno::EOPNOTSUPP, extension, log};
use rdma_bindings::{
    ib_cqe, ib_device, ib_mr, ib_mr_counter, ib_mr_counter_init_attr, ib_mr_counts,
};

/// Creates a counter.
///
/// # Safety
///
/// `device` must be registered, and `attr` null or valid for reads. Its CQ must be null or outlive
/// the counter.
#[no_mangle]
pub unsafe extern "C" fn ib_create_mr_counter(
    device: *mut ib_device,
    attr: *const ib_mr_counter_init_attr,
) -> *mut ib_mr_counter {
    // SAFETY: By the safety requirements. The hook gets a CQ of its device and known flags, and
    // returns a counter that nobody else has yet.
    let attempt = || unsafe {
        let attr = attr
            .as_ref()
            .ok_or_else(|| log::refuse(EINVAL, "attr is null"))?;
        extension::check_counter_flags(attr.flags)?;
        let (create, ops) = extension::of(device)
            .and_then(|ops| Some((ops.create_mr_counter?, ops)))
            .ok_or_else(|| log::refuse(EOPNOTSUPP, "the device has no MR counters"))?;
        let cq = attr.cq;
        if cq.is_null() || (*cq).device != device {
            return Err(log::refuse(EINVAL, "cq is null or of another device"));
        }
        let counter = from_err_ptr(create(cq, attr.flags))?;
        counter.write(ib_mr_counter { device, cq, ops });
        extension::add_cq_users(cq, 1);
        Ok(counter)
    };
    attempt().unwrap_or_else(Error::to_ptr)
}

/// Frees a counter.
///
/// # Safety
///
/// `counter` must come from [`ib_create_mr_counter`], and not be used again.
#[no_mangle]
pub unsafe extern "C" fn ib_destroy_mr_counter(counter: *mut ib_mr_counter) {
    // SAFETY: By the safety requirements. The CQ outlives the counter.
    unsafe {
        let ib_mr_counter { cq, ops, .. } = *counter;
        if let Some(destroy) = (*ops).destroy_mr_counter {
            destroy(counter);
        }
        extension::add_cq_users(cq, -1);
    }
}

/// # Safety
///
/// Both must be allocated, and `hook` be one of the counter's.
unsafe fn call_with_mr(
    hook: Option<unsafe extern "C" fn(*mut ib_mr_counter, *mut ib_mr) -> c_int>,
    counter: *mut ib_mr_counter,
    mr: *mut ib_mr,
) -> c_int {
    // SAFETY: By the safety requirements. The hook gets an MR of its device.
    unsafe {
        if (*mr).device != (*counter).device {
            return log::refuse(EINVAL, "mr is of another device").to_errno();
        }
        hook.map_or(EOPNOTSUPP.to_errno(), |hook| hook(counter, mr))
    }
}

/// Binds a counter to an MR.
///
/// # Safety
///
/// Both must be allocated.
#[no_mangle]
pub unsafe extern "C" fn ib_bind_mr_counter(counter: *mut ib_mr_counter, mr: *mut ib_mr) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { call_with_mr((*(*counter).ops).bind_mr_counter, counter, mr) }
}

/// Undoes [`ib_bind_mr_counter`].
///
/// # Safety
///
/// Both must be allocated.
#[no_mangle]
pub unsafe extern "C" fn ib_unbind_mr_counter(
    counter: *mut ib_mr_counter,
    mr: *mut ib_mr,
) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { call_with_mr((*(*counter).ops).unbind_mr_counter, counter, mr) }
}

/// Reads a counter.
///
/// # Safety
///
/// `counter` must be allocated, and `counts` valid for writes.
#[no_mangle]
pub unsafe extern "C" fn ib_read_mr_counter(
    counter: *mut ib_mr_counter,
    counts: *mut ib_mr_counts,
) {
    // SAFETY: By the safety requirements.
    unsafe {
        if let Some(read) = (*(*counter).ops).read_mr_counter {
            read(counter, counts);
        }
    }
}

/// Sets a counter's threshold.
///
/// # Safety
///
/// `counter` must be allocated, and `threshold` valid for reads. `cqe` must be what the CQ's
/// consumer expects of a completion.
#[no_mangle]
pub unsafe extern "C" fn ib_arm_mr_counter(
    counter: *mut ib_mr_counter,
    threshold: *const ib_mr_counts,
    cqe: *mut ib_cqe,
) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe {
        let arm = (*(*counter).ops).arm_mr_counter;
        arm.map_or(EOPNOTSUPP.to_errno(), |arm| arm(counter, threshold, cqe))
    }
}
