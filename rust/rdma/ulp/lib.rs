// SPDX-License-Identifier: GPL-2.0

//! A safe API for upper-layer protocols (ULPs), on InfiniBand and RoCE devices.
//!
//! Find a [`Peer`], make a [`Pd`], a [`Cq`] and a [`Qp`] on its [`Device`], and connect. Then move
//! [`Buffer`]s over the [`Connection`], either as they are or through a [`SignatureMr`].
//!
//! Four rules hold throughout:
//!
//! - Every drop may sleep, and so may every call but [`MrCounter::read`].
//! - A request owns the memory that the device may touch, and returns it when the device is done.
//!   A call that fails frees what it was given.
//! - Verbs cannot cancel one request, so giving up on one ends its connection.
//! - Handles may be dropped in any order, or never. When a device goes away, everything on it is
//!   destroyed, and the handles that remain fail with `ENODEV`.
//!
//! The crate is the module `rdma_ulp.ko`. `Documentation/rust-api.rst` shows how to depend on it.

// A panic is an oops, and a peer decides how requests end.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

// One paragraph per layer, lowest first.
mod event;
mod immediate;
mod name;
mod registry;
mod sizing;

mod device;

mod client;
mod completion;
mod managed;

mod cm;

mod objects;

mod blocking;

pub use blocking::{
    connection::{Connecting, Connection, Qp},
    counter::{MrCounter, Threshold},
    registered::{Registered, Unchecked},
    transfer::{Pending, Remote},
};
pub use client::{Client, Registration};
pub use cm::{listener::Listener, peer::Peer};
pub use device::Device;
pub use immediate::Immediate;
pub use objects::{
    blocks::{Buffers, Corrupt},
    buffer::Buffer,
    cq::Cq,
    mr::{Access, SignatureMr},
    pd::Pd,
    srq::{Srq, SrqEvent},
};
pub use pi::{Attrs, BlockError, Dif, ErrorKind, GuardType};
pub use rdma::{compat::parameter, errno, provider::mr_counter::Counts, signature::SignatureError};

use kernel::prelude::*;

module! {
    type: Ulp,
    name: "rdma_ulp",
    description: "Safe Rust API for RDMA upper-layer protocols",
    license: "GPL",
}

struct Ulp {
    _client: client::CoreClient,
}

impl kernel::Module for Ulp {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // SAFETY: This runs once, and before any module that depends on this one.
        let _client = unsafe { client::CoreClient::register() }?;
        Ok(Self { _client })
    }
}
