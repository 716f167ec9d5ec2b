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
    rules::{Pairing, Rules},
    signature::Domain,
    tuple::{Tuple, TUPLE_SIZE},
};

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P> {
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
            self.send(cursor, piece, &mut Outcome::default())?;
        }
        Ok(())
    }

    /// Fills `dst` with the stream at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        cursor: &mut Cursor,
        mut dst: &mut [u8],
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        cursor.wire_offset = cursor.wire_offset.wrapping_add(dst.len());
        while !dst.is_empty() {
            if !cursor.wire.is_full() {
                dst = self.send_data(cursor, dst, outcome)?;
            }
            if let (true, Some(format)) = (cursor.wire.is_full(), &self.layout.wire) {
                dst = self.send_tuple(cursor, format, dst, outcome)?;
            }
        }
        Ok(())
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

        if let (true, Some(format)) = (cursor.mem.is_full(), &layout.mem) {
            cursor.mem.tuple = self.read_tuple(cursor.mem.index, cursor.data_offset)?;
            if layout.pairing.is_none() {
                cursor.overlap.close_sent(cursor.mem.check(format, outcome));
                cursor.advance_mem(layout, format);
            }
        }
        Ok(rest)
    }

    /// Sends what fits of the wire block's tuple, and returns the rest of `dst`.
    #[inline(always)]
    fn send_tuple<'d>(
        &mut self,
        cursor: &mut Cursor,
        format: &Rules,
        dst: &'d mut [u8],
        outcome: &mut Outcome,
    ) -> Result<&'d mut [u8], Fault> {
        if dst.len() < TUPLE_SIZE || cursor.splits_tuple() {
            let len = self.reborrow().send_part(cursor, format, dst, outcome)?;
            return Ok(split_mut(dst, len).1);
        }
        let (piece, rest) = split_mut(dst, TUPLE_SIZE);
        piece.copy_from_slice(&self.wire_tuple(cursor, format, outcome)?.to_bytes());
        self.close_sent(cursor, format, outcome);
        Ok(rest)
    }

    /// Sends what fits of a tuple that packets split, and returns how much that is.
    #[cold]
    #[inline(never)]
    fn send_part(
        mut self,
        cursor: &mut Cursor,
        format: &Rules,
        dst: &mut [u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        // Made once, so that its parts fit together even if memory changes between them.
        if !cursor.splits_tuple() && !dst.is_empty() {
            cursor.wire.tuple = self.wire_tuple(cursor, format, &mut Outcome::default())?;
        }
        let part = cursor.pass_tuple(dst.len());
        let bytes = cursor.wire.tuple.to_bytes().into_iter().skip(part.start);
        dst.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
        if part.end == TUPLE_SIZE {
            // The call that sends the last part reports on the block.
            if let (Some(_), Some(mem)) = (self.layout.pairing, &self.layout.mem) {
                cursor.mem.check(mem, outcome);
            }
            self.close_sent(cursor, format, outcome);
        }
        Ok(part.len())
    }

    /// Moves past the wire block, whose tuple has been sent.
    #[inline(always)]
    fn close_sent(&self, cursor: &mut Cursor, format: &Rules, outcome: &mut Outcome) {
        let layout = self.layout;
        if let (Some(_), Some(format)) = (layout.pairing, &layout.mem) {
            cursor.advance_mem(layout, format);
        }
        if !layout.pairing.is_some_and(Pairing::copies_all) {
            outcome.record_generated();
        }
        cursor.wire.advance(format);
    }

    /// The tuple of the wire block, which is full. Checks the memory block if the two are paired.
    #[inline(always)]
    fn wire_tuple(
        &mut self,
        cursor: &mut Cursor,
        format: &Rules,
        outcome: &mut Outcome,
    ) -> Result<Tuple, Fault> {
        match (self.layout.pairing, &self.layout.mem) {
            (_, None) => Ok(cursor.wire.generate(format)),
            (Some(pairing), Some(mem)) => {
                if cursor.mem.check(mem, outcome) {
                    return Ok(pairing.merge(cursor.mem.tuple, cursor.wire.generate(format)));
                }
                let (block, input) = (&cursor.wire, cursor.mem.tuple);
                self.reborrow()
                    .pass_on_bad_block(pairing, format, block, input, cursor.data_offset)
            }
            (None, Some(mem)) => self.reborrow().unpaired_wire_tuple(cursor, mem, format),
        }
    }
}

/// Where the first memory block that overlaps the wire block at `wire_offset` starts on the wire.
/// If only one domain has blocks, it is where the one at `wire_offset` starts.
fn rewind(layout: &Layout, wire_offset: usize) -> usize {
    let target = Cursor::at(layout, Domain::Mem, wire_offset);
    let start = (target.blocks(layout).next())
        .map_or(wire_offset, |(format, block)| block.payload_offset(format));
    let within = layout.mem.map_or(0, |mem| start % mem.interval());
    let payload_offset = start.saturating_sub(within);
    layout.wire.map_or(payload_offset, |wire| {
        wire.block_offset(payload_offset / wire.interval())
            .saturating_add(payload_offset % wire.interval())
    })
}
