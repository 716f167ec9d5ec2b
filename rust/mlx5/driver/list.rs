// SPDX-License-Identifier: GPL-2.0

//! The list of buffers that the device reads.

use super::refusal::Refusal;
use crate::format::{wqe::Klm, Segment, OCTOWORD};

/// One entry of the list that the device reads.
pub type ListEntry = [u8; OCTOWORD];

/// Contiguous memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    /// The DMA address of its first byte.
    pub address: u64,
    /// Its length in bytes.
    pub length: u32,
}

/// The summary of a data list or a protection list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct List {
    /// The number of its entries.
    pub entries: usize,
    /// The bytes in them.
    pub length: u32,
    /// The address in the first.
    pub(super) start: u64,
}

impl List {
    pub(super) fn write<'a>(
        buffers: impl Iterator<Item = Buffer>,
        key: u32,
        places: &mut impl Iterator<Item = &'a mut ListEntry>,
    ) -> Result<Self, Refusal> {
        let mut list = Self::default();
        for Buffer { address, length } in buffers {
            let klm = Klm {
                length,
                key,
                address,
            };
            *places.next().ok_or(Refusal::TooManyEntries)? = klm.to_bytes();
            if list.entries == 0 {
                list.start = address;
            }
            list.entries = list.entries.saturating_add(1);
            list.length = list.length.checked_add(length).ok_or(Refusal::TooLong)?;
        }
        Ok(list)
    }
}
