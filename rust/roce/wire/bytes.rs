// SPDX-License-Identifier: GPL-2.0

//! Bounds-checked, big-endian access to header bytes.

use super::units::MASK_24;

/// Why bytes are not a packet. Each calls for a silent drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The headers or the padding do not fit.
    Truncated,
    /// The transport version is not 0.
    Version,
    /// The opcode is not one of RC, a UC SEND or WRITE, a UD SEND or a CNP.
    Opcode,
    /// The length is not a multiple of four, or the payload is too long for any packet of its kind.
    Length,
}

/// Consumes a byte slice from the front.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl Reader<'_> {
    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    #[inline]
    pub(super) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub(super) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Reads a word made of one byte and a 24-bit number.
    #[inline]
    pub(super) fn u8_u24(&mut self) -> Option<(u8, u32)> {
        self.u32().map(|word| ((word >> 24) as u8, word & MASK_24))
    }
}

/// Fills a byte slice from the front.
pub(super) struct Writer<'a>(pub(super) &'a mut [u8]);

impl Writer<'_> {
    #[inline]
    pub(super) fn array<const N: usize>(&mut self, bytes: [u8; N]) -> Option<()> {
        let (head, rest) = core::mem::take(&mut self.0).split_first_chunk_mut()?;
        *head = bytes;
        self.0 = rest;
        Some(())
    }

    #[inline]
    pub(super) fn u32(&mut self, value: u32) -> Option<()> {
        self.array(value.to_be_bytes())
    }

    /// Writes a word made of one byte and a 24-bit number.
    #[inline]
    pub(super) fn u8_u24(&mut self, high: u8, low: u32) -> Option<()> {
        self.u32((u32::from(high) << 24) | (low & MASK_24))
    }
}
