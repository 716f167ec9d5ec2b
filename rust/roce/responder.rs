// SPDX-License-Identifier: GPL-2.0

//! The responder: executes the peer's requests in PSN order, and answers them.
//!
//! Receiving only notes what is owed, and [`Responder::step`] sends it. That coalesces ACKs, and
//! lets them wait for the link.

mod atomic;
mod hold;
mod read;
mod slots;

use crate::admission::{authorise, Refusal};
use crate::followers::{End, Followers};
use crate::host::Host;
use crate::message::Incoming;
use crate::path::{transmit, Allowance, Path, Step};
use crate::wire::{Aeth, Nak, Operation, Packet, Psn, Reth, RnrTimer, Syndrome};
use crate::{Event, Fault, Nanos, Receipt, RtrConfig, MAX_UNACKED_PSNS};
use atomic::Saved;
use hold::{Hold, MOST_MESSAGES};
use slots::ReadSlots;
use verbs::{Access, Notice, Status};

pub(crate) struct Responder {
    path: Path,
    rnr_timer: RnrTimer,
    expected: Psn,
    msn: u32,
    incoming: Incoming,
    reads: ReadSlots,
    /// The last SEND or WRITE packet executed, which is what an ACK names. Given an ACK for a PSN
    /// of a READ, rxe would complete that READ without its data.
    last_stored: Option<Psn>,
    /// The ACK or NAK that is owed.
    reply: Option<(Syndrome, Psn)>,
    pub(crate) hold: Hold,
    /// The `msn` that the peer has been told.
    reported_msn: u32,
    /// The peer has been or will be told to go back to `expected`, so later PSNs draw no NAK.
    gap_reported: bool,
    /// The latest request that was ahead, if a NAK is owed for it.
    dropped: Option<Psn>,
    /// The latest request to arrive asked for an answer.
    asked: bool,
    /// The expected request has been kept, and waits for READ responses.
    has_deferred: bool,
    /// The latest request that an RNR NAK has refused or cut off. The peer repeats them all, and
    /// keeping only some of them would mislead it.
    refused_to: Option<Psn>,
}

impl Responder {
    pub(crate) fn new(path: Path, config: &RtrConfig) -> Self {
        Self {
            path,
            rnr_timer: config.min_rnr_timer,
            expected: config.rq_psn,
            msn: 0,
            incoming: Incoming::Nothing,
            reads: ReadSlots::new(config.max_dest_rd_atomic),
            last_stored: None,
            reply: None,
            hold: Hold::new(),
            reported_msn: 0,
            gap_reported: false,
            dropped: None,
            asked: false,
            refused_to: None,
            has_deferred: false,
        }
    }

    pub(crate) fn path(&self) -> Path {
        self.path
    }

    pub(crate) fn expected(&self) -> Psn {
        self.expected
    }

    pub(crate) fn set_rnr_timer(&mut self, timer: RnrTimer) {
        self.rnr_timer = timer;
    }

    pub(crate) fn receive<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<Receipt, Fault> {
        let psn = packet.header.psn;
        self.asked = packet.header.ack_request;
        if psn == self.expected {
            return self.execute(now, host, packet, followers);
        }
        self.hold.release();
        if psn.is_before(self.expected) {
            // The answer to a probe says that all requests before it have been answered.
            if self.has_deferred && self.reads.is_busy() {
                return Ok(Receipt::Deferred);
            }
            self.on_duplicate(host, packet);
            return Ok(Receipt::Consumed);
        }
        host.event(Event::OutOfSequence);
        if !self.gap_reported {
            self.report_gap(Syndrome::Nak(Nak::Sequence));
        }
        // A request that waits for READ responses may have postponed the NAK.
        let owes_nak = matches!(self.reply, Some((syndrome, _)) if syndrome != Syndrome::Ack);
        // An earlier PSN usually means that the peer has gone back. Without the RNR NAK it has no
        // reason to, so this is a probe, which leaves out a READ at the end.
        let is_probe = matches!(self.reply, Some((Syndrome::Rnr(_), _)))
            && self.dropped.is_some_and(|last| psn.is_before(last));
        if (owes_nak || self.dropped.is_some()) && !is_probe {
            self.dropped = Some(psn);
        }
        if let Some(last) = &mut self.refused_to {
            if last.is_before(psn) && psn.since(self.expected) < MAX_UNACKED_PSNS {
                *last = psn;
            }
            return Ok(Receipt::Consumed);
        }
        // While READs are answered, the expected request may be among those kept.
        let places = psn
            .since(self.expected)
            .saturating_add(self.reads.is_busy().into());
        Ok(match places < MAX_UNACKED_PSNS {
            true => Receipt::Early,
            false => Receipt::Consumed,
        })
    }

