// SPDX-License-Identifier: GPL-2.0

//! The READs that are being answered, or may be asked for again.
//!
//! Nothing acknowledges a READ response. A requester may have only so many READs in flight, so a
//! new request that needs the oldest slot is the proof that its READ has arrived.

use crate::host::{Host, Position};
use crate::path::{transmit, Path, Step, Unsent};
use crate::wire::{Aeth, Header, Mtu, Operation, Psn, Reth, Syndrome};
use crate::{Event, MAX_RD_ATOMIC};
use verbs::Denied;

/// Packed, because these are most of a connection.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Slot {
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

impl Slot {
    fn is_sent_in_full(&self, mtu: Mtu) -> bool {
        self.sent >= mtu.packets(self.message.length)
    }

    /// Restarts the response at `packet`, if `request` is a part of this READ that starts there.
    fn repeat(&mut self, request: Reth, packet: u32, mtu: Mtu) -> bool {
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

    fn send(&mut self, host: &mut impl Host, path: Path, index: u8) -> Result<Step, Psn> {
        let mtu = path.mtu;
        let after = self.next.saturating_add(1);
        let last = after >= mtu.packets(self.end);
        let [high, middle, low] = self.msn;
        let aeth = Aeth {
            syndrome: Syndrome::Ack,
            msn: u32::from_be_bytes([0, high, middle, low]),
        };
        let operation = match (self.phase == Phase::Starting, last) {
            (true, true) => Operation::ReadResponseOnly(aeth),
            (true, false) => Operation::ReadResponseFirst(aeth),
            (false, false) => Operation::ReadResponseMiddle,
            (false, true) => Operation::ReadResponseLast(aeth),
        };
        let header = path.header(operation, self.first_psn.plus(self.next));
        let len = mtu.payload_len(self.end, self.next);
        let (at, is_fresh) = (self.position(self.next, mtu), self.next == self.sent);

        match transmit(host, &header, len, |host, into| {
            host.read(index, at, into, !is_fresh)
        }) {
            Ok(()) => {
                if is_fresh {
                    self.sent = after;
                } else {
                    host.event(Event::Retransmitted(header.psn));
                }
                self.next = after;
                self.phase = if last { Phase::Done } else { Phase::Continuing };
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

/// A ring of the most recent READs.
pub(super) struct ReadSlots {
    slots: [Option<Slot>; MAX_RD_ATOMIC as usize],
    /// The size of the ring: zero or a power of two.
    depth: u8,
    /// The slot that the next READ takes.
    oldest: u8,
    /// How many slots have a response to send. It spares each packet a search of the ring.
    sending: u8,
    /// The oldest of those, if that is known.
    current: Option<u8>,
}

impl ReadSlots {
    pub(super) fn new(max_dest_rd_atomic: u8) -> Self {
        Self {
            slots: [None; MAX_RD_ATOMIC as usize],
            // An rxe requester rounds its own limit up like this.
            depth: match max_dest_rd_atomic {
                0 => 0,
                limit => limit.min(MAX_RD_ATOMIC).next_power_of_two(),
            },
            oldest: 0,
            sending: 0,
            current: None,
        }
    }

    pub(super) fn is_disabled(&self) -> bool {
        self.depth == 0
    }

    /// Tells whether any response remains to be sent.
    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.sending > 0
    }

    /// Tells whether the slot that the next READ needs is still being answered.
    pub(super) fn is_full(&self) -> bool {
        self.is_sending(self.oldest)
    }

    /// Takes the oldest slot. The ring must not be full.
    pub(super) fn accept(
        &mut self,
        host: &mut impl Host,
        message: Reth,
        header: &Header,
        msn: u32,
    ) {
        let [_, msn @ ..] = msn.to_be_bytes();
        let slot = Slot {
            message,
            first_psn: header.psn,
            msn,
            sent: 0,
            next: 0,
            end: message.length,
            phase: Phase::Starting,
        };
        let place = self.slots.get_mut(usize::from(self.oldest));
        let replaced = place.and_then(|place| place.replace(slot));
        self.sending = self.sending.saturating_add(1);
        if replaced.is_some_and(|old| old.message.length > 0) {
            host.release_read(self.oldest);
        }
        if message.length > 0 {
            host.accept_read(self.oldest, message.length, header.solicited);
        }
        self.oldest = self.oldest.wrapping_add(1) & self.depth.wrapping_sub(1);
    }

    /// Schedules the answer to a duplicate request. Returns false if it matches no READ.
    pub(super) fn repeat(&mut self, request: Reth, psn: Psn, mtu: Mtu) -> bool {
        self.current = None;
        // Newest first, since a slot can be old enough for its PSNs to have come round again.
        for index in self.oldest_first().rev() {
            if let Some(slot) = self.slot_mut(index) {
                let packet = psn.since(slot.first_psn);
                if packet < mtu.packets(slot.message.length) {
                    let was_done = slot.phase == Phase::Done;
                    let repeats = slot.repeat(request, packet, mtu);
                    self.sending = self.sending.saturating_add((repeats && was_done).into());
                    return repeats;
                }
            }
        }
        false
    }

    /// Sends one response packet. Fails with its PSN if the READ has lost its key midway.
    pub(super) fn send_response(&mut self, host: &mut impl Host, path: Path) -> Result<Step, Psn> {
        if !self.is_busy() {
            return Ok(Step::Idle);
        }
        if self.current.is_none() {
            self.current = self.oldest_first().find(|&index| self.is_sending(index));
        }
        let Some(index) = self.current else {
            return Ok(Step::Idle);
        };
        let Some(slot) = self.slot_mut(index) else {
            return Ok(Step::Idle);
        };
        let step = slot.send(host, path, index);
        if slot.phase == Phase::Done {
            (self.sending, self.current) = (self.sending.saturating_sub(1), None);
        }
        step
    }

    fn oldest_first(&self) -> impl DoubleEndedIterator<Item = u8> {
        (self.oldest..self.depth).chain(0..self.oldest)
    }

    fn is_sending(&self, index: u8) -> bool {
        matches!(self.slots.get(usize::from(index)), Some(Some(slot)) if slot.phase != Phase::Done)
    }

    #[inline]
    fn slot_mut(&mut self, index: u8) -> Option<&mut Slot> {
        self.slots.get_mut(usize::from(index))?.as_mut()
    }
}
