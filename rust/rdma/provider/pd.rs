// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::{
    object::{DeviceObject, PdObject},
    Provider,
};
use crate::bindings;
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_pd<P: Provider>(
    pd: *mut bindings::ib_pd,
    _: *mut bindings::ib_udata,
) -> c_int {
    from_result(|| {
        // SAFETY: The core passes a new PD of our size on our device. Its owner's name is null or
        // a string.
        unsafe {
            let device = DeviceObject::<P>::get((*pd).device);
            let owner = (*pd).res.kern_name;
            let owner = (!owner.is_null()).then(|| CStr::from_char_ptr(owner));
            let create = || device.create_pd(owner.unwrap_or_default());
            PdObject::<P>::init(pd, device.quotas().pds.admit(create)?);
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
    // SAFETY: The PD was created on our device, and this is its last use.
    let (device, value) = unsafe {
        (
            DeviceObject::<P>::get((*pd).device),
            PdObject::<P>::take(pd),
        )
    };
    device.destroy_pd(value);
    device.quotas().pds.release();
    0
}
