// SPDX-License-Identifier: GPL-2.0

//! Access to registered memory.

use crate::{
    format::TUPLE_SIZE,
    guard::{Guards, WholeBlocks},
};

/// A [`Memory`] access could not be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault;

/// A data list or a protection list, addressed as one run of bytes.
///
/// Its owner may change the bytes at any time, so they are only ever copied, never borrowed.
/// Accesses stay within the length given to the [`Layout`](crate::Layout), and while packets are in
/// order each one starts where the previous one ended, or within the same block's metadata.
pub trait Memory {
    /// Fills `dst` with the bytes at `offset`.
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault>;

    /// Stores `src` at `offset`.
    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault>;

    /// As [`Memory::read`], and adds the copy to `guards`, since memory may have changed again.
    #[inline]
    fn read_guarded(
        &mut self,
        offset: usize,
        dst: &mut [u8],
        guards: Guards<'_>,
    ) -> Result<(), Fault> {
        self.read(offset, dst).map(|()| guards.update(dst))
    }

    /// As [`Memory::write`], and adds `src` to `guards`.
    #[inline]
    fn write_guarded(
        &mut self,
        offset: usize,
        src: &[u8],
        guards: Guards<'_>,
    ) -> Result<(), Fault> {
        self.write(offset, src).map(|()| guards.update(src))
    }

    /// Fills the start of `dst` with as many whole `blocks` as it can move faster than singly, and
    /// returns the rest. `offset` moves past them. `close` gets the guards of each, and fills in
    /// the tuple that follows it.
    #[inline(always)]
    fn read_blocks<'d>(
        &mut self,
        _offset: &mut usize,
        dst: &'d mut [u8],
        _blocks: WholeBlocks,
        _close: impl FnMut([u64; 2], &mut [u8; TUPLE_SIZE]) -> Result<(), Fault>,
    ) -> Result<&'d mut [u8], Fault> {
        Ok(dst)
    }

    /// The same for storing them.
    #[inline(always)]
    fn write_blocks<'s>(
        &mut self,
        _offset: &mut usize,
        src: &'s [u8],
        _blocks: WholeBlocks,
        _close: impl FnMut([u64; 2], &[u8; TUPLE_SIZE]) -> Result<(), Fault>,
    ) -> Result<&'s [u8], Fault> {
        Ok(src)
    }
}

impl Memory for [u8] {
    #[inline]
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        dst.copy_from_slice(window(self, offset, dst.len())?);
        Ok(())
    }

    #[inline]
    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        window(self, offset, src.len())?.copy_from_slice(src);
        Ok(())
    }
}

#[inline]
fn window(bytes: &mut [u8], offset: usize, len: usize) -> Result<&mut [u8], Fault> {
    let end = offset.checked_add(len).ok_or(Fault)?;
    bytes.get_mut(offset..end).ok_or(Fault)
}
