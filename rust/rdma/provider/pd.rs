// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::{
    object::{DeviceObject, PdObject},
    Provider,
};
use crate::{bindings, log};
use kernel::{error::from_result, io::poll::read_poll_timeout, prelude::*, time::Delta};

const STRAGGLER_PATIENCE: Delta = Delta::from_secs(10);
const STRAGGLER_POLL: Delta = Delta::from_millis(10);

/// Waits until no PD is left. The core's own, for QP 1, goes once all other clients are removed.
///
/// ib_isert lets go of the device before it destroys a connection's QP, and the core is about to
/// free the pooled CQ of that QP. A PD is the last thing that a consumer frees.
fn await_stragglers(device: &impl Provider) {
    let pds = || Ok(device.quotas().pds.used());
    if read_poll_timeout(pds, |&pds| pds == 0, STRAGGLER_POLL, STRAGGLER_PATIENCE).is_err() {
        log::warn(fmt!(
            "a consumer still has a PD on a device that is being removed"
        ));
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_pd<P: Provider>(
    pd: *mut bindings::ib_pd,
    _: *mut bindings::ib_udata,
) -> c_int {
    from_result(|| {
        // SAFETY: The core passes a new PD of our size on our device.
        unsafe {
            let device = DeviceObject::<P>::get((*pd).device);
            PdObject::<P>::init(pd, device.quotas().pds.admit(|| device.create_pd())?);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn dealloc_pd<P: Provider>(
    pd: *mut bindings::ib_pd,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The PD was created, and this is its last use. Its owner's name is null or a string.
    let (device, is_the_cores) = unsafe {
        drop(PdObject::<P>::take(pd));
        let owner = (*pd).res.kern_name;
        (
            DeviceObject::<P>::get((*pd).device),
            !owner.is_null() && CStr::from_char_ptr(owner) == c"ib_core",
        )
    };
    device.quotas().pds.release();
    if is_the_cores {
        await_stragglers(device);
    }
    0
}
