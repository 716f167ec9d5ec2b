// SPDX-License-Identifier: GPL-2.0

//! From memory to the wire.

use super::{
    cursor::Cursor,
    lists::{split_mut, Lists, SCRATCH_SIZE},
};
use crate::{
    guard::Crcs,
    layout::Layout,
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::Rules,
    signature::Domain,
    tuple::{with_size, Tuple},
};
use core::iter::once;

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, true> {
    /// [`Lists::send`] as a call, which keeps it out of the narrow loop's way.
    #[inline(never)]
    pub(super) fn send_wide<'d>(
        mut self,
        cursor: &mut Cursor,
        parts: impl Iterator<Item = &'d mut [u8]>,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        self.send(cursor, parts, false, outcome)
    }

    /// Brings `cursor` to `wire_offset` by sending the start of the blocks there to nowhere.
    #[cold]
    pub(super) fn seek(mut self, cursor: &mut Cursor, wire_offset: usize) -> Result<(), Fault> {
        // With unequal intervals this may be inside an earlier wire block. That block gets a wrong
        // guard, but it closes before `wire_offset`.
        *cursor = Cursor::at(self.layout, Domain::Mem, rewind(self.layout, wire_offset));
        let mut scratch = [0; SCRATCH_SIZE];
        for offset in (cursor.wire_offset..wire_offset).step_by(SCRATCH_SIZE) {
            let (piece, _) = split_mut(&mut scratch, wire_offset.saturating_sub(offset));
            // Whichever call sends these bytes reports on them.
            self.wide()
                .send_wide(cursor, once(piece), &mut Outcome::default())?;
        }
        Ok(())
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Fills `parts` with the stream at `cursor`, and moves all of that on but its `wire_offset`.
    #[inline(always)]
    pub(super) fn send<'d>(
        &mut self,
        cursor: &mut Cursor,
        mut parts: impl Iterator<Item = &'d mut [u8]>,
        may_have_runs: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let mut dst: &'d mut [u8] = Default::default();
        loop {
            while dst.is_empty() {
                let Some(next) = parts.next() else {
                    return Ok(());
                };
                dst = next;
            }
            if may_have_runs {
                dst = self.send_run(cursor, (dst, &mut parts), outcome)?;
                if dst.is_empty() {
                    continue;
                }
            }
            if !cursor.wire.is_full() {
                dst = self.send_data(cursor, dst, outcome)?;
            }
            if let (true, Some(rules)) = (cursor.wire.is_full(), &self.layout.wire) {
                dst = self.send_tuple(cursor, rules, dst, outcome)?;
            }
        }
    }

    /// Sends data up to the next block boundary, and returns the rest of `dst`.
    #[inline(always)]
    fn send_data<'d>(
        &mut self,
        cursor: &mut Cursor,
        dst: &'d mut [u8],
        outcome: &mut Outcome,
    ) -> Result<&'d mut [u8], Fault> {
        let layout = self.layout;
        let (data, rest) = split_mut(dst, cursor.data_run(dst.len()));
        self.read_data(cursor, data)?;

        if let (true, Some(rules)) = (cursor.mem.is_full(), &layout.mem) {
            if rules.lead::<WIDE>() != 0 {
                if layout.shares_lead() {
                    // Those bytes are read once, as they are sent, and the tuple after them.
                    return Ok(rest);
                }
                (self.wide()).scan_lead(rules, &mut cursor.mem, cursor.data_offset)?;
            }
            let tuple = self.read_tuple(rules, cursor.mem.index, cursor.data_offset)?;
            cursor.mem.tuple.set::<WIDE>(tuple);
            if layout.pairing.is_none() {
                cursor
                    .overlap
                    .close_sent(cursor.mem.check::<WIDE>(rules, outcome));
                cursor.advance_mem::<WIDE>(layout, rules);
            }
        }
        Ok(rest)
    }

    /// Sends what fits of the wire block's metadata, and returns the rest of `dst`.
    #[inline(always)]
    fn send_tuple<'d>(
        &mut self,
        cursor: &mut Cursor,
        rules: &Rules,
        dst: &'d mut [u8],
        outcome: &mut Outcome,
    ) -> Result<&'d mut [u8], Fault> {
        if !cursor.has_whole_tuple::<WIDE>(rules, dst.len()) {
            if dst.is_empty() {
                return Ok(dst);
            }
            let len = self.wide().send_meta(cursor, rules, dst, outcome)?;
            return Ok(split_mut(dst, len).1);
        }
        let tuple = self.wire_tuple(cursor, rules, outcome)?;
        self.close_sent(cursor, rules, outcome);
        with_size!(N = rules.tuple_size::<WIDE>(), {
            let (piece, rest) = dst.split_first_chunk_mut::<N>().ok_or(Fault)?;
            *piece = tuple.to_bytes();
            Ok(rest)
        })
    }

    /// Moves past the wire block, whose metadata has been sent.
    #[inline(always)]
    pub(super) fn close_sent(&self, cursor: &mut Cursor, rules: &Rules, outcome: &mut Outcome) {
        let layout = self.layout;
        if let (Some(_), Some(rules)) = (layout.pairing, &layout.mem) {
            cursor.advance_mem::<WIDE>(layout, rules);
        }
        if !layout.pairing.is_some_and(|pairing| pairing.copies_all) {
            outcome.record_generated();
        }
        cursor.wire.advance(rules);
    }

    /// The tuple of the wire block, which is full. Checks the memory block if the two are paired.
    #[inline(always)]
    pub(super) fn wire_tuple(
        &mut self,
        cursor: &mut Cursor,
        rules: &Rules,
        outcome: &mut Outcome,
    ) -> Result<Tuple, Fault> {
        let tuple = match (self.layout.pairing, &self.layout.mem) {
            (_, None) => cursor.wire.generate::<WIDE>(rules),
            (Some(pairing), Some(mem)) if cursor.mem.check::<WIDE>(mem, outcome) => {
                let output = (rules, cursor.wire.index, cursor.wire.guard.value);
                pairing.merge::<WIDE>((mem, cursor.mem.tuple), output)
            }
            (Some(pairing), Some(_)) => {
                let (block, input) = (&cursor.wire, &cursor.mem);
                self.wide()
                    .pass_on_bad_block(pairing, rules, block, input, cursor.data_offset)?
            }
            (None, Some(mem)) => self
                .reborrow::<WIDE>()
                .unpaired_wire_tuple(cursor, mem, rules)?,
        };
        Ok(tuple.cut::<WIDE>())
    }
}

/// Where the first memory block that overlaps the wire block at `wire_offset` starts on the wire.
/// If only one domain has blocks, it is where the one at `wire_offset` starts.
fn rewind(layout: &Layout, wire_offset: usize) -> usize {
    let target = Cursor::at(layout, Domain::Mem, wire_offset);
    let start = (target.blocks(layout).next())
        .map_or(wire_offset, |(rules, block)| block.payload_offset(rules));
    let within = layout.mem.as_ref().map_or(0, |mem| start % mem.interval());
    let payload_offset = start.saturating_sub(within);
    layout.wire.as_ref().map_or(payload_offset, |wire| {
        wire.block_offset(payload_offset / wire.interval())
            .saturating_add(payload_offset % wire.interval())
    })
}
