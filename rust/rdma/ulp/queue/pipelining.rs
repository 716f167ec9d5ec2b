// SPDX-License-Identifier: GPL-2.0

//! Resuming a QP that has stopped at a bad block (`include/rdma/ib_sig_pipeline.h`).

use super::keeper::Core;
use kernel::{
    error::to_result,
    prelude::*,
    sync::atomic::Release,
    time::{delay::fsleep, Delta},
};
use rdma_bindings as bindings;

/// # Safety
///
/// Only as the event handler of the QP of the [`Core`] that `context` points to.
pub(super) unsafe extern "C" fn on_event(event: *mut bindings::ib_event, context: *mut c_void) {
    // SAFETY: By the safety requirements. Any other event also flushes the receives.
    if unsafe { (*event).event } == bindings::IB_EVENT_SQ_DRAINED {
        // SAFETY: This event needs a post, by when the core is initialised. It outlives its QP.
        let core = unsafe { &*context.cast::<Core>() };
        core.sink.is_stalled.store(true, Release);
        core.schedule();
    }
}

/// Cancels the message of each request with a bad block, and lets the others go. After a failure
/// the QP is still stopped. May sleep.
pub(super) fn resume(core: &Core) -> Result {
    let qp = core.enter()?;
    // A device may report bad blocks through the CQ.
    // SAFETY: The QP is entered, and keeps its CQ.
    while core.cause().is_none() && unsafe { bindings::shim_has_send_completions(qp.as_raw()) } {
        fsleep(Delta::from_micros(50));
    }
    for slot in core.slots().0 {
        let Some(held) = slot.hold_pipelined() else {
            continue;
        };
        // SAFETY: The slot is held.
        if unsafe { (*slot.data.0.get()).check() } {
            let message = slot.cqe().addr() as u64;
            // SAFETY: The QP is entered.
            let cancelled = unsafe { bindings::ib_cancel_posted_send_wrs(qp.as_raw(), message) };
            if cancelled != 1 {
                return to_result(cancelled).and(Err(EIO));
            }
        }
        held.release();
    }
    qp.move_to(bindings::IB_QPS_RTS)
}
