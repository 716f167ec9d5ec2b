// SPDX-License-Identifier: GPL-2.0

//! The peer's READs, WRITEs, atomics and invalidations.

use super::host::Host;
use crate::{
    diag::{Counter, Misuse},
    mr_counter::Tally,
};
use kernel::prelude::*;
use rdma::log;
use roce::{
    host::{Position, RemoteMemory, Train},
    wire::Reth,
    Due,
};
use verbs::{Access, Atomic, Data, Denied, Flush, Remote};

impl Host<'_> {
    fn tally(&self, message: &Reth, access: Access) -> Option<Tally> {
        self.queues
            .attachment(message.rkey, |binding| binding.tally(access))?
    }

    /// Returns whether a new READ has what it needs, or else asks for that.
    pub(super) fn prepare_read(&mut self, message: &Reth) -> bool {
        self.tally(message, Access::REMOTE_READ).is_none() || self.copies.prepare(message.length)
    }
}

impl RemoteMemory for Host<'_> {
    fn announce(&mut self, message: &Reth, access: Access) {
        self.copies.ledger.announce(self.tally(message, access));
    }

    fn check(&mut self, message: &Reth, access: Access) -> Result<(), Denied> {
        if self.queues.sends_end_with_handover(message.rkey) {
            self.endpoint
                .diag()
                .report(self.endpoint.owner, Misuse::EarlyKey);
        }
        self.queues
            .check_for_peer(message.rkey, access, message.address, message.length)
    }

    fn accept_read(&mut self, slot: u8, length: u32, part: bool) {
        if self.copies.accept_read(slot, length, part) == Due::WhenReleased {
            let (device, number) = (self.endpoint.diag().name.get(), self.endpoint.number);
            self.endpoint.count(Counter::DelayedReadCounts);
            log::complain(
                self.endpoint.owner,
                fmt!(
                    "{device}: QP {number:#x} has no room to copy a READ of {length} bytes, \
                     whose count waits for later READs"
                ),
            );
        }
    }

    fn read(
        &mut self,
        slot: u8,
        at: Position,
        Train { headers, mut room }: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Denied> {
        let (link, key) = (&mut *self.link, at.message.rkey);
        (self.copies.ledger).read(slot, at, &mut room, replay, |room| {
            (self.queues).read_for_peer(
                key,
                at.address(),
                room,
                replay,
                |unit, number, part, from| link.copy_payload(unit, (number, headers), part, from),
            )
        })
    }

    fn release_read(&mut self, slot: u8) {
        self.copies.ledger.release_read(slot);
    }

    fn write(&mut self, at: Position, data: Data<'_>) -> Result<(), Denied> {
        self.copies.ledger.write(at, data.len(), |last| {
            self.queues
                .write_for_peer(at.message.rkey, at.address(), &data, last)
        })
    }

    fn abandon_write(&mut self) {
        self.copies.ledger.abandon_write();
    }

    fn atomic(&mut self, at: Remote, operation: Atomic) -> Result<u64, Denied> {
        self.queues.atomic_for_peer(at, operation)
    }

    fn flush(&mut self, range: &Reth, flush: Flush) -> Result<(), Denied> {
        let (address, rkey) = (range.address, range.rkey);
        (self.queues).flush_for_peer(Remote { address, rkey }, range.length, flush)
    }

    fn invalidate(&mut self, rkey: u32) -> Result<(), Denied> {
        self.queues.invalidate_for_peer(rkey)
    }
}
