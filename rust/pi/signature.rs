// SPDX-License-Identifier: GPL-2.0

//! What a registration asks for: `struct ib_sig_attrs_ex` as plain data, not yet validated.
//!
//! All of it is inline, because `rdma_ulp.ko` uses it and this crate exports no symbols.

use crate::format::{ones, Format};

/// One of the two sides of a registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Local memory.
    Mem,
    /// The stream of packet payloads.
    Wire,
}

/// The bits of each field to compare (`struct ib_sig_masks`). Those beyond its width are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Masks {
    /// Of the guard.
    pub guard: u64,
    /// Of the storage tag.
    pub storage_tag: u64,
    /// Of the reference tag.
    pub ref_tag: u64,
    /// Of the application tag.
    pub app_tag: u16,
}

impl Masks {
    /// Compares everything.
    pub const ALL: Self = Self {
        guard: u64::MAX,
        storage_tag: u64::MAX,
        ref_tag: u64::MAX,
        app_tag: u16::MAX,
    };

    /// Compares nothing.
    pub const NONE: Self = Self {
        guard: 0,
        storage_tag: 0,
        ref_tag: 0,
        app_tag: 0,
    };

    /// Compares the bytes of a tuple that have a bit in `mask`, bit 15 first.
    ///
    /// So an 8-bit mask, as in `struct ib_sig_attrs` or mlx5dv, goes into the upper byte.
    #[inline]
    pub fn from_byte_mask(format: Format, storage_tag_bits: u8, mask: u16) -> Self {
        let unused_bits = u128::BITS.wrapping_sub((format.tuple_size() as u32) << 3);
        let tuple = spread(mask).wrapping_shr(unused_bits);
        let field = |shift: u8, bits| tuple.wrapping_shr(shift.into()) as u64 & ones(bits);
        let tags_bits = format.tags_bits();
        let ref_tag_bits = tags_bits.saturating_sub(storage_tag_bits);
        let app_tag_bits = if tags_bits == 0 { 0 } else { 16 };
        Self {
            guard: field(tags_bits.wrapping_add(app_tag_bits), format.guard_bits()),
            storage_tag: field(ref_tag_bits, tags_bits.min(storage_tag_bits)),
            ref_tag: field(0, ref_tag_bits),
            app_tag: field(tags_bits, app_tag_bits) as u16,
        }
    }
}

/// The big-endian number of 16 bytes, each all ones if it has a bit in `mask`, bit 15 first.
#[inline]
pub(crate) fn spread(mask: u16) -> u128 {
    let half = |bits: u8| {
        // Each byte keeps its own bit, and carries it to its top.
        let own = u64::from_ne_bytes([bits; 8]) & 0x8040_2010_0804_0201;
        let tops = own.wrapping_add(0x7f7f_7f7f_7f7f_7f7f) & 0x8080_8080_8080_8080;
        u128::from((tops >> 7).wrapping_mul(0xff))
    };
    let [first, second] = mask.to_be_bytes();
    (half(first) << u64::BITS) | half(second)
}

/// The protection of memory, or of the wire (`struct ib_sig_domain_ex`).
///
/// A tag's bits beyond its width are ignored, as are the settings of tags that the format lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protection {
    /// The tuple.
    pub format: Format,
    /// Data bytes in a block: 512, 520, 4048, 4096 or 4160.
    pub block_size: u32,
    /// Metadata bytes for each block, the tuple included, up to [`Protection::MAX_META_SIZE`]; 0 if
    /// it is only the tuple.
    pub meta_size: u16,
    /// The application tag to generate or expect.
    pub app_tag: u16,
    /// The storage tag's width, one of [`Format::storage_tag_bits`].
    pub storage_tag_bits: u8,
    /// The storage tag to generate or expect.
    pub storage_tag: u64,
    /// The first block's reference tag.
    pub ref_tag: u64,
    /// What to compare when this is the input domain.
    pub check: Masks,
    /// The reference tag grows by one for each block, and wraps at its own width.
    pub ref_remap: bool,
    /// A block whose application tag is all ones is not checked.
    pub app_escape: bool,
    /// Narrows that to blocks whose storage and reference tags are all ones too. It does nothing
    /// alone.
    pub ref_escape: bool,
    /// The guard starts from the complement of its usual seed, which is 0 for the 16-bit guards
    /// and all ones for the others.
    pub invert_seed: bool,
    /// The tuple leads the metadata, and the guard covers only the block. Otherwise it ends the
    /// metadata, and covers the rest of it too.
    pub tuple_first: bool,
}