    /// Executes a request that was kept if it is the next one, and drops it if that has come.
    pub(crate) fn catch_up(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'_>,
    ) -> Result<Receipt, Fault> {
        let psn = packet.header.psn;
        self.has_deferred = false;
        if psn.is_before(self.expected) {
            return Ok(Receipt::Consumed);
        }
        if psn != self.expected {
            // Until the peer asks, what it is repeating may yet fill this gap too.
            if self.asked && !self.gap_reported {
                self.report_gap(Syndrome::Nak(Nak::Sequence));
            }
            return Ok(Receipt::Early);
        }
        let receipt = self.execute(now, host, packet, &mut Followers::none())?;
        self.has_deferred = receipt == Receipt::Deferred;
        if self.has_deferred {
            // Nothing is missing, whatever arrives meanwhile.
            self.gap_reported = true;
            if self.reply == Some((Syndrome::Nak(Nak::Sequence), psn)) {
                let stored = self.last_stored.filter(|last| last.plus(1) == psn);
                self.reply = stored.map(|last| (Syndrome::Ack, last));
            }
        }
        Ok(receipt)
    }

    /// Sends one response, or a train of them.
    ///
    /// READ responses go first. A later ACK that overtook them would read as their loss, and rxe
    /// fails a READ whose responses are interrupted even by an earlier one.
    #[inline(always)]
    pub(crate) fn step(
        &mut self,
        host: &mut impl Host,
        allowance: &mut Allowance,
    ) -> Result<Step, Fault> {
        match self.reads.is_busy() || (self.reply.is_some() && !self.hold.is_on()) {
            true => self.respond(host, allowance),
            false => Ok(Step::Idle),
        }
    }

    fn respond(&mut self, host: &mut impl Host, allowance: &mut Allowance) -> Result<Step, Fault> {
        match self.reads.send_response(host, self.path, allowance) {
            Ok(Step::Idle) if self.hold.is_on() => Ok(Step::Idle),
            Ok(Step::Idle) => Ok(self.send_reply(host)),
            Ok(step) => Ok(step),
            Err(denied_at) => {
                self.reply = Some((Syndrome::Nak(Nak::RemoteAccess), denied_at));
                Err(Fault::AccessViolation)
            }
        }
    }

    /// Sends the ACK or NAK that is owed, if any.
    pub(crate) fn send_reply(&mut self, host: &mut impl Host) -> Step {
        let Some((syndrome, psn)) = self.reply else {
            return Step::Idle;
        };
        let aeth = Aeth {
            syndrome,
            msn: self.msn,
        };
        let header = self.path.header(Operation::Acknowledge(aeth), psn);
        match transmit::<_, ()>(host, &header, 0, |_, _| Ok(())) {
            Ok(()) => (self.reply, self.dropped) = (None, None),
            Err(_) => return Step::Blocked,
        }
        self.reported_msn = self.msn;
        match syndrome {
            Syndrome::Nak(nak) => host.event(Event::NakSent(nak)),
            Syndrome::Rnr(_) => host.event(Event::RnrSent),
            Syndrome::Ack | Syndrome::Reserved(_) => {}
        }
        Step::Worked
    }

    /// Ends the message in progress. If it holds a receive, fails that and returns true.
    pub(crate) fn abandon_message(&mut self, host: &mut impl Host, status: Status) -> bool {
        let held = self.incoming.holds_receive();
        self.incoming = Incoming::Nothing;
        if held {
            host.complete_receive(Err(status));
        }
        held
    }

    fn execute<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<Receipt, Fault> {
        // The peer answers a request whose ACK was lost, so that will be sent again and needs its
        // key. Once it is acknowledged, the peer's own retransmission gets through.
        if let Some(Notice::Invalidate(key)) = packet.header.operation.notice() {
            if host.uses_key(key) {
                self.hold.release();
                host.event(Event::OutOfSequence);
                return Ok(Receipt::Consumed);
            }
        }
        // Earlier READs are answered in full before anything can change their data or keys, or end
        // the connection. Only another valid READ need not wait. Saved responses cannot change, so
        // an atomic may queue its own behind them.
        let result = match packet.header.operation {
            Operation::ReadRequest(_) if self.reads.is_full() => return Ok(Receipt::Deferred),
            Operation::ReadRequest(reth) => self.accept_read(host, reth, packet),
            operation if operation.has_saved_answer() => {
                if self.reads.is_full() || self.reads.is_reading() {
                    return Ok(Receipt::Deferred);
                }
                self.accept_atomic(host, packet)
            }
            _ if self.reads.is_busy() => return Ok(Receipt::Deferred),
            _ => self.store(now, host, packet, followers),
        };
        let (nak, status, fault) = match result {
            Ok(()) => {
                self.gap_reported = false;
                self.refused_to
                    .take_if(|last| last.is_before(self.expected));
                // The unsent NAK is out of date, but the peer has yet to learn what was dropped.
                self.dropped = self.dropped.filter(|psn| !psn.is_before(self.expected));
                if self.dropped.is_some() {
                    self.report_gap(Syndrome::Nak(Nak::Sequence));
                }
                return Ok(Receipt::Consumed);
            }
            Err(_) if self.reads.is_busy() => return Ok(Receipt::Deferred),
            Err(Refusal::NoReceive) => {
                self.refused_to.get_or_insert(self.expected);
                self.report_gap(Syndrome::Rnr(self.rnr_timer));
                return Ok(Receipt::Consumed);
            }
            Err(Refusal::Invalid) => (
                Nak::InvalidRequest,
                Status::RemoteInvalidRequest,
                Fault::InvalidRequest,
            ),
            Err(Refusal::Denied) => (
                Nak::RemoteAccess,
                Status::LocalAccess,
                Fault::AccessViolation,
            ),
            Err(Refusal::Receive(status @ Status::LocalLength)) => {
                (Nak::InvalidRequest, status, Fault::Receive(status))
            }
            Err(Refusal::Receive(status)) => (Nak::RemoteOperation, status, Fault::Receive(status)),
        };
        self.reply = Some((Syndrome::Nak(nak), self.expected));
        if self.abandon_message(host, status) {
            return Err(Fault::Receive(status));
        }
        Err(fault)
    }

