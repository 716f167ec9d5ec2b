// SPDX-License-Identifier: GPL-2.0

//! The C entry points of the verbs that Linux lacks. They work on any device, through its
//! `ib_device_ops` and its [`ext_ops`].
//!
//! This file has the signature verbs, which `include/rdma/ib_sig.h` and `ib_sig_format.h` document.
//! The others are in [`mr_counter`], [`pipeline`] and [`qp_range`].

pub mod ext_ops;
pub mod mr_counter;
pub mod pipeline;
pub mod qp_range;
mod sig_verbs;

use kernel::{error::from_result, prelude::*};
use rdma::{
    consumer::{self, Device, OwnedMr, Pd, SignatureMrMut},
    errno::EILSEQ,
    log,
    memory::{MappedList, PageList},
    signature::{self, Formats},
};
use rdma_bindings as bindings;

/// A scatterlist and its count, as the consumer gave them.
type RawList = (*mut bindings::scatterlist, c_int);

/// Says what a device's signature MRs can do.
///
/// # Safety
///
/// `device` must be registered, and `caps` valid for writes.
#[no_mangle]
pub unsafe extern "C" fn ib_query_sig_caps(
    device: *mut bindings::ib_device,
    mr_flags: u32,
    caps: *mut bindings::ib_sig_caps,
) -> c_int {
    // SAFETY: By the safety requirements.
    from_result(|| unsafe {
        caps.write(Default::default());
        caps.write(sig_verbs::query_caps(Device::from_raw(device), mr_flags)?);
        Ok(0)
    })
}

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
        .and_then(|attr| sig_verbs::create_mr(pd, attr))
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
    from_result(|| unsafe { consumer::destroy(mr) }.map(|()| 0))
}

/// Fills a signature handover work request.
///
/// # Safety
///
/// `wr` must be valid for unaligned writes, and `attrs` for reads. `mr` must be an MR that the caller
/// alone is using. Each list with a positive count must be lent as `ib_sig.h` says for its path.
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
    // SAFETY: By the safety requirements. `attrs` may be the MR's own, so it is copied first.
    from_result(|| unsafe {
        let formats = Formats::T10(signature::attrs_from_raw(&*attrs)?);
        prepare(
            wr,
            mr,
            &formats,
            [(data_sg, data_nents), (prot_sg, prot_nents)],
            access,
        )
    })
}

/// Likewise for any format.
///
/// # Safety
///
/// As for [`ib_prep_sig_handover`].
#[no_mangle]
pub unsafe extern "C" fn ib_prep_sig_handover_ex(
    wr: *mut bindings::ib_sig_handover_wr,
    mr: *mut bindings::ib_mr,
    attrs: *const bindings::ib_sig_attrs_ex,
    data_sg: *mut bindings::scatterlist,
    data_nents: c_int,
    prot_sg: *mut bindings::scatterlist,
    prot_nents: c_int,
    access: c_int,
) -> c_int {
    // SAFETY: By the safety requirements.
    from_result(|| unsafe {
        let formats = Formats::Any(signature::signature_from_raw(&attrs.read_unaligned())?);
        prepare(
            wr,
            mr,
            &formats,
            [(data_sg, data_nents), (prot_sg, prot_nents)],
            access,
        )
    })
}

/// # Safety
///
/// As for [`ib_prep_sig_handover`].
unsafe fn prepare(
    wr: *mut bindings::ib_sig_handover_wr,
    mr: *mut bindings::ib_mr,
    formats: &Formats,
    lists: [RawList; 2],
    access: c_int,
) -> Result<c_int> {
    // SAFETY: By the safety requirements.
    let (signature_mr, key) = unsafe { (SignatureMrMut::from_raw(mr)?, (*mr).rkey) };
    let signature_mr =
        signature_mr.ok_or_else(|| log::refuse_request(EINVAL, "mr is not a signature MR"))?;
    let key = verbs::with_tag(key, key.wrapping_add(1));
    let (rights, direction) = sig_verbs::split_access(access)?;
    let (opcode, rights, layout) = match signature_mr {
        SignatureMrMut::Hardware(mr) => {
            // SAFETY: By the safety requirements.
            let lists = read_lists(lists, |(first, count)| unsafe {
                MappedList::from_raw(first, count)
            })?;
            (
                bindings::IB_WR_REG_MR_INTEGRITY,
                rights,
                sig_verbs::map(mr, formats, lists)?,
            )
        }
        SignatureMrMut::Software(mut mr) => {
            // SAFETY: By the safety requirements.
            let lists = read_lists(lists, |(first, count)| unsafe {
                PageList::from_raw(first, count)
            })?;
            let layout = sig_verbs::layout(formats, lists[0].size(), lists[1].size())?;
            let (rights, direction) = sig_verbs::one_way(rights, direction)?;
            // SAFETY: By the safety requirements.
            unsafe { mr.map(layout, lists, direction, key) }?;
            (bindings::IB_WR_REG_MR, rights, layout)
        }
    };

    let mut filled = bindings::ib_sig_handover_wr {
        wire_length: layout.wire_len() as u32,
        ..Default::default()
    };
    filled.reg.wr.opcode = opcode;
    (filled.reg.mr, filled.reg.key, filled.reg.access) = (mr, key, rights.as_raw());
    // SAFETY: By the safety requirements.
    unsafe {
        bindings::shim_ib_update_fast_reg_key(mr);
        filled.iova = (*mr).iova;
        wr.write_unaligned(filled);
    }
    Ok(0)
}

fn read_lists<T>(
    [data, prot]: [RawList; 2],
    read: impl Fn(RawList) -> Result<T>,
) -> Result<[T; 2]> {
    let read = |list, cause| read(list).map_err(|error| log::refuse_request(error, cause));
    Ok([
        read(data, "data_nents is negative, or data_sg is null")?,
        read(prot, "prot_nents is negative, or prot_sg is null")?,
    ])
}

/// Reports and forgets an MR's first bad block.
///
/// # Safety
///
/// `mr` must be as [`consumer::check`] requires, and `bad` valid for unaligned writes.
#[no_mangle]
pub unsafe extern "C" fn ib_check_sig_mr(
    mr: *mut bindings::ib_mr,
    bad: *mut bindings::ib_sig_bad_block,
) -> c_int {
    // SAFETY: By the safety requirements.
    from_result(|| unsafe {
        consumer::check(mr)?.map_or(Ok(0), |finding| {
            bad.write_unaligned(finding.to_raw());
            Err(EILSEQ)
        })
    })
}
