// SPDX-License-Identifier: GPL-2.0

//! The hooks that `struct ib_device_ops` lacks, which `include/rdma/ib_ext_ops.h` documents.
//!
//! `struct ib_device` has no place for them either, so they are a managed resource of its
//! `struct device`. That ends with the device's registration.

use crate::{bindings, errno::EOPNOTSUPP, log};
use kernel::{
    error::to_result,
    prelude::*,
    sync::atomic::{Atomic, Full},
};

/// Gives a device its hooks. May sleep.
///
/// # Safety
///
/// `device` must be allocated and not yet registered. `ops` must suit it, and stay unchanged until
/// it is deallocated.
pub unsafe fn set(device: *mut bindings::ib_device, ops: &bindings::ib_ext_ops) -> Result {
    let is_partial = |hooks: &[bool]| hooks.contains(&true) && hooks.contains(&false);
    let counters = [
        ops.create_mr_counter.is_some(),
        ops.destroy_mr_counter.is_some(),
        ops.bind_mr_counter.is_some(),
        ops.unbind_mr_counter.is_some(),
        ops.read_mr_counter.is_some(),
        ops.arm_mr_counter.is_some(),
    ];
    let formats = [
        ops.query_sig_caps.is_some(),
        ops.set_sig_attrs.is_some(),
        ops.check_sig_mr.is_some(),
    ];
    let pipelining = [
        ops.enable_sig_pipelining.is_some(),
        ops.cancel_posted_send_wrs.is_some(),
    ];
    if is_partial(&counters) || is_partial(&formats) || is_partial(&pipelining) {
        return Err(log::refuse(EINVAL, "ops has only some hooks of a group"));
    }
    // SAFETY: By the safety requirements.
    if unsafe { of(device) }.is_some() {
        return Err(log::refuse(EBUSY, "the device has its hooks already"));
    }
    // SAFETY: By the safety requirements.
    to_result(unsafe { bindings::shim_set_ext_ops(device, ops) })
}

/// Returns a device's hooks, if it has any. Callable in any context.
///
/// # Safety
///
/// `device` must be allocated during `'a`.
pub unsafe fn of<'a>(device: *mut bindings::ib_device) -> Option<&'a bindings::ib_ext_ops> {
    // SAFETY: By the safety requirements of this function and of `set`.
    unsafe { bindings::shim_find_ext_ops(device).as_ref() }
}

/// Checks what a new counter is asked to count.
pub fn check_counter_flags(flags: u32) -> Result {
    match flags {
        0 => Err(log::refuse(EINVAL, "flags counts nothing")),
        _ if flags & !(bindings::IB_MR_COUNT_READS | bindings::IB_MR_COUNT_WRITES) != 0 => {
            Err(log::refuse(EOPNOTSUPP, "flags has an unknown bit"))
        }
        _ => Ok(()),
    }
}

/// Changes the number of a CQ's users, as a counter is one. The core refuses to destroy a CQ that
/// has any.
///
/// # Safety
///
/// `cq` must be allocated.
pub unsafe fn add_cq_users(cq: *mut bindings::ib_cq, users: i32) {
    // SAFETY: By the safety requirements; the field is an `atomic_t`.
    unsafe { Atomic::<i32>::from_ptr((&raw mut (*cq).usecnt).cast()) }.fetch_add(users, Full);
}

/// A counter's totals, or a threshold for them (`struct ib_mr_counts`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Finished requests, as they were on the wire. A requester may split a READ into several.
    pub operations: u64,
    /// Their payload, with the wire's tuples.
    pub bytes: u64,
    /// Requests that were refused or cut off.
    pub errors: u64,
}

// Both are inline because `rdma_ulp.ko` uses them, and this crate exports no symbols.
impl Counts {
    /// Converts from C.
    #[inline]
    pub fn from_raw(raw: &bindings::ib_mr_counts) -> Self {
        Self {
            operations: raw.operations,
            bytes: raw.bytes,
            errors: raw.errors,
        }
    }

    /// Converts to C.
    #[inline]
    pub fn to_raw(self) -> bindings::ib_mr_counts {
        bindings::ib_mr_counts {
            operations: self.operations,
            bytes: self.bytes,
            errors: self.errors,
        }
    }
}
