// SPDX-License-Identifier: GPL-2.0

//! Sending UDP packets.

use super::{
    batch::Departure,
    device::NetDevice,
    socket::{SendSocket, Sender},
};
use crate::{bindings, context::BottomHalvesOff, errno::EAFNOSUPPORT, owner::Owner};
use core::{net::IpAddr, ptr::NonNull};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
    sync::aref::ARef,
};

/// How the stack queues a stream of packets.
#[derive(Clone, Copy)]
pub struct Flow {
    /// Packets with one number and equal headers take one transmit queue, from any CPU.
    pub number: u32,
    /// As `SO_PRIORITY` would set it.
    pub priority: u8,
    /// Whether a packet that goes alone gets a UDP checksum, as those of a batch must.
    pub checksum: bool,
}

/// The way to one destination. It may be dropped in any context.
///
/// # Invariants
///
/// `dst` is an owned reference to an output route of the family that `ipv6` gives, in the namespace
/// of `loopback`.
pub struct Route {
    /// It keeps the namespace, which an IPv6 route points into.
    loopback: ARef<NetDevice>,
    dst: *mut bindings::dst_entry,
    cookie: u32,
    ipv6: bool,
}

// SAFETY: Any thread may use and release the reference.
unsafe impl Send for Route {}

impl Route {
    /// Finds the route from `source` to `destination` through the interface with this `index`, in
    /// `device`'s namespace. Does not sleep.
    pub fn lookup(
        device: &NetDevice,
        index: i32,
        source: IpAddr,
        destination: IpAddr,
        owner: Owner,
    ) -> Result<Self> {
        // SAFETY: The device is alive. The call returns null, or an owned reference.
        let loopback = unsafe {
            let raw = NonNull::new(bindings::shim_hold_loopback(device.as_raw()));
            ARef::<NetDevice>::from_raw(raw.ok_or(ENODEV)?.cast())
        };
        let (ipv6, mut cookie) = (source.is_ipv6(), 0);
        let essential = owner.may_use_reserves();
        let mut look_up = |from: &[u8], to: &[u8]| {
            let (device, from, to) = (loopback.as_raw(), from.as_ptr(), to.as_ptr());
            // SAFETY: The namespace is alive, and both addresses have the length of their family.
            unsafe {
                bindings::shim_route_output(device, index, ipv6, from, to, &mut cookie, essential)
            }
        };
        let dst = from_err_ptr(match (source, destination) {
            (IpAddr::V4(from), IpAddr::V4(to)) => look_up(&from.octets(), &to.octets()),
            (IpAddr::V6(from), IpAddr::V6(to)) => look_up(&from.octets(), &to.octets()),
            _ => return Err(EAFNOSUPPORT),
        })?;
        // INVARIANT: The lookup returns an owned reference.
        Ok(Self {
            loopback,
            dst,
            cookie,
            ipv6,
        })
    }

    /// Returns how many packets it takes at once. That is 0 when it is out of date.
    #[inline]
    pub fn most_segments(&self) -> u32 {
        // SAFETY: The route is alive.
        unsafe { bindings::shim_route_segments(self.dst, self.cookie) }
    }

    /// Sends packets, which are charged to `socket`.
    ///
    /// Fails if the stack dropped them at once: with `ENOBUFS` if a queue or the device had no
    /// room. Interrupts must be on.
    pub fn send<T: Sender>(
        &self,
        packets: Departure,
        socket: &SendSocket<T>,
        flow: Flow,
    ) -> Result {
        if packets.ipv6 != self.ipv6 {
            return Err(EINVAL);
        }
        let (
            Departure {
                skb, segment_len, ..
            },
            Flow {
                number,
                priority,
                checksum,
            },
        ) = (packets, flow);
        let _bh = BottomHalvesOff::new();
        // SAFETY: The namespace and the route are alive. The buffer is new, starts with whole headers
        // of the route's family, and is handed over.
        unsafe {
            socket.charge(&skb);
            let (device, skb) = (self.loopback.as_raw(), skb.into_raw());
            let status = bindings::shim_udp_local_out(
                device,
                self.dst,
                skb,
                segment_len,
                checksum,
                priority,
                number,
            );
            to_result(status)
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        // SAFETY: We own this reference.
        unsafe { bindings::dst_release(self.dst) };
    }
}
