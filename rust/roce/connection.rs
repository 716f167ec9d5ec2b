// SPDX-License-Identifier: GPL-2.0

//! A reliable connection: its two halves, and the calls that drive them.

use crate::followers::Followers;
use crate::host::Host;
use crate::notifier::Notifier;
use crate::path::{Allowance, Path, Poll, Step};
use crate::requester::{AckPlace, Requester};
use crate::responder::Responder;
use crate::wire::{Header, Operation, Packet, Psn, RnrTimer};
use crate::{Event, Fault, Nanos, Receipt, RtrConfig, RtsConfig, SetupError};
use verbs::{QpState, Status};

/// The requester and the responder of one RC queue pair.
///
/// One serialised context runs it. After a packet, a post, a change of state or the deadline, it
/// should [`receive`](Self::receive) the packets that wait, then [`poll`](Self::poll), then set
/// its timer by [`deadline`](Self::deadline). Receiving first lets one ACK cover many packets, and
/// keeps a context that ran late from mistaking its own delay for loss.
pub struct Connection {
    /// Present from RTR on. It outlives the connection, to send the last ACK or NAK.
    responder: Option<Responder>,
    /// Present in RTS and SQD.
    requester: Option<Requester>,
    notifier: Notifier,
    first_wqe: u32,
    established: bool,
}

// Drivers move a connection by value on a kernel stack.
const _: () = assert!(core::mem::size_of::<Connection>() <= 1024);

impl Connection {
    /// Creates an idle connection, whose first send WQE will have index `first_wqe`.
    pub const fn new(first_wqe: u32) -> Self {
        Self {
            responder: None,
            requester: None,
            notifier: Notifier::new(),
            first_wqe,
            established: false,
        }
    }

    /// Returns the PSN of the next request to execute, from RTR on.
    #[inline]
    pub fn expected_psn(&self) -> Option<Psn> {
        self.responder.as_ref().map(Responder::expected)
    }

    /// Starts the responder, as the QP moves to [`QpState::Rtr`].
    pub fn ready_to_receive(&mut self, config: &RtrConfig) -> Result<(), SetupError> {
        if self.responder.is_some() {
            return Err(SetupError::WrongState);
        }
        config.validate()?;
        self.responder = Some(Responder::new(Path::new(config), config));
        Ok(())
    }

    /// Starts the requester, as the QP moves to [`QpState::Rts`].
    pub fn ready_to_send(&mut self, config: &RtsConfig) -> Result<(), SetupError> {
        let (Some(responder), None) = (&self.responder, &self.requester) else {
            return Err(SetupError::WrongState);
        };
        config.validate()?;
        self.requester = Some(Requester::new(responder.path(), config, self.first_wqe));
        Ok(())
    }

    /// Changes all of `config` but [`RtsConfig::sq_psn`], while the send queue
    /// [is drained](Self::is_drained).
    pub fn reconfigure(&mut self, config: &RtsConfig) -> Result<(), SetupError> {
        let requester = self.requester.as_mut().filter(|r| r.is_drained());
        let requester = requester.ok_or(SetupError::WrongState)?;
        config.validate()?;
        requester.reconfigure(config);
        Ok(())
    }

    /// Returns whether every WQE that has begun has completed. In [`QpState::Sqd`] that lasts.
    pub fn is_drained(&self) -> bool {
        self.requester.as_ref().is_none_or(Requester::is_drained)
    }

    /// Changes [`RtrConfig::min_rnr_timer`], as transitions after RTR may.
    pub fn set_min_rnr_timer(&mut self, timer: RnrTimer) {
        if let Some(responder) = &mut self.responder {
            responder.set_rnr_timer(timer);
        }
    }

