// SPDX-License-Identifier: GPL-2.0

//! Loads only if invalid disks are refused, and then forgets one whose blocks are all bad.

#![forbid(unsafe_code)]

use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma_ulp::errno::EILSEQ;
use rust_blk::{Config, Disk, Operation, Operations, Request};

module! {
    type: Test,
    name: "rust_blk_test",
    description: "Misuses rust_blk",
    license: "GPL",
}

const CONFIG: Config = Config {
    block_size: 512,
    blocks: 64,
    profile: None,
    write_cache: true,
    queues: 1,
    depth: 4,
    max_bytes: 4096,
    max_segments: 1,
    no_gaps: false,
    timeout: Delta::from_secs(30),
};

struct Test;

impl Operations for Test {
    fn queue_rq(&self, request: Request) {
        let is_flush = request.operation() == Operation::Flush;
        request.end(if is_flush { Ok(()) } else { Err(EILSEQ) });
    }

    fn timeout(&self, _queue: usize) {}
}

impl kernel::Module for Test {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let driver = Arc::new(Self, GFP_KERNEL)?;
        let add = |name: &str, change: fn(&mut Config)| {
            let mut config = CONFIG;
            change(&mut config);
            Disk::add(fmt!("{name}"), &config, driver.clone())
        };
        let refusals = [
            add("", |_| {}),
            add("a-name-that-has-32-bytes-in-all.", |_| {}),
            add("bad", |config| config.block_size = 520),
            add("bad", |config| config.blocks = u64::MAX / 512),
            add("bad", |config| config.queues = 0),
            add("bad", |config| config.depth = 0),
            add("bad", |config| config.max_bytes = 512),
            add("bad", |config| config.max_segments = 0),
        ];
        if let Some(index) = refusals
            .iter()
            .position(|each| !matches!(each, Err(EINVAL)))
        {
            pr_err!("invalid disk {index} was not refused\n");
            return Err(EIO);
        }
        core::mem::forget(add("forgotten", |_| {})?);
        Ok(Self)
    }
}
