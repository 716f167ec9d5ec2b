// SPDX-License-Identifier: GPL-2.0

//! The T10 form of a registration and of its errors: `struct ib_sig_attrs` and `struct ib_sig_err`.
//!
//! All of it is inline, because `rdma_ulp.ko` uses it and this crate exports no symbols.

use crate::{
    caps::{checked_bytes, Caps},
    format::{Field, Format},
    outcome::BadBlock,
    refusal::Refusal,
    signature::{Domain, Masks, Protection, Signature},
};

/// How a block's guard is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GuardType {
    /// The CRC-16 of T10-DIF.
    #[default]
    Crc,
    /// The Internet checksum.
    IpChecksum,
}

/// The T10-DIF settings of one domain (`struct ib_t10_dif_domain`).
///
/// The default is the zeroed C struct, which lacks a valid `interval`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dif {
    /// The guard algorithm (`bg_type`).
    pub guard_type: GuardType,
    /// Data bytes per tuple (`pi_interval`): 512, 520, 4096 or 4160.
    pub interval: u16,
    /// The value that each block's guard starts from (`bg`): 0 or 0xffff.
    pub guard_seed: u16,
    /// The application tag to generate or expect.
    pub app_tag: u16,
    /// The reference tag of the first block.
    pub ref_tag: u32,
    /// Whether the reference tag grows by one per block, wrapping at 32 bits.
    pub ref_remap: bool,
    /// Exempts a block from all checks if its application tag is all ones.
    pub app_escape: bool,
    /// Narrows `app_escape` to blocks whose reference tag is all ones too. As on mlx5, it has no
    /// effect alone.
    pub ref_escape: bool,
    /// The application tag bits to compare, where [`Attrs::check_mask`] selects their byte.
    pub apptag_check_mask: u16,
}

/// The settings of a signature registration (`struct ib_sig_attrs`).
///
/// If both domains have the same interval, each tuple field is copied from input to output, even
/// when it is wrong, provided that the domains agree on `guard_type`, `app_tag` or `ref_tag`
/// respectively. Every other field is generated from the output domain's settings.
///
/// A bad block keeps its tuple only if all three fields are copied. Otherwise each output block
/// that overlaps it gets a tuple in which every field is wrong, and which is no escape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attrs {
    /// The protection of local memory, if any.
    pub mem: Option<Dif>,
    /// The protection on the wire, if any.
    pub wire: Option<Dif>,
    /// The bytes of each input tuple to check. Bit 7 is the first byte.
    pub check_mask: u8,
}

impl Attrs {
    /// The bits of [`Attrs::check_mask`] that cover the guard.
    pub const CHECK_GUARD: u8 = 0xc0;
    /// The bits of [`Attrs::check_mask`] that cover the application tag.
    pub const CHECK_APP_TAG: u8 = 0x30;
    /// The bits of [`Attrs::check_mask`] that cover the reference tag.
    pub const CHECK_REF_TAG: u8 = 0x0f;

    /// Whether only the reference tags differ, and these are copied if the other's are.
    #[inline(always)]
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let untagged = |dif: Option<Dif>| dif.map(|dif| Dif { ref_tag: 0, ..dif });
        let agree =
            |attrs: &Self| (attrs.mem.zip(attrs.wire)).is_some_and(|(a, b)| a.ref_tag == b.ref_tag);
        self.check_mask == other.check_mask
            && untagged(self.mem) == untagged(other.mem)
            && untagged(self.wire) == untagged(other.wire)
            && agree(self) == agree(other)
    }
}

impl TryFrom<&Attrs> for Signature {
    type Error = Refusal;

    /// Refuses what is beyond [`Caps::T10`], by the field's name in `struct ib_sig_attrs`.
    #[inline(always)]
    fn try_from(attrs: &Attrs) -> Result<Self, Refusal> {
        let mut signature = Self::default();
        if let Some(dif) = attrs.mem {
            signature.mem = Some(dif.to_protection(Domain::Mem, attrs.check_mask)?);
        }
        if let Some(dif) = attrs.wire {
            signature.wire = Some(dif.to_protection(Domain::Wire, attrs.check_mask)?);
        }
        Ok(signature)
    }
}

