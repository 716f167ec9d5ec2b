// SPDX-License-Identifier: GPL-2.0

//! The reliable-connection transport: it feeds `roce`'s state machine.

mod host;

mod early;
mod memory;

mod inbox;

use super::endpoint::{Endpoint, Next, Queues, BUDGET};
use crate::net::{Link, Unwoken};
use host::{Host, Ledger};
use inbox::Inbox;
use kernel::prelude::*;
use rdma::queue::QpAttrs;
use roce::{
    wire::{Mtu, Psn, Qpn, RnrTimer},
    Connection, Nanos, Poll, RtrConfig, RtsConfig, MAX_COPIED_BYTES,
};
use verbs::{QpState, DEFAULT_PKEY};

pub(crate) struct Rc {
    connection: Connection,
    ledger: Ledger,
    inbox: Inbox,
}

impl Rc {
    pub(super) fn new() -> Self {
        Self {
            connection: Connection::new(0),
            ledger: Ledger::new(MAX_COPIED_BYTES),
            inbox: Inbox::default(),
        }
    }

    pub(super) fn enter(&mut self, queues: &Queues, state: QpState, attrs: &QpAttrs) -> Result {
        let min_rnr_timer = RnrTimer::new(attrs.min_rnr_timer);
        match (queues.state(), state) {
            (_, QpState::Reset) => {
                self.connection = Connection::new(queues.oldest_send());
                self.ledger.close();
                self.inbox = Inbox::default();
            }
            (QpState::Init, QpState::Rtr) => {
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

    pub(super) fn run(
        &mut self,
        endpoint: &Endpoint,
        queues: &Queues,
        now: Nanos,
    ) -> (Next, Option<Unwoken>) {
        let (sender, attrs) = (&endpoint.sender, queues.attrs());
        let to = attrs.address.as_ref();
        let mut host = Host {
            endpoint,
            queues,
            link: to.map(|to| Link::new(sender, to, attrs.remote_qpn, now)),
            ledger: &mut self.ledger,
            recent: None,
        };
        self.inbox.receive(&mut self.connection, &mut host, now);
        queues.notify();
        // Consumers often post as soon as they get a completion, and this poll is in time for that.
        sender.mailbox.heed_wakes();
        let poll = self.connection.poll(now, &mut host, BUDGET);
        if queues.state() == QpState::Error {
            host.ledger.close();
            self.inbox.early.clear();
        }

        let can_receive = match self.inbox.deferred {
            Some(_) => poll != Poll::Blocked,
            None => sender.mailbox.backlog.depth() > 0,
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
}
