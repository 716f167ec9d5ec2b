// SPDX-License-Identifier: GPL-2.0

//! A reliable connection: its states, and the calls that drive it.

use crate::host::{Host, Status};
use crate::path::{Path, Step};
use crate::requester::Requester;
use crate::responder::{Receipt, Responder};
use crate::wire::{Operation, Packet, Psn, RnrTimer};
use crate::{Event, Fault, Nanos, RtrConfig, RtsConfig, SetupError};

/// The state of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// RESET or INIT: packets are dropped, and posted work waits.
    Idle,
    /// RTR: the peer's requests are served.
    ReadyToReceive,
    /// RTS: the send queue is served too.
    ReadyToSend,
    /// Packets are dropped, and every poll flushes what is posted.
    Error,
}

/// Why [`Connection::poll`] returned.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Nothing is left to do until a packet, a post or the deadline.
    Idle,
    /// The budget ran out: poll again.
    Again,
    /// The link had no frame, or refused one: poll again when it may have room, besides the usual
    /// reasons.
    Blocked,
}

/// The requester and the responder of one RC queue pair.
///
/// One serialised context runs it. After a packet, a post, a change of state or the deadline, it
/// should [`receive`](Self::receive) the packets that wait, then [`poll`](Self::poll), then set
/// its timer by [`deadline`](Self::deadline). Receiving first lets one ACK cover many packets, and
/// keeps a context that ran late from mistaking its own delay for loss.
pub struct Connection {
    state: State,
    /// Present from RTR on. It outlives the connection, to send the last ACK or NAK.
    responder: Option<Responder>,
    /// Present in RTS only.
    requester: Option<Requester>,
    /// The oldest uncompleted send WQE, whenever there is no requester to track it.
    oldest_wqe: u32,
    established: bool,
}

// Drivers move a connection by value on a kernel stack.
const _: () = assert!(core::mem::size_of::<Connection>() <= 1024);

impl Connection {
    /// Creates an idle connection, whose first send WQE will have index `first_wqe`.
    pub const fn new(first_wqe: u32) -> Self {
        Self {
            state: State::Idle,
            responder: None,
            requester: None,
            oldest_wqe: first_wqe,
            established: false,
        }
    }

    /// Returns the state.
    pub fn state(&self) -> State {
        self.state
    }

    /// Returns the PSN of the next request to execute, from RTR on.
    pub fn expected_psn(&self) -> Option<Psn> {
        self.responder.as_ref().map(Responder::expected)
    }

    /// Moves from [`State::Idle`] to [`State::ReadyToReceive`].
    pub fn ready_to_receive(&mut self, config: &RtrConfig) -> Result<(), SetupError> {
        if self.state != State::Idle {
            return Err(SetupError::WrongState);
        }
        config.validate()?;
        let path = Path {
            dest_qpn: config.dest_qpn,
            pkey: config.pkey,
            mtu: config.mtu,
        };
        self.responder = Some(Responder::new(path, config));
        self.state = State::ReadyToReceive;
        Ok(())
    }

    /// Moves from [`State::ReadyToReceive`] to [`State::ReadyToSend`].
    pub fn ready_to_send(&mut self, config: &RtsConfig) -> Result<(), SetupError> {
        let (State::ReadyToReceive, Some(responder)) = (self.state, &self.responder) else {
            return Err(SetupError::WrongState);
        };
        config.validate()?;
        self.requester = Some(Requester::new(responder.path(), config, self.oldest_wqe));
        self.state = State::ReadyToSend;
        Ok(())
    }

    /// Changes [`RtrConfig::min_rnr_timer`], as transitions after RTR may.
    pub fn set_min_rnr_timer(&mut self, timer: RnrTimer) {
        if let Some(responder) = &mut self.responder {
            responder.set_rnr_timer(timer);
        }
    }

