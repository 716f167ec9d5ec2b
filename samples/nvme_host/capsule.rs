// SPDX-License-Identifier: GPL-2.0

//! Commands and their answers, as NVMe over Fabrics sends them. All numbers are little-endian.

use kernel::{prelude::*, time::Delta};
use rdma_ulp::{
    errno::{EILSEQ, EOPNOTSUPP, EREMOTEIO},
    Remote,
};

/// The properties of a controller, which PCIe has as registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Property {
    Capabilities = 0x00,
    Configuration = 0x14,
    Status = 0x1c,
}

/// A read or write of some blocks.
pub(crate) struct Transfer {
    pub(crate) is_write: bool,
    pub(crate) is_fua: bool,
    pub(crate) lba: u64,
    /// From 1 to 65536.
    pub(crate) blocks: u32,
    /// What the target is to check in each tuple.
    pub(crate) checks: rust_blk::Checks,
}

/// A submission queue entry, as the double words by which the specification numbers its fields.
#[derive(Clone, Copy)]
pub(crate) struct Command([u32; 16]);

impl Command {
    pub(crate) const SIZE: usize = 64;
    const FABRICS: u32 = 0x7f;

    /// `specific` starts at double word 10.
    fn new<const N: usize>(opcode: u32, nsid: u32, specific: [u32; N]) -> Self {
        const USES_SGL: u32 = 1 << 14;
        let mut words = [0; 16];
        (words[0], words[1]) = (opcode | USES_SGL, nsid);
        words[10..][..N].copy_from_slice(&specific);
        Self(words)
    }

    /// A fabrics command has its type in the place of the namespace.
    pub(crate) fn connect(queue: u16, depth: u16, keep_alive: Delta) -> Self {
        let words = [
            u32::from(queue) << 16,
            // The size less one, and a full queue has one entry empty.
            depth.into(),
            keep_alive.as_millis() as u32,
        ];
        Self::new(Self::FABRICS, 0x01, words)
    }

    pub(crate) fn get(property: Property) -> Self {
        let is_wide = property == Property::Capabilities;
        Self::new(Self::FABRICS, 0x04, [is_wide.into(), property as u32])
    }

    pub(crate) fn set(property: Property, value: u32) -> Self {
        Self::new(Self::FABRICS, 0x00, [0, property as u32, value])
    }

    pub(crate) fn identify_namespace(nsid: u32) -> Self {
        Self::new(0x06, nsid, [0x00])
    }

    pub(crate) fn identify_controller() -> Self {
        Self::new(0x06, 0, [0x01])
    }

    /// Sets the feature Number of Queues, which counts from 0 for each of the two kinds.
    pub(crate) fn ask_for_queues(count: u16) -> Self {
        Self::new(0x09, 0, [0x07, u32::from(count - 1) * 0x1_0001])
    }

    pub(crate) fn keep_alive() -> Self {
        Self::new(0x18, 0, [])
    }

    pub(crate) fn flush(nsid: u32) -> Self {
        Self::new(0x00, nsid, [])
    }

    pub(crate) fn transfer(nsid: u32, transfer: &Transfer) -> Self {
        let Transfer { lba, checks, .. } = *transfer;
        let control = u32::from(transfer.is_fua) << 30
            | u32::from(checks.guard) << 28
            | u32::from(checks.app_tag.is_some()) << 27
            | u32::from(checks.ref_tag) << 26;
        let words = [
            lba as u32,
            (lba >> 32) as u32,
            control | (transfer.blocks - 1),
            0,
            // The first reference tag, then the application tag below its mask.
            lba as u32,
            checks
                .app_tag
                .map_or(0, |tag| 0xffff << 16 | u32::from(tag)),
        ];
        Self::new(if transfer.is_write { 0x01 } else { 0x02 }, nsid, words)
    }

    /// Returns its bytes, with its identifier and the memory that the target is to read or write.
    pub(crate) fn encode(self, id: u16, memory: Option<Remote>) -> [u8; Self::SIZE] {
        const KEYED: u32 = 0x40 << 24;
        // The target invalidates the key with its answer, which saves us a request.
        const INVALIDATE: u32 = 0x0f << 24;

        let Self(mut words) = self;
        words[0] |= u32::from(id) << 16;
        words[9] = KEYED;
        if let Some(Remote { address, len, key }) = memory {
            // The length has three bytes, so the key straddles two words.
            (words[6], words[7]) = (address as u32, (address >> 32) as u32);
            (words[8], words[9]) = (len | key << 24, key >> 8 | KEYED | INVALIDATE);
        }
        let mut bytes = [0; Self::SIZE];
        for (place, word) in bytes.chunks_exact_mut(4).zip(words) {
            place.copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}

/// A completion queue entry.
#[derive(Clone, Copy)]
pub(crate) struct Answer {
    pub(crate) id: u16,
    /// The status code below its type.
    pub(crate) status: u16,
    pub(crate) value: u64,
}

impl Answer {
    pub(crate) const SIZE: usize = 16;

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let entry = u128::from_le_bytes(bytes.try_into().ok()?);
        Some(Self {
            id: (entry >> 96) as u16,
            status: (entry >> 113) as u16 & 0x7ff,
            value: entry as u64,
        })
    }

    /// Returns its value, or an error that the block layer has a status for.
    pub(crate) fn result(&self) -> Result<u64> {
        match self.status {
            0 => Ok(self.value),
            // An invalid opcode.
            0x001 => Err(EOPNOTSUPP),
            // A bad guard, application tag or reference tag; a tag that does not suit the command.
            0x282..=0x284 | 0x181 => Err(EILSEQ),
            // The capacity is exceeded.
            0x081 => Err(ENOSPC),
            // An invalid field, namespace or range of blocks.
            0x002 | 0x00b | 0x080 => Err(EREMOTEIO),
            _ => Err(EIO),
        }
    }
}

/// Returns the private data of a queue's RDMA connection request.
pub(crate) fn connection_request(queue: u16, depth: u16, controller: u16) -> [u8; 32] {
    let mut bytes = [0; 32];
    // The format, the queue, and the sizes of our receive queue and, less one, our send queue.
    let fields = [0, queue, depth + 1, depth, controller];
    for (place, field) in bytes.chunks_exact_mut(2).zip(fields) {
        place.copy_from_slice(&field.to_le_bytes());
    }
    bytes
}

/// Returns the data of a Connect command. The names have at most 223 bytes.
pub(crate) fn connect_data(controller: u16, nqn: &str, host_nqn: &str) -> [u8; 1024] {
    let mut bytes = [0; 1024];
    bytes[..16].copy_from_slice(&host_id(host_nqn).unwrap_or(0).to_be_bytes());
    bytes[16..18].copy_from_slice(&controller.to_le_bytes());
    bytes[256..][..nqn.len()].copy_from_slice(nqn.as_bytes());
    bytes[512..][..host_nqn.len()].copy_from_slice(host_nqn.as_bytes());
    bytes
}

/// The usual name of a host ends in the UUID that identifies it.
fn host_id(host_nqn: &str) -> Option<u128> {
    let uuid = host_nqn.strip_prefix("nqn.2014-08.org.nvmexpress:uuid:")?;
    let mut digits = uuid.chars().filter(|&each| each != '-');
    digits.try_fold(0, |id, each| Some(id << 4 | u128::from(each.to_digit(16)?)))
}
