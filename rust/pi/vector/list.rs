// SPDX-License-Identifier: GPL-2.0

//! Cuts the reads and writes of a data list into passes of a vector unit.

use super::{
    pass::{MOST_WORDS, WORD},
    whole_words, Span, Spans, Unit, Words,
};
use crate::{
    format::TUPLE_SIZE,
    guard::{Crcs, GuardPair, Guards, WholeBlocks},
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
        let fits = is_one_pass(whole_words(len, guards)) && len <= span.len;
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

    /// Gives `copy` the addresses of each block of `len` bytes, in the list from `offset` on and in
    /// a stream that has a tuple behind each. Returns how much of the stream that was.
    ///
    /// It guarantees that one pass can take the block, that it is in one span, which is writable if
    /// `copy` `writes`, and that it and its tuple are within the stream.
    #[inline(always)]
    fn each_block(
        &mut self,
        (offset, writes): (&mut usize, bool),
        (stream, stream_len): (*mut u8, usize),
        len: usize,
        mut copy: impl FnMut(Unit<'_>, *mut u8, *mut u8) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let stride = len.wrapping_add(TUPLE_SIZE);
        let Some(last) = stream_len.checked_sub(stride).filter(|_| is_one_pass(len)) else {
            return Ok(0);
        };
        let (mut wire, last) = (stream, stream.wrapping_add(last));
        while wire <= last {
            let span = self.list.span(*offset)?;
            let Some(last_in_span) =
                (span.len.checked_sub(len)).filter(|_| span.writable || !writes)
            else {
                break;
            };
            let (mut memory, last_in_span) = (span.start, span.start.wrapping_add(last_in_span));
            self.unit.with_known_path(
                #[inline(always)]
                |unit| loop {
                    copy(unit, memory, wire)?;
                    (memory, wire) = (memory.wrapping_add(len), wire.wrapping_add(stride));
                    if wire > last || memory > last_in_span {
                        return Ok(());
                    }
                },
            )?;
            *offset = offset.wrapping_add(memory.addr().wrapping_sub(span.start.addr()));
        }
        Ok(wire.addr().wrapping_sub(stream.addr()))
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

#[inline(always)]
fn is_one_pass(len: usize) -> bool {
    // A part of a word is rotated to the top, where it is too much, as is no word at all.
    len.wrapping_sub(WORD).rotate_right(WORD.ilog2()) < MOST_WORDS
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

    #[inline(always)]
    fn read_blocks<'d>(
        &mut self,
        offset: &mut usize,
        dst: &'d mut [u8],
        blocks: WholeBlocks,
        mut close: impl FnMut([u64; 2], &mut [u8; TUPLE_SIZE]) -> Result<(), Fault>,
    ) -> Result<&'d mut [u8], Fault> {
        let stream = (dst.as_mut_ptr(), dst.len());
        let done = self.each_block(
            (offset, false),
            stream,
            blocks.len,
            #[inline(always)]
            |unit, memory, wire| {
                // SAFETY: By the guarantees of `each_block`. `dst` is exclusively borrowed.
                let (guards, tuple) = unsafe {
                    let guards = unit.copy_block(wire, memory, wire, blocks);
                    (guards, &mut *wire.add(blocks.len).cast())
                };
                close(guards, tuple)
            },
        )?;
        dst.get_mut(done..).ok_or(Fault)
    }

    #[inline(always)]
    fn write_blocks<'s>(
        &mut self,
        offset: &mut usize,
        src: &'s [u8],
        blocks: WholeBlocks,
        mut close: impl FnMut([u64; 2], &[u8; TUPLE_SIZE]) -> Result<(), Fault>,
    ) -> Result<&'s [u8], Fault> {
        let stream = (src.as_ptr().cast_mut(), src.len());
        let done = self.each_block(
            (offset, true),
            stream,
            blocks.len,
            #[inline(always)]
            |unit, memory, wire| {
                // SAFETY: By the guarantees of `each_block`. `src` is borrowed, and only read.
                let (guards, tuple) = unsafe {
                    let guards = unit.copy_block(memory, wire, wire, blocks);
                    (guards, &*wire.add(blocks.len).cast())
                };
                close(guards, tuple)
            },
        )?;
        src.get(done..).ok_or(Fault)
    }
}
