// SPDX-License-Identifier: GPL-2.0

//! Runs of whole T10 blocks, which is nearly all that storage moves.
//!
//! Such a block leaves nothing behind for the next, so the cursor moves once for all of them. Each
//! usual pair of guards has a loop of its own, small enough to stay in registers.

use super::{cursor::Cursor, lists::Lists};
use crate::{
    format::TUPLE_SIZE,
    guard::{Algorithm, Crcs, Guards, RunningGuard},
    memory::{Fault, Memory},
    outcome::Outcome,
    rules::Rules,
    tuple::Tuple,
};

/// Memory has no tuples, and the wire has a CRC.
const PLAIN: u8 = 0;
/// Each tuple is checked by its CRC, and copied.
const PASS: u8 = 1;
/// Memory has an IP checksum, and the wire a CRC.
const CONVERT: u8 = 2;

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Returns the kind of run that the next `len` bytes start with, if there is one.
    #[inline(always)]
    fn run_at(&self, cursor: &Cursor, len: usize) -> Option<u8> {
        use Algorithm::{Crc16, IpChecksum};

        let (layout, wire) = (self.layout, self.layout.wire.as_ref()?);
        // One block does not pay for the call.
        if WIDE || len / 2 < wire.stride().get() || cursor.wire.is_begun(wire) || layout.interleaved
        {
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

    /// Sends the run at `cursor` as far as it fits, and returns its length, which may be 0.
    #[inline(always)]
    pub(super) fn send_run(
        &mut self,
        cursor: &mut Cursor,
        dst: &mut [u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        match self.run_at(cursor, dst.len()) {
            None => Ok(0),
            Some(PLAIN) => self.reborrow().send_blocks::<PLAIN>(cursor, dst, outcome),
            Some(PASS) => self.reborrow().send_blocks::<PASS>(cursor, dst, outcome),
            Some(_) => self.reborrow().send_blocks::<CONVERT>(cursor, dst, outcome),
        }
    }

    /// The same for storing it.
    #[inline(always)]
    pub(super) fn receive_run(
        &mut self,
        cursor: &mut Cursor,
        src: &[u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        match self.run_at(cursor, src.len()) {
            None => Ok(0),
            Some(PLAIN) => self
                .reborrow()
                .receive_blocks::<PLAIN>(cursor, src, outcome),
            Some(PASS) => self.reborrow().receive_blocks::<PASS>(cursor, src, outcome),
            Some(_) => self
                .reborrow()
                .receive_blocks::<CONVERT>(cursor, src, outcome),
        }
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, false> {
    #[inline(never)]
    fn send_blocks<const KIND: u8>(
        self,
        cursor: &mut Cursor,
        mut dst: &mut [u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        let wire = self.layout.wire.as_ref().ok_or(Fault)?;
        let mem = self.layout.mem.as_ref().unwrap_or(wire);
        let (mut index, len) = (cursor.wire.index, wire.interval().get());
        while let Some((data, (bytes, rest))) = (dst.split_at_mut_checked(len))
            .and_then(|(data, rest)| Some((data, rest.split_first_chunk_mut::<TUPLE_SIZE>()?)))
        {
            let (mut input, mut output) = match KIND {
                PLAIN => (RunningGuard::UNWANTED, crc_of(wire)),
                PASS => (crc_of(mem), RunningGuard::UNWANTED),
                _ => (checksum_of(mem), crc_of(wire)),
            };
            let guards = Guards::narrow(self.crc, (&mut input, &mut output));
            (self.data).read_guarded(index.wrapping_mul(len), data, guards)?;
            let tuple = if KIND == PLAIN {
                wire.tuple::<false>(index, output.value)
            } else {
                let mut given = [0; TUPLE_SIZE];
                (self.prot).read(index.wrapping_mul(TUPLE_SIZE), &mut given)?;
                let given = Tuple::from_bytes(given);
                let guards = [input.value, output.value];
                self.pass_on::<KIND>([mem, wire], index, given, guards, outcome)
            };
            *bytes = tuple.to_bytes();
            (index, dst) = (index.wrapping_add(1), rest);
        }
        Ok(skip::<KIND>(cursor, wire, index, KIND != PASS, outcome))
    }

    #[inline(never)]
    fn receive_blocks<const KIND: u8>(
        self,
        cursor: &mut Cursor,
        mut src: &[u8],
        outcome: &mut Outcome,
    ) -> Result<usize, Fault> {
        let wire = self.layout.wire.as_ref().ok_or(Fault)?;
        let mem = self.layout.mem.as_ref().unwrap_or(wire);
        let (mut index, len) = (cursor.wire.index, wire.interval().get());
        while let Some((data, (given, rest))) = (src.split_at_checked(len))
            .and_then(|(data, rest)| Some((data, rest.split_first_chunk::<TUPLE_SIZE>()?)))
        {
            let (mut input, mut output) = match KIND {
                CONVERT => (crc_of(wire), checksum_of(mem)),
                _ => (crc_of(wire), RunningGuard::UNWANTED),
            };
            let guards = Guards::narrow(self.crc, (&mut output, &mut input));
            (self.data).write_guarded(index.wrapping_mul(len), data, guards)?;
            let given = Tuple::from_bytes(*given);
            if KIND == PLAIN {
                wire.check::<false>(index, input.value, given, outcome);
            } else {
                let guards = [input.value, output.value];
                let tuple = self.pass_on::<KIND>([wire, mem], index, given, guards, outcome);
                let place = index.wrapping_mul(TUPLE_SIZE);
                self.prot.write(place, &tuple.to_bytes::<TUPLE_SIZE>())?;
            }
            (index, src) = (index.wrapping_add(1), rest);
        }
        Ok(skip::<KIND>(cursor, wire, index, KIND == CONVERT, outcome))
    }

    /// Checks the tuple that was `given` with a block, and returns that for the other domain.
    #[inline(always)]
    fn pass_on<const KIND: u8>(
        &self,
        [from, to]: [&Rules; 2],
        index: usize,
        given: Tuple,
        [input, output]: [u64; 2],
        outcome: &mut Outcome,
    ) -> Tuple {
        let has_passed = from.check::<false>(index, input, given, outcome);
        match (KIND, self.layout.pairing) {
            (CONVERT, Some(pairing)) if has_passed => {
                pairing.merge::<false>((from, given), (to, index, output))
            }
            (CONVERT, _) => to.spoilt_tuple(index, output),
            _ => given,
        }
    }
}

#[inline(always)]
fn crc_of(rules: &Rules) -> RunningGuard {
    RunningGuard::new(Algorithm::Crc16, rules.empty_guard)
}

#[inline(always)]
fn checksum_of(rules: &Rules) -> RunningGuard {
    RunningGuard::new(Algorithm::IpChecksum, rules.empty_guard)
}

/// Moves `cursor` on to block number `index`, and returns how far that is on the wire.
#[inline(always)]
fn skip<const KIND: u8>(
    cursor: &mut Cursor,
    wire: &Rules,
    index: usize,
    has_generated: bool,
    outcome: &mut Outcome,
) -> usize {
    let count = index.wrapping_sub(core::mem::replace(&mut cursor.wire.index, index));
    cursor.data_offset = cursor.wire.payload_offset(wire);
    if KIND != PLAIN {
        cursor.mem.index = index;
    }
    if has_generated {
        outcome.generated = outcome.generated.wrapping_add(count as u64);
    }
    wire.block_offset(count)
}
