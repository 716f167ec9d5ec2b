// SPDX-License-Identifier: GPL-2.0

//! What a disk is like, and which requests its driver takes.

use crate::ffi;
use kernel::{
    bindings,
    block::{mq::gen_disk::GenDiskBuilder, SECTOR_SHIFT},
    page::PAGE_SIZE,
    prelude::*,
    time::Delta,
};

/// An integrity profile: each block has an 8-byte T10 tuple, whose guard is a CRC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// `T10-DIF-TYPE1-CRC`: the reference tag is the low 32 bits of the block's number.
    Type1,
    /// `T10-DIF-TYPE3-CRC`: the reference tag has no meaning.
    Type3,
}

/// The settings of a [`Disk`](crate::Disk).
#[derive(Clone, Copy)]
pub struct Config {
    /// The bytes in a block: a power of two from 512 to the size of a page.
    pub block_size: u32,
    /// The number of blocks.
    pub blocks: u64,
    /// The profile, if the blocks have tuples.
    pub profile: Option<Profile>,
    /// Whether writes need a flush, or [`Request::is_fua`](crate::Request::is_fua), to last.
    pub write_cache: bool,
    /// The number of queues. The CPUs are spread over them.
    pub queues: u32,
    /// The most requests that the driver owns for each queue.
    pub depth: u32,
    /// The most bytes of data in a request; at least a page.
    pub max_bytes: u32,
    /// The most entries in a request's list of data, and in its list of tuples.
    pub max_segments: u16,
    /// Whether entries of data must meet at page boundaries, as for a list of whole pages.
    pub no_gaps: bool,
    /// How long a request may take until [`Operations::timeout`](crate::Operations::timeout).
    pub timeout: Delta,
}

impl Config {
    pub(crate) fn sectors(&self) -> Result<u64> {
        // The block layer keeps the size in bytes too, as a `loff_t`.
        let bytes = self.blocks.checked_mul(self.block_size.into());
        let bytes = bytes.filter(|&bytes| i64::try_from(bytes).is_ok());
        Ok(bytes.ok_or(EINVAL)? >> SECTOR_SHIFT)
    }

    pub(crate) fn limits(&self) -> Result<bindings::queue_limits> {
        GenDiskBuilder::validate_block_size(self.block_size)?;
        // The block layer would warn of the one, and take the other for its default.
        if (self.max_bytes as usize) < PAGE_SIZE || self.max_segments == 0 {
            return Err(EINVAL);
        }
        let mut limits = bindings::queue_limits {
            logical_block_size: self.block_size,
            max_hw_sectors: self.max_bytes >> SECTOR_SHIFT,
            max_segments: self.max_segments,
            max_integrity_segments: self.profile.map_or(0, |_| self.max_segments),
            max_segment_size: u32::MAX,
            virt_boundary_mask: if self.no_gaps { PAGE_SIZE - 1 } else { 0 },
            ..pin_init::zeroed()
        };
        if self.write_cache {
            // SAFETY: It only writes to `limits`.
            unsafe { ffi::rust_blk_set_write_cache(&mut limits) };
        }
        if let Some(profile) = self.profile {
            // SAFETY: It only writes to `limits`.
            unsafe { ffi::rust_blk_set_profile(&mut limits, profile == Profile::Type1) };
        }
        Ok(limits)
    }
}