    /// Acts on a packet, which may move data and complete work. It sends nothing: poll afterwards.
    ///
    /// The caller has checked the addresses, and found the QP by [`crate::addressee`].
    /// `followers` are taken only with a packet that is consumed.
    pub fn receive<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Receipt {
        let operation = packet.header.operation;
        let state = self.follow(host);
        let serving = state.is_receiving() && !operation.is_unreliable();

        let result = match (&mut self.requester, &mut self.responder) {
            (requester, _) if operation == Operation::Cnp => {
                host.event(Event::CnpReceived);
                if let Some(requester) = requester {
                    requester.on_congestion();
                }
                Ok(Receipt::Consumed)
            }
            (Some(requester), _) if operation.is_response() => {
                requester.receive(now, host, packet, followers)
            }
            (_, Some(responder)) if serving && !operation.is_response() => {
                if state == QpState::Rtr && !self.established {
                    self.established = true;
                    host.event(Event::Established);
                }
                responder.receive(now, host, packet, followers)
            }
            _ => {
                host.event(Event::Unexpected);
                Ok(Receipt::Consumed)
            }
        };
        self.receipt(host, result)
    }

    /// Acts on a packet that arrived with the ECN mark CE. Call it before [`Self::receive`].
    pub fn congestion_seen(&mut self, now: Nanos, host: &mut impl Host, header: &Header) {
        // The peer could not send fewer of these.
        let is_control = matches!(header.operation, Operation::Acknowledge(_) | Operation::Cnp);
        if is_control || header.operation.is_unreliable() || !self.follow(host).is_receiving() {
            return;
        }
        self.notifier.marked(now);
        // It is we who decide how many READ responses are on their way.
        if let (Some(requester), true) = (&mut self.requester, header.operation.is_response()) {
            requester.on_congestion();
        }
    }

    /// Acts on a packet that was [`Receipt::Early`], and stays kept unless it is now consumed.
    ///
    /// Keep requests and responses in two lists, each in the order of PSNs and with no PSN twice.
    /// After each packet, offer those of each list until one is not consumed. If that one is
    /// [`Receipt::Deferred`], offer it again after a poll. Then each list has fewer than
    /// [`crate::MAX_UNACKED_PSNS`] packets.
    pub fn catch_up(&mut self, now: Nanos, host: &mut impl Host, packet: &Packet<'_>) -> Receipt {
        let serving = self.follow(host).is_receiving();
        let is_response = packet.header.operation.is_response();
        let result = match (&mut self.requester, &mut self.responder) {
            (Some(requester), _) if is_response => requester.catch_up(now, host, packet),
            (_, Some(responder)) if serving && !is_response => {
                responder.catch_up(now, host, packet)
            }
            _ => Ok(Receipt::Consumed),
        };
        self.receipt(host, result)
    }

    fn receipt(&mut self, host: &mut impl Host, result: Result<Receipt, Fault>) -> Receipt {
        result.unwrap_or_else(|fault| {
            self.fail(host, fault);
            Receipt::Consumed
        })
    }

    /// Acts on expired timers, sends packets, runs local WQEs and, after an error, flushes.
    ///
    /// One unit of `budget` pays for at most one response and one request or local WQE, or for
    /// flushing one entry of each queue. A CNP is free.
    pub fn poll(&mut self, now: Nanos, host: &mut impl Host, budget: u32) -> Poll {
        let mut notice = Step::Idle;
        if let (true, Some(responder)) = (self.notifier.is_owed(), &self.responder) {
            if host.state().is_receiving() {
                notice = self.notifier.send(now, host, responder.path());
            }
        }
        let mut request = Step::Worked;
        let mut allowance = Allowance(budget);
        while allowance.0 > 0 {
            allowance.spend(1);
            // Nothing that the responder does gives the requester work.
            let steps = self.step(now, host, request == Step::Idle, &mut allowance);
            request = steps.map_or(Step::Worked, |[_, request]| request);
            match steps {
                Ok(steps) if steps.contains(&Step::Worked) => {}
                Ok(steps) if steps.contains(&Step::Blocked) => return Poll::Blocked,
                Ok(_) if notice == Step::Blocked => return Poll::Blocked,
                Ok(_) => return Poll::Idle,
                Err(fault) => self.fail(host, fault),
            }
        }
        Poll::Again
    }

