// SPDX-License-Identifier: GPL-2.0

//! Runs of T10 blocks whose tuples are each in one packet, which is nearly all that storage moves.
//!
//! Each usual pair of guards has a loop of its own, which goes on from packet to packet and moves
//! the cursor only at its end.

use super::{
    cursor::Cursor,
    lists::{split, split_mut, Lists},
    run_tuples::{Tuples, CONVERT, PASS, PLAIN},
};
use crate::{
    format::TUPLE_SIZE,
    guard::{Algorithm, Crcs, Guards, RunningGuard, WholeBlocks},
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::Rules,
};
use core::mem::replace;

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Returns whether a call for `len` bytes should look for runs. One block is too few.
    #[inline(always)]
    pub(super) fn may_have_runs(&self, len: usize) -> bool {
        let wire = self.layout.wire.as_ref();
        !WIDE && !self.layout.interleaved && wire.is_some_and(|wire| len / 2 >= wire.stride().get())
    }

    /// Returns the kind of run that starts at `cursor`, if there is one.
    #[inline(always)]
    fn run_at(&self, cursor: &Cursor) -> Option<u8> {
        use Algorithm::{Crc16, IpChecksum};

        let layout = self.layout;
        let is_torn = cursor.wire.guard.torn || cursor.mem.guard.torn;
        if cursor.meta_offset != 0 || is_torn {
            return None;
        }
        match (
            layout.pairing,
            cursor.mem.guard.algorithm,
            cursor.wire.guard.algorithm,
        ) {
            (None, _, Crc16) if layout.mem.is_none() => Some(PLAIN),
            (Some(_), IpChecksum, Crc16) => Some(CONVERT),
            (Some(pairing), Crc16, _) | (Some(pairing), _, Crc16) if pairing.copies_all => {
                Some(PASS)
            }
            _ => None,
        }
    }

    /// Sends the run at `cursor` into `dst` and the later `parts`. Returns what is left of the last
    /// that it has begun.
    #[inline(always)]
    pub(super) fn send_run<'d>(
        &mut self,
        cursor: &mut Cursor,
        (dst, parts): (&'d mut [u8], &mut impl Iterator<Item = &'d mut [u8]>),
        outcome: &mut Outcome,
    ) -> Result<&'d mut [u8], Fault> {
        let (kind, lists) = (self.run_at(cursor), self.reborrow());
        match kind {
            None => Ok(dst),
            Some(PLAIN) => lists.send_blocks::<PLAIN>(cursor, dst, parts, outcome),
            Some(PASS) => lists.send_blocks::<PASS>(cursor, dst, parts, outcome),
            Some(_) => lists.send_blocks::<CONVERT>(cursor, dst, parts, outcome),
        }
    }

    /// The same for storing it.
    #[inline(always)]
    pub(super) fn receive_run<'s>(
        &mut self,
        cursor: &mut Cursor,
        (src, parts): (&'s [u8], &mut impl Iterator<Item = &'s [u8]>),
        outcome: &mut Outcome,
    ) -> Result<&'s [u8], Fault> {
        let (kind, lists) = (self.run_at(cursor), self.reborrow());
        match kind {
            None => Ok(src),
            Some(PLAIN) => lists.receive_blocks::<PLAIN>(cursor, src, parts, outcome),
            Some(PASS) => lists.receive_blocks::<PASS>(cursor, src, parts, outcome),
            Some(_) => lists.receive_blocks::<CONVERT>(cursor, src, parts, outcome),
        }
    }
}

/// What moves of a [`Cursor`] during a run.
struct Place {
    index: usize,
    /// How many data bytes of that block are still to come.
    room: usize,
    data_offset: usize,
    mem: RunningGuard,
    wire: RunningGuard,
}

impl Place {
    /// The guards must have these algorithms, which are given so that they are constants.
    #[inline(always)]
    fn new(cursor: &Cursor, [mem, wire]: [Algorithm; 2]) -> Self {
        Self {
            index: cursor.wire.index,
            room: cursor.wire.room,
            data_offset: cursor.data_offset,
            mem: cursor.mem.guard.known_as(mem),
            wire: cursor.wire.guard.known_as(wire),
        }
    }

