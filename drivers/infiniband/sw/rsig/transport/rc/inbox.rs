// SPDX-License-Identifier: GPL-2.0

//! Received packets, on their way from the mailbox into the connection.

use super::early::EarlyPackets;
use crate::{
    diag::Counter,
    net::Offer,
    transport::{
        endpoint::{Endpoint, BUDGET},
        host::Host,
    },
};
use rdma::net::Arrival;
use roce::{
    wire::{Operation, Packet},
    Connection, Followers, Nanos, Receipt,
};

#[derive(Default)]
pub(super) struct Inbox {
    /// The rest of a batch. It comes before those in the mailbox.
    current: Option<Arrival>,
    /// Its first packet has been offered and counted, and must wait for a poll or for memory.
    is_deferred: bool,
    early_requests: EarlyPackets,
    early_responses: EarlyPackets,
    /// Likewise the first early request.
    is_early_deferred: bool,
}

impl Inbox {
    pub(super) fn forget_early(&mut self) {
        (self.early_requests, self.early_responses) = Default::default();
        self.is_early_deferred = false;
    }

    /// Returns where packets may wait instead of in the mailbox, if no others do.
    #[inline(always)]
    pub(super) fn free_place(&mut self, endpoint: &Endpoint) -> Option<&mut Option<Arrival>> {
        (self.current.is_none() && !endpoint.mailbox.has_packets()).then_some(&mut self.current)
    }

    pub(super) fn is_catching_up(&self) -> bool {
        self.is_early_deferred
    }

    /// Returns whether [`Self::receive`] would get anywhere, after a poll that was `blocked` or
    /// not.
    pub(super) fn can_receive(&self, endpoint: &Endpoint, blocked: bool) -> bool {
        if self.is_deferred || self.is_early_deferred {
            return !blocked;
        }
        self.current.is_some() || endpoint.mailbox.has_packets()
    }

    pub(super) fn receive(&mut self, connection: &mut Connection, host: &mut Host<'_>, now: Nanos) {
        let (endpoint, mut budget) = (host.endpoint, BUDGET);
        let mut reader = endpoint.port.reader();
        if self.is_early_deferred {
            self.catch_up(connection, host, now);
        }
        while budget > 0 && !self.is_early_deferred {
            let arrival = self.current.take();
            let Some(mut arrival) = arrival.or_else(|| endpoint.mailbox.take_packets()) else {
                return;
            };
            let (interface, mut is_from_peer) = (arrival.interface(), None);
            let mut is_repeated = core::mem::take(&mut self.is_deferred);
            budget -= reader.read(&mut arrival, budget, |offer, followers| {
                if self.is_early_deferred {
                    return false;
                }
                let is_new = !core::mem::take(&mut is_repeated);
                if is_new {
                    endpoint.count(Counter::ReceivedPackets);
                }
                if !*is_from_peer.get_or_insert_with(|| host.is_peer(offer, interface)) {
                    endpoint.count(Counter::UnexpectedPackets);
                    return true;
                }
                if is_new && offer.ip.is_congested() {
                    connection.congestion_seen(now, host, &offer.packet.header);
                }
                self.is_deferred = !self.offer(connection, host, (offer, followers), now);
                (endpoint.diag().counters).add(Counter::ReceivedPackets, followers.taken().into());
                !self.is_deferred
            });
            if !arrival.unread().is_empty() {
                self.current = Some(arrival);
                return;
            }
            host.link.recycle(arrival);
        }
    }

    /// Returns whether the packet is done with.
    #[inline]
    fn offer<'p>(
        &mut self,
        connection: &mut Connection,
        host: &mut Host<'_>,
        (Offer { packet, bytes, .. }, followers): (&Offer<'p>, &mut Followers<'_, 'p>),
        now: Nanos,
    ) -> bool {
        if !is_ready(connection, host, packet) {
            return false;
        }
        let (header, budget) = (&packet.header, &host.endpoint.mailbox.commons.early_bytes);
        match connection.receive(now, host, packet, followers) {
            Receipt::Consumed => {}
            Receipt::Deferred => return false,
            Receipt::Early if header.operation.is_response() => {
                self.early_responses.keep(header.psn, bytes, budget);
            }
            Receipt::Early if roce::may_keep_request(bytes) => {
                self.early_requests.keep(header.psn, bytes, budget);
            }
            Receipt::Early => {}
        }
        if !self.early_requests.is_empty() || !self.early_responses.is_empty() {
            self.catch_up(connection, host, now);
        }
        true
    }

    #[cold]
    fn catch_up(&mut self, connection: &mut Connection, host: &mut Host<'_>, now: Nanos) {
        let mut offer = |packet: &Packet<'_>| match is_ready(connection, host, packet) {
            true => connection.catch_up(now, host, packet),
            false => Receipt::Deferred,
        };
        self.early_responses.catch_up(&mut offer);
        self.is_early_deferred = self.early_requests.catch_up(&mut offer);
    }
}

#[inline(always)]
fn is_ready(connection: &Connection, host: &mut Host<'_>, packet: &Packet<'_>) -> bool {
    match &packet.header.operation {
        Operation::ReadRequest(message) if connection.expected_psn() == Some(packet.header.psn) => {
            !host.queues.state().is_receiving() || host.prepare_read(message)
        }
        _ => true,
    }
}
