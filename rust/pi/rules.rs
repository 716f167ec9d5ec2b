// SPDX-License-Identifier: GPL-2.0

//! The rules of one protected domain: its block size, and how its tuples are made and checked.
//!
//! Where a function takes `WIDE`, that may be false if [`Rules::is_narrow`].

use crate::{
    caps::Caps,
    format::{Field, TUPLE_SIZE},
    guard::{Algorithm, RunningGuard},
    outcome::{BadBlock, Outcome},
    signature::Protection,
    tuple::{Shape, Tuple},
};
use core::num::{NonZeroU16, NonZeroUsize};

/// The most blocks of one domain that can end within a block of the other.
pub(crate) const MOST_ENDS: usize = {
    let [shortest, .., longest] = Caps::BLOCK_SIZES;
    longest.div_ceil(shortest) as usize
};

/// The bits flipped to make a guard wrong. Some of each byte, since a check mask may select only
/// one. Not all, since in ones' complement 0x0000 and 0xffff are the same number.
const SPOILER: u64 = 0xbaad_baad_baad_baad;

const NARROW_GUARD_BITS: u8 = 16;

/// A validated [`Protection`].
///
/// A block's metadata is its tuple, and *extra* bytes that either *lead* or *trail* that. The guard
/// covers those that lead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    /// The first block's tuple, without a guard.
    first: Tuple,
    /// The bits that count the blocks.
    counter: Tuple,
    /// The bits to compare when this is the input domain.
    checked: Tuple,
    /// If `has_exemption`, a tuple that has all of these bits set is not checked.
    exempt: Tuple,
    /// The bits to take from the input's tuple when this is the output domain.
    pub(crate) copied: Tuple,
    /// The guard of no bytes.
    pub(crate) empty_guard: u64,
    pub(crate) shape: Shape,
    interval: NonZeroU16,
    meta_size: u16,
    lead: u16,
    tuple_size: u8,
    algorithm: Algorithm,
    has_exemption: bool,
    checks_guard: bool,
}

impl Rules {
    /// [`Caps::ALL`] must admit `protection`. Nothing is copied yet.
    #[inline(always)]
    pub(crate) fn of(protection: Option<&Protection>) -> Option<Self> {
        let protection = protection?;
        Some(match Shape::of(protection) {
            shape if shape.is_t10() => Self::with_shape(protection, Shape::T10),
            shape => Self::with_shape(protection, shape),
        })
    }

    #[inline(always)]
    fn with_shape(protection: &Protection, shape: Shape) -> Self {
        let Protection { format, check, .. } = *protection;
        let app_mask = check.app_tag.into();
        let checked = shape.tuple([check.guard, app_mask, check.storage_tag, check.ref_tag]);
        let has_escape = protection.app_escape && format.tags_bits() != 0;
        let app_escape = has_escape && checked != Tuple::NONE;
        let ref_escape = app_escape && protection.ref_escape;
        let app_tag = protection.app_tag.into();
        let algorithm = Algorithm::of(format);
        Self {
            first: shape.tuple([0, app_tag, protection.storage_tag, protection.ref_tag]),
            counter: shape.mask([false, false, false, protection.ref_remap]),
            checked,
            exempt: shape.mask([false, app_escape, ref_escape, ref_escape]),
            copied: Tuple::NONE,
            empty_guard: algorithm.empty_guard(protection.invert_seed),
            shape,
            interval: NonZeroU16::new(protection.block_size as u16).unwrap_or(NonZeroU16::MAX),
            meta_size: protection.meta_len() as u16,
            lead: protection.lead_len() as u16,
            tuple_size: format.tuple_size() as u8,
            algorithm,
            has_exemption: has_escape || checked == Tuple::NONE,
            checks_guard: shape.get(checked, Field::Guard) != 0,
        }
    }

    /// Gives the first block another reference tag. The shape must be T10's.
    #[inline(always)]
    pub(crate) fn set_t10_ref_tag(&mut self, tag: u32) {
        let mask = Shape::T10.mask([false, false, false, true]);
        self.first = (self.first).with(mask, Shape::T10.tuple([0, 0, 0, tag.into()]));
    }

    /// Whether the metadata is just a T10 tuple, with one of the standard guards.
    #[inline]
    pub(crate) fn is_narrow(&self) -> bool {
        self.meta_size::<true>() == TUPLE_SIZE && self.algorithm.is_narrow()
    }

    /// The length of a block's data.
    #[inline]
    pub(crate) fn interval(&self) -> NonZeroUsize {
        self.interval.into()
    }

    #[inline(always)]
    pub(crate) fn meta_size<const WIDE: bool>(&self) -> usize {
        if WIDE {
            self.meta_size.into()
        } else {
            TUPLE_SIZE
        }
    }

