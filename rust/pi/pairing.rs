// SPDX-License-Identifier: GPL-2.0

//! How metadata crosses between two domains whose blocks coincide.

use crate::{
    format::{ones, Field},
    guard::Algorithm,
    rules::Rules,
    signature::Protection,
    tuple::{Shape, Tuple},
};

type Side<'a> = (&'a Protection, &'a mut Rules);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pairing {
    /// The output's tuple is the input's, whole.
    pub(crate) copies_all: bool,
    /// All of the guard is copied, so the output needs none computed.
    pub(crate) copies_guard: bool,
    /// There are extra bytes, and they are copied.
    pub(crate) copies_extra: bool,
    /// A copied field is not in the same place in both tuples.
    moves_fields: bool,
}

impl Pairing {
    /// Pairs two domains with equal block sizes, and tells their rules what is copied.
    #[inline(always)]
    pub(crate) fn new(mem: Side<'_>, wire: Side<'_>, copy_mask: Option<u16>) -> Self {
        match [mem.1.shape, wire.1.shape] {
            [a, b] if a.is_t10() && b.is_t10() => {
                Self::with_shapes(mem, wire, [Shape::T10; 2], copy_mask)
            }
            shapes => Self::with_shapes(mem, wire, shapes, copy_mask),
        }
    }

    #[inline(always)]
    fn with_shapes(
        (mem, mem_rules): Side<'_>,
        (wire, wire_rules): Side<'_>,
        [shape, wire_shape]: [Shape; 2],
        copy_mask: Option<u16>,
    ) -> Self {
        let whole = shape.mask([true; 4]);
        let (copied, wire_copied) = match copy_mask {
            Some(mask) => {
                let bytes = Tuple::from_byte_mask(mask).masked(whole);
                (bytes, bytes)
            }
            None => {
                let bits = |field| shape.bits(field);
                let fits = |field| bits(field) == wire_shape.bits(field);
                let agree = |field, a: u64, b: u64| fits(field) && (a ^ b) & ones(bits(field)) == 0;
                // As on mlx5, `ref_remap` and the masks have no say.
                let fields = [
                    have_one_guard(mem, wire),
                    fits(Field::AppTag) && mem.app_tag == wire.app_tag,
                    agree(Field::StorageTag, mem.storage_tag, wire.storage_tag),
                    agree(Field::RefTag, mem.ref_tag, wire.ref_tag),
                ];
                (shape.mask(fields), wire_shape.mask(fields))
            }
        };
        (mem_rules.copied, wire_rules.copied) = (copied, wire_copied);
        let extra = mem_rules.extra::<true>();
        Self {
            copies_all: copied == whole && whole == wire_shape.mask([true; 4]),
            copies_guard: shape.get(copied, Field::Guard) == ones(shape.bits(Field::Guard)),
            copies_extra: extra != 0 && extra == wire_rules.extra::<true>(),
            moves_fields: copied != wire_copied,
        }
    }

    /// The tuple for block number `index` of the output domain `to`, which has this `guard`. Each
    /// bit is taken from `input` or generated.
    #[inline(always)]
    pub(crate) fn merge<const WIDE: bool>(
        self,
        (from, input): (&Rules, Tuple),
        (to, index, guard): (&Rules, usize, u64),
    ) -> Tuple {
        if WIDE && self.copies_all {
            return input;
        }
        let generated = to.tuple::<WIDE>(index, guard);
        let input = match WIDE && self.moves_fields {
            true => reshape(from, input, to),
            false => input,
        };
        generated.with(to.copied, input).cut::<WIDE>()
    }
}

#[inline(never)]
fn reshape(from: &Rules, tuple: Tuple, to: &Rules) -> Tuple {
    (to.shape).tuple(Field::ALL.map(|field| from.shape.get(tuple, field)))
}

/// Whether a guard is the same in both domains. As on mlx5, the seed has no say in those it knows.
#[inline(always)]
fn have_one_guard(a: &Protection, b: &Protection) -> bool {
    let algorithm = Algorithm::of(a.format);
    algorithm == Algorithm::of(b.format)
        && (algorithm.is_narrow() || a.invert_seed == b.invert_seed)
        && a.lead_len() == b.lead_len()
}
