// SPDX-License-Identifier: GPL-2.0

//! WQEs, laid out as they are in a send queue.

use crate::format::{wqe::Control, Segment, BLOCK, OCTOWORD};

/// The 64-byte blocks that an integrity QP's send queue has for each work request.
pub const BLOCKS_PER_REQUEST: u32 = 8;

pub(super) const MAX_BLOCKS: usize = 9;

/// A place in a send queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The QP's number, in 24 bits.
    pub qp: u32,
    /// The number of blocks posted so far, which wraps.
    pub index: u16,
}

/// The WQEs of one work request.
#[derive(Clone, Debug)]
pub struct Wqes {
    bytes: [u8; MAX_BLOCKS * BLOCK],
    len: usize,
    start: Position,
}

impl Wqes {
    pub(super) fn new(start: Position) -> Self {
        Self {
            bytes: [0; MAX_BLOCKS * BLOCK],
            len: 0,
            start,
        }
    }

    /// Returns the bytes, which are whole blocks.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }

    /// Adds a WQE, whose other segments `body` pushes. Its place and size are filled in here.
    pub(super) fn add(&mut self, control: Control, body: impl FnOnce(&mut Self)) {
        let start = self.len;
        self.push(&control);
        body(self);
        let octowords = self.len.saturating_sub(start) / OCTOWORD;
        let control = Control {
            index: self.start.index.wrapping_add((start / BLOCK) as u16),
            qp_and_size: (self.start.qp << 8) | octowords as u32,
            ..control
        };
        self.write(start, &control.to_bytes());
        self.pad();
    }

    pub(super) fn push<const N: usize>(&mut self, segment: &impl Segment<N>) {
        self.push_bytes(&segment.to_bytes());
    }

    pub(super) fn push_bytes(&mut self, bytes: &[u8]) {
        self.write(self.len, bytes);
        self.len = self.len.saturating_add(bytes.len());
    }

    /// Moves on to the start of a block.
    pub(super) fn pad(&mut self) {
        self.len = self.len.next_multiple_of(BLOCK);
    }

    /// Everything fits, since no work request is longer than `MAX_BLOCKS`.
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        if let Some(place) = self
            .bytes
            .get_mut(offset..offset.saturating_add(bytes.len()))
        {
            place.copy_from_slice(bytes);
        }
    }
}
