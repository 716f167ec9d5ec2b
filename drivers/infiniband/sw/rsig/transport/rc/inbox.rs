// SPDX-License-Identifier: GPL-2.0

//! Received packets, on their way from the mailbox into the connection.

use super::{early::EarlyResponses, host::Host};
use crate::{diag::Counter, transport::endpoint::BUDGET};
use rdma::net::Packet;
use roce::{
    wire::{Header, IpPacket, Operation},
    Connection, Nanos, Receipt,
};

/// The packets that the connection has asked to be offered again.
#[derive(Default)]
pub(super) struct Inbox {
    /// It comes before those in the mailbox.
    pub(super) deferred: Option<Packet>,
    pub(super) early: EarlyResponses,
}

impl Inbox {
    pub(super) fn receive(&mut self, connection: &mut Connection, host: &mut Host<'_>, now: Nanos) {
        let (sender, queues) = (&host.endpoint.sender, host.queues);
        for _ in 0..BUDGET {
            let Some(packet) = self
                .deferred
                .take()
                .or_else(|| sender.mailbox.backlog.pop())
            else {
                return;
            };
            let from_peer = |ip: &IpPacket<'_>| {
                queues.attrs().address.is_some_and(|to| {
                    (ip.source, ip.destination) == (to.destination, to.source)
                        && packet.interface() == to.interface
                })
            };
            let Some(ip) = IpPacket::parse(packet.bytes()).filter(from_peer) else {
                host.endpoint.count(Counter::UnexpectedPackets);
                continue;
            };
            let Header { operation, psn, .. } = ip.transport.header;
            match connection.receive(now, host, &ip.transport) {
                Receipt::Consumed => sender.port.packets.put(packet),
                Receipt::Early => self.early.keep(psn, packet),
                Receipt::Deferred => {
                    self.deferred = Some(packet);
                    return;
                }
            }
            self.early.catch_up(connection, host, now);
            // The consumer can start on a message while the next is copied.
            if matches!(operation, Operation::SendLast(_) | Operation::SendOnly(_)) {
                queues.notify();
            }
        }
    }
}