    fn store<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<(), Refusal> {
        // Each packet that fills a gap may let in others that were kept.
        if self.gap_reported {
            *followers = Followers::none();
        }
        let (mtu, packets) = (self.path.mtu, (packet, followers));
        let end = (self.incoming).store(host, mtu, packets, |host| host.claim_receive())?;
        if end.is_last {
            self.end_message(now, &packet.header.operation, end);
        } else if end.ack_request {
            self.hold.release();
        }
        let psn = self.expected.plus(end.followers);
        self.expected = psn.plus(1);
        self.last_stored = Some(psn);
        if end.followers > 0 {
            self.asked = end.ack_request;
        }
        // An unsent ACK moves up to this packet, and an unsent NAK is out of date.
        if end.ack_request || self.reply.is_some() {
            self.reply = Some((Syndrome::Ack, psn));
        }
        Ok(())
    }

    /// Counts a SEND or WRITE whose last train starts with `operation`, and decides whether its ACK
    /// waits.
    #[inline]
    fn end_message(&mut self, now: Nanos, operation: &Operation, end: End) {
        use Operation::{SendFirst, SendLast, SendMiddle, SendOnly};

        self.msn = self.msn.wrapping_add(1);
        let is_send = matches!(
            operation,
            SendFirst | SendMiddle | SendLast(_) | SendOnly(_)
        );
        if is_send || operation.notice().is_some() {
            self.hold.received(now);
        }
        let is_due = self.reply.is_some() && !self.hold.is_on();
        if is_due || self.msn.wrapping_sub(self.reported_msn) > MOST_MESSAGES {
            self.hold.release();
        } else if end.ack_request {
            match is_send {
                true => self.hold.begin(now),
                false => self.hold.release(),
            }
        }
    }

    fn accept_read(
        &mut self,
        host: &mut impl Host,
        reth: Reth,
        Packet { header, payload }: &Packet<'_>,
    ) -> Result<(), Refusal> {
        if self.incoming != Incoming::Nothing || !payload.is_empty() || self.reads.is_disabled() {
            return Err(Refusal::Invalid);
        }
        authorise(host, &reth, Access::REMOTE_READ)?;
        self.pass_read(self.path.mtu.packets(reth.length));
        self.reads.accept(host, reth, header, self.msn);
        Ok(())
    }

    /// Executes an atomic or a FLUSH.
    #[cold]
    fn accept_atomic(&mut self, host: &mut impl Host, packet: &Packet<'_>) -> Result<(), Refusal> {
        if self.incoming != Incoming::Nothing || self.reads.is_disabled() {
            return Err(Refusal::Invalid);
        }
        let saved = Saved::execute(host, packet, self.msn.wrapping_add(1))?;
        self.pass_read(1);
        self.reads.save(host, saved);
        Ok(())
    }

    /// Counts a request that takes a slot, and `psns` PSNs.
    #[inline(always)]
    fn pass_read(&mut self, psns: u32) {
        self.msn = self.msn.wrapping_add(1);
        self.expected = self.expected.plus(psns);
        // The first response acknowledges all that came before.
        (self.reply, self.reported_msn) = (None, self.msn);
        self.hold.release();
    }

    fn on_duplicate(&mut self, host: &mut impl Host, packet: &Packet<'_>) {
        let psn = packet.header.psn;
        let known = match packet.header.operation {
            Operation::ReadRequest(_)
            | Operation::CompareSwap(_)
            | Operation::FetchAdd(_)
            | Operation::AtomicWrite(_)
            | Operation::Flush(..) => self.reads.repeat(&packet.header, self.path.mtu),
            Operation::UnsupportedRequest(_) => false,
            operation => {
                // A probe for a READ is an empty WRITE, whatever its PSN first stood for.
                let is_ping = matches!(
                    operation,
                    Operation::WriteOnly(Reth { length: 0, .. }, None)
                );
                let covering = self
                    .last_stored
                    .filter(|last| last.since(psn) < self.expected.since(psn))
                    .or(is_ping.then_some(psn));
                // A NAK that is owed acknowledges as much.
                self.reply = self.reply.or(covering.map(|last| (Syndrome::Ack, last)));
                covering.is_some()
            }
        };
        host.event(if known {
            Event::DuplicateRequest
        } else {
            Event::Unexpected
        });
    }

    fn report_gap(&mut self, syndrome: Syndrome) {
        self.reply = Some((syndrome, self.expected));
        self.gap_reported = true;
        self.hold.release();
    }
}