    /// Returns when to poll if nothing else happens first. Polling early is harmless.
    #[inline(always)]
    pub fn deadline(&self) -> Option<Nanos> {
        let timers = self.requester.as_ref()?.deadline();
        let hold = self.responder.as_ref()?.hold.deadline();
        timers.zip(hold).map(|(a, b)| a.min(b)).or(timers).or(hold)
    }

    /// Returns whether any request has been sent and not yet answered.
    #[inline]
    pub fn awaits_answer(&self) -> bool {
        self.requester.as_ref().is_some_and(|r| r.unacked() > 0)
    }

    /// Has the next poll send the ACK that waits for a request, if there is one.
    ///
    /// Call it before the last poll of a connection, or the peer's last SEND may fail.
    pub fn release_ack(&mut self) {
        if let Some(responder) = &mut self.responder {
            responder.hold.release();
        }
    }

    /// Returns the QP's state. The requester ends with an error, whoever has found it.
    #[inline(always)]
    fn follow(&mut self, host: &impl Host) -> QpState {
        let state = host.state();
        if state == QpState::Error {
            self.requester = None;
        }
        state
    }

    /// Gives each half one turn, so that neither direction starves the other.
    fn step(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        requester_is_idle: bool,
        allowance: &mut Allowance,
    ) -> Result<[Step; 2], Fault> {
        if self.follow(host) == QpState::Error {
            let flush = self.flush(host);
            let last_word = self.responder.as_mut().map(|r| r.send_reply(host));
            return Ok([flush, last_word.unwrap_or(Step::Idle)]);
        }
        match (&mut self.responder, &mut self.requester) {
            (Some(responder), Some(requester)) if !requester_is_idle => {
                exchange(now, host, responder, requester, allowance)
            }
            (Some(responder), _) => Ok([responder.step(host, allowance)?, Step::Idle]),
            (None, _) => Ok([Step::Idle; 2]),
        }
    }

    fn flush(&mut self, host: &mut impl Host) -> Step {
        if let Some(responder) = &mut self.responder {
            responder.abandon_message(host, Status::Flushed);
        }
        let flushed_send = host.flush_send();
        if host.flush_receive() || flushed_send {
            Step::Worked
        } else {
            Step::Idle
        }
    }

    fn fail(&mut self, host: &mut impl Host, fault: Fault) {
        host.enter_error();
        self.follow(host);
        host.event(Event::Fatal(fault));
    }
}

/// Sends a response and a request. A held ACK becomes the response that follows that request.
fn exchange(
    now: Nanos,
    host: &mut impl Host,
    responder: &mut Responder,
    requester: &mut Requester,
    allowance: &mut Allowance,
) -> Result<[Step; 2], Fault> {
    let mut place = AckPlace::Behind;
    if responder.hold.is_on() {
        responder.hold.expire(now);
        place = requester.place_of_ack(now, host);
        if place == AckPlace::Ahead {
            responder.hold.release();
        }
    }
    let mut response = responder.step(host, allowance)?;
    let unsent = requester.fresh_psn();
    // Behind a train, the ACK might find the batch closed.
    let allowance = match responder.hold.is_on() && place == AckPlace::Behind {
        true => &mut Allowance(0),
        false => allowance,
    };
    let request = requester.step(now, host, allowance)?;
    if responder.hold.awaits_request() {
        if requester.fresh_psn() != unsent {
            match place {
                AckPlace::Later => responder.hold.postpone(now),
                _ => responder.hold.requested(now),
            }
        } else if request == Step::Idle && responder.hold.is_on() && requester.is_stuck(host) {
            responder.hold.release();
            response = Step::Worked;
        }
    }
    Ok([response, request])
}
