// SPDX-License-Identifier: GPL-2.0

//! One packet's way through a registered MR: its datapath, with injection, counters and tracing.

use crate::{
    counters::Counter,
    engine::Datapath,
    inject::{Damage, Side},
    port::Port,
};
use core::num::NonZeroU16;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rdma::{signature::SignatureError, trace};

/// A place in a live registration.
pub(super) struct Transfer<'a> {
    pub(super) datapath: &'a mut dyn Datapath,
    pub(super) key: u32,
    pub(super) offset: usize,
    /// Errors are only injected into a wire that has tuples, as nothing could catch the others.
    pub(super) wire_interval: Option<NonZeroU16>,
    pub(super) history: &'a mut History,
    pub(super) sent_bad_block: &'a Atomic<bool>,
}

/// What has happened to a registration so far.
#[derive(Default)]
pub(super) struct History {
    sent: Damage,
    received: Damage,
    had_bad_block: bool,
}

impl Transfer<'_> {
    pub(super) fn send(mut self, port: &Port, payload: &mut [u8], replay: bool) -> Result {
        // Memory may have changed since the lost packet was made. The peer would get that under a
        // fresh guard, so a replay is checked too, unless an error has been reported already.
        let quiet = replay && self.history.had_bad_block;
        let mut outcome = self.datapath.send(self.offset, payload, quiet)?;
        if replay {
            (outcome.checked, outcome.generated) = (0, 0);
        }
        self.report(port, Side::Send, &outcome);
        let victim = if replay {
            self.history
                .sent
                .repeat(self.offset..self.offset + payload.len())
        } else {
            self.victim(port, Side::Send, payload.len())
        };
        if let Some(byte) = victim.and_then(|index| payload.get_mut(index)) {
            *byte ^= 1;
        }
        Ok(())
    }

    pub(super) fn receive(mut self, port: &Port, payload: &[u8], last: bool) -> Result {
        let victim = self.victim(port, Side::Receive, payload.len());
        match victim.and_then(|index| payload.split_at_checked(index)) {
            // A received packet is read-only, so the engine gets it in parts.
            Some((before, [byte, after @ ..])) => {
                self.store(port, before, false)?;
                self.store(port, &[byte ^ 1], last && after.is_empty())?;
                self.store(port, after, last)
            }
            _ => self.store(port, payload, last),
        }
    }

    fn store(&mut self, port: &Port, bytes: &[u8], last: bool) -> Result {
        if !bytes.is_empty() {
            let outcome = self.datapath.receive(self.offset, bytes, last)?;
            self.report(port, Side::Receive, &outcome);
            self.offset += bytes.len();
        }
        Ok(())
    }

    fn victim(&mut self, port: &Port, side: Side, len: usize) -> Option<usize> {
        let damage = match side {
            Side::Send => &mut self.history.sent,
            Side::Receive => &mut self.history.received,
        };
        let bytes = self.offset..self.offset + len;
        damage
            .inflict(&port.injector.corruption, side, self.wire_interval?, bytes)
            .inspect(|_| port.counters.count(Counter::InjectedErrors))
    }

    fn report(&mut self, port: &Port, side: Side, outcome: &pi::Outcome) {
        port.counters.count_blocks(outcome);
        if let Some(block) = outcome.first_error {
            self.history.had_bad_block = true;
            self.sent_bad_block.store(side == Side::Send, Relaxed);
            let key = self.key;
            trace::signature_error(&port.name.get(), SignatureError { block, key });
        }
    }
}
