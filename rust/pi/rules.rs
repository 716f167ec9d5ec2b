// SPDX-License-Identifier: GPL-2.0

//! The rules of one protected domain: its block size, and how its tuples are made and checked.

use crate::{
    attrs::{Attrs, Dif},
    format::Field,
    guard::RunningGuard,
    outcome::{BadBlock, Outcome},
    refusal::Refusal,
    signature::Domain,
    tuple::{AppTag, Guard, RefTag, Tuple, TUPLE_SIZE},
};
use core::num::{NonZeroU16, NonZeroUsize};

/// The block sizes that mlx5 can encode, so that what works here also works on a card.
/// They are in ascending order.
const INTERVALS: [u16; 4] = [512, 520, 4096, 4160];
const GUARD_SEEDS: [Guard; 2] = [0, Guard::MAX];

/// The most blocks of one domain that can end within a block of the other.
pub(crate) const MOST_ENDS: usize = {
    let [shortest, .., longest] = INTERVALS;
    longest.div_ceil(shortest) as usize
};

/// The bits flipped to make a guard wrong. Some of each byte, since a check mask may select only
/// one. Not all, since in ones' complement 0x0000 and 0xffff are the same number.
const SPOILER: u16 = 0xbaad;

/// A validated [`Dif`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rules {
    dif: Dif,
    interval: NonZeroU16,
    /// The bits to compare when this is the input domain.
    checked: Tuple,
    /// A tuple that has all of these bits set is not checked.
    exempt: Option<Tuple>,
}

impl Rules {
    pub(crate) fn new(domain: Domain, dif: Dif, check_mask: u8) -> Result<Self, Refusal> {
        let interval = NonZeroU16::new(dif.interval).ok_or(Refusal::ZeroInterval(domain))?;
        if !INTERVALS.contains(&dif.interval) {
            return Err(Refusal::UnsupportedInterval(domain));
        }
        if !GUARD_SEEDS.contains(&dif.guard_seed) {
            return Err(Refusal::UnsupportedSeed(domain));
        }

        let checked = Tuple::new(Guard::MAX, dif.apptag_check_mask, RefTag::MAX)
            .masked(Tuple::from_byte_mask(check_mask));
        let exempt = match (checked, dif.app_escape, dif.ref_escape) {
            (Tuple::NONE, _, _) => Some(Tuple::NONE),
            (_, true, true) => Some(Tuple::new(0, AppTag::MAX, RefTag::MAX)),
            (_, true, false) => Some(Tuple::new(0, AppTag::MAX, 0)),
            (_, false, _) => None,
        };
        Ok(Self {
            dif,
            interval,
            checked,
            exempt,
        })
    }

    /// The length of a block's data.
    #[inline]
    pub(crate) fn interval(&self) -> NonZeroUsize {
        self.interval.into()
    }

    /// The length of a block's data and tuple together.
    pub(crate) fn stride(&self) -> NonZeroUsize {
        self.interval().saturating_add(TUPLE_SIZE)
    }

    /// Where `block` starts, if each block is followed by its tuple.
    pub(crate) fn block_offset(&self, block: usize) -> usize {
        block.saturating_mul(self.stride().get())
    }

    pub(crate) fn checks_guard(&self) -> bool {
        self.checked.guard() != 0
    }

    pub(crate) fn start_guard(&self) -> RunningGuard {
        RunningGuard::new(self.dif.guard_type, self.dif.guard_seed)
    }

    /// The correct tuple for `block`, whose data has this `guard`.
    #[inline]
    pub(crate) fn tuple(&self, block: usize, guard: Guard) -> Tuple {
        // Truncating is right, since reference tags wrap.
        let step = (block as RefTag).wrapping_mul(self.dif.ref_remap.into());
        Tuple::new(guard, self.dif.app_tag, self.dif.ref_tag.wrapping_add(step))
    }

