// SPDX-License-Identifier: GPL-2.0

//! An unreliable connection: its two halves, and the calls that drive them.

mod receiver;
mod sender;

use crate::host::Host;
use crate::path::{Path, Poll, Step};
use crate::wire::{Header, Packet, Psn};
use crate::{Event, Fault, Nanos, Receipt, RtrConfig, RtsConfig, SetupError};
use receiver::Receiver;
use sender::Sender;
use verbs::QpState;

/// The sender and the receiver of one UC queue pair.
///
/// It is driven like a [`crate::Connection`], but has no timers, keeps no packets and heeds no
/// congestion marks. Its calls take the time only to be like those.
pub struct Unreliable {
    /// Present from RTR on.
    receiver: Option<(Path, Receiver)>,
    /// Present in RTS and SQD.
    sender: Option<Sender>,
    first_wqe: u32,
    established: bool,
}

impl Unreliable {
    /// Creates an idle connection, whose first send WQE will have index `first_wqe`.
    pub const fn new(first_wqe: u32) -> Self {
        Self {
            receiver: None,
            sender: None,
            first_wqe,
            established: false,
        }
    }

    /// Returns the PSN after that of the latest packet, from RTR on.
    pub fn expected_psn(&self) -> Option<Psn> {
        self.receiver.as_ref().map(|(_, r)| r.expected())
    }

    /// Starts the receiver, as the QP moves to [`QpState::Rtr`]. What only RC has is ignored.
    pub fn ready_to_receive(&mut self, config: &RtrConfig) -> Result<(), SetupError> {
        if self.receiver.is_some() {
            return Err(SetupError::WrongState);
        }
        self.receiver = Some((Path::new(config), Receiver::new(config.rq_psn)));
        Ok(())
    }

    /// Starts the sender, as the QP moves to [`QpState::Rts`]. Only the PSN is used.
    pub fn ready_to_send(&mut self, config: &RtsConfig) -> Result<(), SetupError> {
        let (Some((path, _)), None) = (&self.receiver, &self.sender) else {
            return Err(SetupError::WrongState);
        };
        self.sender = Some(Sender::new(*path, config.sq_psn, self.first_wqe));
        Ok(())
    }

    /// Returns whether every WQE that has begun has completed. In [`QpState::Sqd`] that lasts.
    pub fn is_drained(&self) -> bool {
        self.sender.as_ref().is_none_or(Sender::is_drained)
    }

    /// Acts on a packet, which is always consumed. Poll afterwards, in case it has ended the QP.
    ///
    /// The caller has checked the addresses, and found the QP by [`crate::addressee`].
    pub fn receive(&mut self, _now: Nanos, host: &mut impl Host, packet: &Packet<'_>) -> Receipt {
        let state = host.state();
        let receiver = self.receiver.as_mut().filter(|_| state.is_receiving());
        let Some(((path, receiver), operation)) =
            receiver.zip(packet.header.operation.to_reliable())
        else {
            host.event(Event::Unexpected);
            return Receipt::Consumed;
        };
        if state == QpState::Rtr && !self.established {
            self.established = true;
            host.event(Event::Established);
        }
        let twin = Packet {
            header: Header {
                operation,
                ..packet.header
            },
            payload: packet.payload,
        };
        if let Err(fault) = receiver.receive(host, path.mtu, &twin) {
            fail(host, fault);
        }
        Receipt::Consumed
    }

    /// Sends packets, runs local WQEs and, after an error, flushes.
    ///
    /// One unit of `budget` pays for one packet or local WQE, or for flushing one entry of each
    /// queue.
    pub fn poll(&mut self, _now: Nanos, host: &mut impl Host, budget: u32) -> Poll {
        for _ in 0..budget {
            let step = match (host.state(), &mut self.sender) {
                (QpState::Error, _) => Ok(self.flush(host)),
                (_, Some(sender)) => sender.step(host),
                (_, None) => Ok(Step::Idle),
            };
            match step {
                Ok(Step::Worked) => {}
                Ok(Step::Idle) => return Poll::Idle,
                Ok(Step::Blocked) => return Poll::Blocked,
                Err(fault) => fail(host, fault),
            }
        }
        Poll::Again
    }

    fn flush(&mut self, host: &mut impl Host) -> Step {
        self.sender = None;
        if let Some((_, receiver)) = &mut self.receiver {
            receiver.flush(host);
        }
        let flushed_send = host.flush_send();
        match host.flush_receive() || flushed_send {
            true => Step::Worked,
            false => Step::Idle,
        }
    }
}

fn fail(host: &mut impl Host, fault: Fault) {
    host.enter_error();
    host.event(Event::Fatal(fault));
}