    /// Moves past `len` bytes of data, and returns their offset and guards.
    #[inline(always)]
    fn pass<'a>(&'a mut self, crc: &'a dyn Crcs, len: usize) -> (usize, Guards<'a>) {
        let offset = self.data_offset;
        (self.data_offset, self.room) = (offset.wrapping_add(len), self.room.wrapping_sub(len));
        (
            offset,
            Guards::in_loop(crc, (&mut self.mem, &mut self.wire)),
        )
    }

    /// Describes the blocks from here on. This must be the start of one.
    #[inline(always)]
    fn whole_blocks(&self) -> WholeBlocks {
        WholeBlocks {
            len: self.room,
            empty: [self.mem, self.wire],
        }
    }

    #[inline(always)]
    fn next_block(&mut self, [mem, wire]: [&Rules; 2]) {
        (self.index, self.room) = (self.index.wrapping_add(1), wire.interval().get());
        self.mem.restart(mem.empty_guard);
        self.wire.restart(wire.empty_guard);
    }

    /// Brings `cursor` here, and returns how many blocks it has passed.
    #[inline(always)]
    fn leave<const KIND: u8>(&self, cursor: &mut Cursor) -> u64 {
        let count = self.index.wrapping_sub(cursor.wire.index);
        cursor.data_offset = self.data_offset;
        (cursor.wire.index, cursor.wire.room) = (self.index, self.room);
        cursor.wire.guard.resume(self.wire.progress());
        if KIND != PLAIN {
            (cursor.mem.index, cursor.mem.room) = (self.index, self.room);
            cursor.mem.guard.resume(self.mem.progress());
        }
        count as u64
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, false> {
    #[inline(never)]
    fn send_blocks<'d, const KIND: u8>(
        self,
        cursor: &mut Cursor,
        mut dst: &'d mut [u8],
        parts: &mut impl Iterator<Item = &'d mut [u8]>,
        outcome: &mut Outcome,
    ) -> Result<&'d mut [u8], Fault> {
        let mut tuples = Tuples::<P, KIND>::new(self.layout, self.prot, outcome)?;
        let algorithms = match KIND {
            PLAIN => [Algorithm::None, Algorithm::Crc16],
            PASS => [Algorithm::Crc16, Algorithm::None],
            _ => [Algorithm::IpChecksum, Algorithm::Crc16],
        };
        let mut at = Place::new(cursor, algorithms);
        loop {
            let data;
            (data, dst) = split_mut(dst, at.room);
            if !data.is_empty() {
                let (offset, guards) = at.pass(self.crc, data.len());
                self.data.read_guarded(offset, data, guards)?;
            }
            if dst.len() < TUPLE_SIZE {
                match dst.is_empty().then(|| parts.next()).flatten() {
                    Some(next) => dst = next,
                    None => break,
                }
                continue;
            }
            let bytes;
            (bytes, dst) = dst.split_first_chunk_mut().ok_or(Fault)?;
            tuples.send(at.index, [at.mem.value, at.wire.value], bytes)?;
            at.next_block([tuples.mem, tuples.wire]);
            let blocks = at.whole_blocks();
            dst = self.data.read_blocks(
                &mut at.data_offset,
                dst,
                blocks,
                #[inline(always)]
                |guards, bytes| tuples.send(count_on(&mut at.index), guards, bytes),
            )?;
        }
        // Elsewhere a tuple is read as its block fills.
        if KIND != PLAIN && at.room == 0 {
            cursor.mem.tuple = tuples.given(at.index)?;
        }
        let count = at.leave::<KIND>(cursor);
        if KIND != PASS {
            outcome.generated = outcome.generated.wrapping_add(count);
        }
        Ok(dst)
    }

    #[inline(never)]
    fn receive_blocks<'s, const KIND: u8>(
        self,
        cursor: &mut Cursor,
        mut src: &'s [u8],
        parts: &mut impl Iterator<Item = &'s [u8]>,
        outcome: &mut Outcome,
    ) -> Result<&'s [u8], Fault> {
        let mut tuples = Tuples::<P, KIND>::new(self.layout, self.prot, outcome)?;
        let algorithms = match KIND {
            CONVERT => [Algorithm::IpChecksum, Algorithm::Crc16],
            _ => [Algorithm::None, Algorithm::Crc16],
        };
        let mut at = Place::new(cursor, algorithms);
        loop {
            let data;
            (data, src) = split(src, at.room);
            if !data.is_empty() {
                let (offset, guards) = at.pass(self.crc, data.len());
                self.data.write_guarded(offset, data, guards)?;
            }
            let Some((bytes, rest)) = src.split_first_chunk() else {
                match src.is_empty().then(|| parts.next()).flatten() {
                    Some(next) => src = next,
                    None => break,
                }
                continue;
            };
            tuples.receive(at.index, [at.mem.value, at.wire.value], bytes)?;
            src = rest;
            at.next_block([tuples.mem, tuples.wire]);
            let blocks = at.whole_blocks();
            src = self.data.write_blocks(
                &mut at.data_offset,
                src,
                blocks,
                #[inline(always)]
                |guards, bytes| tuples.receive(count_on(&mut at.index), guards, bytes),
            )?;
        }
        let count = at.leave::<KIND>(cursor);
        if KIND == CONVERT {
            outcome.generated = outcome.generated.wrapping_add(count);
        }
        Ok(src)
    }
}

#[inline(always)]
fn count_on(index: &mut usize) -> usize {
    replace(index, index.wrapping_add(1))
}
