// SPDX-License-Identifier: GPL-2.0

//! The payloads of consecutive packets, as one run of bytes.

use core::{mem::take, ops::Deref, slice};

/// Bytes that lie in several parts. They can be cut anywhere.
#[derive(Clone, Copy)]
pub struct Payloads<S> {
    parts: S,
    /// The part that has the first byte, and how much of it comes before that.
    first: usize,
    skip: usize,
    len: usize,
}

/// Payloads that have arrived.
pub type Data<'a> = Payloads<&'a [&'a [u8]]>;

/// Payloads that are to be filled in.
pub type Room<'a, 'b> = Payloads<&'a mut [&'b mut [u8]]>;

impl<P: Deref<Target = [u8]>, S: Deref<Target = [P]>> Payloads<S> {
    #[inline(always)]
    fn whole(parts: S) -> Self {
        Self {
            len: (parts.iter()).fold(0, |len, part| len.wrapping_add(part.len())),
            parts,
            first: 0,
            skip: 0,
        }
    }

    /// Returns the number of bytes, which the parts never exceed.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Leaves out the first `len` bytes.
    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.len = self.len.saturating_sub(len);
        if self.len == 0 {
            return;
        }
        self.skip = self.skip.wrapping_add(len);
        while let Some(part) = (self.parts.get(self.first)).filter(|part| part.len() <= self.skip) {
            (self.first, self.skip) = (self.first + 1, self.skip - part.len());
        }
    }
}

impl<'a> Data<'a> {
    /// Takes the parts in their order.
    #[inline(always)]
    pub fn new(parts: &'a [&'a [u8]]) -> Self {
        Self::whole(parts)
    }

    /// Takes a single part.
    #[inline(always)]
    pub fn one(part: &'a &'a [u8]) -> Self {
        Self::whole(slice::from_ref(part))
    }

    /// Returns the first `len` bytes, or all.
    #[inline(always)]
    pub fn front(&self, len: usize) -> Self {
        Self {
            len: len.min(self.len),
            ..*self
        }
    }

    /// Gives `f` each part and its offset, until that fails. There must be a part.
    #[inline(always)]
    pub fn try_each(&self, mut f: impl FnMut(usize, &[u8]) -> Option<()>) -> Option<()> {
        let range = self.skip..self.skip.wrapping_add(self.len);
        match self.parts.get(self.first)?.get(range) {
            Some(only) => f(0, only),
            None => fold_apart(self.parts(), |offset, part| {
                f(offset, part).map(|()| offset.wrapping_add(part.len()))
            }),
        }
    }

    /// Yields the bytes, part by part.
    #[inline(always)]
    pub fn parts(&self) -> impl Iterator<Item = &'a [u8]> {
        let (mut skip, mut left) = (self.skip, self.len);
        let parts = self.parts.get(self.first..).unwrap_or_default();
        parts.iter().map_while(move |part| {
            let part = part.get(take(&mut skip)..).filter(|_| left > 0)?;
            let (part, _) = part.split_at(part.len().min(left));
            left -= part.len();
            Some(part)
        })
    }
}

impl<'a, 'b> Room<'a, 'b> {
    /// Takes the parts in their order.
    #[inline(always)]
    pub fn new(parts: &'a mut [&'b mut [u8]]) -> Self {
        Self::whole(parts)
    }

    /// Takes a single part.
    #[inline(always)]
    #[allow(clippy::mut_mut, reason = "it is a list of one")]
    pub fn one(part: &'a mut &'b mut [u8]) -> Self {
        Self::whole(slice::from_mut(part))
    }

    /// Lends the first `len` bytes, or all.
    #[inline(always)]
    pub fn front(&mut self, len: usize) -> Room<'_, 'b> {
        Payloads {
            parts: self.parts,
            first: self.first,
            skip: self.skip,
            len: len.min(self.len),
        }
    }

    /// As [`Data::try_each`]. `f` first gets the number that the part had before any was left out.
    #[inline(always)]
    pub fn try_each(
        &mut self,
        mut f: impl FnMut(usize, usize, &mut [u8]) -> Option<()>,
    ) -> Option<()> {
        let (first, range) = (self.first, self.skip..self.skip.wrapping_add(self.len));
        match self.parts.get_mut(first)?.get_mut(range) {
            Some(only) => f(first, 0, only),
            None => fold_apart((first..).zip(self.parts()), |offset, (number, part)| {
                f(number, offset, part).map(|()| offset.wrapping_add(part.len()))
            }),
        }
    }

    /// Yields the bytes, part by part.
    #[inline(always)]
    pub fn parts(&mut self) -> impl Iterator<Item = &mut [u8]> + use<'_, 'a, 'b> {
        let (mut skip, mut left) = (self.skip, self.len);
        let parts = self.parts.get_mut(self.first..).unwrap_or_default();
        parts.iter_mut().map_while(move |part| {
            let part = part.get_mut(take(&mut skip)..).filter(|_| left > 0)?;
            let (part, _) = part.split_at_mut(part.len().min(left));
            left -= part.len();
            Some(part)
        })
    }
}

/// A call, so that a single part does not pay for setting a loop up.
#[inline(never)]
fn fold_apart<T>(
    mut parts: impl Iterator<Item = T>,
    f: impl FnMut(usize, T) -> Option<usize>,
) -> Option<()> {
    parts.try_fold(0, f).map(drop)
}
