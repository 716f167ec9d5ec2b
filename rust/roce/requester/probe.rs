// SPDX-License-Identifier: GPL-2.0

//! Finding out whether a silence means loss, for a packet or two.
//!
//! A probe repeats the oldest and the newest unacknowledged packet. The oldest is the only one
//! heeded by a responder that has already sent its one NAK for a gap. The newest then draws an ACK
//! or a new NAK. So the rest is sent again only on evidence of loss.
//!
//! Repeating a READ request would repeat all its responses, and [`super::reads`] says why it
//! cannot ask for fewer. In its place goes a *ping*: an empty WRITE with a PSN that is already
//! acknowledged. A responder executes no duplicate, but acknowledges it, after the responses that
//! it owes. So whatever is still missing when that ACK arrives is lost.

use super::echoes::Echo;
use super::policy::Sign;
use super::transmit::Request;
use super::{Cursor, Probe, Requester};
use crate::host::Host;
use crate::path::{transmit, Step};
use crate::wire::{Header, Operation, Reth};
use crate::{Event, Nanos};

impl Requester {
    pub(super) fn send_probe(&mut self, now: Nanos, host: &mut impl Host, probe: Probe) -> Step {
        let request = match probe {
            Probe::Oldest => self.request_in_flight(host, self.acked),
            Probe::Newest => self.request_in_flight(host, self.newest_single),
            Probe::Ping => None,
        };
        let has_newest = probe == Probe::Oldest && self.acked.is_before(self.newest_single);
        let then = has_newest.then_some(Probe::Newest);
        let (result, then) = match request {
            None if probe != Probe::Ping => (Ok(()), then),
            Some(request) if request.psns() == 1 => (self.repeat(now, host, request), then),
            _ => (self.ping(host), None),
        };
        if result == Err(Step::Blocked) {
            return Step::Blocked;
        }
        self.probe = then;
        Step::Worked
    }

    /// After recent loss, pings behind a READ that is alone in flight without waiting for a
    /// silence. That makes up for the round trip that a ping takes.
    pub(super) fn follow_last_read(&mut self, host: &mut impl Host) -> Step {
        let alone = !self.reads.is_empty() && !self.acked.is_before(self.newest);
        if !alone || !self.window.is_lossy() || self.echoes.are_due() {
            return Step::Idle;
        }
        match self.request_in_flight(host, self.acked) {
            Some(request) if request.psns() > 1 => self.ping(host).err().unwrap_or(Step::Worked),
            _ => Step::Idle,
        }
    }

    /// Acts on an ACK that acknowledged nothing new.
    pub(super) fn on_echo(&mut self, host: &mut impl Host) {
        if self.echoes.are_due() && !self.window.is_lossy() {
            self.round_trip.answered_again();
        }
        let Some(echo) = self.echoes.take(self.acked.psn) else {
            return;
        };
        // Other losses draw a NAK, which cannot be mistaken.
        if self.oldest_read(host).is_none() {
            return;
        }
        match echo {
            Echo::ShowsLoss => {
                host.event(Event::ImpliedNak);
                self.go_back(Sign::ReadGap);
            }
            Echo::MayShowLoss => self.probe = Some(Probe::Ping),
        }
    }

    fn request_in_flight(&self, host: &mut impl Host, at: Cursor) -> Option<Request> {
        // What lies at or after `next` is about to be sent anyway.
        let wqe = self
            .sendable_wqe(host, at)
            .filter(|_| at.is_before(self.next))?;
        self.request(host, at, &wqe)
    }

    fn repeat(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        mut request: Request,
    ) -> Result<(), Step> {
        request.header.ack_request = true;
        self.send(host, &request)?;
        self.round_trip.repeated(now);
        let operation = request.header.operation;
        if !matches!(operation, Operation::ReadRequest(_)) && !operation.has_saved_answer() {
            self.echoes.expect(self.next.psn);
        }
        Ok(())
    }

    fn ping(&mut self, host: &mut impl Host) -> Result<(), Step> {
        let empty = Operation::WriteOnly(Reth::default(), None);
        let header = Header {
            ack_request: true,
            ..self.path.header(empty, self.acked.psn.minus(1))
        };
        transmit::<_, ()>(host, &header, 0, |_, _| Ok(())).map_err(|_| Step::Blocked)?;
        self.echoes.expect(self.next.psn);
        Ok(())
    }
}
