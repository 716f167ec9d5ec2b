// SPDX-License-Identifier: GPL-2.0

//! The guard algorithms, fed piece by piece.

use crate::format::Format;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// Nothing would look at the guard.
    None,
    Crc16,
    IpChecksum,
    Xor,
    Crc32,
    Crc32c,
    Crc64,
}

impl Algorithm {
    #[inline]
    pub(crate) fn of(format: Format) -> Self {
        use Algorithm::*;

        const OF_FORMATS: [Algorithm; Format::ALL.len()] =
            [Crc16, IpChecksum, Xor, Crc32c, Crc64, Crc32, Crc32c, Crc64];
        OF_FORMATS.get(format.index()).copied().unwrap_or(None)
    }

    /// Whether it is one of the two in `struct ib_sig_attrs`.
    #[inline]
    pub(crate) fn is_narrow(self) -> bool {
        matches!(self, Self::Crc16 | Self::IpChecksum)
    }

    /// The guard of no bytes. A wide CRC's usual seed is all ones, and its result is inverted.
    #[inline]
    pub(crate) fn empty_guard(self, invert_seed: bool) -> u64 {
        match (self, invert_seed) {
            (Self::IpChecksum, false) | (Self::Crc16 | Self::Xor, true) => u16::MAX.into(),
            (Self::Crc32 | Self::Crc32c, true) => u32::MAX.into(),
            (Self::Crc64, true) => u64::MAX,
            _ => 0,
        }
    }
}

/// The guard of the part of a block that has been seen.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct RunningGuard {
    /// What the guard would be if the block ended here. Without an algorithm it may be anything.
    pub(crate) value: u64,
    pub(crate) algorithm: Algorithm,
    /// Whether the next byte is the second of a word, for an IP checksum or an XOR.
    mid_word: bool,
    /// Whether it misses data, or covers data that cannot be checked.
    pub(crate) torn: bool,
}

/// What data changes in a [`RunningGuard`]. Copying that whole would wait for its last CRC, as a
/// load cannot take its bytes from two stores that are under way.
pub(crate) type Progress = (u64, bool, bool);

impl RunningGuard {
    pub(crate) const UNWANTED: Self = Self::new(Algorithm::None, 0);

    #[inline]
    pub(crate) const fn new(algorithm: Algorithm, empty_guard: u64) -> Self {
        Self {
            value: empty_guard,
            algorithm,
            mid_word: false,
            torn: false,
        }
    }

    /// The same guard, which must have `algorithm`, be unwanted or narrow, and not be torn.
    #[inline(always)]
    pub(crate) fn known_as(&self, algorithm: Algorithm) -> Self {
        Self {
            mid_word: self.mid_word && algorithm == Algorithm::IpChecksum,
            ..Self::new(
                algorithm,
                if algorithm == Algorithm::None {
                    0
                } else {
                    self.value
                },
            )
        }
    }

    /// Takes from a copy only what data can have changed, so that the rest stays known.
    #[inline(always)]
    fn follow(&mut self, copy: &Self) {
        match self.algorithm {
            Algorithm::None => {}
            Algorithm::Crc16 => self.value = copy.value,
            _ => (self.value, self.mid_word) = (copy.value, copy.mid_word),
        }
    }

    #[inline]
    pub(crate) fn progress(&self) -> Progress {
        (self.value, self.mid_word, self.torn)
    }

    #[inline]
    pub(crate) fn resume(&mut self, progress: Progress) {
        (self.value, self.mid_word, self.torn) = progress;
    }

    #[inline]
    pub(crate) fn restart(&mut self, empty_guard: u64) {
        self.resume((empty_guard, false, false));
    }

    #[inline]
    pub(crate) fn update(&mut self, crcs: &(impl Crcs + ?Sized), bytes: &[u8]) {
        match self.algorithm {
            Algorithm::None => {}
            Algorithm::Crc16 => self.value = crcs.crc16(self.value as u16, bytes).into(),
            _ => self.update_other(crcs, bytes),
        }
    }

    #[inline(never)]
    fn update_other(&mut self, crcs: &(impl Crcs + ?Sized), bytes: &[u8]) {
        match self.algorithm {
            Algorithm::None | Algorithm::Crc16 => {}
            Algorithm::IpChecksum => self.add_words(sum_le_words(bytes)),
            Algorithm::Xor => self.xor_words(fold_le_words(bytes, 0, |all, word| all ^ word)),
            Algorithm::Crc32 => self.value = (!crcs.crc32(!self.value as u32, bytes)).into(),
            Algorithm::Crc32c => self.value = (!crcs.crc32c(!self.value as u32, bytes)).into(),
            Algorithm::Crc64 => self.value = !crcs.crc64(!self.value, bytes),
        }
        self.mid_word ^= bytes.len() % 2 == 1;
    }

    /// Adds a sum of little-endian words to an IP checksum.
    #[inline]
    pub(crate) fn add_words(&mut self, words: u32) {
        // The guard is the complement of the sum.
        let (value, borrow) = (self.value as u16).overflowing_sub(self.in_place(fold(words)));
        self.value = value.wrapping_sub(borrow.into()).into();
    }

