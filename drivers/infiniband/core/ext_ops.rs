// SPDX-License-Identifier: GPL-2.0

//! The C entry point for providers' hooks. `include/rdma/ib_ext_ops.h` documents it.

use kernel::{error::from_result, prelude::*};
use rdma::{extension, log};
use rdma_bindings::{ib_device, ib_ext_ops};

/// Gives a device its hooks.
///
/// # Safety
///
/// `ops` must be null, or be with `device` as [`extension::set`] requires.
#[no_mangle]
pub unsafe extern "C" fn ib_set_device_ext_ops(
    device: *mut ib_device,
    ops: *const ib_ext_ops,
) -> c_int {
    // SAFETY: By the safety requirements.
    from_result(|| unsafe {
        let ops = ops
            .as_ref()
            .ok_or_else(|| log::refuse(EINVAL, "ops is null"))?;
        extension::set(device, ops).map(|()| 0)
    })
}
