// SPDX-License-Identifier: GPL-2.0

//! The reliable-connection transport: it feeds `roce`'s state machine.

mod copies;

mod host;

mod early;
mod memory;

mod inbox;

use super::endpoint::{Endpoint, Next, Queues, BUDGET};
use crate::net::{Link, Place};
use copies::Copies;
use host::Host;
use inbox::Inbox;
use kernel::prelude::*;
use rdma::queue::QpAttrs;
use roce::{
    wire::{Mtu, Psn, Qpn, RnrTimer},
    Connection, Nanos, Poll, RtrConfig, RtsConfig,
};
use verbs::{QpState, DEFAULT_PKEY};

pub(crate) struct Rc {
    connection: Connection,
    copies: Copies,
    inbox: Inbox,
}

impl Rc {
    pub(super) fn new() -> Self {
        Self {
            connection: Connection::new(0),
            copies: Copies::new(),
            inbox: Inbox::default(),
        }
    }

    pub(super) fn enter(
        &mut self,
        queues: &Queues,
        link: &mut Link,
        state: QpState,
        attrs: &QpAttrs,
    ) -> Result {
        let min_rnr_timer = RnrTimer::new(attrs.min_rnr_timer);
        match (queues.state(), state) {
            (_, QpState::Reset) => {
                self.connection = Connection::new(queues.oldest_send());
                self.copies.close();
                link.close();
                self.inbox = Inbox::default();
            }
            (QpState::Init, QpState::Rtr) => {
                let to = attrs.address.as_ref().ok_or(EINVAL)?;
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
                link.aim(to, attrs.remote_qpn, true);
            }
            (QpState::Rtr, QpState::Rts) => {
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

    pub(super) fn awaits_answer(&self) -> bool {
        self.connection.awaits_answer()
    }

    pub(super) fn release_ack(&mut self) -> bool {
        self.connection.release_ack();
        self.connection.expected_psn().is_some()
    }

    pub(super) fn supply(&mut self, size: u32, buffer: Option<KVVec<u8>>) {
        self.copies.supply(size, buffer);
    }

    pub(super) fn run(
        &mut self,
        endpoint: &Endpoint,
        queues: &Queues,
        link: &mut Link,
        place: Place,
        now: Nanos,
    ) -> Next {
        let mut host = Host {
            endpoint,
            queues,
            link,
            copies: &mut self.copies,
            recent: None,
        };
        if place != Place::Verb {
            self.inbox.receive(&mut self.connection, &mut host, now);
            // The consumer can start while the answers are sent.
            queues.notify();
        }
        // An ACK for just the repeated packets would tell the peer that the rest was discarded.
        if let (Some(size), true) = (host.copies.wanted(), self.inbox.is_catching_up()) {
            if queues.state().is_receiving() {
                return Next::Allocate(size);
            }
        }
        let poll = self.connection.poll(now, &mut host, BUDGET);
        if queues.state() == QpState::Error {
            self.copies.close();
            self.inbox.forget_early();
        }

        if let Some(size) = self.copies.wanted() {
            return Next::Allocate(size);
        }
        if poll == Poll::Again || self.inbox.can_receive(endpoint, poll == Poll::Blocked) {
            return Next::Again;
        }
        self.connection
            .deadline()
            .map_or(Next::Wait, Next::WaitUntil)
    }
}