    /// Adds an XOR of little-endian words to an XOR guard.
    #[inline]
    pub(crate) fn xor_words(&mut self, words: u64) {
        let words = words ^ (words >> u32::BITS);
        self.value ^= u64::from(self.in_place((words ^ (words >> u16::BITS)) as u16));
    }

    /// Swapping the bytes of a sum or an XOR is the same as swapping those of every word.
    #[inline]
    fn in_place(&self, little_endian: u16) -> u16 {
        match self.mid_word {
            true => little_endian,
            false => little_endian.swap_bytes(),
        }
    }
}

/// The guards that a run of data belongs to, one in each domain.
pub struct Guards<'a> {
    pub(crate) crc: &'a dyn Crcs,
    pub(crate) mem: &'a mut RunningGuard,
    pub(crate) wire: &'a mut RunningGuard,
    /// Whether each is known to be unwanted or narrow. It is a constant, once inlined.
    pub(crate) are_narrow: bool,
    /// Whether their algorithms are constants too, in a loop over many blocks.
    pub(crate) in_loop: bool,
}

/// Blocks of one length, whose guards are each unwanted or narrow.
#[derive(Clone, Copy)]
pub struct WholeBlocks {
    pub(crate) len: usize,
    /// Those of memory and of the wire, before any data.
    pub(crate) empty: [RunningGuard; 2],
}

/// Those of memory and of the wire. Unlike [`Guards`] it is passed in registers, so a call that is
/// rare costs nothing until it is made.
pub(crate) type GuardPair<'a> = (&'a mut RunningGuard, &'a mut RunningGuard);

impl<'a> Guards<'a> {
    #[inline]
    pub(crate) fn of(crc: &'a dyn Crcs, (mem, wire): GuardPair<'a>) -> Self {
        Self {
            crc,
            mem,
            wire,
            are_narrow: false,
            in_loop: false,
        }
    }

    /// The same for guards that are each unwanted or narrow, in a loop that knows which.
    #[inline(always)]
    pub(crate) fn in_loop(crc: &'a dyn Crcs, pair: GuardPair<'a>) -> Self {
        Self {
            are_narrow: true,
            in_loop: true,
            ..Self::of(crc, pair)
        }
    }

    /// The same guards, for one part of the data.
    #[inline]
    pub fn reborrow(&mut self) -> Guards<'_> {
        Guards {
            crc: self.crc,
            mem: self.mem,
            wire: self.wire,
            are_narrow: self.are_narrow,
            in_loop: self.in_loop,
        }
    }

    /// Lends copies to a rare call, so that the guards themselves can stay in registers.
    #[inline(always)]
    pub(crate) fn with_copies<T>(self, call: impl FnOnce(&dyn Crcs, GuardPair<'_>) -> T) -> T {
        let (mut mem, mut wire) = (*self.mem, *self.wire);
        let result = call(self.crc, (&mut mem, &mut wire));
        self.mem.follow(&mem);
        self.wire.follow(&wire);
        result
    }

    /// The only guard that is wanted, if it has this wide `algorithm`.
    #[inline(always)]
    pub(crate) fn lone(&mut self, algorithm: Algorithm) -> Option<&mut RunningGuard> {
        let (wanted, other) = match self.mem.algorithm {
            _ if self.are_narrow => return None,
            Algorithm::None => return (self.wire.algorithm == algorithm).then_some(self.wire),
            _ => (&mut *self.mem, &*self.wire),
        };
        (wanted.algorithm == algorithm && other.algorithm == Algorithm::None).then_some(wanted)
    }

    /// Adds `bytes` to each guard.
    #[inline]
    pub fn update(self, bytes: &[u8]) {
        self.mem.update(self.crc, bytes);
        self.wire.update(self.crc, bytes);
    }
}

/// Folds the little-endian 64-bit words of `bytes`, the last one padded with zeros.
#[inline]
fn fold_le_words<T>(mut bytes: &[u8], mut all: T, add: impl Fn(T, u64) -> T) -> T {
    while let Some((word, rest)) = bytes.split_first_chunk() {
        all = add(all, u64::from_le_bytes(*word));
        bytes = rest;
    }
    let tail = bytes.iter().rev();
    add(
        all,
        tail.fold(0, |word, &byte| (word << 8) | u64::from(byte)),
    )
}

/// The ones' complement sum of little-endian 32-bit words, taken two at a time.
fn sum_le_words(bytes: &[u8]) -> u32 {
    // The upper half collects the carries, so the additions never wrap.
    let sum = fold_le_words(bytes, 0u128, |sum, words| sum.wrapping_add(words.into()));
    let sum = (sum.wrapping_add(sum.rotate_left(u64::BITS)) >> u64::BITS) as u64;
    (sum.wrapping_add(sum.rotate_left(u32::BITS)) >> u32::BITS) as u32
}

/// Adds the halves, and their carry. As with the kernel's `csum_fold`, only zero folds to zero.
#[inline]
fn fold(sum: u32) -> u16 {
    (sum.wrapping_add(sum.rotate_left(u16::BITS)) >> u16::BITS) as u16
}
