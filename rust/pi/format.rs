// SPDX-License-Identifier: GPL-2.0

//! The formats of a tuple, and the widths of their fields.

use core::ops::RangeInclusive;

/// The size of a T10 tuple. For the others, see [`Format::tuple_size`].
pub const TUPLE_SIZE: usize = Format::T10Crc.tuple_size();

/// A tuple's shape, and how its guard is computed (`enum ib_sig_format`).
///
/// A tuple is a guard, then any 16-bit application tag, then any *tags*, all big-endian. The
/// storage tag takes the upper bits of the tags, and the reference tag the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// 8 bytes: a CRC16, the application tag and 32 bits of tags. Also NVMe's 16-bit guard format.
    T10Crc = 1,
    /// The same with the IP checksum.
    T10Checksum,
    /// The same with the XOR of the big-endian 16-bit words. An odd last byte is the upper half of
    /// one. No standard has this.
    T10Xor,
    /// 16 bytes: a CRC32C, the application tag and 80 bits of tags.
    Nvme32,
    /// 16 bytes: NVMe's CRC64, the application tag and 48 bits of tags.
    Nvme64,
    /// 4 bytes: only Ethernet's CRC.
    Crc32,
    /// 4 bytes: only a CRC32C.
    Crc32c,
    /// 8 bytes: only NVMe's CRC64, which is also XP10's.
    Crc64,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 8] = [
        Self::T10Crc,
        Self::T10Checksum,
        Self::T10Xor,
        Self::Nvme32,
        Self::Nvme64,
        Self::Crc32,
        Self::Crc32c,
        Self::Crc64,
    ];

    /// The format with this number in C. `IB_SIG_FORMAT_NONE`, which is 0, is none.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        Self::ALL.get(raw.wrapping_sub(1) as usize).copied()
    }

    /// Its number in C.
    #[inline]
    pub const fn to_raw(self) -> u32 {
        self as u32
    }

    /// Its bit in [`Caps::formats`](crate::Caps::formats).
    #[inline]
    pub const fn bit(self) -> u32 {
        1 << self.to_raw()
    }

    /// A table, since the kernel's compiler options turn each `match` into comparisons.
    #[inline]
    const fn widths(self) -> [u8; 3] {
        const T10: [u8; 3] = [8, 16, 32];
        const WIDTHS: [[u8; 3]; Format::ALL.len()] = [
            T10,
            T10,
            T10,
            [16, 32, 80],
            [16, 64, 48],
            [4, 32, 0],
            [4, 32, 0],
            [8, 64, 0],
        ];
        #[allow(clippy::indexing_slicing, reason = "each format has a row")]
        match self {
            // The compiler can tell that `struct ib_sig_attrs` has only these.
            Self::T10Crc | Self::T10Checksum => T10,
            _ => WIDTHS[self.index()],
        }
    }

    /// Its place in [`Format::ALL`].
    #[inline]
    pub(crate) const fn index(self) -> usize {
        (self as usize).wrapping_sub(1)
    }

    /// The bytes in a tuple.
    #[inline]
    pub const fn tuple_size(self) -> usize {
        let [size, _, _] = self.widths();
        size as usize
    }

    /// The guard's width.
    #[inline]
    pub const fn guard_bits(self) -> u8 {
        let [_, bits, _] = self.widths();
        bits
    }

    /// The width of the storage and reference tags together. Without them there is no application
    /// tag either.
    #[inline]
    pub const fn tags_bits(self) -> u8 {
        let [_, _, bits] = self.widths();
        bits
    }

    /// The widths that the storage tag may have. Neither tag is ever wider than 64 bits.
    #[inline]
    pub const fn storage_tag_bits(self) -> RangeInclusive<u8> {
        match self {
            Self::Nvme32 => 16..=64,
            _ => 0..=self.tags_bits(),
        }
    }

    /// Whether the two have their fields in the same places.
    #[inline]
    pub const fn has_shape_of(self, other: Self) -> bool {
        self.guard_bits() == other.guard_bits() && self.tags_bits() == other.tags_bits()
    }
}

/// A field of a tuple, in the order of checking (`enum ib_sig_field`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The guard.
    Guard,
    /// The application tag.
    AppTag,
    /// The storage tag.
    StorageTag,
    /// The reference tag.
    RefTag,
}

impl Field {
    /// Every field, in the order of a tuple.
    pub const ALL: [Self; 4] = [Self::Guard, Self::AppTag, Self::StorageTag, Self::RefTag];

    /// The field with this number in C.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        Self::ALL.get(raw as usize).copied()
    }

    /// Its number in C.
    #[inline]
    pub const fn to_raw(self) -> u32 {
        self as u32
    }
}

/// The lowest `bits` bits.
#[inline]
pub(crate) const fn ones(bits: u8) -> u64 {
    match u64::MAX.checked_shl(bits as u32) {
        Some(others) => !others,
        None => u64::MAX,
    }
}