impl Signature {
    /// The attributes that do exactly the same. There are some if [`Caps::T10`] admits this.
    #[inline]
    pub fn to_t10(&self) -> Option<Attrs> {
        Caps::T10.admits(self).ok()?;
        let mut check_mask = 0;
        for protection in self.mem.iter().chain(&self.wire) {
            let (guard, ref_tag) = checked_bytes(protection)?;
            let [upper, lower] = protection.check.app_tag.to_be_bytes();
            let app_tag = (u8::from(upper != 0) << 1) | u8::from(lower != 0);
            check_mask |= (guard << 6) | (app_tag << 4) | ref_tag;
        }
        Some(Attrs {
            mem: self.mem.as_ref().map(Dif::from_protection),
            wire: self.wire.as_ref().map(Dif::from_protection),
            check_mask,
        })
    }
}

impl Dif {
    #[inline(always)]
    fn to_protection(self, domain: Domain, check_mask: u8) -> Result<Protection, Refusal> {
        if self.interval == 0 {
            return Err(Refusal::ZeroInterval(domain));
        }
        if !Caps::T10.has_block_size(self.interval.into()) {
            return Err(Refusal::UnsupportedInterval(domain));
        }
        if !matches!(self.guard_seed, 0 | u16::MAX) {
            return Err(Refusal::UnsupportedSeed(domain));
        }
        let format = match self.guard_type {
            GuardType::Crc => Format::T10Crc,
            GuardType::IpChecksum => Format::T10Checksum,
        };
        let mut check = Masks::from_byte_mask(Format::T10Crc, 0, u16::from(check_mask) << 8);
        check.app_tag &= self.apptag_check_mask;
        Ok(Protection {
            app_tag: self.app_tag,
            ref_tag: self.ref_tag.into(),
            check,
            ref_remap: self.ref_remap,
            app_escape: self.app_escape,
            ref_escape: self.ref_escape,
            invert_seed: self.guard_seed != 0,
            ..Protection::new(format, self.interval.into())
        })
    }

    /// `protection` must be within [`Caps::T10`].
    #[inline]
    fn from_protection(protection: &Protection) -> Self {
        Self {
            guard_type: match protection.format {
                Format::T10Checksum => GuardType::IpChecksum,
                _ => GuardType::Crc,
            },
            interval: protection.block_size as u16,
            guard_seed: if protection.invert_seed { u16::MAX } else { 0 },
            app_tag: protection.app_tag,
            ref_tag: protection.ref_tag as u32,
            ref_remap: protection.ref_remap,
            app_escape: protection.app_escape,
            ref_escape: protection.ref_escape,
            apptag_check_mask: protection.check.app_tag,
        }
    }
}

/// The tuple field that failed its check. Within a block they are checked in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The guard is wrong, or the block was not received in one piece.
    Guard,
    /// The application tag is wrong.
    AppTag,
    /// The reference tag is wrong.
    RefTag,
}

/// A bad block (`struct ib_sig_err`, less the key).
///
/// The values are whole fields, read as big-endian, even if only some bits were compared. A *torn*
/// block, one that was not received in order from its first byte to its last, has no values to
/// compare: it is an [`ErrorKind::Guard`] with both zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockError {
    /// The first field that failed.
    pub kind: ErrorKind,
    /// The computed guard, or the configured tag.
    pub expected: u32,
    /// What the tuple held.
    pub actual: u32,
    /// The block's number in the input domain, times that domain's interval plus
    /// [`TUPLE_SIZE`](crate::TUPLE_SIZE). A block torn on a plain wire counts in the memory domain.
    pub offset: u64,
}

impl From<BadBlock> for BlockError {
    /// Keeps the low 32 bits of the values, and calls a storage tag a reference tag.
    #[inline]
    fn from(block: BadBlock) -> Self {
        Self {
            kind: match block.field {
                Field::Guard => ErrorKind::Guard,
                Field::AppTag => ErrorKind::AppTag,
                Field::StorageTag | Field::RefTag => ErrorKind::RefTag,
            },
            expected: block.expected as u32,
            actual: block.actual as u32,
            offset: block.offset,
        }
    }
}

impl From<BlockError> for BadBlock {
    #[inline]
    fn from(block: BlockError) -> Self {
        Self {
            field: match block.kind {
                ErrorKind::Guard => Field::Guard,
                ErrorKind::AppTag => Field::AppTag,
                ErrorKind::RefTag => Field::RefTag,
            },
            expected: block.expected.into(),
            actual: block.actual.into(),
            offset: block.offset,
        }
    }
}
