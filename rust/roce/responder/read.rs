// SPDX-License-Identifier: GPL-2.0

//! The response to one READ, and its repeats.

use crate::host::{Host, Position, Train};
use crate::path::{transmit, Allowance, Path, Plan, Step, Unsent};
use crate::wire::{Aeth, Header, Mtu, Operation, Psn, Reth, Syndrome};
use crate::Event;
use verbs::Denied;

/// Packed, because these are most of a connection.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(super) struct Read {
    message: Reth,
    first_psn: Psn,
    msn: [u8; 3],
    /// How many packets have been sent at least once.
    sent: u32,
    /// The packet to send next.
    next: u32,
    /// The byte offset at which the current response ends.
    end: u32,
    phase: Phase,
}

/// How far the response to the latest request for a slot has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Starting,
    Continuing,
    Done,
}

impl Read {
    #[inline]
    pub(super) fn new(message: Reth, first_psn: Psn, msn: u32) -> Self {
        let [_, msn @ ..] = msn.to_be_bytes();
        Self {
            message,
            first_psn,
            msn,
            sent: 0,
            next: 0,
            end: message.length,
            phase: Phase::Starting,
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.message.length == 0
    }

    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.phase != Phase::Done
    }

    /// Returns which of its packets has `psn`, if any.
    pub(super) fn packet(&self, psn: Psn, mtu: Mtu) -> Option<u32> {
        Some(psn.since(self.first_psn)).filter(|&packet| packet < mtu.packets(self.message.length))
    }

    fn is_sent_in_full(&self, mtu: Mtu) -> bool {
        self.sent >= mtu.packets(self.message.length)
    }

    /// Restarts the response at `packet`, if `request` is a part of this READ that starts there.
    pub(super) fn repeat(&mut self, request: Reth, packet: u32, mtu: Mtu) -> bool {
        let at = self.position(packet, mtu);
        let end = at.offset.saturating_add(request.length);
        let same_memory = request.rkey == self.message.rkey && request.address == at.address();
        let is_part = match (request.length, self.message.length) {
            (0, length) => length == 0,
            (_, length) => same_memory && end <= length,
        };
        // The first pass must neither skip bytes nor stop early.
        let keeps_first_pass =
            self.is_sent_in_full(mtu) || (packet <= self.sent && end == self.message.length);
        if !is_part || !keeps_first_pass {
            return false;
        }
        (self.next, self.end, self.phase) = (packet, end, Phase::Starting);
        true
    }

    #[inline]
    fn position(&self, packet: u32, mtu: Mtu) -> Position {
        Position {
            message: self.message,
            offset: mtu.offset(packet),
        }
    }

    /// Returns the header of `packet`, of a response that has `total` before its end.
    #[inline(always)]
    fn header(&self, path: Path, packet: u32, total: u32) -> Header {
        let [high, middle, low] = self.msn;
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: u32::from_be_bytes([0, high, middle, low]),
        };
        let is_first = self.phase == Phase::Starting && packet == self.next;
        let operation = match (is_first, packet.wrapping_add(1) >= total) {
            (true, true) => Operation::ReadResponseOnly(aeth),
            (true, false) => Operation::ReadResponseFirst(aeth),
            (false, false) => Operation::ReadResponseMiddle,
            (false, true) => Operation::ReadResponseLast(aeth),
        };
        path.header(operation, self.first_psn.plus(packet))
    }

    pub(super) fn send<H: Host>(
        &mut self,
        host: &mut H,
        path: Path,
        index: u8,
        allowance: &mut Allowance,
    ) -> Result<Step, Psn> {
        let (mtu, total) = (path.mtu, path.mtu.packets(self.end));
        let (at, is_fresh) = (self.position(self.next, mtu), self.next == self.sent);
        let fill = |host: &mut H, into: Train<'_, '_>| host.read(index, at, into, !is_fresh);
        let header = self.header(path, self.next, total);
        let most = if is_fresh { allowance.followers() } else { 0 };
        let last = self.next.wrapping_add(most).min(total.wrapping_sub(1));
        let last_len = mtu.payload_len(self.end, last);
        let followers = if last == self.next {
            transmit(host, &header, last_len, fill).map(|()| 0)
        } else {
            let plan = Plan {
                mtu,
                first: &header,
                middle: Operation::ReadResponseMiddle,
                last: &self.header(path, last, total),
                last_len,
            };
            plan.transmit(host, fill)
        };

        match followers {
            Ok(followers) => {
                allowance.spend(followers);
                self.next = self.next.wrapping_add(followers).wrapping_add(1);
                if is_fresh {
                    self.sent = self.next;
                } else {
                    host.event(Event::Retransmitted(header.psn));
                }
                self.phase = match self.next < total {
                    true => Phase::Continuing,
                    false => Phase::Done,
                };
            }
            Err(Unsent::Blocked) => return Ok(Step::Blocked),
            // The duplicate may be older than the READ's completion and the key's invalidation.
            Err(Unsent::Payload(Denied)) if self.is_sent_in_full(mtu) => {
                host.event(Event::Unexpected);
                self.phase = Phase::Done;
            }
            Err(Unsent::Payload(Denied)) => return Err(header.psn),
        }
        Ok(Step::Worked)
    }
}
