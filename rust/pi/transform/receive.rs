// SPDX-License-Identifier: GPL-2.0

//! From the wire to memory.

use super::{cursor::Cursor, lists::Lists};
use crate::{
    guard::Crcs,
    layout::Layout,
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::{Pairing, Rules},
    signature::Domain,
    tuple::{Tuple, TUPLE_SIZE},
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
        .is_some_and(|(_, block)| block.torn);
    let abandoned = cursor.incomplete_block(layout);
    *cursor = Cursor::at(layout, Domain::Wire, wire_offset);
    let entered = cursor.incomplete_block(layout);

    if let Some(error) = abandoned.filter(|_| !already_reported && abandoned != entered) {
        outcome.record_error(error);
    }
    if let Some(error) = entered {
        outcome.record_error(error);
        cursor.wire.torn = layout.wire.is_some();
        cursor.mem.torn = layout
            .mem
            .is_some_and(|format| cursor.mem.is_begun(&format));
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P> {
    /// Stores `src` as the stream at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn receive(
        &mut self,
        cursor: &mut Cursor,
        mut src: &[u8],
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        cursor.wire_offset = cursor.wire_offset.wrapping_add(src.len());
        while !src.is_empty() {
            if !cursor.wire.is_full() {
                src = self.receive_data(cursor, src, outcome)?;
            }
            if let (true, Some(format)) = (cursor.wire.is_full(), &self.layout.wire) {
                src = self.receive_tuple(cursor, format, src, outcome)?;
            }
        }
        Ok(())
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

        if let Some(format) = &self.layout.mem {
            // A good guard must not vouch for data whose own guard will never be checked.
            cursor.mem.torn |= cursor.wire.torn;
            if cursor.mem.is_full() && self.layout.pairing.is_none() {
                self.close_unpaired(cursor, format, outcome)?;
            }
        }
        Ok(rest)
    }

    /// Takes what `src` has of the wire block's tuple, and returns the rest of `src`.
    #[inline(always)]
    fn receive_tuple<'s>(
        &mut self,
        cursor: &mut Cursor,
        format: &Rules,
        src: &'s [u8],
        outcome: &mut Outcome,
    ) -> Result<&'s [u8], Fault> {
        let rest = match src.split_first_chunk().filter(|_| !cursor.splits_tuple()) {
            Some((bytes, rest)) => {
                cursor.wire.tuple = Tuple::from_bytes(*bytes);
                rest
            }
            None => {
                let part = cursor.pass_tuple(src.len());
                let (piece, rest) = split(src, part.len());
                let mut bytes = cursor.wire.tuple.to_bytes();
                let places = bytes.iter_mut().skip(part.start);
                places.zip(piece).for_each(|(to, from)| *to = *from);
                cursor.wire.tuple = Tuple::from_bytes(bytes);
                if part.end < TUPLE_SIZE {
                    return Ok(rest);
                }
                rest
            }
        };

        let passed = !cursor.wire.torn && cursor.wire.check(format, outcome);
        match (self.layout.pairing, &self.layout.mem) {
            (_, None) => {}
            (Some(pairing), Some(mem)) => {
                self.close_paired(cursor, pairing, mem, passed, outcome)?
            }
            (None, Some(mem)) => self.settle(cursor, mem, passed)?,
        }
        cursor.wire.advance(format);
        Ok(rest)
    }

    /// Stores the tuple of the memory block, whose wire block has `passed` its check or not.
    #[inline(always)]
    fn close_paired(
        &mut self,
        cursor: &mut Cursor,
        pairing: Pairing,
        format: &Rules,
        passed: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let (block, input, data_end) = (&cursor.mem, cursor.wire.tuple, cursor.data_offset);
        let tuple = if passed {
            pairing.merge(input, block.generate(format))
        } else if block.torn {
            self.reborrow()
                .spoil_from_memory(format, block.index, data_end)?
        } else {
            self.reborrow()
                .pass_on_bad_block(pairing, format, block, input, data_end)?
        };
        if !block.torn && !pairing.copies_all() {
            outcome.record_generated();
        }
        self.close(cursor, format, tuple)
    }

    /// Stores the tuple of the memory block, which is full and has no wire block of its own.
    #[inline(always)]
    fn close_unpaired(
        &mut self,
        cursor: &mut Cursor,
        format: &Rules,
        outcome: &mut Outcome,
    ) -> Result<(), Fault> {
        let (block, data_end) = (&cursor.mem, cursor.data_offset);
        let tuple = if block.torn {
            self.reborrow()
                .spoil_from_memory(format, block.index, data_end)?
        } else {
            outcome.record_generated();
            match self.layout.wire {
                None => block.generate(format),
                Some(_) => cursor.overlap.hold(block, format),
            }
        };
        self.close(cursor, format, tuple)
    }

    #[inline(always)]
    fn close(&mut self, cursor: &mut Cursor, format: &Rules, tuple: Tuple) -> Result<(), Fault> {
        self.write_tuple(cursor.mem.index, cursor.data_offset, tuple)?;
        cursor.advance_mem(self.layout, format);
        Ok(())
    }
}

/// Splits off the first `len` bytes, or all of them if there are fewer.
#[inline]
fn split(bytes: &[u8], len: usize) -> (&[u8], &[u8]) {
    bytes.split_at(len.min(bytes.len()))
}
