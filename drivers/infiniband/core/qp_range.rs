// SPDX-License-Identifier: GPL-2.0

//! The C entry points that create a QP from a range. `include/rdma/ib_qp_range.h` documents them.

mod create;
mod range;
mod search;

use kernel::{
    error::{from_err_ptr, from_result, to_result},
    prelude::*,
};
use rdma::{consumer::Pd, log};
use rdma_bindings::{self as bindings, ib_pd, ib_qp, ib_qp_cap, ib_qp_init_attr, rdma_cm_id};

/// Creates the best QP in a range.
///
/// # Safety
///
/// `pd`, `attr` and `caller` must be valid for `ib_create_qp_kernel`, except that `attr` may be
/// null. `min` must be null or valid for reads.
#[no_mangle]
pub unsafe extern "C" fn __ib_create_qp_range(
    pd: *mut ib_pd,
    attr: *mut ib_qp_init_attr,
    min: *const ib_qp_cap,
    caller: *const c_char,
) -> *mut ib_qp {
    // SAFETY: By the safety requirements. `min` may point into `attr`, and is copied before that
    // is borrowed. Only a QP that was just created is destroyed.
    unsafe {
        create::best(
            Pd::from_raw(pd),
            None,
            min.as_ref().copied(),
            attr.as_mut(),
            |attr| from_err_ptr(bindings::ib_create_qp_kernel(pd, attr, caller)),
            |qp| {
                bindings::ib_destroy_qp_user(qp, core::ptr::null_mut());
            },
        )
    }
    .unwrap_or_else(Error::to_ptr)
}

/// Gives an rdma_cm identifier the best QP in a range.
///
/// # Safety
///
/// `create` and `destroy` must be `rdma_create_qp` and `rdma_destroy_qp`. `id`, `pd` and `attr`
/// must be valid for the former, except that `attr` may be null. `min` must be null or valid for
/// reads.
#[no_mangle]
pub unsafe extern "C" fn __rdma_create_qp_range(
    id: *mut rdma_cm_id,
    pd: *mut ib_pd,
    attr: *mut ib_qp_init_attr,
    min: *const ib_qp_cap,
    create: unsafe extern "C" fn(*mut rdma_cm_id, *mut ib_pd, *mut ib_qp_init_attr) -> c_int,
    destroy: unsafe extern "C" fn(*mut rdma_cm_id),
) -> c_int {
    // SAFETY: By the safety requirements. `min` may point into `attr`, and is copied before that
    // is borrowed. Only a QP that was just created is destroyed.
    from_result(|| unsafe {
        if (*id).device != (*pd).device || !(*id).qp.is_null() {
            return Err(log::refuse(EINVAL, "id has a QP, or is not on pd's device"));
        }
        create::best(
            Pd::from_raw(pd),
            Some((*id).port_num),
            min.as_ref().copied(),
            attr.as_mut(),
            |attr| to_result(create(id, pd, attr)).map(|()| (*id).qp),
            |_| destroy(id),
        )?;
        Ok(0)
    })
}
