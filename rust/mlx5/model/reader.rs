// SPDX-License-Identifier: GPL-2.0

//! Taking an untrusted WQE apart.

use super::Cause;
use crate::format::Segment;

pub(super) fn require(condition: bool, otherwise: Cause) -> Result<(), Cause> {
    condition.then_some(()).ok_or(otherwise)
}

#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// Takes a segment, whose reserved bytes must be zero.
    pub(super) fn next<const N: usize, S: Segment<N>>(&mut self) -> Result<S, Cause> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Cause::Size)?;
        self.0 = rest;
        let segment = S::from_bytes(bytes);
        require(segment.to_bytes() == *bytes, Cause::Unsupported)?;
        Ok(segment)
    }

    /// Takes the next `len` bytes.
    pub(super) fn part(&mut self, len: usize) -> Result<Self, Cause> {
        let (part, rest) = self.0.split_at_checked(len).ok_or(Cause::Size)?;
        self.0 = rest;
        Ok(Self(part))
    }

    pub(super) fn finish(self) -> Result<(), Cause> {
        require(self.0.is_empty(), Cause::Size)
    }
}
