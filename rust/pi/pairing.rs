// SPDX-License-Identifier: GPL-2.0

//! How metadata crosses between two domains whose blocks coincide.

use crate::{
    format::{ones, Field, Format},
    guard::Algorithm,
    rules::Rules,
    signature::Protection,
    tuple::Tuple,
};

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
    pub(crate) fn new(
        (mem, mem_rules): (&Protection, &mut Rules),
        (wire, wire_rules): (&Protection, &mut Rules),
        copy_mask: Option<u16>,
    ) -> Self {
        let is_copied = Field::ALL.map(|field| {
            let bits = mem_rules.shape.bits(field);
            bits == wire_rules.shape.bits(field) && agree(mem, wire, field, ones(bits))
        });
        let whole = mem_rules.shape.mask(|_| true);
        for rules in [&mut *mem_rules, &mut *wire_rules] {
            rules.copied = match copy_mask {
                Some(mask) => Tuple::from_byte_mask(mask).masked(whole),
                None => {
                    (rules.shape).tuple(is_copied.map(|copied| 0u64.wrapping_sub(copied.into())))
                }
            };
        }
        let (shape, copied) = (mem_rules.shape, mem_rules.copied);
        let extra = mem_rules.extra::<true>();
        Self {
            copies_all: copied == whole && mem.format.has_shape_of(wire.format),
            copies_guard: shape.get(copied, Field::Guard) == ones(shape.bits(Field::Guard)),
            copies_extra: extra != 0 && extra == wire_rules.extra::<true>(),
            moves_fields: copied != wire_rules.copied,
        }
    }

    /// The tuple for the output domain `to`, with each bit taken from `input` or from `generated`.
    #[inline(always)]
    pub(crate) fn merge<const WIDE: bool>(
        self,
        (from, input): (&Rules, Tuple),
        (to, generated): (&Rules, Tuple),
    ) -> Tuple {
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

/// Whether two domains have the same settings for `field`, which has these `bits` in both.
///
/// As on mlx5, `ref_remap` and the masks have no say, and nor has the seed of the guards it knows.
fn agree(a: &Protection, b: &Protection, field: Field, bits: u64) -> bool {
    match field {
        Field::Guard => {
            let ignores_seed = matches!(a.format, Format::T10Crc | Format::T10Checksum);
            Algorithm::of(a.format) == Algorithm::of(b.format)
                && (ignores_seed || a.invert_seed == b.invert_seed)
                && a.lead_len() == b.lead_len()
        }
        Field::AppTag => a.app_tag == b.app_tag,
        Field::StorageTag => (a.storage_tag ^ b.storage_tag) & bits == 0,
        Field::RefTag => (a.ref_tag ^ b.ref_tag) & bits == 0,
    }
}
