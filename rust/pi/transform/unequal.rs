// SPDX-License-Identifier: GPL-2.0

//! Unequal intervals, where an output block can end before an input block in it has been checked.
//!
//! Sending checks the rest of that input block ahead of time. Receiving stores a spoilt tuple, and
//! puts it right once the input block has passed.

use super::{cursor::Cursor, lists::Lists};
use crate::{
    guard::Crcs,
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::Rules,
    tuple::Tuple,
};
use core::mem::take;

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Applies the check of the received wire block to the memory blocks that overlap it.
    #[inline(always)]
    pub(super) fn settle(
        &mut self,
        cursor: &mut Cursor,
        mem: &Rules,
        passed: bool,
    ) -> Result<(), Fault> {
        let held = usize::from(take(&mut cursor.overlap.held));
        if !passed {
            cursor.mem.guard.torn |= cursor.wire.guard.torn && cursor.mem.is_begun(mem);
            // A torn block is spoilt anyway, and does not pass through `hold`.
            cursor.overlap.tainted = cursor.mem.is_begun(mem) && !cursor.mem.guard.torn;
        } else if held != 0 {
            self.reborrow::<WIDE>().release(cursor, mem, held)?;
        }
        Ok(())
    }

    /// Gives the latest `held` memory blocks their good tuples.
    #[inline(never)]
    fn release(mut self, cursor: &Cursor, mem: &Rules, held: usize) -> Result<(), Fault> {
        let blocks = cursor.mem.index.saturating_sub(held)..cursor.mem.index;
        for (index, &guard) in blocks.zip(&cursor.overlap.guards) {
            let start = self.layout.block_start(mem, index);
            let data_end = start.saturating_add(mem.interval().get());
            self.write_tuple(mem, index, data_end, mem.tuple::<WIDE>(index, guard))?;
        }
        Ok(())
    }

    /// The tuple to send for the wire block, which is full. It is asked for just once.
    #[inline(never)]
    pub(super) fn unpaired_wire_tuple(
        mut self,
        cursor: &mut Cursor,
        mem: &Rules,
        wire: &Rules,
    ) -> Result<Tuple, Fault> {
        if cursor.mem.is_begun(mem) {
            if cursor.overlap.forecast.is_none() {
                cursor.overlap.forecast = Some(self.check_ahead(cursor, mem, wire)?);
            }
            // The forecast holds only for the bytes that it saw, and memory may have changed.
            let seen = cursor.overlap.guards.get(cursor.mem.room / wire.interval());
            let is_unchanged = !mem.checks_guard() || seen == Some(&cursor.mem.guard.value);
            cursor.overlap.tainted |= !(cursor.overlap.forecast == Some(true) && is_unchanged);
        }
        Ok(match take(&mut cursor.overlap.tainted) {
            true => cursor.wire.spoil(wire),
            false => cursor.wire.generate::<WIDE>(wire),
        })
    }

    /// Returns if the memory block, in which a wire block ends at `cursor`, is going to pass.
    fn check_ahead(
        &mut self,
        cursor: &mut Cursor,
        mem: &Rules,
        wire: &Rules,
    ) -> Result<bool, Fault> {
        let mut block = cursor.mem;
        let data_end = cursor.data_offset.saturating_add(block.room);
        while !block.is_full() {
            if let Some(seen) = cursor.overlap.guards.get_mut(block.room / wire.interval()) {
                *seen = block.guard.value;
            }
            let len = block.room.min(wire.interval().get());
            if mem.checks_guard() {
                self.scan(data_end.saturating_sub(block.room), len, &mut block.guard)?;
            }
            block.room = block.room.saturating_sub(len);
        }
        if mem.lead::<WIDE>() != 0 {
            self.wide().scan_lead(mem, &mut block, data_end)?;
        }
        block.tuple = self.read_tuple(mem, block.index, data_end)?;
        // The call that sends the block's last byte reports on it.
        Ok(block.check::<WIDE>(mem, &mut Outcome::default()))
    }
}
