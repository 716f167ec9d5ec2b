// SPDX-License-Identifier: GPL-2.0

//! Network devices.

use crate::{bindings, name::Name};
use core::ptr::NonNull;
use kernel::{sync::aref::AlwaysRefCounted, types::Opaque};

/// Names a network device within its namespace, without holding it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interface {
    /// Its interface index.
    pub index: i32,
    /// Its VLAN ID, if it is a VLAN on another device.
    pub vlan: Option<u16>,
}

/// A `struct net_device`. It cannot finish unregistering while a counted reference exists.
#[repr(transparent)]
pub struct NetDevice(Opaque<bindings::net_device>);

// SAFETY: Its reference count and the fields read here may be used from any thread.
unsafe impl Send for NetDevice {}
// SAFETY: As for `Send`.
unsafe impl Sync for NetDevice {}

// SAFETY: `dev_hold` keeps the device allocated until the matching `dev_put`.
unsafe impl AlwaysRefCounted for NetDevice {
    fn inc_ref(&self) {
        // SAFETY: The shared reference shows that the device is alive.
        unsafe { bindings::shim_dev_hold(self.as_raw()) };
    }

    unsafe fn dec_ref(this: NonNull<Self>) {
        // SAFETY: The caller gives up a reference that it owns.
        unsafe { bindings::shim_dev_put(this.as_ptr().cast()) };
    }
}

impl PartialEq for NetDevice {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self, other)
    }
}

impl NetDevice {
    /// # Safety
    ///
    /// `raw` must point to a device that is alive for `'a`.
    pub(crate) unsafe fn from_raw<'a>(raw: *mut bindings::net_device) -> &'a Self {
        // SAFETY: By the safety requirements; `Self` is transparent.
        unsafe { &*raw.cast() }
    }

    pub(crate) fn as_raw(&self) -> *mut bindings::net_device {
        self.0.get()
    }

    /// Returns its name, for people to read.
    pub fn name(&self) -> Name {
        // SAFETY: The device is alive, and the call writes at most `size` bytes.
        Name::filled_by(|name, size| unsafe {
            bindings::shim_netdev_name(self.as_raw(), name, size)
        })
    }

    /// Returns whether it carries Ethernet frames.
    pub fn is_ethernet(&self) -> bool {
        // SAFETY: The device is alive.
        u32::from(unsafe { bindings::shim_netdev_type(self.as_raw()) }) == bindings::ARPHRD_ETHER
    }

    /// Returns whether `other` is this device, or a VLAN on it in the same namespace.
    pub fn carries(&self, other: &Self) -> bool {
        let (this, other) = (self.as_raw(), other.as_raw());
        // SAFETY: Both devices are alive, and a VLAN holds the device below it.
        unsafe {
            bindings::shim_netdev_below_vlans(other) == this
                && bindings::shim_dev_net(other) == bindings::shim_dev_net(this)
        }
    }

    /// Returns its index and VLAN ID.
    pub fn interface(&self) -> Interface {
        let raw = self.as_raw();
        // SAFETY: The device is alive.
        let (index, vlan) = unsafe {
            (
                bindings::shim_netdev_ifindex(raw),
                bindings::shim_netdev_vlan_id(raw),
            )
        };
        Interface {
            index,
            vlan: vlan.try_into().ok(),
        }
    }

    /// Returns a packet priority that it maps to `service_level`: by traffic classes, or else by a
    /// VLAN's egress map. If there is none, that is the service level itself.
    pub fn priority(&self, service_level: u8) -> u8 {
        // SAFETY: The device is alive.
        unsafe { bindings::shim_netdev_priority(self.as_raw(), service_level) }
    }

    /// Returns its MAC address.
    pub fn mac(&self) -> [u8; 6] {
        let mut mac = [0; 6];
        // SAFETY: The device is alive, and the call writes six bytes.
        unsafe { bindings::shim_netdev_address(self.as_raw(), mac.as_mut_ptr()) };
        mac
    }
}
