// SPDX-License-Identifier: GPL-2.0

//! Network devices, packets, routes and UDP sockets.

mod device;
mod packet;
mod pool;
mod route;
mod socket;
mod udp;

pub use device::{Interface, NetDevice};
pub use packet::{Packet, PacketOwner, PacketQueue};
pub use pool::PacketPool;
pub use route::{Flow, Route};
pub use socket::SendSocket;
pub use udp::{Receiver, UdpListener};

use crate::bindings;
use kernel::types::NotThreadSafe;

/// Keeps bottom halves off. Softirqs raised meanwhile run when it is dropped, instead of waiting
/// for `ksoftirqd`.
pub(crate) struct BottomHalvesOff(NotThreadSafe);

impl BottomHalvesOff {
    /// Disables bottom halves. Interrupts must be on.
    pub(crate) fn new() -> Self {
        // SAFETY: Balanced in `drop`, on the same thread.
        unsafe { bindings::shim_local_bh_disable() };
        Self(NotThreadSafe)
    }
}

impl Drop for BottomHalvesOff {
    fn drop(&mut self) {
        // SAFETY: Balances `new`.
        unsafe { bindings::shim_local_bh_enable() };
    }
}
