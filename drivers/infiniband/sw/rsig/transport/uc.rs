// SPDX-License-Identifier: GPL-2.0

//! The unreliable-connection transport.

use super::{
    copies::Copies,
    endpoint::{Endpoint, Next, Queues, BUDGET},
    host::Host,
    setup,
};
use crate::net::{Link, Place};
use kernel::prelude::*;
use rdma::queue::QpAttrs;
use roce::{Nanos, Poll, Unreliable};
use verbs::QpState;

pub(crate) struct Uc {
    connection: Unreliable,
    /// It has no READs, but its WRITEs are counted.
    copies: Copies,
}

impl Uc {
    pub(super) fn new() -> Self {
        Self {
            connection: Unreliable::new(0),
            copies: Copies::new(),
        }
    }

    pub(super) fn enter(
        &mut self,
        queues: &Queues,
        link: &mut Link,
        state: QpState,
        attrs: &QpAttrs,
    ) -> Result {
        match (queues.state(), state) {
            (_, QpState::Reset) => {
                self.connection = Unreliable::new(queues.oldest_send());
                self.copies.close();
                link.close();
            }
            (QpState::Init, QpState::Rtr) => {
                let to = attrs.address.as_ref().ok_or(EINVAL)?;
                (self
                    .connection
                    .ready_to_receive(&setup::for_receiving(attrs)?))
                .map_err(|_| EINVAL)?;
                link.aim(to, attrs.remote_qpn, false);
            }
            (QpState::Rtr, QpState::Rts) => {
                (self.connection.ready_to_send(&setup::for_sending(attrs))).map_err(|_| EINVAL)?;
            }
            (QpState::Sqd, QpState::Sqd) => {
                link.keep_aiming(
                    attrs.address.as_ref().ok_or(EINVAL)?,
                    attrs.remote_qpn,
                    false,
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn is_drained(&self) -> bool {
        self.connection.is_drained()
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
        };
        endpoint.receive(place, |offer, interface| {
            (host.is_peer(offer, interface))
                .then(|| self.connection.receive(now, &mut host, &offer.packet))
                .is_some()
        });
        let poll = self.connection.poll(now, &mut host, BUDGET);
        if queues.state() == QpState::Error {
            self.copies.close();
        }
        match poll == Poll::Again || endpoint.mailbox.has_packets() {
            true => Next::Again,
            false => Next::Wait,
        }
    }
}
