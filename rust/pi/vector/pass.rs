// SPDX-License-Identifier: GPL-2.0

//! What all paths have in common.

/// The paths move whole words of this many bytes.
pub(super) const WORD: usize = size_of::<u64>();
/// The most words in one pass: those of the largest block.
pub(super) const MOST_WORDS: usize = 4160 / WORD;

/// The guards of one pass.
pub(super) struct Sums {
    /// The CRC16, as wide as a guard so that it comes back ready to store.
    pub(super) crc: u64,
    /// The plain sum of the little-endian 16-bit words.
    pub(super) words: u32,
}