    /// Moves from any state to [`State::Error`]. The polls that follow flush both queues.
    pub fn enter_error(&mut self) {
        if let Some(requester) = self.requester.take() {
            self.oldest_wqe = requester.oldest_wqe();
        }
        self.state = State::Error;
    }

    /// Acts on a packet, which may move data and complete work. It sends nothing: poll afterwards.
    ///
    /// The caller has checked the ICRC, the addresses, the QP number and the P_Key.
    pub fn receive(&mut self, now: Nanos, host: &mut impl Host, packet: &Packet<'_>) -> Receipt {
        let operation = packet.header.operation;
        let serving = matches!(self.state, State::ReadyToReceive | State::ReadyToSend)
            && !matches!(operation, Operation::Datagram(..));

        let result = match (&mut self.requester, &mut self.responder) {
            _ if operation == Operation::Cnp => {
                host.event(Event::CnpReceived);
                Ok(Receipt::Consumed)
            }
            (Some(requester), _) if operation.is_response() => requester
                .receive(now, host, packet)
                .map(|()| Receipt::Consumed),
            (_, Some(responder)) if serving && !operation.is_response() => {
                if self.state == State::ReadyToReceive && !self.established {
                    self.established = true;
                    host.event(Event::Established);
                }
                responder.receive(host, packet)
            }
            _ => {
                host.event(Event::Unexpected);
                Ok(Receipt::Consumed)
            }
        };
        result.unwrap_or_else(|fault| {
            self.fail(host, fault);
            Receipt::Consumed
        })
    }

    /// Acts on expired timers, sends packets, runs local WQEs and, after an error, flushes.
    ///
    /// One unit of `budget` pays for at most one response and one request or local WQE, or for
    /// flushing one entry of each queue.
    pub fn poll(&mut self, now: Nanos, host: &mut impl Host, budget: u32) -> Poll {
        for _ in 0..budget {
            match self.step(now, host) {
                Ok(steps) if steps.contains(&Step::Dropped) => return Poll::Blocked,
                Ok(steps) if steps.contains(&Step::Worked) => {}
                Ok(steps) if steps.contains(&Step::Blocked) => return Poll::Blocked,
                Ok(_) => return Poll::Idle,
                Err(fault) => self.fail(host, fault),
            }
        }
        Poll::Again
    }

    /// Returns when to poll if nothing else happens first. Polling early is harmless.
    pub fn deadline(&self) -> Option<Nanos> {
        self.requester.as_ref()?.deadline()
    }

    /// Gives each half one turn, so that neither direction starves the other.
    fn step(&mut self, now: Nanos, host: &mut impl Host) -> Result<[Step; 2], Fault> {
        if self.state == State::Error {
            let flush = self.flush(host);
            let last_word = match self.responder.as_mut().map(|r| r.send_reply(host)) {
                // Flushing does not wait for the link.
                Some(Step::Dropped) => Step::Blocked,
                step => step.unwrap_or(Step::Idle),
            };
            return Ok([flush, last_word]);
        }
        let response = self.responder.as_mut().map(|r| r.step(host)).transpose()?;
        let request = self.requester.as_mut().map(|r| r.step(now, host));
        Ok([response, request.transpose()?].map(|step| step.unwrap_or(Step::Idle)))
    }

    fn flush(&mut self, host: &mut impl Host) -> Step {
        if let Some(responder) = &mut self.responder {
            responder.abandon_message(host, Status::Flushed);
        }
        let send_posted = host.wqe(self.oldest_wqe).is_some();
        if send_posted {
            host.complete_send(self.oldest_wqe, Status::Flushed);
            self.oldest_wqe = self.oldest_wqe.wrapping_add(1);
        }
        if host.flush_receive() || send_posted {
            Step::Worked
        } else {
            Step::Idle
        }
    }

    fn fail(&mut self, host: &mut impl Host, fault: Fault) {
        self.enter_error();
        host.event(Event::Fatal(fault));
    }
}
