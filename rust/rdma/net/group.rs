// SPDX-License-Identifier: GPL-2.0

//! IP multicast groups.

use super::device::NetDevice;
use crate::bindings;
use core::net::Ipv6Addr;
use kernel::{error::to_result, prelude::*, sync::aref::ARef};

/// Has a network device receive a group's packets. Making and dropping it take the RTNL lock.
pub struct Membership {
    device: ARef<NetDevice>,
    group: Ipv6Addr,
}

impl Membership {
    /// Joins `group`, which for IPv4 is a mapped address.
    pub fn new(device: &NetDevice, group: Ipv6Addr) -> Result<Self> {
        if !group.to_canonical().is_multicast() {
            return Err(EINVAL);
        }
        set_member(device, group, true)?;
        Ok(Self {
            device: device.into(),
            group,
        })
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        // A device that is going has left all its groups.
        let _ = set_member(&self.device, self.group, false);
    }
}

fn set_member(device: &NetDevice, group: Ipv6Addr, is_member: bool) -> Result {
    let group = group.octets();
    // SAFETY: The device is alive, and the call reads 16 bytes.
    to_result(unsafe {
        bindings::shim_set_multicast_member(device.as_raw(), group.as_ptr(), is_member)
    })
}
