// SPDX-License-Identifier: GPL-2.0

//! The two guard algorithms, fed piece by piece.

use crate::{attrs::GuardType, tuple::Guard};

/// The CRCs that guards are made of.
///
/// Each function continues a bare shift register over `bytes`, and inverts nothing before or after.
/// The transform supplies the seed, and inverts the 32-bit and 64-bit results.
pub trait Crcs {
    /// T10-DIF's: polynomial 0x8bb7, unreflected. It is the kernel's `crc_t10dif_update`.
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16;

    /// Ethernet's: polynomial 0x04c11db7, reflected. It is the kernel's `crc32_le`.
    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32;

    /// Castagnoli's: polynomial 0x1edc6f41, reflected. It is the kernel's `crc32c`.
    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32;

    /// NVMe's: polynomial 0xad93d23594c93659, reflected. The kernel's `crc64_nvme` inverts at both
    /// ends, so this is `!crc64_nvme(!crc, ...)`.
    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Algorithm {
    /// Nothing would look at the guard.
    None,
    Crc,
    IpChecksum,
}

/// The guard of the part of a block that has been seen.
#[derive(Clone, Copy, Debug)]
#[repr(align(4))]
pub(crate) struct RunningGuard {
    pub(crate) algorithm: Algorithm,
    /// Whether the next byte is the second of a word of an IP checksum.
    mid_word: bool,
    /// What the guard would be if the block ended here. Without an algorithm it may be anything.
    pub(crate) value: Guard,
}

impl RunningGuard {
    pub(crate) const UNWANTED: Self = Self {
        algorithm: Algorithm::None,
        mid_word: false,
        value: 0,
    };

    pub(crate) fn new(guard_type: GuardType, seed: Guard) -> Self {
        let (algorithm, value) = match guard_type {
            GuardType::Crc => (Algorithm::Crc, seed),
            GuardType::IpChecksum => (Algorithm::IpChecksum, !seed),
        };
        Self {
            algorithm,
            mid_word: false,
            value,
        }
    }

    #[inline]
    pub(crate) fn update(&mut self, crc16: &(impl Crcs + ?Sized), bytes: &[u8]) {
        match self.algorithm {
            Algorithm::None => {}
            Algorithm::Crc => self.value = crc16.crc16(self.value, bytes),
            Algorithm::IpChecksum => {
                self.add_words(sum_le_words(bytes));
                self.mid_word ^= bytes.len() % 2 == 1;
            }
        }
    }

    /// Adds a sum of little-endian words to an IP checksum.
    #[inline]
    pub(crate) fn add_words(&mut self, words: u32) {
        // Swapping the bytes of such a sum is the same as swapping those of every word.
        let piece = fold(words);
        let piece = if self.mid_word {
            piece
        } else {
            piece.swap_bytes()
        };
        // The guard is the complement of the sum.
        let (value, borrow) = self.value.overflowing_sub(piece);
        self.value = value.wrapping_sub(borrow.into());
    }
}

/// The guards that a run of data belongs to, one in each domain.
pub struct Guards<'a> {
    pub(crate) crc: &'a dyn Crcs,
    pub(crate) mem: &'a mut RunningGuard,
    pub(crate) wire: &'a mut RunningGuard,
}

impl Guards<'_> {
    /// The same guards, for one part of the data.
    #[inline]
    pub fn reborrow(&mut self) -> Guards<'_> {
        Guards {
            crc: self.crc,
            mem: self.mem,
            wire: self.wire,
        }
    }

    /// Adds `bytes` to each guard.
    #[inline]
    pub fn update(self, bytes: &[u8]) {
        self.mem.update(self.crc, bytes);
        self.wire.update(self.crc, bytes);
    }
}

/// The ones' complement sum of little-endian 32-bit words, taken two at a time.
fn sum_le_words(mut bytes: &[u8]) -> u32 {
    // The upper half collects the carries, so the additions never wrap.
    let mut sum = 0u128;
    while let Some((words, rest)) = bytes.split_first_chunk() {
        sum = sum.wrapping_add(u64::from_le_bytes(*words).into());
        bytes = rest;
    }

    let mut tail = [0; size_of::<u64>()];
    tail.iter_mut()
        .zip(bytes)
        .for_each(|(to, from)| *to = *from);
    sum = sum.wrapping_add(u64::from_le_bytes(tail).into());
    let sum = (sum.wrapping_add(sum.rotate_left(u64::BITS)) >> u64::BITS) as u64;
    (sum.wrapping_add(sum.rotate_left(u32::BITS)) >> u32::BITS) as u32
}

/// Adds the halves, and their carry. As with the kernel's `csum_fold`, only zero folds to zero.
#[inline]
fn fold(sum: u32) -> u16 {
    (sum.wrapping_add(sum.rotate_left(u16::BITS)) >> u16::BITS) as u16
}
