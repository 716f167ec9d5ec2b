// SPDX-License-Identifier: GPL-2.0

//! An NVMe over Fabrics host for one namespace, with T10-PI from the block layer to the medium.
//!
//! Loading it connects, from the caller's network namespace, and adds `/dev/rnvme0`. Unloading it
//! removes the disk, even one that is in use. In `make vm`:
//!
//! ```text
//! rsig-disk up nvme
//! modprobe rust_nvme_host address=192.0.2.1 nqn=nqn.2026-01.invalid.rsig:disk \
//!     hostnqn=$(cat /etc/nvme/hostnqn)
//! cat /sys/block/rnvme0/integrity/format
//! ```
//!
//! It neither retries a command nor connects again. Once the target has gone or a command has timed
//! out, all I/O fails. `Documentation/rust-api.rst` is a tour of this driver.

#![forbid(unsafe_code)]

// One paragraph per layer, lowest first.
mod capsule;
mod identity;
mod options;

mod queue;

mod controller;

mod disk;
mod keep_alive;

use controller::Controller;
use kernel::prelude::*;
use options::{Numbers, Options};
use rdma_ulp::parameter;

module! {
    type: Host,
    name: "rust_nvme_host",
    description: "NVMe over Fabrics host with T10-PI, in safe Rust",
    license: "GPL",
    params: {
        port: u16 {
            default: 4420,
            description: "The target's port",
        },
        nsid: u32 {
            default: 1,
            description: "The namespace",
        },
        queues: u32 {
            default: 0,
            description: "The most I/O queues; by default one for each CPU",
        },
        depth: u32 {
            default: 64,
            description: "The most commands in each",
        },
        timeout: u32 {
            default: 30,
            description: "The seconds that a command may take",
        },
        keep_alive: u32 {
            default: 10,
            description: "The seconds of silence after which either end gives up",
        },
    },
}

/// The fields drop in order. The disk may still have to write, and whichever of the two goes last
/// takes the controller along.
struct Host {
    _disk: rust_blk::Disk,
    _keep_alive: keep_alive::Running,
}

impl kernel::Module for Host {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let options = Options::new(Numbers {
            port: parameter(module_parameters::port.value()),
            nsid: parameter(module_parameters::nsid.value()),
            queues: parameter(module_parameters::queues.value()),
            depth: parameter(module_parameters::depth.value()),
            timeout: parameter(module_parameters::timeout.value()),
            keep_alive: parameter(module_parameters::keep_alive.value()),
        })?;
        let controller = Controller::enable(options)?;
        let _keep_alive = keep_alive::start(controller.clone())?;
        let _disk = disk::add(controller)?;
        Ok(Self { _disk, _keep_alive })
    }
}
