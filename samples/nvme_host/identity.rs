// SPDX-License-Identifier: GPL-2.0

//! What Identify says of a controller and a namespace, and whether this driver can serve them.

use kernel::{page::PAGE_SIZE, prelude::*};
use rdma_ulp::errno::EOPNOTSUPP;
use rust_blk::Profile;

/// The data of an Identify command.
pub(crate) type Page = [u8; 4096];

pub(crate) const TUPLE_SIZE: u32 = 8;
/// Each slot has lists and an MR for this much.
const MAX_BYTES: u32 = 1 << 20;

fn number(page: &Page, offset: usize, size: usize) -> u64 {
    let bytes = page.iter().skip(offset).take(size);
    bytes.rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn refuse<T>(cause: &str) -> Result<T> {
    pr_err!("{cause}\n");
    Err(EOPNOTSUPP)
}

#[derive(Clone, Copy)]
pub(crate) struct Controller {
    /// The most data in one command.
    pub(crate) max_bytes: u32,
    pub(crate) write_cache: bool,
    pub(crate) max_commands: u16,
}

impl Controller {
    pub(crate) fn parse(page: &Page) -> Result<Self> {
        let (mdts, maxcmd, vwc, sgls) = (page[77], number(page, 514, 2), page[525], page[536]);
        if sgls & 1 << 2 == 0 {
            return refuse("the controller takes no RDMA keys");
        }
        Ok(Self {
            max_bytes: match mdts {
                // A power of two times the least page size, where 0 is no limit.
                1..8 => 4096 << mdts,
                _ => MAX_BYTES,
            },
            write_cache: vwc & 1 != 0,
            max_commands: (maxcmd as u16).max(1),
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Namespace {
    pub(crate) id: u32,
    pub(crate) blocks: u64,
    pub(crate) block_size: u32,
    pub(crate) profile: Option<Profile>,
}

impl Namespace {
    pub(crate) fn parse(id: u32, page: &Page) -> Result<Self> {
        let (blocks, flbas, dps) = (number(page, 0, 8), usize::from(page[26]), page[29]);
        if blocks == 0 {
            pr_err!("the subsystem has no namespace {id}\n");
            return Err(ENODEV);
        }
        // The number of its format is in two parts, around the bit for interleaved metadata.
        let format = 128 + 4 * (flbas & 0x0f | flbas >> 1 & 0x30);
        let is_interleaved = flbas & 0x10 != 0;
        let (metadata_size, shift) = (number(page, format, 2) as u32, number(page, format + 2, 1));
        if !(9..=PAGE_SIZE.ilog2().into()).contains(&shift) {
            return refuse("the namespace's blocks are not from 512 bytes to a page");
        }
        let profile = match (metadata_size, is_interleaved, dps & 0x07) {
            (0, ..) => None,
            // Type 2 takes any first reference tag, so it takes that of type 1.
            (TUPLE_SIZE, true, 1 | 2) => Some(Profile::Type1),
            (TUPLE_SIZE, true, 3) => Some(Profile::Type3),
            _ => return refuse("the namespace's metadata is not a T10 tuple behind each block"),
        };
        Ok(Self {
            id,
            blocks,
            block_size: 1 << shift,
            profile,
        })
    }
}
