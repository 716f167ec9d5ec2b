// SPDX-License-Identifier: GPL-2.0

//! Cuts the reads and writes of a data list into passes of a vector unit.

use super::{
    pass::{MOST_WORDS, WORD},
    whole_words, Span, Spans, Unit, Words,
};
use crate::{
    guard::{Crcs, GuardPair, Guards},
    memory::{Fault, Memory},
};

/// A data list whose guards are computed by a vector [`Unit`].
pub struct Vectored<'a, M: ?Sized> {
    unit: Unit<'a>,
    list: &'a mut M,
}

impl<'a, M: Spans + ?Sized> Vectored<'a, M> {
    /// Wraps `list`.
    pub fn new(unit: Unit<'a>, list: &'a mut M) -> Self {
        Self { unit, list }
    }

    /// Where the `len` bytes at `offset` are, if one pass can take them.
    #[inline(always)]
    fn words(&mut self, offset: usize, len: usize, guards: &Guards<'_>) -> Option<Span<'_>> {
        let span = self.list.span(offset).ok()?;
        // A part of a word is rotated to the top, where it is too much, as is no word at all.
        let more_words = whole_words(len, guards)
            .wrapping_sub(WORD)
            .rotate_right(WORD.ilog2());
        let fits = more_words < MOST_WORDS && len <= span.len;
        fits.then_some(span)
    }

    /// Reads in one pass, or not at all.
    #[inline(always)]
    fn read_words(&mut self, offset: usize, dst: &mut [u8], guards: Guards<'_>) -> Option<()> {
        let (dst, len) = (dst.as_mut_ptr(), dst.len());
        let src = self.words(offset, len, &guards)?.start;
        // SAFETY: `words` has checked the span and the length, and `dst` is exclusively borrowed.
        unsafe { self.unit.copy_run(Words::new(dst, src, len), dst, guards) };
        Some(())
    }

    /// Writes in one pass, or not at all.
    #[inline(always)]
    fn write_words(&mut self, offset: usize, src: &[u8], guards: Guards<'_>) -> Option<()> {
        let (src, len) = (src.as_ptr(), src.len());
        let dst = self
            .words(offset, len, &guards)
            .filter(|span| span.writable)?
            .start;
        // SAFETY: The span is writable, `words` has checked its length, and `src` is borrowed.
        unsafe { self.unit.copy_run(Words::new(dst, src, len), src, guards) };
        Some(())
    }

    /// How many of the `len` bytes at `offset` to take next: one pass, or else at most one word.
    fn piece(&mut self, offset: usize, len: usize) -> Result<usize, Fault> {
        let words = (self.list.span(offset)?.len.min(len) / WORD).clamp(1, MOST_WORDS);
        Ok(len.min(words.saturating_mul(WORD)))
    }

    #[cold]
    #[inline(never)]
    fn read_in_pieces(
        &mut self,
        mut offset: usize,
        mut dst: &mut [u8],
        crc: &dyn Crcs,
        blocks: GuardPair<'_>,
    ) -> Result<(), Fault> {
        let mut guards = Guards::of(crc, blocks);
        while !dst.is_empty() {
            let len = self.piece(offset, dst.len())?;
            let piece;
            (piece, dst) = dst.split_at_mut_checked(len).ok_or(Fault)?;
            if self.read_words(offset, piece, guards.reborrow()).is_none() {
                self.list.read_guarded(offset, piece, guards.reborrow())?;
            }
            offset = offset.saturating_add(len);
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn write_in_pieces(
        &mut self,
        mut offset: usize,
        mut src: &[u8],
        crc: &dyn Crcs,
        blocks: GuardPair<'_>,
    ) -> Result<(), Fault> {
        let mut guards = Guards::of(crc, blocks);
        while !src.is_empty() {
            let len = self.piece(offset, src.len())?;
            let piece;
            (piece, src) = src.split_at_checked(len).ok_or(Fault)?;
            if self.write_words(offset, piece, guards.reborrow()).is_none() {
                self.list.write_guarded(offset, piece, guards.reborrow())?;
            }
            offset = offset.saturating_add(len);
        }
        Ok(())
    }
}

impl<M: Spans + ?Sized> Memory for Vectored<'_, M> {
    #[inline]
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.list.read(offset, dst)
    }

    #[inline]
    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        self.list.write(offset, src)
    }

    #[inline(always)]
    fn read_guarded(
        &mut self,
        offset: usize,
        dst: &mut [u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        match self.read_words(offset, dst, guards.reborrow()) {
            Some(()) => Ok(()),
            None => guards.with_copies(|crc, pair| self.read_in_pieces(offset, dst, crc, pair)),
        }
    }

    #[inline(always)]
    fn write_guarded(
        &mut self,
        offset: usize,
        src: &[u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        match self.write_words(offset, src, guards.reborrow()) {
            Some(()) => Ok(()),
            None => guards.with_copies(|crc, pair| self.write_in_pieces(offset, src, crc, pair)),
        }
    }
}
