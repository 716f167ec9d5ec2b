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
