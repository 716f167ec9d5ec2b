// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::{
    arguments::no_driver_data,
    mr::destroy_orphans,
    object::{DeviceObject, Pd, PdObject},
    traits::Provider,
};
use crate::{bindings, memory::PdId, owner::Owner};
use core::ptr::null_mut;
use kernel::{error::from_result, prelude::*, sync::atomic::Atomic};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_pd<P: Provider>(
    pd: *mut bindings::ib_pd,
    udata: *mut bindings::ib_udata,
) -> c_int {
    let owner = Owner::of_call(udata);
    from_result(|| {
        // SAFETY: It is the command's.
        unsafe { no_driver_data(udata) }?;
        // SAFETY: The core passes a new PD of our size on our device. Its module's name is null or
        // a string.
        unsafe {
            let device = DeviceObject::<P>::get((*pd).device);
            let module = (*pd).res.kern_name;
            let module = (!module.is_null()).then(|| CStr::from_char_ptr(module));
            let create = || device.provider.create_pd(owner, module.unwrap_or_default());
            let (id, value) = (PdId::new(), device.quotas.pds.admit(owner, create)?);
            PdObject::<P>::init(
                pd,
                Pd {
                    id,
                    owner,
                    value,
                    orphans: Atomic::new(null_mut()),
                },
            );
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
    // SAFETY: Its windows and keys have gone before it.
    unsafe { destroy_orphans(&pd) };
    device.provider.destroy_pd(pd.value);
    device.quotas.pds.release(pd.owner);
    0
}
