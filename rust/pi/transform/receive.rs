// SPDX-License-Identifier: GPL-2.0

//! From the wire to memory.

use super::{
    cursor::Cursor,
    lists::{split, Lists},
};
use crate::{
    guard::Crcs,
    layout::Layout,
    memory::{Fault, Memory},
    outcome::Outcome,
    pairing::Pairing,
    rules::Rules,
    signature::Domain,
    tuple::{with_size, Tuple},
};

/// Brings `cursor` to `wire_offset`, and reports the blocks that the jump tears.
#[cold]
pub(super) fn jump(
    layout: &Layout,
    cursor: &mut Cursor,
    wire_offset: usize,
    outcome: &mut Outcome,
) {
    let already_reported = cursor
        .blocks(layout)
        .next()
        .is_some_and(|(_, block)| block.guard.torn);
    let abandoned = cursor.incomplete_block(layout);
    *cursor = Cursor::at(layout, Domain::Wire, wire_offset);
    let entered = cursor.incomplete_block(layout);

    if let Some(error) = abandoned.filter(|_| !already_reported && abandoned != entered) {
        outcome.record_error(error);
    }
    if let Some(error) = entered {
        outcome.record_error(error);
        cursor.wire.guard.torn = layout.wire.is_some();
        cursor.mem.guard.torn = layout
            .mem
            .as_ref()
            .is_some_and(|rules| cursor.mem.is_begun(rules));
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, true> {
    /// [`Lists::receive`] as a call, which keeps it out of the narrow loop's way.
    #[inline(never)]
    pub(super) fn receive_wide<'s>(
        mut self,
        cursor: &mut Cursor,
        parts: impl Iterator<Item = &'s [u8]>,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        self.receive(cursor, parts, false, outcome)
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Stores `parts` as the stream at `cursor`, and moves all of that on but its `wire_offset`.
    #[inline(always)]
    pub(super) fn receive<'s>(
        &mut self,
        cursor: &mut Cursor,
        mut parts: impl Iterator<Item = &'s [u8]>,
        may_have_runs: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let mut src: &'s [u8] = Default::default();
        loop {
            while src.is_empty() {
                let Some(next) = parts.next() else {
                    return Ok(());
                };
                src = next;
            }
            if may_have_runs {
                src = self.receive_run(cursor, (src, &mut parts), outcome)?;
                if src.is_empty() {
                    continue;
                }
            }
            if !cursor.wire.is_full() {
                src = self.receive_data(cursor, src, outcome)?;
            }
            if let (true, Some(rules)) = (cursor.wire.is_full(), &self.layout.wire) {
                src = self.receive_tuple(cursor, rules, src, outcome)?;
            }
        }
    }

    /// Stores data up to the next block boundary, and returns the rest of `src`.
    #[inline(always)]
    fn receive_data<'s>(
        &mut self,
        cursor: &mut Cursor,
        src: &'s [u8],
        outcome: &mut Outcome,
    ) -> Result<&'s [u8], Fault> {
        let (data, rest) = split(src, cursor.data_run(src.len()));
        self.write_data(cursor, data)?;

        if cursor.mem.is_full() && self.layout.pairing.is_none() {
            if let Some(rules) = &self.layout.mem {
                self.close_unpaired(cursor, rules, outcome)?;
            }
        }
        Ok(rest)
    }

    /// Takes what `src` has of the wire block's metadata, and returns the rest of `src`.
    #[inline(always)]
    fn receive_tuple<'s>(
        &mut self,
        cursor: &mut Cursor,
        rules: &Rules,
        src: &'s [u8],
        outcome: &mut Outcome,
    ) -> Result<&'s [u8], Fault> {
        let rest = if cursor.has_whole_tuple::<WIDE>(rules, src.len()) {
            with_size!(N = rules.tuple_size::<WIDE>(), {
                let (bytes, rest) = src.split_first_chunk::<N>().ok_or(Fault)?;
                cursor.wire.tuple.set::<WIDE>(Tuple::from_bytes(*bytes));
                rest
            })
        } else if src.is_empty() {
            return Ok(src);
        } else {
            let (_, rest) = split(src, self.wide().receive_meta(cursor, rules, src)?);
            if cursor.meta_offset < rules.meta_size::<WIDE>() {
                return Ok(rest);
            }
            cursor.meta_offset = 0;
            rest
        };

        let passed = !cursor.wire.guard.torn && cursor.wire.check::<WIDE>(rules, outcome);
        match (self.layout.pairing, &self.layout.mem) {
            (_, None) => {}
            (Some(pairing), Some(mem)) => {
                self.close_paired(cursor, pairing, [rules, mem], passed, outcome)?
            }
            (None, Some(mem)) => self.settle(cursor, mem, passed)?,
        }
        cursor.wire.advance(rules);
        Ok(rest)
    }

    /// Stores the tuple of the memory block, whose wire block has `passed` its check or not.
    #[inline(always)]
    fn close_paired(
        &mut self,
        cursor: &mut Cursor,
        pairing: Pairing,
        [wire, rules]: [&Rules; 2],
        passed: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        if rules.extra::<WIDE>() != 0 {
            self.wide().clear_extra(cursor, rules)?;
        }
        let (block, input, data_end) = (&cursor.mem, &cursor.wire, cursor.data_offset);
        let tuple = if passed {
            pairing.merge::<WIDE>((wire, input.tuple), (rules, block.index, block.guard.value))
        } else if block.guard.torn {
            self.wide()
                .spoil_from_memory(rules, block.index, data_end)?
        } else {
            self.wide()
                .pass_on_bad_block(pairing, rules, block, input, data_end)?
        };
        if !block.guard.torn && !pairing.copies_all {
            outcome.record_generated();
        }
        self.close(cursor, rules, tuple)
    }

    /// Stores the tuple of the memory block, which is full and has no wire block of its own.
    #[inline(always)]
    fn close_unpaired(
        &mut self,
        cursor: &mut Cursor,
        rules: &Rules,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        if rules.extra::<WIDE>() != 0 {
            self.wide().clear_extra(cursor, rules)?;
        }
        let (block, data_end) = (&cursor.mem, cursor.data_offset);
        // A good guard must not vouch for data whose own guard will never be checked.
        let tuple = if block.guard.torn || cursor.wire.guard.torn {
            self.wide()
                .spoil_from_memory(rules, block.index, data_end)?
        } else {
            outcome.record_generated();
            match self.layout.wire {
                None => block.generate::<WIDE>(rules),
                Some(_) => cursor.overlap.hold(block, rules),
            }
        };
        self.close(cursor, rules, tuple)
    }

    #[inline(always)]
    fn close(&mut self, cursor: &mut Cursor, rules: &Rules, tuple: Tuple) -> Result<(), Fault> {
        self.write_tuple(rules, cursor.mem.index, cursor.data_offset, tuple)?;
        cursor.advance_mem::<WIDE>(self.layout, rules);
        Ok(())
    }
}