    /// A tuple that fails any check of `block`, whose data has this `guard`.
    pub(crate) fn spoilt_tuple(&self, block: usize, guard: Guard) -> Tuple {
        let right = self.tuple(block, guard);
        let app_tag = match !right.app_tag() {
            // All ones would be an escape. Of the two stand-ins, one differs in a compared bit.
            AppTag::MAX if self.checked.app_tag() & SPOILER != 0 => SPOILER,
            AppTag::MAX => !SPOILER,
            inverted => inverted,
        };
        Tuple::new(guard ^ SPOILER, app_tag, !right.ref_tag())
    }

    /// Checks the tuple that came with `block`, whose data has this `guard`. Returns if it passes.
    #[inline]
    pub(crate) fn check(
        &self,
        block: usize,
        guard: Guard,
        actual: Tuple,
        outcome: &mut Outcome,
    ) -> bool {
        if self.exempt.is_some_and(|bits| actual.masked(bits) == bits) {
            return true;
        }

        outcome.record_checked();
        let expected = self.tuple(block, guard);
        if expected.difference(actual).masked(self.checked) != Tuple::NONE {
            self.report(block, expected, actual, outcome);
            return false;
        }
        true
    }

    #[cold]
    fn report(&self, block: usize, expected: Tuple, actual: Tuple, outcome: &mut Outcome) {
        let wrong = expected.difference(actual).masked(self.checked);
        let kind = [Field::Guard, Field::AppTag]
            .into_iter()
            .find(|&kind| field(wrong, kind) != 0)
            .unwrap_or(Field::RefTag);
        outcome.record_error(BadBlock {
            field: kind,
            expected: field(expected, kind),
            actual: field(actual, kind),
            offset: self.block_offset(block) as u64,
        });
    }

    /// The error for a `block` that did not arrive in one piece.
    pub(crate) fn torn(&self, block: usize) -> BadBlock {
        BadBlock {
            field: Field::Guard,
            expected: 0,
            actual: 0,
            offset: self.block_offset(block) as u64,
        }
    }
}

fn field(tuple: Tuple, kind: Field) -> u64 {
    match kind {
        Field::Guard => tuple.guard().into(),
        Field::AppTag => tuple.app_tag().into(),
        Field::StorageTag => 0,
        Field::RefTag => tuple.ref_tag().into(),
    }
}

/// How tuples cross between two domains whose blocks coincide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pairing {
    /// The bits of whole fields.
    copied: Tuple,
}

impl Pairing {
    /// Follows mlx5, where the seeds, `ref_remap` and the check mask have no say in what is copied.
    pub(crate) fn between(mem: &Dif, wire: &Dif) -> Option<Self> {
        let copy = |alike, field| if alike { field } else { 0 };
        let mask = copy(mem.guard_type == wire.guard_type, Attrs::CHECK_GUARD)
            | copy(mem.app_tag == wire.app_tag, Attrs::CHECK_APP_TAG)
            | copy(mem.ref_tag == wire.ref_tag, Attrs::CHECK_REF_TAG);
        Self::from_mask(mask).filter(|_| mem.interval == wire.interval)
    }

    /// Copies the fields in `mask`, unless it has only part of one.
    pub(crate) fn from_mask(mask: u8) -> Option<Self> {
        let fields = [
            Attrs::CHECK_GUARD,
            Attrs::CHECK_APP_TAG,
            Attrs::CHECK_REF_TAG,
        ];
        let is_whole = |field| mask & field == 0 || mask & field == field;
        fields.into_iter().all(is_whole).then(|| Self {
            copied: Tuple::from_byte_mask(mask),
        })
    }

    pub(crate) fn copies_guard(self) -> bool {
        self.copied.guard() != 0
    }

    #[inline]
    pub(crate) fn copies_all(self) -> bool {
        self.copied == Tuple::ALL
    }

    /// The output tuple, with each field taken from `input` or from `generated`.
    #[inline]
    pub(crate) fn merge(self, input: Tuple, generated: Tuple) -> Tuple {
        generated.with(self.copied, input)
    }
}
