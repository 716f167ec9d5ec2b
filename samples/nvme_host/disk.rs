// SPDX-License-Identifier: GPL-2.0

//! The namespace as a disk: its limits, and the command and the protection of each request.

use crate::{
    capsule::{Command, Transfer},
    controller::{Controller, OWN_PAGES},
    identity::{Namespace, TUPLE_SIZE},
};
use kernel::{page::PAGE_SIZE, prelude::*, sync::Arc};
use rdma_ulp::{
    errno::{ECONNRESET, EOPNOTSUPP},
    Config, Format, Masks, Protection, Signature, SignaturePath,
};
use rust_blk::{Checks, Disk, Operation, Operations, Profile, Request};

const NAME: &str = "rnvme0";
/// A device without signatures gets them from the midlayer.
const PATH: SignaturePath = SignaturePath::Fallback;

struct Driver {
    controller: Arc<Controller>,
    namespace: Namespace,
}

/// Connects the I/O queues, and adds the disk.
pub(crate) fn add(controller: Arc<Controller>) -> Result<Disk> {
    let (identity, namespace) = (controller.identity()?, controller.namespace()?);
    let device = controller.device();
    let device_limit = if namespace.profile.is_some() {
        let caps = device.signature_caps(PATH)?;
        if !caps.has_block_size(namespace.block_size) {
            pr_err!("the device cannot protect blocks of that size\n");
            return Err(EOPNOTSUPP);
        }
        caps.max_reg_descriptors
    } else {
        device.max_plain_pages()
    };
    // Data that does not start a page takes one entry more.
    let pages = (identity.max_bytes / PAGE_SIZE as u32).min(device_limit.saturating_sub(1));
    let (max_bytes, segments) = (pages * PAGE_SIZE as u32, OWN_PAGES.max(pages + 1));

    let config = Config {
        segments,
        integrity_segments: namespace.profile.map_or(0, |_| segments),
        // Even a protected queue needs them, for the data of its Connect command.
        plain_mrs: true,
        signature_mrs: namespace.profile.map(|_| PATH),
        max_wire_length: max_bytes + max_bytes / namespace.block_size * TUPLE_SIZE,
        ..Config::default()
    };
    let (queues, depth) = controller.connect_queues(identity.max_commands, config)?;

    let config = rust_blk::Config {
        block_size: namespace.block_size,
        blocks: namespace.blocks,
        profile: namespace.profile,
        write_cache: identity.write_cache,
        queues: queues.into(),
        depth: depth.into(),
        max_bytes,
        max_segments: segments.try_into()?,
        // Only a signature MR takes any list.
        no_gaps: namespace.profile.is_none(),
        timeout: controller.options().timeout,
    };
    let driver = Arc::new(
        Driver {
            controller,
            namespace,
        },
        GFP_KERNEL,
    )?;
    let disk = Disk::add(fmt!("{NAME}"), &config, driver)?;
    let protection = if config.profile.is_some() {
        "with"
    } else {
        "without"
    };
    pr_info!("{NAME}: queues {queues}, depth {depth}, {protection} T10-PI\n");
    Ok(disk)
}

impl Driver {
    fn transfer(&self, request: &Request) -> (Command, Option<Signature>) {
        let Namespace {
            id,
            block_size,
            profile,
            ..
        } = self.namespace;
        let own_checks = request.checks();
        let transfer = Transfer {
            is_write: request.operation() == Operation::Write,
            is_fua: request.is_fua(),
            lba: request.offset() >> block_size.trailing_zeros(),
            blocks: request.bytes() >> block_size.trailing_zeros(),
            // If memory has no tuples, the wire still does, and all that can be checked is.
            checks: own_checks.unwrap_or(Checks {
                guard: profile.is_some(),
                ref_tag: profile == Some(Profile::Type1),
                app_tag: None,
            }),
        };
        let signature =
            profile.map(|profile| signature(profile, block_size, &transfer, own_checks.is_some()));
        (Command::transfer(id, &transfer), signature)
    }
}

/// Has our end check what the target is asked to, and add or strip tuples that memory lacks.
fn signature(profile: Profile, block_size: u32, transfer: &Transfer, in_memory: bool) -> Signature {
    let checks = transfer.checks;
    let mut wire = Protection::new(Format::T10Crc, block_size);
    (wire.ref_tag, wire.ref_remap) = (transfer.lba, profile == Profile::Type1);
    wire.app_tag = checks.app_tag.unwrap_or(0);
    // A block that has never been written has tags of all ones.
    (wire.app_escape, wire.ref_escape) = (true, profile == Profile::Type3);
    wire.check = Masks {
        guard: if checks.guard { !0 } else { 0 },
        ref_tag: if checks.ref_tag { !0 } else { 0 },
        app_tag: if checks.app_tag.is_some() { !0 } else { 0 },
        ..Masks::NONE
    };
    Signature {
        mem: in_memory.then_some(wire),
        wire: Some(wire),
        ..Signature::default()
    }
}

impl Operations for Driver {
    fn queue_rq(&self, request: Request) {
        let Some(queue) = self.controller.io_queue(request.queue()) else {
            return request.end(Err(EIO));
        };
        let (command, signature) = match request.operation() {
            Operation::Flush => (Command::flush(self.namespace.id), None),
            _ if request.bytes() == 0 => return request.end(Ok(())),
            Operation::Read | Operation::Write => self.transfer(&request),
        };
        match queue.submit(command, request, signature.as_ref()) {
            Ok(()) => {}
            // A disk that works on only some CPUs is worse than none.
            Err(ECONNRESET) => self.controller.fail(ECONNRESET),
            Err(error) => kernel::pr_warn_once!("a request was refused: {error:?}\n"),
        }
    }

    fn timeout(&self, _queue: usize) {
        self.controller.fail(ETIMEDOUT);
    }
}
