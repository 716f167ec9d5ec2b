// SPDX-License-Identifier: GPL-2.0

//! The reliable-connection transport: it feeds `roce`'s state machine.

mod early;

mod inbox;

use super::{
    copies::Copies,
    endpoint::{Endpoint, Next, Queues, BUDGET},
    host::Host,
    setup,
};
use crate::net::{Link, Place};
use inbox::Inbox;
use kernel::prelude::*;
use rdma::{net::Arrival, owner::Owner, queue::QpAttrs};
use roce::{wire::RnrTimer, Connection, Nanos, Poll};
use verbs::QpState;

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
                (self
                    .connection
                    .ready_to_receive(&setup::for_receiving(attrs)?))
                .map_err(|_| EINVAL)?;
                link.aim(to, attrs.remote_qpn, true);
            }
            (QpState::Rtr, QpState::Rts) => {
                (self.connection.ready_to_send(&setup::for_sending(attrs))).map_err(|_| EINVAL)?;
            }
            (QpState::Sqd, QpState::Sqd) => {
                let to = attrs.address.as_ref().ok_or(EINVAL)?;
                (self.connection.reconfigure(&setup::for_sending(attrs))).map_err(|_| EINVAL)?;
                link.keep_aiming(to, attrs.remote_qpn, true);
            }
            _ => {}
        }
        self.connection.set_min_rnr_timer(min_rnr_timer);
        Ok(())
    }

    pub(super) fn awaits_answer(&self) -> bool {
        self.connection.awaits_answer()
    }

    pub(super) fn is_drained(&self) -> bool {
        self.connection.is_drained()
    }

    pub(super) fn release_ack(&mut self) -> bool {
        self.connection.release_ack();
        self.connection.expected_psn().is_some()
    }

    #[inline(always)]
    pub(super) fn place_for_packets(
        &mut self,
        endpoint: &Endpoint,
    ) -> Option<&mut Option<Arrival>> {
        self.inbox.free_place(endpoint)
    }

    pub(super) fn supply(&mut self, size: u32, buffer: Option<KVVec<u8>>) {
        self.copies.supply(size, buffer);
    }

    #[inline(always)]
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
        };
        if place != Place::Verb {
            self.inbox.receive(&mut self.connection, &mut host, now);
            // A program can start while the answers are sent. A module's poller waits for this CPU.
            if endpoint.owner == Owner::User {
                queues.notify();
            }
        }
        // An ACK for just the repeated packets would tell the peer that the rest was discarded.
        if let (Some(size), true) = (host.copies.wanted(), self.inbox.is_catching_up()) {
            if queues.state().is_receiving() {
                return Next::Allocate(size);
            }
        }
        // What the peer sent before it comes first.
        if endpoint.mailbox.farewell.is_kept()
            && queues.state().is_receiving()
            && !self.inbox.can_receive(endpoint, false)
        {
            host.announce_the_end();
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
