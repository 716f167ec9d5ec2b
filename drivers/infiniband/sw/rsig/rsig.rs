// SPDX-License-Identifier: GPL-2.0

//! rsig: a software RoCEv2 device with T10-PI signature offload.
//!
//! Posting a work request only checks and queues it, and an arriving packet is only verified and
//! queued. One work item per QP does the rest: it runs the `roce` protocol, which moves payloads
//! through the MRs, and so through the signature engine.
//!
//! The lock order is in `Documentation/architecture.rst`.

#![forbid(unsafe_code)]
// A panic is an oops, and much of the input comes from the network.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

mod claim;
mod counters;
mod cq;
mod datagram;
mod device;
mod engine;
mod guards;
mod inject;
mod misuse;
mod mr;
mod port;
mod qp;
mod quirks;
mod ring;

use kernel::prelude::*;
use rdma::provider::Registration;

module! {
    type: Rsig,
    name: "rdma_rsig",
    description: "RDMA signature verbs, and a software RoCEv2 device with T10-PI offload",
    license: "GPL",
    alias: ["rdma-link-rsig"],
}

struct Rsig {
    _link_type: Registration<device::Device>,
}

impl kernel::Module for Rsig {
    fn init(module: &'static ThisModule) -> Result<Self> {
        guards::choose()?;
        rdma::provider::mr_counter::offer::<device::Device>()?;
        Ok(Self {
            _link_type: Registration::new(module, device::Driver::new()?)?,
        })
    }
}
