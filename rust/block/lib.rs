// SPDX-License-Identifier: GPL-2.0

//! blk-mq disks whose driver hands each request's pages to a device.
//!
//! `kernel::block::mq` has no way to a request's pages, no failed completions, no timeouts and no
//! integrity profile, and its types cannot be extended from outside. This crate has just those.
//!
//! A driver implements [`Operations`], and adds a [`Disk`]. It then owns each [`Request`], and with
//! it the pages, until it ends it. The crate knows nothing of RDMA: a request is lent to a device
//! as [`loan::Pages`]. `samples/nvme_host` is such a driver.
//!
//! The crate is the module `rust_blk.ko`. A driver's `Kbuild` names its metadata:
//!
//! ```text
//! rustflags-y += -L dependency=$(RSIG_BUILD)/rust \
//!     --extern rust_blk=$(RSIG_BUILD)/rust/librust_blk.rmeta
//! ```

// One paragraph per layer, lowest first.
mod ffi;

mod limits;
mod request;

mod disk;

mod registry;

pub use disk::Operations;
pub use limits::{Config, Profile};
pub use registry::Disk;
pub use request::{Checks, Operation, Request};

use kernel::prelude::*;

module! {
    type: Block,
    name: "rust_blk",
    description: "Safe Rust API for blk-mq drivers that lend their requests' pages",
    license: "GPL",
}

struct Block {
    _registry: registry::Registry,
}

impl kernel::Module for Block {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // SAFETY: This runs once, and before any module that depends on this one.
        let _registry = unsafe { registry::Registry::new() }?;
        Ok(Self { _registry })
    }
}
