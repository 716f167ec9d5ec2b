// SPDX-License-Identifier: GPL-2.0

//! The tuple's fields and their encoding. Their widths are named here only.

pub(crate) type Guard = u16;
pub(crate) type AppTag = u16;
pub(crate) type RefTag = u32;

pub(crate) use crate::format::TUPLE_SIZE;

pub(crate) type TupleBytes = [u8; TUPLE_SIZE];

const GUARD_SHIFT: u32 = APP_TAG_SHIFT + AppTag::BITS;
const APP_TAG_SHIFT: u32 = RefTag::BITS;

/// A block's protection information, or a mask over its bits, as one big-endian number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tuple(u64);

impl Tuple {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn new(guard: Guard, app_tag: AppTag, ref_tag: RefTag) -> Self {
        let tags = (u64::from(app_tag) << APP_TAG_SHIFT) | u64::from(ref_tag);
        Self((u64::from(guard) << GUARD_SHIFT) | tags)
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: TupleBytes) -> Self {
        Self(u64::from_be_bytes(bytes))
    }

    #[inline]
    pub(crate) fn to_bytes(self) -> TupleBytes {
        self.0.to_be_bytes()
    }

    /// Widens a mask of one bit per byte, bit 7 first, to a mask over the fields.
    pub(crate) fn from_byte_mask(mask: u8) -> Self {
        let bits = [0x80, 0x40, 0x20, 0x10, 8, 4, 2, 1];
        Self::from_bytes(bits.map(|bit| if mask & bit == 0 { 0 } else { u8::MAX }))
    }

    pub(crate) fn guard(self) -> Guard {
        (self.0 >> GUARD_SHIFT) as Guard
    }

    pub(crate) fn app_tag(self) -> AppTag {
        (self.0 >> APP_TAG_SHIFT) as AppTag
    }

    pub(crate) fn ref_tag(self) -> RefTag {
        self.0 as RefTag
    }

    #[inline]
    pub(crate) fn masked(self, mask: Self) -> Self {
        Self(self.0 & mask.0)
    }

    /// The bits in which the two differ.
    #[inline]
    pub(crate) fn difference(self, other: Self) -> Self {
        Self(self.0 ^ other.0)
    }

    /// This, with the bits in `mask` taken from `other`.
    #[inline]
    pub(crate) fn with(self, mask: Self, other: Self) -> Self {
        Self(self.0 & !mask.0 | other.0 & mask.0)
    }
}
