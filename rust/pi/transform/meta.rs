// SPDX-License-Identifier: GPL-2.0

//! Metadata that is more than a tuple, or that packets split.
//!
//! Extra bytes stream through like data, so none are buffered. They join the guard of each domain
//! in which they lead the tuple.

use super::{
    block::Block,
    cursor::Cursor,
    lists::{split, split_mut, Lists},
};
use crate::{
    guard::{Algorithm, Crcs, RunningGuard},
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::Rules,
    signature::Protection,
    tuple::{Tuple, LONGEST},
};

const MOST_EXTRA: usize = Protection::MAX_META_SIZE as usize;
static ZEROS: [u8; MOST_EXTRA] = [0; MOST_EXTRA];

/// A part of a block's metadata, and how many of its bytes are behind us.
enum Part {
    Extra(usize),
    Tuple(usize),
}

/// The part of the metadata that has `offset`, and how much of that is left.
#[inline]
fn part_at(rules: &Rules, offset: usize) -> (Part, usize) {
    let (lead, size) = (rules.lead::<true>(), rules.tuple_size::<true>());
    match offset.checked_sub(lead) {
        None => (Part::Extra(offset), lead.wrapping_sub(offset)),
        Some(done) if done < size => (Part::Tuple(done), size.wrapping_sub(done)),
        Some(done) => {
            let left = rules.meta_size::<true>().wrapping_sub(offset);
            (Part::Extra(done.wrapping_sub(size)), left)
        }
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, true> {
    /// Sends what fits of the wire block's metadata, and returns how much that is.
    #[cold]
    #[inline(never)]
    pub(super) fn send_meta(
        mut self,
        cursor: &mut Cursor,
        wire: &Rules,
        mut dst: &mut [u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        let (start, size) = (cursor.meta_offset, wire.meta_size::<true>());
        while cursor.meta_offset < size {
            if dst.is_empty() {
                return Ok(cursor.meta_offset.wrapping_sub(start));
            }
            let (part, left) = part_at(wire, cursor.meta_offset);
            let piece;
            (piece, dst) = split_mut(dst, left);
            match part {
                Part::Extra(done) => self.send_extra(cursor, wire, done, piece)?,
                Part::Tuple(done) => {
                    // Made once, so that its parts fit together even if memory changes.
                    if done == 0 {
                        cursor.wire.tuple = self.late_wire_tuple(cursor, wire)?;
                    }
                    let bytes: [u8; LONGEST] = cursor.wire.tuple.to_bytes();
                    copy(piece, split(&bytes, done).1);
                }
            }
            cursor.meta_offset = cursor.meta_offset.wrapping_add(piece.len());
        }

        // The call that sends the last part reports on the block.
        if let (Some(_), Some(mem)) = (self.layout.pairing, &self.layout.mem) {
            cursor.mem.check::<true>(mem, outcome);
        }
        cursor.meta_offset = 0;
        self.close_sent(cursor, wire, outcome);
        Ok(size.wrapping_sub(start))
    }

    /// The wire block's tuple, now that whatever leads it has been sent.
    fn late_wire_tuple(&mut self, cursor: &mut Cursor, wire: &Rules) -> Result<Tuple, Fault> {
        if let (true, Some(mem)) = (self.layout.shares_lead(), &self.layout.mem) {
            cursor.mem.tuple = self.read_tuple(mem, cursor.mem.index, cursor.data_offset)?;
        }
        self.wire_tuple(cursor, wire, &mut Outcome::default())
    }

    /// Fills `dst` with the wire block's extra bytes, of which `done` have been sent.
    fn send_extra(
        &mut self,
        cursor: &mut Cursor,
        wire: &Rules,
        done: usize,
        dst: &mut [u8],
    ) -> Result<(), Fault> {
        match self.layout.extra_source() {
            Some(mem) => {
                let place = self.place(mem, cursor.mem.index, cursor.data_offset);
                self.read_meta(place.wrapping_add(mem.extra_offset(done)), dst)?;
            }
            None => dst.fill(0),
        }
        if self.layout.shares_lead() {
            cursor.mem.guard.update(self.crc, dst);
        }
        if wire.lead::<true>() != 0 {
            cursor.wire.guard.update(self.crc, dst);
        }
        Ok(())
    }

    /// Takes what `src` has of the wire block's metadata, and returns how much that is.
    #[cold]
    #[inline(never)]
    pub(super) fn receive_meta(
        mut self,
        cursor: &mut Cursor,
        wire: &Rules,
        mut src: &[u8],
    ) -> Result<usize, Fault> {
        let start = cursor.meta_offset;
        while cursor.meta_offset < wire.meta_size::<true>() && !src.is_empty() {
            let (part, left) = part_at(wire, cursor.meta_offset);
            let piece;
            (piece, src) = split(src, left);
            match part {
                Part::Extra(done) => self.receive_extra(cursor, wire, done, piece)?,
                Part::Tuple(done) => {
                    let mut bytes: [u8; LONGEST] = cursor.wire.tuple.to_bytes();
                    copy(split_mut(&mut bytes, done).1, piece);
                    cursor.wire.tuple = Tuple::from_bytes(bytes);
                }
            }
            cursor.meta_offset = cursor.meta_offset.wrapping_add(piece.len());
        }
        Ok(cursor.meta_offset.wrapping_sub(start))
    }

    /// Takes `src` as the wire block's extra bytes, of which `done` have been received.
    fn receive_extra(
        &mut self,
        cursor: &mut Cursor,
        wire: &Rules,
        done: usize,
        src: &[u8],
    ) -> Result<(), Fault> {
        if wire.lead::<true>() != 0 {
            cursor.wire.guard.update(self.crc, src);
        }
        match self.layout.extra_source() {
            Some(mem) => self.store_extra(cursor, mem, done, src),
            None => Ok(()),
        }
    }

    /// Gives the full memory block zeros as its extra bytes, unless it gets the wire's.
    #[inline(never)]
    pub(super) fn clear_extra(mut self, cursor: &mut Cursor, mem: &Rules) -> Result<(), Fault> {
        match self.layout.extra_source() {
            Some(_) => Ok(()),
            None => self.store_extra(cursor, mem, 0, split(&ZEROS, mem.extra::<true>()).0),
        }
    }

    fn store_extra(
        &mut self,
        cursor: &mut Cursor,
        mem: &Rules,
        done: usize,
        src: &[u8],
    ) -> Result<(), Fault> {
        if mem.lead::<true>() != 0 {
            cursor.mem.guard.update(self.crc, src);
        }
        let place = self.place(mem, cursor.mem.index, cursor.data_offset);
        self.write_meta(place.wrapping_add(mem.extra_offset(done)), src)
    }

    /// Adds the extra bytes of memory block number `index`, whose data ends at `data_end`, to
    /// `guard`.
    #[inline(never)]
    fn scan_extra(
        &mut self,
        mem: &Rules,
        index: usize,
        data_end: usize,
        guard: &mut RunningGuard,
    ) -> Result<(), Fault> {
        let mut scratch = [0; MOST_EXTRA];
        let (extra, _) = split_mut(&mut scratch, mem.extra::<true>());
        let place = self.place(mem, index, data_end);
        self.read_meta(place.wrapping_add(mem.extra_offset(0)), extra)?;
        guard.update(self.crc, extra);
        Ok(())
    }

    /// Adds the lead of the memory `block`, whose data ends at `data_end`, to its guard.
    #[inline]
    pub(super) fn scan_lead(
        mut self,
        mem: &Rules,
        block: &mut Block,
        data_end: usize,
    ) -> Result<(), Fault> {
        match block.guard.algorithm {
            Algorithm::None => Ok(()),
            _ => self.scan_extra(mem, block.index, data_end, &mut block.guard),
        }
    }

    /// Adds to `guard` what leads the tuple of block number `index` of the `output` domain.
    pub(super) fn rescan_lead(
        &mut self,
        output: &Rules,
        index: usize,
        data_end: usize,
        guard: &mut RunningGuard,
    ) -> Result<(), Fault> {
        match (output.lead::<true>(), self.layout.extra_source()) {
            (0, _) => {}
            (_, Some(mem)) => self.scan_extra(mem, index, data_end, guard)?,
            (lead, None) => guard.update(self.crc, split(&ZEROS, lead).0),
        }
        Ok(())
    }
}

/// Copies as many bytes as both have.
#[inline]
fn copy(dst: &mut [u8], src: &[u8]) {
    dst.iter_mut().zip(src).for_each(|(to, from)| *to = *from);
}
