// SPDX-License-Identifier: GPL-2.0

//! Address handles.

use super::{
    object::{AhObject, DeviceObject},
    traits::Provider,
};
use crate::{bindings, queue::AddressVector};
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn create_ah<P: Provider>(
    ah: *mut bindings::ib_ah,
    init: *mut bindings::rdma_ah_init_attr,
    _: *mut bindings::ib_udata,
) -> c_int {
    from_result(|| {
        // SAFETY: The core passes a new handle of our size on our device, and its attributes.
        unsafe {
            let device = DeviceObject::<P>::get((*ah).device);
            let address = AddressVector::from_raw(&*(*init).ah_attr, &device.netdev)?;
            AhObject::init(ah, device.quotas.ahs.admit(|| Ok(address))?);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn destroy_ah<P: Provider>(ah: *mut bindings::ib_ah, _: u32) -> c_int {
    // SAFETY: The handle's device exists for this call.
    unsafe { DeviceObject::<P>::get((*ah).device) }
        .quotas
        .ahs
        .release();
    0
}
