// SPDX-License-Identifier: GPL-2.0

//! A tuple's bits, and where its fields lie in them.

use crate::{
    format::{ones, Field, Format},
    signature::Protection,
};

/// The bytes in the longest tuple.
pub(crate) const LONGEST: usize = size_of::<Tuple>();

/// A block's protection information, or a mask over its bits, as two big-endian words.
///
/// A shorter tuple is followed by zeros, so the guard is always at the top. A `u128` would make
/// each structure that holds one more aligned, and so larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tuple(u64, u64);

impl Tuple {
    pub(crate) const NONE: Self = Self(0, 0);

    /// The tuple that starts with `bytes`.
    #[inline(always)]
    pub(crate) fn from_bytes<const N: usize>(bytes: [u8; N]) -> Self {
        let mut all = [0; LONGEST];
        if let Some(start) = all.first_chunk_mut() {
            *start = bytes;
        }
        Self::from_number(u128::from_be_bytes(all))
    }

    /// Its first bytes.
    #[inline(always)]
    pub(crate) fn to_bytes<const N: usize>(self) -> [u8; N] {
        let all = self.number().to_be_bytes();
        all.first_chunk().copied().unwrap_or([0; N])
    }

    /// Widens a mask of one bit per byte, bit 15 first.
    #[inline]
    pub(crate) fn from_byte_mask(mask: u16) -> Self {
        Self::from_number(crate::signature::spread(mask))
    }

    #[inline(always)]
    fn from_number(number: u128) -> Self {
        Self((number >> u64::BITS) as u64, number as u64)
    }

    #[inline(always)]
    fn number(self) -> u128 {
        (u128::from(self.0) << u64::BITS) | u128::from(self.1)
    }

    /// The same tuple, if it is short unless `WIDE`. That spares the work on the second word.
    #[inline(always)]
    pub(crate) fn cut<const WIDE: bool>(self) -> Self {
        Self(self.0, if WIDE { self.1 } else { 0 })
    }

    /// Becomes `other`. Both must be short unless `WIDE`.
    #[inline(always)]
    pub(crate) fn set<const WIDE: bool>(&mut self, other: Self) {
        self.0 = other.0;
        if WIDE {
            self.1 = other.1;
        }
    }

    #[inline]
    pub(crate) fn masked(self, mask: Self) -> Self {
        Self(self.0 & mask.0, self.1 & mask.1)
    }

    /// The bits in which the two differ.
    #[inline]
    pub(crate) fn difference(self, other: Self) -> Self {
        Self(self.0 ^ other.0, self.1 ^ other.1)
    }

    /// This, with the bits in `mask` taken from `other`.
    #[inline]
    pub(crate) fn with(self, mask: Self, other: Self) -> Self {
        self.difference(self.difference(other).masked(mask))
    }

    /// This, with `step` added to the field in `mask`, which must end one of the words.
    #[inline]
    pub(crate) fn counted(self, mask: Self, step: u64) -> Self {
        let sums = Self(self.0.wrapping_add(step), self.1.wrapping_add(step));
        self.with(mask, sums)
    }

    /// This, which has no guard yet, with one that is `bits` wide.
    #[inline]
    pub(crate) fn guarded(self, guard: u64, bits: u8) -> Self {
        let shift = u32::from(bits).wrapping_neg();
        Self(self.0 | guard.wrapping_shl(shift), self.1)
    }
}

/// The width of each field, and how many bits follow it in a [`Tuple`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape([[u8; 2]; Field::ALL.len()]);

impl Shape {
    /// Most registrations have this one. Given as a constant, it turns the shifts into little.
    pub(crate) const T10: Self = Self::of(&Protection::new(Format::T10Crc, 0));

    #[inline(always)]
    pub(crate) const fn of(protection: &Protection) -> Self {
        let (guard, tags) = (
            protection.format.guard_bits(),
            protection.format.tags_bits(),
        );
        let app_tag = if tags == 0 { 0 } else { 16 };
        let after_guard = (u128::BITS as u8).wrapping_sub(guard);
        let after_app_tag = after_guard.wrapping_sub(app_tag);
        let storage_tag = protection.storage_tag_bits;
        Self([
            [guard, after_guard],
            [app_tag, after_app_tag],
            [storage_tag, after_app_tag.wrapping_sub(storage_tag)],
            [protection.ref_tag_bits(), after_app_tag.wrapping_sub(tags)],
        ])
    }

    #[inline(always)]
    pub(crate) fn is_t10(self) -> bool {
        self.0.as_flattened() == Self::T10.0.as_flattened()
    }

    #[inline(always)]
    fn place(&self, field: Field) -> [u8; 2] {
        self.0.get(field as usize).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn bits(&self, field: Field) -> u8 {
        let [bits, _] = self.place(field);
        bits
    }

    #[inline(always)]
    pub(crate) fn get(&self, tuple: Tuple, field: Field) -> u64 {
        let [bits, shift] = self.place(field);
        tuple.number().wrapping_shr(shift.into()) as u64 & ones(bits)
    }

    /// The tuple in which each field has as much of its value as fits.
    #[inline(always)]
    pub(crate) fn tuple(&self, [guard, app_tag, storage_tag, ref_tag]: [u64; 4]) -> Tuple {
        Tuple::from_number(
            self.put(Field::Guard, guard)
                | self.put(Field::AppTag, app_tag)
                | self.put(Field::StorageTag, storage_tag)
                | self.put(Field::RefTag, ref_tag),
        )
    }

    /// All bits of the fields that are `wanted`.
    #[inline(always)]
    pub(crate) fn mask(&self, wanted: [bool; 4]) -> Tuple {
        self.tuple(wanted.map(|is_wanted| 0u64.wrapping_sub(is_wanted.into())))
    }

    #[inline(always)]
    fn put(&self, field: Field, value: u64) -> u128 {
        let [bits, shift] = self.place(field);
        u128::from(value & ones(bits)).wrapping_shl(shift.into())
    }
}

/// Evaluates `$body` with the constant `$n` as the size of a tuple, so that no copy is a call.
macro_rules! with_size {
    ($n:ident = $size:expr, $body:block) => {
        match $size {
            4 => {
                const $n: usize = 4;
                $body
            }
            8 => {
                const $n: usize = 8;
                $body
            }
            _ => {
                const $n: usize = $crate::tuple::LONGEST;
                $body
            }
        }
    };
}
pub(crate) use with_size;
