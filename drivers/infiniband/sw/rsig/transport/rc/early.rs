// SPDX-License-Identifier: GPL-2.0

//! The READ responses that have overtaken a lost one.

use super::host::Host;
use kernel::{
    alloc::flags::{GFP_NOWAIT, __GFP_NOWARN},
    prelude::*,
};
use rdma::net::Packet;
use roce::{
    wire::{IpPacket, Psn},
    Connection, Nanos, Receipt,
};

/// They are in order, with the next one last. A QP that loses nothing allocates nothing.
#[derive(Default)]
pub(super) struct EarlyResponses(KVec<(Psn, Packet)>);

impl EarlyResponses {
    /// Keeps a packet, if there is memory. It is asked for again in any case.
    pub(super) fn keep(&mut self, psn: Psn, packet: Packet) {
        let place = self.0.partition_point(|(kept, _)| psn.is_before(*kept));
        let is_new = self.0.get(place).is_none_or(|(kept, _)| *kept != psn);
        if is_new && self.0.reserve(1, GFP_NOWAIT | __GFP_NOWARN).is_ok() {
            let _ = self.0.insert_within_capacity(place, (psn, packet));
        }
    }

    /// Gives the connection those whose turn has come.
    pub(super) fn catch_up(
        &mut self,
        connection: &mut Connection,
        host: &mut Host<'_>,
        now: Nanos,
    ) {
        while let Some((_, next)) = self.0.last() {
            let next = IpPacket::parse(next.bytes());
            if next
                .is_some_and(|ip| connection.catch_up(now, host, &ip.transport) == Receipt::Early)
            {
                return;
            }
            self.0.pop();
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
