// SPDX-License-Identifier: GPL-2.0

//! Moves payloads from and to memory that has no signature.

use super::{list::List, offload::Blocks};
use crate::vector::{self, Registers};
use pi::{
    vector::{Span, Spans, Unit},
    Memory,
};
use verbs::{Data, Room};

/// The fewest bytes for which it pays to claim the vector registers.
const WORTH_A_UNIT: usize = 1024;

/// A way to fill a payload from plain memory that does more than copy. It gets a unit, the payload's
/// number, and its bytes up to the next gap. It returns false to leave the copy to its caller. It
/// is called only where there is a unit, and must not sleep.
///
/// Being `Send`, it cannot reach the queues, and end the loan of what it copies.
pub trait Copier: FnMut(Unit<'_>, usize, &mut [u8], &Span<'_>) -> bool + Send {}

impl<T: FnMut(Unit<'_>, usize, &mut [u8], &Span<'_>) -> bool + Send> Copier for T {}

#[inline(always)]
fn registers_for(len: usize) -> Option<Registers> {
    (len >= WORTH_A_UNIT).then(vector::registers)?
}

#[inline(always)]
pub(super) fn fill(
    room: &mut Room<'_, '_>,
    (mut list, offset): (List<'_>, usize),
    mut copier: impl Copier,
) -> Option<Blocks> {
    Registers::claim(
        registers_for(room.len()),
        #[inline(always)]
        |unit| {
            room.try_each(
                #[inline(always)]
                |number, skipped, payload| {
                    let offset = offset.wrapping_add(skipped);
                    if let Some(unit) = unit {
                        let span = list.span(offset).ok()?.truncated(payload.len());
                        if copier(unit, number, payload, &span)
                            || unit.read(payload, &span).is_some()
                        {
                            return Some(());
                        }
                    }
                    list.read(offset, payload).ok()
                },
            )
        },
    )?;
    Some(Blocks::Good)
}

#[inline(always)]
pub(super) fn store(data: &Data<'_>, (mut list, offset): (List<'_>, usize)) -> Option<Blocks> {
    Registers::claim(
        registers_for(data.len()),
        #[inline(always)]
        |unit| {
            data.try_each(
                #[inline(always)]
                |skipped, payload| {
                    let offset = offset.wrapping_add(skipped);
                    unit.and_then(|unit| unit.write(&list.span(offset).ok()?, payload))
                        .or_else(|| list.write(offset, payload).ok())
                },
            )
        },
    )?;
    Some(Blocks::Good)
}
