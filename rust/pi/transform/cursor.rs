// SPDX-License-Identifier: GPL-2.0

//! A position in the wire stream, and the blocks of both domains that are open there.

use super::{block::Block, overlap::Overlap};
use crate::{
    guard::{Crcs, Guards},
    layout::Layout,
    outcome::BadBlock,
    rules::{Pairing, Rules},
    signature::Domain,
    tuple::TUPLE_SIZE,
};
use core::ops::Range;

/// A wire block stays open until its tuple has passed. So does a memory block that is paired with
/// it; any other memory block closes with its last data byte.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub(super) wire_offset: usize,
    /// The position in the data list.
    pub(super) data_offset: usize,
    pub(super) mem: Block,
    pub(super) wire: Block,
    /// How much of the wire block's tuple is behind us.
    tuple_offset: usize,
    pub(super) overlap: Overlap,
}

impl Cursor {
    /// The position `wire_offset`, with guards that cover nothing before it.
    pub(super) fn at(layout: &Layout, input: Domain, wire_offset: usize) -> Self {
        let open = |domain, format: &Rules, index, filled| {
            let needs_guard = if domain == input {
                format.checks_guard()
            } else {
                !layout.pairing.is_some_and(Pairing::copies_guard)
            };
            Block::new(format, index, filled, needs_guard)
        };

        let mut cursor = Self {
            wire_offset,
            data_offset: wire_offset,
            mem: Block::ENDLESS,
            wire: Block::ENDLESS,
            tuple_offset: 0,
            overlap: Overlap::default(),
        };
        let mut filled = 0;
        if let Some(format) = &layout.wire {
            let within = wire_offset % format.stride();
            filled = within.min(format.interval().get());
            cursor.wire = open(Domain::Wire, format, wire_offset / format.stride(), filled);
            cursor.data_offset = cursor.wire.payload_offset(format).saturating_add(filled);
            cursor.tuple_offset = within.saturating_sub(filled);
        }
        if let Some(format) = &layout.mem {
            let mut index = cursor.wire.index;
            if layout.pairing.is_none() {
                index = cursor.data_offset / format.interval();
                filled = cursor.data_offset % format.interval();
            }
            cursor.mem = open(Domain::Mem, format, index, filled);
            cursor.data_offset = layout.block_start(format, index).saturating_add(filled);
        }
        cursor
    }

    /// The blocks of the protected domains. A received stream is reported by the first.
    pub(super) fn blocks<'a>(
        &'a self,
        layout: &'a Layout,
    ) -> impl Iterator<Item = (&'a Rules, &'a Block)> {
        let wire = layout.wire.as_ref().map(|format| (format, &self.wire));
        let mem = layout.mem.as_ref().map(|format| (format, &self.mem));
        wire.into_iter().chain(mem)
    }

    /// The error for a received stream that starts or ends here, unless both domains are between
    /// blocks.
    pub(super) fn incomplete_block(&self, layout: &Layout) -> Option<BadBlock> {
        let (format, reported) = self.blocks(layout).next()?;
        self.blocks(layout)
            .any(|(format, block)| block.is_begun(format))
            .then(|| format.torn(reported.index))
    }

    /// How many of the next `len` bytes are data that lies within one block of each domain.
    #[inline]
    pub(super) fn data_run(&self, len: usize) -> usize {
        len.min(self.mem.room).min(self.wire.room)
    }

    /// Moves past `len` bytes that [`Cursor::data_run`] has measured, and returns their guards.
    #[inline]
    pub(super) fn pass_data<'a>(&'a mut self, crc: &'a impl Crcs, len: usize) -> Guards<'a> {
        self.data_offset = self.data_offset.wrapping_add(len);
        self.mem.room = self.mem.room.wrapping_sub(len);
        self.wire.room = self.wire.room.wrapping_sub(len);
        Guards {
            crc,
            mem: &mut self.mem.guard,
            wire: &mut self.wire.guard,
        }
    }

    /// Moves on to the start of the next memory block.
    #[inline]
    pub(super) fn advance_mem(&mut self, layout: &Layout, format: &Rules) {
        self.mem.advance(format);
        if layout.interleaved {
            self.data_offset = self.data_offset.wrapping_add(TUPLE_SIZE);
        }
    }

    /// Whether a part of the wire block's tuple is behind us, but not all of it.
    #[inline]
    pub(super) fn splits_tuple(&self) -> bool {
        self.tuple_offset != 0
    }

    /// Moves past up to `len` bytes of the wire block's tuple, and says which they are.
    pub(super) fn pass_tuple(&mut self, len: usize) -> Range<usize> {
        let start = self.tuple_offset;
        let end = start.saturating_add(len).min(TUPLE_SIZE);
        self.tuple_offset = end % TUPLE_SIZE;
        start..end
    }
}
