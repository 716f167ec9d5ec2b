// SPDX-License-Identifier: GPL-2.0

//! One completion that a thread can wait for.

use crate::{completion::Outcome, device::Device, event::Event};
use kernel::{
    prelude::*,
    sync::{Arc, SetOnce},
    time::Delta,
};
use rdma_bindings as bindings;

/// Where the completion handler leaves its result. The handler holds a reference until then.
#[pin_data]
#[repr(C)]
pub(crate) struct Slot {
    // First, so that its address is the slot's.
    cqe: bindings::ib_cqe,
    outcome: SetOnce<Outcome>,
    #[pin]
    done: Event,
}

impl Slot {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let slot = pin_init!(Self {
            cqe: bindings::ib_cqe {
                done: Some(complete),
            },
            outcome: SetOnce::new(),
            done <- Event::new(),
        });
        Arc::pin_init(slot, GFP_KERNEL)
    }

    /// Gives `post` a `wr_cqe`, which must get one completion if it succeeds, and none otherwise.
    pub(crate) fn post(
        this: &Arc<Self>,
        post: impl FnOnce(*mut bindings::ib_cqe) -> Result,
    ) -> Result {
        let slot = this.clone().into_raw();
        // SAFETY: A refused request has no completion, so the reference is still ours.
        post(slot.cast_mut().cast()).inspect_err(|_| drop(unsafe { Arc::from_raw(slot) }))
    }

    /// Waits for the completion, and fails like [`Event::wait`].
    pub(crate) fn wait(&self, timeout: Delta) -> Result {
        self.done.wait(timeout)
    }

    pub(crate) fn wait_forever(&self) {
        self.done.wait_forever();
    }

    /// Returns what the completion said, if it was a success on `device`.
    pub(crate) fn check(&self, device: &Device) -> Result<Outcome> {
        self.outcome.copy().ok_or(EIO)?.check(device)
    }
}

/// # Safety
///
/// Only for the one completion of what [`Slot::post`] posted.
unsafe extern "C" fn complete(_cq: *mut bindings::ib_cq, wc: *mut bindings::ib_wc) {
    // SAFETY: The completion is valid, and carries the reference that `post` gave up.
    let (wc, slot) = unsafe {
        let slot = (*wc).__bindgen_anon_1.wr_cqe.cast::<Slot>();
        (&*wc, Arc::from_raw(slot))
    };
    slot.outcome.populate(Outcome::new(wc));
    slot.done.close();
}
