// SPDX-License-Identifier: GPL-2.0

//! Finds data and metadata in the two lists, whether protection is separate or interleaved.

use super::{block::Block, cursor::Cursor};
use crate::{
    guard::{Crcs, Guards, RunningGuard},
    layout::Layout,
    memory::{Fault, Memory},
    pairing::Pairing,
    rules::Rules,
    tuple::{with_size, Tuple},
};

/// How much is read at a time when only its guard is wanted. It lives on a kernel stack.
pub(super) const SCRATCH_SIZE: usize = 256;

/// Unless `WIDE`, each domain is known to be [narrow](Rules::is_narrow), so that T10 pays
/// nothing for the other formats. Rare paths exist only as `WIDE`, which is right for any layout.
pub(super) struct Lists<'a, C, D: ?Sized, P: ?Sized, const WIDE: bool> {
    pub(super) layout: &'a Layout,
    pub(super) crc: &'a C,
    pub(super) data: &'a mut D,
    pub(super) prot: &'a mut P,
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized, const WIDE: bool> Lists<'_, C, D, P, WIDE> {
    /// Fills `dst` with the data at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn read_data(&mut self, cursor: &mut Cursor, dst: &mut [u8]) -> Result<(), Fault> {
        let offset = cursor.data_offset;
        let guards = cursor.pass_data::<WIDE>(self.crc, dst.len());
        self.data.read_guarded(offset, dst, guards)
    }

    /// Stores `src` as the data at `cursor`, and moves that on.
    #[inline(always)]
    pub(super) fn write_data(&mut self, cursor: &mut Cursor, src: &[u8]) -> Result<(), Fault> {
        let offset = cursor.data_offset;
        let guards = cursor.pass_data::<WIDE>(self.crc, src.len());
        self.data.write_guarded(offset, src, guards)
    }

    /// Where the metadata of memory block number `index`, whose data ends at `data_end`, is in the
    /// list that has it.
    #[inline(always)]
    pub(super) fn place(&self, mem: &Rules, index: usize, data_end: usize) -> usize {
        match self.layout.interleaved {
            true => data_end,
            false => index.wrapping_mul(mem.meta_size::<WIDE>()),
        }
    }

    #[inline(always)]
    pub(super) fn read_meta(&mut self, place: usize, dst: &mut [u8]) -> Result<(), Fault> {
        match self.layout.interleaved {
            true => self.data.read(place, dst),
            false => self.prot.read(place, dst),
        }
    }

    #[inline(always)]
    pub(super) fn write_meta(&mut self, place: usize, src: &[u8]) -> Result<(), Fault> {
        match self.layout.interleaved {
            true => self.data.write(place, src),
            false => self.prot.write(place, src),
        }
    }

    /// Reads the tuple of memory block number `index`, whose data ends at `data_end`.
    #[inline(always)]
    pub(super) fn read_tuple(
        &mut self,
        mem: &Rules,
        index: usize,
        data_end: usize,
    ) -> Result<Tuple, Fault> {
        let place = (self.place(mem, index, data_end)).wrapping_add(mem.lead::<WIDE>());
        with_size!(N = mem.tuple_size::<WIDE>(), {
            let mut bytes = [0; N];
            self.read_meta(place, &mut bytes)?;
            Ok(Tuple::from_bytes(bytes))
        })
    }

    /// Stores the tuple of memory block number `index`, whose data ends at `data_end`.
    #[inline(always)]
    pub(super) fn write_tuple(
        &mut self,
        mem: &Rules,
        index: usize,
        data_end: usize,
        tuple: Tuple,
    ) -> Result<(), Fault> {
        let place = (self.place(mem, index, data_end)).wrapping_add(mem.lead::<WIDE>());
        with_size!(N = mem.tuple_size::<WIDE>(), {
            self.write_meta(place, &tuple.to_bytes::<N>())
        })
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
                are_narrow: !WIDE,
                in_loop: false,
            };
            self.data.read_guarded(offset, piece, guards)?;
        }
        Ok(())
    }

    /// A copy for a call that is not inlined, which lets the original stay in registers.
    #[inline(always)]
    pub(super) fn reborrow<const W: bool>(&mut self) -> Lists<'_, C, D, P, W> {
        Lists {
            layout: self.layout,
            crc: self.crc,
            data: self.data,
            prot: self.prot,
        }
    }

    /// The same for a rare path.
    #[inline(always)]
    pub(super) fn wide(&mut self) -> Lists<'_, C, D, P, true> {
        self.reborrow()
    }
}

impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<'_, C, D, P, true> {
    /// A spoilt tuple in `rules` for block number `index`, whose data ends at `data_end`.
    ///
    /// It reads the data again, as any value but a changed right guard could be right by chance.
    #[cold]
    pub(super) fn spoil_from_memory(
        mut self,
        rules: &Rules,
        index: usize,
        data_end: usize,
    ) -> Result<Tuple, Fault> {
        let (mut guard, len) = (rules.start_guard(), rules.interval().get());
        self.scan(data_end.saturating_sub(len), len, &mut guard)?;
        self.rescan_lead(rules, index, data_end, &mut guard)?;
        Ok(rules.spoilt_tuple(index, guard.value))
    }

    /// The tuple for the full output `block`, whose paired `input` block is bad.
    #[cold]
    pub(super) fn pass_on_bad_block(
        self,
        pairing: Pairing,
        rules: &Rules,
        block: &Block,
        input: &Block,
        data_end: usize,
    ) -> Result<Tuple, Fault> {
        if pairing.copies_all {
            Ok(input.tuple)
        } else if pairing.copies_guard {
            // No guard was computed for the output.
            self.spoil_from_memory(rules, block.index, data_end)
        } else {
            Ok(block.spoil(rules))
        }
    }
}

/// Splits off the first `len` bytes, or all of them if there are fewer.
#[inline]
pub(super) fn split_mut(bytes: &mut [u8], len: usize) -> (&mut [u8], &mut [u8]) {
    bytes.split_at_mut(len.min(bytes.len()))
}

/// Splits off the first `len` bytes, or all of them if there are fewer.
#[inline]
pub(super) fn split(bytes: &[u8], len: usize) -> (&[u8], &[u8]) {
    bytes.split_at(len.min(bytes.len()))
}
