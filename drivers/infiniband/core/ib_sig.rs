// SPDX-License-Identifier: GPL-2.0

//! The C entry points of the verbs that Linux lacks. They work on any device, through its
//! `ib_device_ops` and its [`ext_ops`].
//!
//! This file has the signature verbs, which `include/rdma/ib_sig.h` documents. The others are in
//! [`mr_counter`] and [`qp_range`].

pub mod ext_ops;
pub mod mr_counter;
pub mod qp_range;
mod sig_verbs;

use kernel::{error::from_result, prelude::*};
use rdma::{
    consumer::{OwnedMr, Pd, SignatureMrMut},
    log,
    memory::MappedList,
    signature,
};
use rdma_bindings as bindings;
use verbs::Access;

/// Allocates an MR.
///
/// # Safety
///
/// `pd` must be an allocated PD, and `attr` null or valid for reads.
#[no_mangle]
pub unsafe extern "C" fn ib_create_mr(
    pd: *mut bindings::ib_pd,
    attr: *const bindings::ib_mr_init_attr,
) -> *mut bindings::ib_mr {
    // SAFETY: By the safety requirements.
    let (pd, attr) = unsafe { (Pd::from_raw(pd), attr.as_ref()) };
    attr.ok_or_else(|| log::refuse(EINVAL, "attr is null"))
        .and_then(|attr| sig_verbs::create_mr(pd, attr.flags, attr.max_reg_descriptors))
        .map_or_else(Error::to_ptr, OwnedMr::into_raw)
}

/// Frees an MR.
///
/// # Safety
///
/// `mr` must come from [`ib_create_mr`], and not be used again if this succeeds.
#[no_mangle]
pub unsafe extern "C" fn ib_destroy_mr(mr: *mut bindings::ib_mr) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { bindings::ib_dereg_mr_user(mr, core::ptr::null_mut()) }
}

/// Fills a signature handover work request.
///
/// # Safety
///
/// `wr` must be valid for unaligned writes and `attrs` for reads. `mr` must be an MR that the caller
/// alone is using. Each list with a positive count must be DMA-mapped for the MR's device.
#[no_mangle]
pub unsafe extern "C" fn ib_prep_sig_handover(
    wr: *mut bindings::ib_sig_handover_wr,
    mr: *mut bindings::ib_mr,
    attrs: *const bindings::ib_sig_attrs,
    data_sg: *mut bindings::scatterlist,
    data_nents: c_int,
    prot_sg: *mut bindings::scatterlist,
    prot_nents: c_int,
    access: c_int,
) -> c_int {
    from_result(|| {
        // SAFETY: By the safety requirements. `attrs` may be the MR's own, so it is copied first.
        let (attrs, signature_mr, data, prot) = unsafe {
            (
                signature::attrs_from_raw(&*attrs)?,
                SignatureMrMut::from_raw(mr),
                MappedList::from_raw(data_sg, data_nents),
                MappedList::from_raw(prot_sg, prot_nents),
            )
        };
        let handover = sig_verbs::prepare_handover(
            signature_mr.ok_or_else(|| log::refuse_request(EINVAL, "mr is not a signature MR"))?,
            &attrs,
            data.map_err(|error| {
                log::refuse_request(error, "data_nents is negative, or data_sg is null")
            })?,
            prot.map_err(|error| {
                log::refuse_request(error, "prot_nents is negative, or prot_sg is null")
            })?,
            Access::from_raw(access),
        )?;

        let mut filled = bindings::ib_sig_handover_wr {
            iova: handover.iova,
            wire_length: handover.wire_length,
            ..Default::default()
        };
        filled.reg.wr.opcode = bindings::IB_WR_REG_MR_INTEGRITY;
        filled.reg.mr = mr;
        filled.reg.key = handover.key;
        // These may be ignored, and some mlx5 cards would refuse the post for them.
        filled.reg.access = access & !(bindings::IB_ACCESS_OPTIONAL as c_int);
        // SAFETY: By the safety requirements.
        unsafe { wr.write_unaligned(filled) };
        Ok(0)
    })
}
