// SPDX-License-Identifier: GPL-2.0

//! The READs, atomics and FLUSHes that are being answered, or may be asked for again.
//!
//! Nothing acknowledges a response. A requester may have only so many of these in flight, so a
//! new request that needs the oldest slot is the proof that its response has arrived.

use super::atomic::Saved;
use super::read::Read;
use crate::host::Host;
use crate::path::{Allowance, Path, Step};
use crate::wire::{Header, Mtu, Operation, Psn, Reth};
use crate::MAX_RD_ATOMIC;

#[derive(Clone, Copy)]
enum Slot {
    Free,
    Read(Read),
    Saved(Saved),
}

impl Slot {
    /// Returns whether the duplicate `request` is answered again, if this slot has its PSN.
    fn repeat(&mut self, request: &Header, mtu: Mtu) -> Option<bool> {
        match self {
            Self::Free => None,
            Self::Read(read) => {
                let packet = read.packet(request.psn, mtu)?;
                Some(match request.operation {
                    Operation::ReadRequest(reth) => read.repeat(reth, packet, mtu),
                    _ => false,
                })
            }
            Self::Saved(saved) => {
                (saved.psn == request.psn).then(|| saved.answers(&request.operation))
            }
        }
    }
}

const _: () = assert!(MAX_RD_ATOMIC as u32 == u16::BITS);

#[inline]
fn bit(index: u8) -> u16 {
    1_u16.rotate_left(index.into())
}

/// A ring of the most recent requests.
pub(super) struct ReadSlots {
    slots: [Slot; MAX_RD_ATOMIC as usize],
    /// The size of the ring: zero or a power of two.
    depth: u8,
    /// The slot that the next request takes.
    oldest: u8,
    /// A bit for each slot that has a response to send. It spares each packet a search of the ring.
    due: u16,
}

impl ReadSlots {
    pub(super) fn new(max_dest_rd_atomic: u8) -> Self {
        Self {
            slots: [Slot::Free; MAX_RD_ATOMIC as usize],
            // An rxe requester rounds its own limit up like this.
            depth: match max_dest_rd_atomic {
                0 => 0,
                limit => limit.min(MAX_RD_ATOMIC).next_power_of_two(),
            },
            oldest: 0,
            due: 0,
        }
    }

    pub(super) fn is_disabled(&self) -> bool {
        self.depth == 0
    }

    /// Tells whether any response remains to be sent.
    #[inline]
    pub(super) fn is_busy(&self) -> bool {
        self.due != 0
    }

    /// Tells whether any of those has yet to read memory.
    pub(super) fn is_reading(&self) -> bool {
        let is_reading = |slot: &Slot| matches!(slot, Slot::Read(read) if read.is_due());
        self.is_busy() && self.slots.iter().any(is_reading)
    }

    /// Tells whether the slot that the next request needs is still being answered.
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.due & bit(self.oldest) != 0
    }

    /// Puts a READ in the oldest slot. The ring must not be full.
    pub(super) fn accept(
        &mut self,
        host: &mut impl Host,
        message: Reth,
        header: &Header,
        msn: u32,
    ) {
        let index = self.take(host, Slot::Read(Read::new(message, header.psn, msn)));
        if message.length > 0 {
            host.accept_read(index, message.length, header.solicited);
        }
    }

    /// The same for the response to an atomic or a FLUSH.
    pub(super) fn save(&mut self, host: &mut impl Host, saved: Saved) {
        self.take(host, Slot::Saved(saved));
    }

    #[inline(always)]
    fn take(&mut self, host: &mut impl Host, slot: Slot) -> u8 {
        let index = self.oldest;
        if let Some(place) = self.slot_mut(index) {
            if matches!(place, Slot::Read(old) if !old.is_empty()) {
                host.release_read(index);
            }
            *place = slot;
        }
        self.due |= bit(index);
        self.oldest = index.wrapping_add(1) & self.depth.wrapping_sub(1);
        index
    }

    /// Schedules the answer to a duplicate request. Returns false if it matches no slot.
    pub(super) fn repeat(&mut self, request: &Header, mtu: Mtu) -> bool {
        // Newest first, since a slot can be old enough for its PSNs to have come round again.
        for index in (self.oldest..self.depth).chain(0..self.oldest).rev() {
            if let Some(repeats) = self.slot_mut(index).and_then(|s| s.repeat(request, mtu)) {
                if repeats {
                    self.due |= bit(index);
                }
                return repeats;
            }
        }
        false
    }

    /// Sends a train of responses. Fails with its first PSN if the READ has lost its key midway.
    pub(super) fn send_response(
        &mut self,
        host: &mut impl Host,
        path: Path,
        allowance: &mut Allowance,
    ) -> Result<Step, Psn> {
        if !self.is_busy() {
            return Ok(Step::Idle);
        }
        // The first bit from that of the oldest slot on, going round.
        let age = self.due.rotate_right(self.oldest.into()).trailing_zeros() as u8;
        let index = self.oldest.wrapping_add(age) % MAX_RD_ATOMIC;
        let (step, is_due) = match self.slot_mut(index) {
            Some(Slot::Read(read)) => (read.send(host, path, index, allowance), read.is_due()),
            Some(Slot::Saved(saved)) => {
                let step = saved.send(host, path);
                (Ok(step), step == Step::Blocked)
            }
            _ => return Ok(Step::Idle),
        };
        if !is_due {
            self.due &= !bit(index);
        }
        step
    }

    #[inline]
    fn slot_mut(&mut self, index: u8) -> Option<&mut Slot> {
        self.slots.get_mut(usize::from(index))
    }
}
