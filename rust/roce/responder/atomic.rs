// SPDX-License-Identifier: GPL-2.0

//! Executing an atomic or a FLUSH, and saving its response so that no duplicate runs it again.

use crate::admission::Refusal;
use crate::host::{Host, RemoteMemory};
use crate::path::{transmit, Path, Step};
use crate::wire::{Aeth, Operation, Packet, Psn, Reth, Syndrome};
use crate::Event;
use verbs::{Denied, Flush};

/// The response to a request that has been executed.
#[derive(Clone, Copy)]
pub(super) struct Saved {
    pub(super) psn: Psn,
    msn: u32,
    opcode: u8,
    /// What a CmpSwap or FetchAdd found, as bytes, so that a slot needs no more alignment.
    found: Option<[u8; 8]>,
    was_sent: bool,
}

impl Saved {
    /// Executes `packet`, which is message number `msn`. A refusal has had no effect.
    pub(super) fn execute(
        host: &mut impl Host,
        packet: &Packet<'_>,
        msn: u32,
    ) -> Result<Self, Refusal> {
        let operation = packet.header.operation;
        let found = match (operation, packet.payload) {
            (Operation::Flush(feth, range), []) => {
                flush(host, &range, feth.flush().ok_or(Refusal::Invalid)?).map(|()| None)
            }
            _ => {
                let (at, atomic) = packet.atomic().ok_or(Refusal::Invalid)?;
                let fetches = !matches!(operation, Operation::AtomicWrite(_));
                RemoteMemory::atomic(host, at, atomic).map(|old| fetches.then_some(old))
            }
        };
        Ok(Self {
            psn: packet.header.psn,
            msn,
            opcode: operation.opcode(),
            found: found.map_err(|_| Refusal::Denied)?.map(u64::to_ne_bytes),
            was_sent: false,
        })
    }

    /// Tells whether a duplicate is of the same kind as the request that was executed.
    pub(super) fn answers(&self, request: &Operation) -> bool {
        request.opcode() == self.opcode
    }

    #[cold]
    pub(super) fn send(&mut self, host: &mut impl Host, path: Path) -> Step {
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: self.msn,
        };
        let operation = match self.found {
            Some(found) => Operation::AtomicAcknowledge(aeth, u64::from_ne_bytes(found)),
            None => Operation::ReadResponseOnly(aeth),
        };
        if transmit::<_, ()>(host, &path.header(operation, self.psn), 0, |_, _| Ok(())).is_err() {
            return Step::Blocked;
        }
        if self.was_sent {
            host.event(Event::Retransmitted(self.psn));
        }
        self.was_sent = true;
        Step::Worked
    }
}

fn flush(host: &mut impl Host, range: &Reth, flush: Flush) -> Result<(), Denied> {
    let last_offset = range.length.saturating_sub(1);
    if !flush.whole_mr && range.address.checked_add(last_offset.into()).is_none() {
        return Err(Denied);
    }
    host.flush(range, flush)
}