impl Protection {
    /// The longest metadata. It bounds the work for a packet.
    pub const MAX_META_SIZE: u16 = 256;

    const REF_REMAP: u32 = 1 << 0;
    const APP_ESCAPE: u32 = 1 << 1;
    const REF_ESCAPE: u32 = 1 << 2;
    const INVERT_SEED: u32 = 1 << 3;
    const TUPLE_FIRST: u32 = 1 << 4;

    /// Only a tuple, of which everything is checked. The tags are 0, the storage tag is as narrow
    /// as it can be, and no flag is set, not even `ref_remap`.
    #[inline]
    pub const fn new(format: Format, block_size: u32) -> Self {
        Self {
            format,
            block_size,
            meta_size: 0,
            app_tag: 0,
            storage_tag_bits: *format.storage_tag_bits().start(),
            storage_tag: 0,
            ref_tag: 0,
            check: Masks::ALL,
            ref_remap: false,
            app_escape: false,
            ref_escape: false,
            invert_seed: false,
            tuple_first: false,
        }
    }

    /// The booleans as bits of `enum ib_sig_domain_flags`.
    #[inline]
    pub fn flags(&self) -> u32 {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        bit(self.ref_remap, Self::REF_REMAP)
            | bit(self.app_escape, Self::APP_ESCAPE)
            | bit(self.ref_escape, Self::REF_ESCAPE)
            | bit(self.invert_seed, Self::INVERT_SEED)
            | bit(self.tuple_first, Self::TUPLE_FIRST)
    }

    /// This with the booleans of `flags`, unless a bit of that is unknown.
    #[inline]
    pub fn with_flags(self, flags: u32) -> Option<Self> {
        let flagged = Self {
            ref_remap: flags & Self::REF_REMAP != 0,
            app_escape: flags & Self::APP_ESCAPE != 0,
            ref_escape: flags & Self::REF_ESCAPE != 0,
            invert_seed: flags & Self::INVERT_SEED != 0,
            tuple_first: flags & Self::TUPLE_FIRST != 0,
            ..self
        };
        (flagged.flags() == flags).then_some(flagged)
    }

    /// The metadata bytes for each block, even if `meta_size` is 0.
    #[inline(always)]
    pub const fn meta_len(&self) -> usize {
        match self.meta_size {
            0 => self.format.tuple_size(),
            size => size as usize,
        }
    }

    /// The metadata bytes before the tuple, which the guard covers.
    #[inline(always)]
    pub(crate) const fn lead_len(&self) -> usize {
        match self.tuple_first {
            true => 0,
            false => self.meta_len().saturating_sub(self.format.tuple_size()),
        }
    }

    /// The reference tag's width.
    #[inline]
    pub const fn ref_tag_bits(&self) -> u8 {
        (self.format.tags_bits()).saturating_sub(self.storage_tag_bits)
    }
}

/// The formats of a registration (`struct ib_sig_attrs_ex`). Any converts to any other.
///
/// Without a copy mask, and with equal block sizes, a field is copied from input to output, even
/// when it is wrong, if the domains agree on its width and on its algorithm or tag. A guard must
/// also cover the same bytes in both, and have the same seed; but as on mlx5, the seed has no say
/// in [`Format::T10Crc`] and [`Format::T10Checksum`]. Every other field is generated.
///
/// A bad block keeps its tuple only if all of it is copied, and is all of the output's. Otherwise
/// each output block that overlaps it gets a tuple in which every field is wrong.
///
/// Metadata outside the tuple is copied if the domains have equal block sizes and as much of it.
/// Otherwise the input's is dropped, and the output's is zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The protection of local memory, if any.
    pub mem: Option<Protection>,
    /// The protection on the wire, if any.
    pub wire: Option<Protection>,
    /// One bit for each byte of the tuple, bit 15 first. Those bytes are copied, and the others
    /// generated. Unless it is 0, both domains must have the same block size, and tuples of the
    /// same shape.
    pub copy_mask: Option<u16>,
}

impl Signature {
    /// The protection of `domain`, if any.
    #[inline]
    pub const fn protection(&self, domain: Domain) -> Option<&Protection> {
        match domain {
            Domain::Mem => self.mem.as_ref(),
            Domain::Wire => self.wire.as_ref(),
        }
    }
}
