// SPDX-License-Identifier: GPL-2.0

//! A position in the wire stream, and the blocks of both domains that are open there.

use super::{block::Block, overlap::Overlap};
use crate::{
    guard::{Crcs, Guards, Progress},
    layout::Layout,
    outcome::BadBlock,
    rules::{Rules, MOST_ENDS},
    signature::Domain,
    tuple::Tuple,
};

/// A wire block stays open until its metadata has passed. So does a memory block that is paired
/// with it; any other memory block closes with its last data byte.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    pub(super) wire_offset: usize,
    /// The position in the data list.
    pub(super) data_offset: usize,
    pub(super) mem: Block,
    pub(super) wire: Block,
    /// How much of the wire block's metadata is behind us.
    pub(super) meta_offset: usize,
    pub(super) overlap: Overlap,
}

impl Cursor {
    /// Goes to the start of the stream, with no division and no copy of the whole.
    #[inline(never)]
    pub(super) fn restart(&mut self, layout: &Layout, input: Domain) {
        Self {
            wire_offset: self.wire_offset,
            data_offset: self.data_offset,
            mem: self.mem,
            wire: self.wire,
            meta_offset: self.meta_offset,
            overlap: self.overlap,
        } = Self::locate(layout, input, 0);
    }

    /// The position `wire_offset`, with guards that cover nothing before it.
    pub(super) fn at(layout: &Layout, input: Domain, wire_offset: usize) -> Self {
        Self::locate(layout, input, wire_offset)
    }

    #[inline(always)]
    fn locate(layout: &Layout, input: Domain, wire_offset: usize) -> Self {
        let open = |domain, rules: &Rules, index, filled| {
            let needs_guard = if domain == input {
                rules.checks_guard()
            } else {
                !layout.pairing.is_some_and(|pairing| pairing.copies_guard)
            };
            Block::new(rules, index, filled, needs_guard)
        };

        let mut cursor = Self {
            wire_offset,
            data_offset: wire_offset,
            mem: Block::ENDLESS,
            wire: Block::ENDLESS,
            meta_offset: 0,
            overlap: Overlap::default(),
        };
        let mut filled = 0;
        if let Some(rules) = &layout.wire {
            let within = wire_offset % rules.stride();
            filled = within.min(rules.interval().get());
            cursor.wire = open(Domain::Wire, rules, wire_offset / rules.stride(), filled);
            cursor.data_offset = cursor.wire.payload_offset(rules).saturating_add(filled);
            cursor.meta_offset = within.saturating_sub(filled);
        }
        if let Some(rules) = &layout.mem {
            let mut index = cursor.wire.index;
            if layout.pairing.is_none() {
                index = cursor.data_offset / rules.interval();
                filled = cursor.data_offset % rules.interval();
            }
            cursor.mem = open(Domain::Mem, rules, index, filled);
            cursor.data_offset = layout.block_start(rules, index).saturating_add(filled);
        }
        cursor
    }

    /// The blocks of the protected domains. A received stream is reported by the first.
    #[inline]
    pub(super) fn blocks<'a>(
        &'a self,
        layout: &'a Layout,
    ) -> impl Iterator<Item = (&'a Rules, &'a Block)> {
        let wire = layout.wire.as_ref().map(|rules| (rules, &self.wire));
        let mem = layout.mem.as_ref().map(|rules| (rules, &self.mem));
        wire.into_iter().chain(mem)
    }

    /// The error for a received stream that starts or ends here, unless both domains are between
    /// blocks.
    #[inline]
    pub(super) fn incomplete_block(&self, layout: &Layout) -> Option<BadBlock> {
        let (rules, reported) = self.blocks(layout).next()?;
        self.blocks(layout)
            .any(|(rules, block)| block.is_begun(rules))
            .then(|| rules.torn(reported.index))
    }

    /// How many of the next `len` bytes are data that lies within one block of each domain.
    #[inline]
    pub(super) fn data_run(&self, len: usize) -> usize {
        len.min(self.mem.room).min(self.wire.room)
    }

    /// Moves past `len` bytes that [`Cursor::data_run`] has measured, and returns their guards.
    #[inline]
    pub(super) fn pass_data<'a, const WIDE: bool>(
        &'a mut self,
        crc: &'a dyn Crcs,
        len: usize,
    ) -> Guards<'a> {
        self.data_offset = self.data_offset.wrapping_add(len);
        self.mem.room = self.mem.room.wrapping_sub(len);
        self.wire.room = self.wire.room.wrapping_sub(len);
        Guards {
            crc,
            mem: &mut self.mem.guard,
            wire: &mut self.wire.guard,
            are_narrow: !WIDE,
            in_loop: false,
        }
    }

    /// Moves on to the start of the next memory block.
    #[inline]
    pub(super) fn advance_mem<const WIDE: bool>(&mut self, layout: &Layout, rules: &Rules) {
        self.mem.advance(rules);
        if layout.interleaved {
            self.data_offset = self.data_offset.wrapping_add(rules.meta_size::<WIDE>());
        }
    }

    /// Whether the wire block's metadata is just a tuple, all of which is in the next `len` bytes.
    #[inline(always)]
    pub(super) fn has_whole_tuple<const WIDE: bool>(&self, wire: &Rules, len: usize) -> bool {
        len >= wire.tuple_size::<WIDE>() && self.meta_offset == 0 && wire.extra::<WIDE>() == 0
    }

    /// What it takes to come back here after receiving.
    #[inline(always)]
    pub(super) fn mark(&self) -> Mark {
        let Overlap { held, tainted, .. } = self.overlap;
        Mark {
            wire_offset: self.wire_offset,
            guards: [self.mem.guard.progress(), self.wire.guard.progress()],
            tuple: self.wire.tuple,
            held,
            tainted,
            held_guards: (held != 0).then_some(&self.overlap.guards).copied(),
        }
    }

    #[cold]
    pub(super) fn go_back(&mut self, layout: &Layout, mark: &Mark) {
        let overlap = self.overlap;
        *self = Self {
            overlap,
            ..Self::at(layout, Domain::Wire, mark.wire_offset)
        };
        let [mem, wire] = mark.guards;
        self.mem.guard.resume(mem);
        self.wire.guard.resume(wire);
        self.wire.tuple = mark.tuple;
        (self.overlap.held, self.overlap.tainted) = (mark.held, mark.tainted);
        if let Some(guards) = mark.held_guards {
            self.overlap.guards = guards;
        }
    }
}

/// What its position does not say of a receiving [`Cursor`]. Each call makes one.
pub(super) struct Mark {
    wire_offset: usize,
    guards: [Progress; 2],
    tuple: Tuple,
    held: u8,
    tainted: bool,
    held_guards: Option<[u64; MOST_ENDS]>,
}
