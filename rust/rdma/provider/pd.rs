// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::{
    object::{DeviceObject, Pd, PdObject},
    traits::Provider,
};
use crate::{bindings, memory::PdId};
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
            let create = || device.provider.create_pd(owner.unwrap_or_default());
            let (id, value) = (PdId::new(), device.quotas.pds.admit(create)?);
            PdObject::<P>::init(pd, Pd { id, value });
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
    let (device, pd) = unsafe {
        (
            DeviceObject::<P>::get((*pd).device),
            PdObject::<P>::take(pd),
        )
    };
    device.provider.destroy_pd(pd.value);
    device.quotas.pds.release();
    0
}
