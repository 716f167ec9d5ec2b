// SPDX-License-Identifier: GPL-2.0

//! Finds data and tuples in the two lists, whether protection is separate or interleaved.

use super::{block::Block, cursor::Cursor};
use crate::{
    guard::{Crcs, Guards, RunningGuard},
    layout::Layout,
    memory::{Fault, Memory},
    rules::{Pairing, Rules},
    tuple::{Tuple, TupleBytes, TUPLE_SIZE},
};

/// How much is read at a time when only its guard is wanted. It lives on a kernel stack.
pub(super) const SCRATCH_SIZE: usize = 256;

pub(super) struct Lists<'a, C, D: ?Sized, P: ?Sized> {
    pub(super) layout: &'a Layout,
    pub(super) crc: &'a C,
    pub(super) data: &'a mut D,
    pub(super) prot: &'a mut P,
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P> {
    /// Fills `dst` with the data at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn read_data(&mut self, cursor: &mut Cursor, dst: &mut [u8]) -> Result<(), Fault> {
        let offset = cursor.data_offset;
        let guards = cursor.pass_data(self.crc, dst.len());
        self.data.read_guarded(offset, dst, guards)
    }

    /// Stores `src` as the data at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn write_data(&mut self, cursor: &mut Cursor, src: &[u8]) -> Result<(), Fault> {
        let offset = cursor.data_offset;
        let guards = cursor.pass_data(self.crc, src.len());
        self.data.write_guarded(offset, src, guards)
    }

    /// Reads the tuple of memory block number `index`, whose data ends at `data_end`.
    #[inline(always)]
    pub(super) fn read_tuple(&mut self, index: usize, data_end: usize) -> Result<Tuple, Fault> {
        let mut bytes = TupleBytes::default();
        if self.layout.interleaved {
            self.data.read(data_end, &mut bytes)?;
        } else {
            self.prot.read(prot_offset(index), &mut bytes)?;
        }
        Ok(Tuple::from_bytes(bytes))
    }

    /// Stores the tuple of memory block number `index`, whose data ends at `data_end`.
    #[inline(always)]
    pub(super) fn write_tuple(
        &mut self,
        index: usize,
        data_end: usize,
        tuple: Tuple,
    ) -> Result<(), Fault> {
        if self.layout.interleaved {
            self.data.write(data_end, &tuple.to_bytes())
        } else {
            self.prot.write(prot_offset(index), &tuple.to_bytes())
        }
    }

    /// Adds the `len` bytes at `offset` in the data list to `guard`.
    pub(super) fn scan(
        &mut self,
        offset: usize,
        len: usize,
        guard: &mut RunningGuard,
    ) -> Result<(), Fault> {
        let mut scratch = [0; SCRATCH_SIZE];
        let mut no_guard = RunningGuard::UNWANTED;
        let end = offset.saturating_add(len);
        for offset in (offset..end).step_by(SCRATCH_SIZE) {
            let (piece, _) = split_mut(&mut scratch, end.saturating_sub(offset));
            let guards = Guards {
                crc: self.crc,
                mem: guard,
                wire: &mut no_guard,
            };
            self.data.read_guarded(offset, piece, guards)?;
        }
        Ok(())
    }

    /// A spoilt tuple in `format` for block number `index`, whose data ends at `data_end`.
    ///
    /// It reads the data again, as any value but a changed right guard could be right by chance.
    #[cold]
    pub(super) fn spoil_from_memory(
        mut self,
        format: &Rules,
        index: usize,
        data_end: usize,
    ) -> Result<Tuple, Fault> {
        let (mut guard, len) = (format.start_guard(), format.interval().get());
        self.scan(data_end.saturating_sub(len), len, &mut guard)?;
        Ok(format.spoilt_tuple(index, guard.value))
    }

    /// The tuple for the full output `block`, whose paired block came with `input` and is bad.
    #[cold]
    pub(super) fn pass_on_bad_block(
        self,
        pairing: Pairing,
        format: &Rules,
        block: &Block,
        input: Tuple,
        data_end: usize,
    ) -> Result<Tuple, Fault> {
        if pairing.copies_all() {
            Ok(input)
        } else if pairing.copies_guard() {
            // No guard was computed for the output.
            self.spoil_from_memory(format, block.index, data_end)
        } else {
            Ok(block.spoil(format))
        }
    }

    /// A copy for a call that is not inlined, which lets the original stay in registers.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Lists<'_, C, D, P> {
        Lists {
            layout: self.layout,
            crc: self.crc,
            data: self.data,
            prot: self.prot,
        }
    }
}

#[inline]
fn prot_offset(index: usize) -> usize {
    index.wrapping_mul(TUPLE_SIZE)
}

/// Splits off the first `len` bytes, or all of them if there are fewer.
#[inline]
pub(super) fn split_mut(bytes: &mut [u8], len: usize) -> (&mut [u8], &mut [u8]) {
    bytes.split_at_mut(len.min(bytes.len()))
}
