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

/// What the two halves of a signature MR tell each other.
pub(crate) struct Notes {
    /// The packed [`WireShape`] of the handover that was posted last, or 0.
    pub(crate) wire: Atomic<u64>,
    /// Whether its last bad block was in outgoing data. It is set before that transfer completes.
    pub(crate) sent_bad_block: Atomic<bool>,
}

impl Notes {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let notes = Self {
            wire: Atomic::new(0),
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
        bytes: &[u8],
        last: bool,
    ) -> Result<Blocks> {
        if bytes.is_empty() {
            return Ok(Blocks::Good);
        }
        let outcome = self.datapath.receive(lists, offset, bytes, last)?;
        let blocks = self.report(Side::Receive, &outcome);
        Ok(match last && self.datapath.stopped_in_block() {
            true => Blocks::Bad,
            false => blocks,
        })
    }

    fn victim(&mut self, side: Side, bytes: Range<usize>) -> Option<usize> {
        let damage = match side {
            Side::Send => &mut self.live.sent,
            Side::Receive => &mut self.live.received,
        };
        damage
            .inflict(&self.diag.injector.corruption, side, self.live.wire?, bytes)
            .inspect(|_| self.diag.count(Counter::InjectedErrors))
    }

    fn report(&mut self, side: Side, outcome: &pi::Outcome) -> Blocks {
        self.diag.counters.count_blocks(outcome);
        if let Some(block) = outcome.first_error {
            self.live.had_bad_block = true;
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
        payload: &mut [u8],
        replay: bool,
    ) -> Result<Blocks> {
        // Memory may have changed since the lost packet was made. The peer would get that under a
        // fresh guard, so a replay is checked too, unless an error has been reported already.
        let quiet = replay && self.live.had_bad_block;
        let mut outcome = self.datapath.send(lists, offset, payload, quiet)?;
        if replay {
            (outcome.checked, outcome.generated) = (0, 0);
        }
        let blocks = self.report(Side::Send, &outcome);
        let bytes = offset..offset + payload.len();
        let victim = if replay {
            self.live.sent.repeat(bytes)
        } else {
            self.victim(Side::Send, bytes)
        };
        if let Some(byte) = victim.and_then(|index| payload.get_mut(index)) {
            *byte ^= 1;
        }
        Ok(blocks)
    }

    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        payload: &[u8],
        last: bool,
    ) -> Result<Blocks> {
        let victim = self.victim(Side::Receive, offset..offset + payload.len());
        match victim.and_then(|index| payload.split_at_checked(index)) {
            // A received packet is read-only, so the engine gets it in parts.
            Some((before, [byte, after @ ..])) => {
                let at = offset + before.len();
                let head = self.store(lists, offset, before, false)?;
                let hit = self.store(lists, at, &[byte ^ 1], last && after.is_empty())?;
                Ok(head.max(hit).max(self.store(lists, at + 1, after, last)?))
            }
            _ => self.store(lists, offset, payload, last),
        }
    }
}
