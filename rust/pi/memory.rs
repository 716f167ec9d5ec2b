// SPDX-License-Identifier: GPL-2.0

//! Access to registered memory.

use crate::guard::Guards;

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
