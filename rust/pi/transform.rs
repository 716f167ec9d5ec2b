// SPDX-License-Identifier: GPL-2.0

//! The state of one registration, and the two ways through it.

mod block;
mod cursor;
mod lists;
mod meta;
mod overlap;
mod receive;
mod run_tuples;
mod send;
mod unequal;
mod whole;

use crate::{
    guard::Crcs,
    layout::Layout,
    memory::{Fault, Memory},
    outcome::{BadBlock, Outcome},
    signature::Domain,
};
use core::iter::once;
use cursor::Cursor;
use lists::Lists;

/// The offset of a cursor that is still an earlier registration's. Most need only one of the two.
const UNUSED: usize = usize::MAX;

/// Why a payload was not moved. A bad block is no such reason: see [`Outcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessError {
    /// The payload does not lie within [`Layout::wire_len`]. Nothing was touched.
    OutOfRange,
    /// A [`Memory`] access failed. Some bytes may have moved, but the [`Transform`] is as it was
    /// before the call.
    Fault,
}

impl From<Fault> for AccessError {
    fn from(_: Fault) -> Self {
        Self::Fault
    }
}

/// Moves packet payloads out of and into one registration.
///
/// Blocks and metadata may straddle packets. What must carry over is kept here, separately for each
/// direction; no data is buffered. Start anew for each registration.
#[derive(Clone, Copy, Debug)]
pub struct Transform<C> {
    layout: Layout,
    crc: C,
    sent: Cursor,
    received: Cursor,
}

impl<C: Crcs> Transform<C> {
    /// Starts a registration.
    pub fn new(layout: Layout, crc: C) -> Self {
        Self {
            layout,
            crc,
            sent: Cursor::at(&layout, Domain::Mem, 0),
            received: Cursor::at(&layout, Domain::Wire, 0),
        }
    }

    /// The same in place, which is far cheaper.
    pub fn restart(&mut self, layout: &Layout) {
        self.layout = *layout;
        (self.sent.wire_offset, self.received.wire_offset) = (UNUSED, UNUSED);
    }

    /// The layout that this was started with.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Fills `dst` with the wire stream from `wire_offset` on.
    ///
    /// Any offset will do. Unless it is where the previous call ended, the part of its block that
    /// precedes it is read again. If a wire block ends inside a memory block, the rest of that is
    /// read twice, because the wire's tuple depends on its check.
    ///
    /// A block is checked and counted by the call that sends the last of its bytes. A `replay`
    /// sends the same bytes, but counts and reports nothing.
    pub fn send(
        &mut self,
        wire_offset: usize,
        dst: &mut [u8],
        replay: bool,
        data: &mut (impl Memory + ?Sized),
        prot: &mut (impl Memory + ?Sized),
    ) -> Result<Outcome, AccessError> {
        self.send_parts((wire_offset, dst.len()), once(dst), replay, data, prot)
    }

    /// The same for several `parts`, whose lengths must add up to `len`.
    #[inline(always)]
    pub fn send_parts<'a>(
        &mut self,
        (wire_offset, len): (usize, usize),
        parts: impl Iterator<Item = &'a mut [u8]>,
        replay: bool,
        data: &mut (impl Memory + ?Sized),
        prot: &mut (impl Memory + ?Sized),
    ) -> Result<Outcome, AccessError> {
        self.check_range(wire_offset, len)?;
        if len == 0 {
            return Ok(Outcome::default());
        }

        let (layout, crc, cursor) = (&self.layout, &self.crc, &mut self.sent);
        if cursor.wire_offset == UNUSED {
            cursor.restart(layout, Domain::Mem);
        }
        let mut outcome = Outcome::default();
        let mut lists = Lists::<_, _, _, false> {
            layout,
            crc,
            data,
            prot,
        };
        let mut result = Ok(());
        if cursor.wire_offset != wire_offset {
            result = lists.wide().seek(cursor, wire_offset);
        }
        cursor.wire_offset = wire_offset.wrapping_add(len);
        result = result.and_then(|()| match layout.is_wide {
            true => lists.wide().send_wide(cursor, parts, &mut outcome),
            false => lists.send(cursor, parts, lists.may_have_runs(len), &mut outcome),
        });
        if result.is_err() {
            // The next call finds its place anew.
            *cursor = Cursor::at(layout, Domain::Mem, 0);
        }
        result?;
        Ok(if replay { Outcome::default() } else { outcome })
    }

    /// Stores `src`, which is the wire stream from `wire_offset` on.
    ///
    /// A call should start where the previous one ended, or where a block starts in both domains.
    /// Otherwise the data is still stored, but the block it starts in is reported as torn, and the
    /// tuples stored for that block are spoilt. A block that the previous call left incomplete, and
    /// that this one does not continue, is reported as torn too. So the caller must drop duplicate
    /// packets.
    ///
    /// A memory block gets a good tuple only once each wire block that overlaps it has passed.
    /// Until then its tuple is untouched or spoilt.
    pub fn receive(
        &mut self,
        wire_offset: usize,
        src: &[u8],
        data: &mut (impl Memory + ?Sized),
        prot: &mut (impl Memory + ?Sized),
    ) -> Result<Outcome, AccessError> {
        self.receive_parts((wire_offset, src.len()), once(src), data, prot)
    }

    /// The same for several `parts`, whose lengths must add up to `len`.
    #[inline(always)]
    pub fn receive_parts<'a>(
        &mut self,
        (wire_offset, len): (usize, usize),
        parts: impl Iterator<Item = &'a [u8]>,
        data: &mut (impl Memory + ?Sized),
        prot: &mut (impl Memory + ?Sized),
    ) -> Result<Outcome, AccessError> {
        self.check_range(wire_offset, len)?;
        if len == 0 {
            return Ok(Outcome::default());
        }

        let (layout, crc, cursor) = (&self.layout, &self.crc, &mut self.received);
        if cursor.wire_offset == UNUSED {
            cursor.restart(layout, Domain::Wire);
        }
        let before = cursor.mark();
        let mut outcome = Outcome::default();
        if cursor.wire_offset != wire_offset {
            receive::jump(layout, cursor, wire_offset, &mut outcome);
        }
        let mut lists = Lists::<_, _, _, false> {
            layout,
            crc,
            data,
            prot,
        };
        cursor.wire_offset = wire_offset.wrapping_add(len);
        match layout.is_wide {
            true => lists.wide().receive_wide(cursor, parts, &mut outcome),
            false => lists.receive(cursor, parts, lists.may_have_runs(len), &mut outcome),
        }
        .inspect_err(|_| cursor.go_back(layout, &before))?;
        Ok(outcome)
    }

    /// The error for the block that receiving has stopped inside, if it has. Takes constant time.
    ///
    /// Such a block is in memory unchecked, so a status check must not call the transfer clean.
    pub fn incomplete_block(&self) -> Option<BadBlock> {
        (self.received.wire_offset != UNUSED).then_some(())?;
        self.received.incomplete_block(&self.layout)
    }

    #[inline]
    fn check_range(&self, wire_offset: usize, len: usize) -> Result<(), AccessError> {
        match wire_offset.checked_add(len) {
            Some(end) if end <= self.layout.wire_len() => Ok(()),
            _ => Err(AccessError::OutOfRange),
        }
    }
}
