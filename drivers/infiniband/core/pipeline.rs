// SPDX-License-Identifier: GPL-2.0

//! The C entry points for signature pipelining. `include/rdma/ib_sig_pipeline.h` documents them.

use kernel::prelude::*;
use rdma::{errno::EOPNOTSUPP, extension, log};
use rdma_bindings::ib_qp;

fn lacking() -> c_int {
    log::refuse(EOPNOTSUPP, "the device lacks IB_SIG_CAP_PIPELINING").to_errno()
}

/// Makes a QP stop at a bad block.
///
/// # Safety
///
/// `qp` must be an allocated QP.
#[no_mangle]
pub unsafe extern "C" fn ib_enable_sig_pipelining(qp: *mut ib_qp) -> c_int {
    // SAFETY: A QP keeps its device registered, and the hook is that device's.
    unsafe {
        let hook = extension::of((*qp).device).and_then(|hooks| hooks.enable_sig_pipelining);
        hook.map_or_else(lacking, |hook| hook(qp))
    }
}

/// Cancels requests that have not started.
///
/// # Safety
///
/// `qp` must be an allocated QP.
#[no_mangle]
pub unsafe extern "C" fn ib_cancel_posted_send_wrs(qp: *mut ib_qp, wr_id: u64) -> c_int {
    // SAFETY: A QP keeps its device registered, and the hook is that device's.
    unsafe {
        let hook = extension::of((*qp).device).and_then(|hooks| hooks.cancel_posted_send_wrs);
        hook.map_or_else(lacking, |hook| hook(qp, wr_id))
    }
}
