// SPDX-License-Identifier: GPL-2.0

//! A payload's way through a signature MR: its engine, with injection, counters and tracing.

use super::engine::Datapath;
use crate::diag::{Counter, Damage, Diagnostics, Side, WireShape};
use core::ops::Range;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rdma::{
    memory::{Blocks, Lists, Offload},
    signature::Finding,
    trace,
};
use verbs::{Data, Room};

/// What the two halves of a signature MR tell each other.
pub(crate) struct Notes {
    /// The packed [`WireShape`] of the handover that was posted last, or 0.
    pub(crate) wire: Atomic<u64>,
    /// Its block size in memory, or 0.
    pub(crate) mem_block: Atomic<u32>,
    /// Whether a check has reported the bad blocks so far.
    pub(crate) was_reported: Atomic<bool>,
    /// Whether its last bad block was in outgoing data. It is set before that transfer completes.
    pub(crate) sent_bad_block: Atomic<bool>,
}

impl Notes {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let notes = Self {
            wire: Atomic::new(0),
            mem_block: Atomic::new(0),
            was_reported: Atomic::new(false),
            sent_bad_block: Atomic::new(false),
        };
        Ok(Arc::new(notes, GFP_KERNEL)?)
    }

    pub(crate) fn wire(&self) -> Option<WireShape> {
        WireShape::unpack(self.wire.load(Relaxed))
    }
}

/// The live registration, and what has happened to it so far.
#[derive(Default)]
struct Registration {
    key: u32,
    /// Errors are only injected into a wire that has tuples, as nothing could catch the others.
    wire: Option<WireShape>,
    sent: Damage,
    received: Damage,
    had_bad_block: bool,
    mem_block: usize,
    /// The end of the last payloads that were no replay.
    sent_to: usize,
}

impl Registration {
    /// Returns how far the stream must go for the memory block before `offset` to be checked.
    fn checked_at(&self, offset: usize) -> Option<usize> {
        let (data, stride) = (self.wire).map_or((1, 1), |wire| (wire.data_len(), wire.stride()));
        let payload = offset.checked_div(stride)? * data + data.min(offset % stride);
        let end = payload.checked_next_multiple_of(self.mem_block)?;
        Some(end.checked_div(data)? * stride + end % data)
    }
}

pub(crate) struct Transfer {
    datapath: KBox<dyn Datapath>,
    live: Registration,
    notes: Arc<Notes>,
    diag: Arc<Diagnostics>,
}

impl Transfer {
    pub(crate) fn new(
        datapath: KBox<dyn Datapath>,
        notes: Arc<Notes>,
        diag: Arc<Diagnostics>,
    ) -> Self {
        Self {
            datapath,
            live: Registration::default(),
            notes,
            diag,
        }
    }

    fn store(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Blocks> {
        if data.is_empty() {
            return Ok(Blocks::Good);
        }
        let outcome = self.datapath.receive(lists, offset, data, last)?;
        let blocks = self.report(Side::Receive, &outcome);
        Ok(match last && self.datapath.stopped_in_block() {
            true => Blocks::Bad,
            false => blocks,
        })
    }

    /// Stores `data` with the byte at `index` damaged. A received packet is read-only, so the
    /// engine gets it in parts.
    #[cold]
    fn store_damaged(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        (data, index): (&Data<'_>, usize),
        last: bool,
    ) -> Result<Blocks> {
        let (at, mut after) = (offset + index, *data);
        after.advance(index);
        let byte = [after.parts().flatten().next().ok_or(EINVAL)? ^ 1];
        after.advance(1);
        let head = self.store(lists, offset, &data.front(index), false)?;
        let is_end = last && after.is_empty();
        let hit = self.store(lists, at, &Data::one(&byte.as_slice()), is_end)?;
        Ok(head.max(hit).max(self.store(lists, at + 1, &after, last)?))
    }

    /// Fills the payload of a retransmission. Memory may have changed since the lost packet was
    /// made, so this is checked too, unless an error waits to be reported.
    #[cold]
    fn send_again(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
    ) -> Result<Blocks> {
        let mut blocks = self.repeat(lists, offset, room)?;
        // The peer may have kept the rest of the block, which then is never sent again.
        let start = offset + room.len();
        let rest = start..self.live.checked_at(start).unwrap_or(start);
        if !self.live.had_bad_block && !rest.contains(&self.live.sent_to) {
            let mut scratch = [0; 256];
            for at in rest.clone().step_by(scratch.len()) {
                let len = scratch.len().min(rest.end - at);
                let (mut part, _) = scratch.split_at_mut(len);
                blocks = blocks.max(self.repeat(lists, at, &mut Room::one(&mut part))?);
            }
        }
        Ok(blocks)
    }

    fn repeat(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
    ) -> Result<Blocks> {
        let mut outcome = (self.datapath).send(lists, offset, room, self.live.had_bad_block)?;
        (outcome.checked, outcome.generated) = (0, 0);
        Ok(self.report(Side::Send, &outcome))
    }

    #[inline(always)]
    fn victim(&mut self, side: Side, bytes: Range<usize>) -> Option<usize> {
        let damage = match side {
            Side::Send => &mut self.live.sent,
            Side::Receive => &mut self.live.received,
        };
        damage
            .inflict(&self.diag.injector.corruption, side, self.live.wire?, bytes)
            .inspect(|_| self.diag.count(Counter::InjectedErrors))
    }

    #[inline(always)]
    fn report(&mut self, side: Side, outcome: &pi::Outcome) -> Blocks {
        self.diag.counters.count_blocks(outcome);
        if let Some(block) = outcome.first_error {
            self.live.had_bad_block = true;
            self.notes.was_reported.store(false, Relaxed);
            self.notes.sent_bad_block.store(side == Side::Send, Relaxed);
            let key = self.live.key;
            trace::signature_error(&self.diag.name.get(), Finding { block, key });
            return Blocks::Bad;
        }
        Blocks::Good
    }
}

impl Offload for Transfer {
    fn activate(&mut self, key: u32) -> Result<usize> {
        self.live = Registration {
            key,
            wire: self.notes.wire(),
            mem_block: self.notes.mem_block.load(Relaxed) as usize,
            ..Registration::default()
        };
        self.datapath.activate(key)
    }

    fn invalidate(&mut self) {
        self.datapath.invalidate();
    }

    fn send(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
        replay: bool,
    ) -> Result<Blocks> {
        let bytes = offset..offset + room.len();
        let (blocks, victim) = if replay {
            (
                self.send_again(lists, offset, room)?,
                self.live.sent.repeat(bytes),
            )
        } else {
            if self.live.had_bad_block && self.notes.was_reported.load(Relaxed) {
                self.live.had_bad_block = false;
            }
            self.live.sent_to = bytes.end;
            let outcome = self.datapath.send(lists, offset, room, false)?;
            (
                self.report(Side::Send, &outcome),
                self.victim(Side::Send, bytes),
            )
        };
        if let Some(byte) = victim.and_then(|index| room.parts().flatten().nth(index)) {
            *byte ^= 1;
        }
        Ok(blocks)
    }

    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Blocks> {
        match self.victim(Side::Receive, offset..offset + data.len()) {
            Some(index) => self.store_damaged(lists, offset, (data, index), last),
            None => self.store(lists, offset, data, last),
        }
    }
}
