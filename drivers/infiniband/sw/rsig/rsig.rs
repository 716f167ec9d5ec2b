// SPDX-License-Identifier: GPL-2.0

//! rsig: a software RoCEv2 device with T10-PI signature offload.
//!
//! A QP runs the `roce` protocol, which moves payloads through the MRs, and so through the
//! signature engine. It does that where its work arrives, in a post or in a packet's softirq, and
//! leaves to a thread what exceeds a budget or can share a batch.
//!
//! The layers and the lock order are in `Documentation/architecture.rst`.

#![forbid(unsafe_code)]
// A panic is an oops, and much of the input comes from the network.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

// In layers, lowest first.
mod diag;
mod guards;
mod quirks;

mod mr_counter;
mod net;
mod removal;
mod sig;

mod transport;

mod sched;

mod device;

use kernel::prelude::*;
use rdma::provider::Registration;

module! {
    type: Rsig,
    name: "rdma_rsig",
    description: "RDMA signature verbs, and a software RoCEv2 device with T10-PI offload",
    license: "GPL",
    alias: ["rdma-link-rsig"],
}

// The core removes its newest clients first, so a device hears of its removal before the ULPs do.
rdma::load_after!("rdma_cm");

struct Rsig {
    _link_type: Registration<device::Device>,
}

impl kernel::Module for Rsig {
    fn init(module: &'static ThisModule) -> Result<Self> {
        guards::choose()?;
        Ok(Self {
            _link_type: Registration::new(module, device::Driver::new()?)?,
        })
    }
}
