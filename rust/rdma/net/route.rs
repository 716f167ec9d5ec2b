// SPDX-License-Identifier: GPL-2.0

//! Sending IP packets.

use super::{NetDevice, Packet};
use crate::{bindings, context::BottomHalvesOff, errno::EAFNOSUPPORT};
use core::net::IpAddr;
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
    types::ScopeGuard,
};

/// How the stack queues a stream of packets.
#[derive(Clone, Copy)]
pub struct Flow {
    /// Packets with one number and equal headers take one transmit queue, from any CPU.
    pub number: u32,
    /// As `SO_PRIORITY` would set it.
    pub priority: u8,
}

/// The way to one destination. It does not follow routing changes, so keep it only briefly.
///
/// # Invariants
///
/// `dst` is an owned reference to an output route of the family that `ipv6` gives.
pub struct Route<'a> {
    device: &'a NetDevice,
    dst: *mut bindings::dst_entry,
    ipv6: bool,
}

impl<'a> Route<'a> {
    /// Finds the route from `source` to `destination` through the interface with this `index`, in
    /// `device`'s namespace.
    pub fn lookup(
        device: &'a NetDevice,
        index: i32,
        source: IpAddr,
        destination: IpAddr,
    ) -> Result<Self> {
        let raw = device.as_raw();
        // A route may be allocated, and reclaim can wait for the packet.
        // SAFETY: It only sets a flag of the current task.
        let saved = unsafe { bindings::shim_memalloc_noreclaim_save() };
        let _scope = ScopeGuard::new(|| {
            // SAFETY: This ends the scope that began above.
            unsafe { bindings::shim_memalloc_noreclaim_restore(saved) }
        });
        let dst = match (source, destination) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                let [from, to] = [from, to].map(|address| u32::from_ne_bytes(address.octets()));
                // SAFETY: The device is alive.
                unsafe { bindings::shim_ip_route_output(raw, index, from, to) }
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                let [from, to] = [from.octets(), to.octets()];
                // SAFETY: The device is alive, and both addresses have 16 bytes.
                unsafe { bindings::shim_ip6_route_output(raw, index, from.as_ptr(), to.as_ptr()) }
            }
            _ => return Err(EAFNOSUPPORT),
        };
        // INVARIANT: Both lookups return an owned reference.
        Ok(Self {
            device,
            dst: from_err_ptr(dst)?,
            ipv6: source.is_ipv6(),
        })
    }

    /// Sends a packet from [`super::PacketPool::lend`] whose IP header, without options, is
    /// filled in.
    ///
    /// Fails if the stack dropped the packet at once: with `ENOBUFS` if a queue or the device had
    /// no room for it. Interrupts must be on.
    pub fn send(&self, mut packet: Packet, flow: Flow) -> Result {
        let well_formed = match &*packet.bytes_mut() {
            bytes @ [first, ..] if self.ipv6 => first >> 4 == 6 && bytes.len() >= 40,
            bytes @ [first, ..] => *first == 0x45 && bytes.len() >= 20,
            [] => false,
        };
        if !well_formed {
            return Err(EINVAL);
        }
        let _bh = BottomHalvesOff::new();
        // SAFETY: The device and route are alive. The packet is new, starts with a whole header of
        // the route's family, and is handed over.
        to_result(unsafe {
            let (device, skb) = (self.device.as_raw(), packet.into_raw());
            bindings::shim_ip_local_out(device, self.dst, skb, flow.priority, flow.number)
        })
    }
}

impl Drop for Route<'_> {
    fn drop(&mut self) {
        // SAFETY: We own this reference.
        unsafe { bindings::dst_release(self.dst) };
    }
}
