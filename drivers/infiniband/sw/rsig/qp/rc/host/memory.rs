// SPDX-License-Identifier: GPL-2.0

//! The peer's READs, WRITEs and invalidations.

use super::Host;
use crate::{counters::Counter, misuse::Misuse};
use kernel::{alloc::flags::__GFP_NOWARN, prelude::*};
use rdma::{access::Access, log, workqueue::without_io};
use roce::{
    host::{self, Denied, Position},
    wire::Reth,
    Due,
};

fn right(access: host::Access) -> Access {
    match access {
        host::Access::Read => Access::REMOTE_READ,
        host::Access::Write => Access::REMOTE_WRITE,
    }
}

impl host::RemoteMemory for Host<'_> {
    fn announce(&mut self, message: &Reth, access: host::Access) {
        let tally = self.endpoint.keys().tally(message.rkey, right(access));
        self.ledger.announce(tally);
    }

    fn check(&mut self, message: &Reth, access: host::Access) -> Result<(), Denied> {
        let access = right(access);
        if !self.attrs.access.contains(access) {
            log::debug(fmt!(
                "QP {:#x} lacks the remote right",
                self.endpoint.number
            ));
            return Err(Denied);
        }
        let queue = &self.endpoint.queues.send;
        if queue.lock().ends_with_handover(message.rkey) {
            self.endpoint.port.report(Misuse::EarlyKey);
        }
        let keys = self.endpoint.keys();
        keys.check(message.rkey, access, message.address, message.length)
            .map_err(|_| Denied)
    }

    fn accept_read(&mut self, slot: u8, length: u32) {
        let allocate =
            |size| without_io(|| KVVec::from_elem(0, size, GFP_KERNEL | __GFP_NOWARN).ok());
        if self.ledger.accept_read(slot, length, allocate) == Due::WhenReleased {
            let (device, number) = (self.endpoint.port.name.get(), self.endpoint.number);
            self.endpoint.count(Counter::DelayedReadCounts);
            log::warn(fmt!(
                "{device}: QP {number:#x} has no room to copy a READ of {length} bytes, \
                 whose count waits for later READs"
            ));
        }
    }

    fn read(
        &mut self,
        slot: u8,
        at: Position,
        into: &mut [u8],
        replay: bool,
    ) -> Result<(), Denied> {
        let (keys, key) = (self.endpoint.keys(), at.message.rkey);
        self.ledger.read(slot, at, into, replay, |into| {
            keys.read(key, Access::REMOTE_READ, at.address(), into, replay)
                .map_err(|_| Denied)
        })
    }

    fn release_read(&mut self, slot: u8) {
        self.ledger.release_read(slot);
    }

    fn write(&mut self, at: Position, data: &[u8]) -> Result<(), Denied> {
        let (keys, key) = (self.endpoint.keys(), at.message.rkey);
        self.ledger.write(at, data, |last| {
            keys.write(key, Access::REMOTE_WRITE, at.address(), data, last)
                .map_err(|_| Denied)
        })
    }

    fn invalidate(&mut self, rkey: u32) -> Result<(), Denied> {
        self.endpoint
            .keys()
            .invalidate_for_peer(rkey)
            .map_err(|_| Denied)
    }
}
