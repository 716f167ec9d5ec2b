// SPDX-License-Identifier: GPL-2.0

//! Software RoCEv2 providers: `struct ib_device_ops` and `struct ib_ext_ops` as traits.
//!
//! Such a device has one port over an Ethernet device, is made by `rdma link add`, and uses virtual
//! DMA. It serves modules, and programs through `rsig-abi.h`. A module implements [`Provider`] and
//! holds a [`Registration`].
//!
//! Queues, keys and address handles are kept here, and in the modules below this one. A provider
//! adds a transport, and signatures and counters if it likes.

mod arguments;
mod limits;

mod quota;
mod traits;

mod object;

mod address;
mod attribute;
mod cq;
mod mr;
mod mr_counter;
mod multicast;
mod post;
mod qp;
mod srq;
mod user_post;

mod modify;
mod pd;
mod signature;

mod user_counter;
mod user_mr;
mod user_pipeline;

mod device;
mod user_context;

mod registration;

pub use limits::Limits;
pub use registration::Registration;
pub use traits::{Command, Doorbell, MrCounter, Provider, QueuePair};
