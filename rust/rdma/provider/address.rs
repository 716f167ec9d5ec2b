// SPDX-License-Identifier: GPL-2.0

//! Address handles.

use super::{
    arguments::no_driver_data,
    object::{Ah, AhObject, DeviceObject},
    traits::Provider,
};
use crate::{bindings, owner::Owner, queue::AddressVector};
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_ah<P: Provider>(
    ah: *mut bindings::ib_ah,
    init: *mut bindings::rdma_ah_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    let owner = Owner::of_call(udata);
    from_result(|| {
        // SAFETY: The core passes a new handle of our size on our device, and its arguments.
        unsafe {
            no_driver_data(udata)?;
            let device = DeviceObject::<P>::get((*ah).device);
            let address = AddressVector::from_raw(&*(*init).ah_attr, &device.netdev, owner)?;
            // ib_cm makes one for each message, of programs too, which must not keep ULPs out.
            if owner == Owner::User {
                device.quotas.ahs.admit(owner, || Ok(()))?;
            }
            AhObject::init(ah, Ah { address, owner });
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_ah<P: Provider>(ah: *mut bindings::ib_ah, _: u32) -> c_int {
    // SAFETY: The handle and its device exist for this call.
    let (device, ah) = unsafe { (DeviceObject::<P>::get((*ah).device), AhObject::get(ah)) };
    if ah.owner == Owner::User {
        device.quotas.ahs.release(ah.owner);
    }
    0
}
