// SPDX-License-Identifier: GPL-2.0

//! The provider's own file in its device's sysfs directory, and the name of its network device.

use super::{object::DeviceObject, traits::Provider};
use crate::{bindings, sysfs::show_line};
use core::ptr;
use kernel::{prelude::*, str::as_char_ptr_in_const_context};

type Show = unsafe extern "C" fn(
    *mut bindings::device,
    *mut bindings::device_attribute,
    *mut c_char,
) -> isize;

const fn attribute(name: &'static CStr, show: Show) -> bindings::device_attribute {
    let mut attribute: bindings::device_attribute = pin_init::zeroed();
    attribute.attr.name = as_char_ptr_in_const_context(name);
    attribute.attr.mode = 0o444;
    attribute.__bindgen_anon_1.show = Some(show);
    attribute
}

/// Returns the value of `ib_device_ops.device_group`.
pub(super) fn group<P: Provider>() -> &'static bindings::attribute_group {
    &const {
        let list: &'static [*const bindings::attribute; 3] = &const {
            [
                ptr::from_ref(&const { attribute(P::ATTRIBUTE, show::<P>) }).cast(),
                ptr::from_ref(&const { attribute(c"parent", show_parent::<P>) }).cast(),
                ptr::null(),
            ]
        };
        let mut group: bindings::attribute_group = pin_init::zeroed();
        group.__bindgen_anon_2.attrs_const = list.as_ptr();
        group
    }
}

/// # Safety
///
/// Must be called by sysfs as this operation of a `P` device.
unsafe extern "C" fn show<P: Provider>(
    device: *mut bindings::device,
    _: *mut bindings::device_attribute,
    page: *mut c_char,
) -> isize {
    // SAFETY: The core removes the directory, which waits for readers, before the value is dropped.
    let device = unsafe { DeviceObject::<P>::get(bindings::shim_rdma_device_to_ibdev(device)) };
    // SAFETY: `page` is from sysfs.
    unsafe { show_line(page, device.provider.attribute()) as isize }
}

/// # Safety
///
/// Must be called by sysfs as this operation of a `P` device.
unsafe extern "C" fn show_parent<P: Provider>(
    device: *mut bindings::device,
    _: *mut bindings::device_attribute,
    page: *mut c_char,
) -> isize {
    // SAFETY: As in `show`.
    unsafe {
        let device = DeviceObject::<P>::get(bindings::shim_rdma_device_to_ibdev(device));
        show_line(page, &device.netdev.name()) as isize
    }
}
