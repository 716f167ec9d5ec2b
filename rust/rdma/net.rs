// SPDX-License-Identifier: GPL-2.0

//! Network devices, batches of UDP packets, routes and sockets.

mod buffer;
mod device;
mod skb;

mod arrival;
mod group;
mod pool;
mod socket;

mod backlog;
mod spares;
mod udp;

mod batch;

mod route;

pub use arrival::{Arrival, Segments};
pub use backlog::Backlog;
pub use batch::{Batch, Departure};
pub use buffer::Buffer;
pub use device::{Interface, NetDevice};
pub use group::Membership;
pub use pool::BufferPool;
pub use route::{Flow, Route};
pub use socket::{SendSocket, Sender};
pub use spares::Spares;
pub use udp::{Receiver, UdpListener};
