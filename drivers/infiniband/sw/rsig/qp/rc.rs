// SPDX-License-Identifier: GPL-2.0

//! The reliable-connection transport: it feeds `roce`'s state machine.

mod host;

use super::{
    context::{Next, BUDGET},
    endpoint::Endpoint,
    link::Link,
    worker::Unwoken,
    Worker,
};
use crate::{counters::Counter, datagram::Datagram, mr::Tally};
use host::Host;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    net::Packet,
    provider::{QpAttrs, QpState, DEFAULT_PKEY},
};
use roce::{
    wire::{Mtu, Notice, Operation, Psn, Qpn, RnrTimer},
    Connection, Nanos, Poll, Receipt, RtrConfig, RtsConfig, State, MAX_COPIED_BYTES,
};

type Ledger = roce::Ledger<Tally, KVVec<u8>>;

pub(super) struct Rc {
    connection: Connection,
    ledger: Ledger,
    /// The next packet, which the connection has asked to be offered again.
    deferred: Option<Packet>,
}

impl Rc {
    pub(super) fn new(endpoint: &Endpoint) -> Self {
        Self {
            connection: Connection::new(endpoint.queues.send.lock().oldest()),
            ledger: Ledger::new(MAX_COPIED_BYTES),
            deferred: None,
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.connection.state() == State::Error
    }

    /// Follows a valid transition of the QP.
    pub(super) fn enter(&mut self, attrs: &QpAttrs, endpoint: &Endpoint) -> Result {
        let min_rnr_timer = RnrTimer::new(attrs.min_rnr_timer);
        match (attrs.state, self.connection.state()) {
            (QpState::Reset, _) => *self = Self::new(endpoint),
            (QpState::Error, _) => {
                self.connection.enter_error();
                self.ledger.close();
            }
            (QpState::Rtr, State::Idle) => {
                let config = RtrConfig {
                    dest_qpn: Qpn::new(attrs.remote_qpn),
                    pkey: DEFAULT_PKEY,
                    mtu: Mtu::fitting(attrs.mtu()).ok_or(EINVAL)?,
                    rq_psn: Psn::new(attrs.receive_psn),
                    min_rnr_timer,
                    max_dest_rd_atomic: attrs.max_reads_in,
                };
                self.connection
                    .ready_to_receive(&config)
                    .map_err(|_| EINVAL)?;
            }
            (QpState::Rts, State::ReadyToReceive) => {
                let config = RtsConfig {
                    sq_psn: Psn::new(attrs.send_psn),
                    timeout: attrs.timeout,
                    retry_cnt: attrs.retry_count,
                    rnr_retry: attrs.rnr_retry,
                    max_rd_atomic: attrs.max_reads_out,
                };
                self.connection.ready_to_send(&config).map_err(|_| EINVAL)?;
            }
            _ => {}
        }
        self.connection.set_min_rnr_timer(min_rnr_timer);
        Ok(())
    }

    pub(super) fn run(
        &mut self,
        endpoint: &Endpoint,
        attrs: &QpAttrs,
        worker: &Arc<Worker>,
        now: Nanos,
    ) -> (Next, Option<Unwoken>) {
        let link = attrs
            .address
            .as_ref()
            .map(|to| Link::new(endpoint, worker, to, attrs.remote_qpn, now));
        let mut host = Host {
            endpoint,
            attrs,
            link,
            ledger: &mut self.ledger,
            in_last_packet: false,
        };
        Self::receive(
            &mut self.connection,
            &mut self.deferred,
            &mut host,
            worker,
            now,
        );
        endpoint.notify();
        // Consumers often post as soon as they get a completion, and this poll is in time for that.
        worker.heed_wakes();
        let poll = self.connection.poll(now, &mut host, BUDGET);

        let can_receive = match self.deferred {
            Some(_) => poll != Poll::Blocked,
            None => worker.backlog.depth() > 0,
        };
        if poll == Poll::Again || can_receive {
            return (Next::Again, None);
        }
        let peer = host.link.as_mut().and_then(Link::take_unwoken);
        let retry = host.link.and_then(|link| link.retry_at);
        let deadline = [self.connection.deadline(), retry]
            .into_iter()
            .flatten()
            .min();
        (deadline.map_or(Next::Wait, Next::WaitUntil), peer)
    }

    fn receive(
        connection: &mut Connection,
        deferred: &mut Option<Packet>,
        host: &mut Host<'_>,
        worker: &Worker,
        now: Nanos,
    ) {
        for _ in 0..BUDGET {
            let Some(packet) = deferred.take().or_else(|| worker.backlog.pop()) else {
                return;
            };
            let from_peer = |datagram: &Datagram<'_>| {
                host.attrs.address.is_some_and(|to| {
                    (datagram.source, datagram.destination) == (to.destination, to.source)
                        && packet.interface() == to.interface
                })
            };
            let Some(datagram) = Datagram::parse(packet.bytes()).filter(from_peer) else {
                host.endpoint.count(Counter::UnexpectedPackets);
                continue;
            };
            let send_end = match datagram.packet.header.operation {
                Operation::SendLast(notice) | Operation::SendOnly(notice) => Some(notice),
                _ => None,
            };
            // The peer answers a request whose ACK was lost, so the request will be sent again and
            // needs its key. Once it is acknowledged, the peer's own retransmission gets through.
            // A duplicate invalidates nothing, and must still be acknowledged.
            if let Some(Some(Notice::Invalidate(key))) = send_end {
                let is_new = connection.expected_psn() == Some(datagram.packet.header.psn);
                if is_new && host.endpoint.queues.send.lock().uses(key) {
                    host.endpoint.count(Counter::OutOfSequencePackets);
                    continue;
                }
            }
            host.in_last_packet = send_end.is_some();
            if connection.receive(now, host, &datagram.packet) == Receipt::Deferred {
                *deferred = Some(packet);
                return;
            }
            host.endpoint.port.packets.put(packet);
            // The consumer can start on a message while the next is copied.
            if send_end.is_some() {
                host.endpoint.notify();
            }
        }
    }
}
