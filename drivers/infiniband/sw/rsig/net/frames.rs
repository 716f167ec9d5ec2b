// SPDX-License-Identifier: GPL-2.0

//! The packets of one train, while they are being built.

use kernel::prelude::*;
use rdma::net::Buffer;
use roce::{
    host::{self, MAX_TRAIN},
    wire::ICRC_LEN,
};

/// The lengths of packets that lie one behind another, ICRCs included.
#[derive(Clone, Copy, Default)]
pub(super) struct Lengths {
    /// Of each but the last, which may be shorter.
    pub(super) each: usize,
    pub(super) total: usize,
}

impl Lengths {
    /// Yields the transport bytes and the ICRC of each, from the unused start of `buffer`.
    #[inline(always)]
    fn cut(self, buffer: &mut Buffer) -> impl Iterator<Item = (&mut [u8], &mut [u8; ICRC_LEN])> {
        let mut rest = buffer.unused(self.total).unwrap_or_default();
        core::iter::from_fn(move || {
            let (len, packet) = (self.each.min(rest.len()), core::mem::take(&mut rest));
            let (packet, after) = packet.split_at_mut(len);
            rest = after;
            packet.split_last_chunk_mut()
        })
    }
}

/// Packets whose transport bytes are being filled in.
pub(crate) struct Frames {
    pub(super) buffer: Buffer,
    pub(super) lengths: Lengths,
}

impl host::Frames for Frames {
    #[inline(always)]
    fn packets(&mut self) -> impl Iterator<Item = &mut [u8]> {
        (self.lengths.cut(&mut self.buffer)).map(|(transport, _)| transport)
    }
}

/// The ICRCs that the copies of payloads have yielded.
#[derive(Default)]
pub(super) struct Seals {
    icrcs: [[u8; ICRC_LEN]; MAX_TRAIN],
    /// A bit for each that is known.
    known: u16,
    /// The bytes in their packets.
    pub(super) covered: usize,
}

static_assert!(MAX_TRAIN <= u16::BITS as usize);

impl Seals {
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        (self.known, self.covered) = (0, 0);
    }

    /// Notes that of packet `number`, which has `len` bytes.
    #[inline(always)]
    pub(super) fn set(&mut self, number: usize, icrc: [u8; ICRC_LEN], len: usize) -> Option<()> {
        *self.icrcs.get_mut(number)? = icrc;
        (self.known, self.covered) = (self.known | 1 << number, self.covered + len);
        Some(())
    }

    #[inline(always)]
    pub(super) fn get(&self, number: usize) -> Option<[u8; ICRC_LEN]> {
        let icrc = self.icrcs.get(number)?;
        (self.known >> number & 1 != 0).then_some(*icrc)
    }
}