    #[inline(always)]
    pub(crate) fn tuple_size<const WIDE: bool>(&self) -> usize {
        if WIDE {
            self.tuple_size.into()
        } else {
            TUPLE_SIZE
        }
    }

    #[inline(always)]
    fn guard_bits<const WIDE: bool>(&self) -> u8 {
        if WIDE {
            self.shape.bits(Field::Guard)
        } else {
            NARROW_GUARD_BITS
        }
    }

    /// How many extra bytes there are.
    #[inline(always)]
    pub(crate) fn extra<const WIDE: bool>(&self) -> usize {
        (self.meta_size::<WIDE>()).wrapping_sub(self.tuple_size::<WIDE>())
    }

    /// How many bytes lead the tuple: all the extra ones, or none.
    #[inline(always)]
    pub(crate) fn lead<const WIDE: bool>(&self) -> usize {
        if WIDE {
            self.lead.into()
        } else {
            0
        }
    }

    /// Where extra byte number `index` is in the metadata.
    #[inline]
    pub(crate) fn extra_offset(&self, index: usize) -> usize {
        match self.lead {
            0 => index.wrapping_add(self.tuple_size.into()),
            _ => index,
        }
    }

    /// The length of a block's data and metadata together.
    #[inline]
    pub(crate) fn stride(&self) -> NonZeroUsize {
        self.interval().saturating_add(self.meta_size.into())
    }

    /// Where `block` starts, if each block is followed by its metadata.
    #[inline]
    pub(crate) fn block_offset(&self, block: usize) -> usize {
        block.saturating_mul(self.stride().get())
    }

    #[inline]
    pub(crate) fn checks_guard(&self) -> bool {
        self.checks_guard
    }

    #[inline]
    pub(crate) fn start_guard(&self) -> RunningGuard {
        RunningGuard::new(self.algorithm, self.empty_guard)
    }

    /// The correct tuple for `block`, which has this `guard`.
    #[inline(always)]
    pub(crate) fn tuple<const WIDE: bool>(&self, block: usize, guard: u64) -> Tuple {
        let tags = self.first.counted(self.counter, block as u64);
        tags.guarded(guard, self.guard_bits::<WIDE>()).cut::<WIDE>()
    }

    /// A tuple that fails any check of `block`, which has this `guard`.
    pub(crate) fn spoilt_tuple(&self, block: usize, guard: u64) -> Tuple {
        match self.shape.is_t10() {
            true => self.spoilt_in(Shape::T10, block, guard),
            false => self.spoilt_in(self.shape, block, guard),
        }
    }

    #[inline(always)]
    fn spoilt_in(&self, shape: Shape, block: usize, guard: u64) -> Tuple {
        let right = self.first.counted(self.counter, block as u64);
        let app_tag = match shape.get(right, Field::AppTag) {
            // All ones would be an escape. Of the two stand-ins, one differs in a compared bit.
            0 if shape.get(self.checked, Field::AppTag) & SPOILER != 0 => SPOILER,
            0 => !SPOILER,
            tag => !tag,
        };
        let (storage_tag, ref_tag) = (
            shape.get(right, Field::StorageTag),
            shape.get(right, Field::RefTag),
        );
        shape.tuple([guard ^ SPOILER, app_tag, !storage_tag, !ref_tag])
    }

    /// Checks the tuple that came with `block`, which has this `guard`. Returns if it passes.
    #[inline(always)]
    pub(crate) fn check<const WIDE: bool>(
        &self,
        block: usize,
        guard: u64,
        actual: Tuple,
        outcome: &mut Outcome,
    ) -> bool {
        let (actual, exempt) = (actual.cut::<WIDE>(), self.exempt.cut::<WIDE>());
        if self.has_exemption && actual.masked(exempt) == exempt {
            return true;
        }

        outcome.record_checked();
        let expected = self.tuple::<WIDE>(block, guard);
        if expected.difference(actual).masked(self.checked) != Tuple::NONE {
            self.report(block, expected, actual, outcome);
            return false;
        }
        true
    }

    #[cold]
    fn report(&self, block: usize, expected: Tuple, actual: Tuple, outcome: &mut Outcome) {
        let wrong = expected.difference(actual).masked(self.checked);
        let is_wrong = |&field: &Field| self.shape.get(wrong, field) != 0;
        let field = Field::ALL.into_iter().find(is_wrong);
        let field = field.unwrap_or(Field::RefTag);
        outcome.record_error(BadBlock {
            field,
            expected: self.shape.get(expected, field),
            actual: self.shape.get(actual, field),
            offset: self.block_offset(block) as u64,
        });
    }

    /// The error for a `block` that did not arrive in one piece.
    #[inline]
    pub(crate) fn torn(&self, block: usize) -> BadBlock {
        BadBlock {
            field: Field::Guard,
            expected: 0,
            actual: 0,
            offset: self.block_offset(block) as u64,
        }
    }
}
