// SPDX-License-Identifier: GPL-2.0

//! Acting on ACKs, NAKs and responses.

use super::policy::Sign;
use super::reads::is_read_like;
use super::{atomic, Requester};
use crate::followers::{Followers, Joined};
use crate::host::Host;
use crate::wire::{Nak, Operation, Packet, Psn, RnrTimer, Syndrome};
use crate::{Event, Fault, Nanos, Receipt};
use verbs::{Status, Work};

impl Requester {
    pub(crate) fn receive<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<Receipt, Fault> {
        let (operation, psn) = (packet.header.operation, packet.header.psn);
        let syndrome = operation.aeth().map_or(Syndrome::Ack, |aeth| aeth.syndrome);
        match (operation, syndrome) {
            (Operation::Acknowledge(_), Syndrome::Ack) => {
                self.on_ack(now, host, psn)?;
            }
            (Operation::Acknowledge(_), Syndrome::Rnr(timer)) => {
                host.event(Event::RnrReceived);
                if self.reaches(now, host, psn)? {
                    self.wait_for_receiver(now, host, timer)?;
                }
            }
            (Operation::Acknowledge(_), Syndrome::Nak(nak)) => self.on_nak(now, host, psn, nak)?,
            (_, Syndrome::Ack) => {
                let is_early =
                    self.expects(host, psn) && !self.take_response(now, host, packet, followers)?;
                if is_early && self.on_early_response(host, psn) {
                    return Ok(Receipt::Early);
                }
            }
            _ => host.event(Event::Unexpected),
        }
        Ok(Receipt::Consumed)
    }

    /// Takes a READ response if it is the next one, and drops it if that has come meanwhile.
    pub(crate) fn catch_up(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'_>,
    ) -> Result<Receipt, Fault> {
        let alone = &mut Followers::none();
        if !self.awaits(packet.header.psn) || self.take_response(now, host, packet, alone)? {
            return Ok(Receipt::Consumed);
        }
        self.on_next_gap(host, packet.header.psn);
        Ok(Receipt::Early)
    }

    /// Takes a READ response that is awaited, unless an earlier one is missing.
    #[inline(always)]
    fn take_response<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<bool, Fault> {
        let psn = packet.header.psn;
        let is_next = psn == self.acked.psn || self.acknowledge(now, host, psn)?;
        if is_next {
            self.on_read_response(now, host, packet, followers)?;
        }
        Ok(is_next)
    }

    fn on_ack(&mut self, now: Nanos, host: &mut impl Host, psn: Psn) -> Result<(), Fault> {
        let before = self.acked;
        if self.expects(host, psn) && !self.acknowledge(now, host, psn.plus(1))? {
            self.on_missing_response(host);
        }
        // Responders differ in the PSN with which they acknowledge a ping.
        if self.acked == before {
            self.on_echo(host);
        } else {
            self.check_repair();
        }
        Ok(())
    }

    #[inline]
    fn awaits(&self, psn: Psn) -> bool {
        psn.since(self.acked.psn) < self.unacked()
    }

    /// Tells whether `psn` awaits a response, and reports it if not.
    fn expects(&self, host: &mut impl Host, psn: Psn) -> bool {
        if self.awaits(psn) {
            return true;
        }
        host.event(if psn.is_before(self.acked.psn) {
            Event::DuplicateResponse
        } else {
            Event::Unexpected
        });
        false
    }

    /// Takes a NAK of `psn` as an ACK of all before it. Tells whether `psn` is now oldest.
    fn reaches(&mut self, now: Nanos, host: &mut impl Host, psn: Psn) -> Result<bool, Fault> {
        if !self.expects(host, psn) {
            return Ok(false);
        }
        let reached = self.acknowledge(now, host, psn)?;
        if !reached {
            self.on_missing_response(host);
        }
        Ok(reached)
    }

    /// Acknowledges the PSNs before `end`, and tells whether it got there. Only its own responses
    /// acknowledge a READ, an atomic or a FLUSH, so it stops at one.
    fn acknowledge(&mut self, now: Nanos, host: &mut impl Host, end: Psn) -> Result<bool, Fault> {
        while self.acked.psn != end {
            let wqe = host.wqe(self.acked.wqe);
            let Some(wqe) = wqe.filter(|wqe| !is_read_like(wqe.work)) else {
                return Ok(false);
            };
            let total = self.path.mtu.packets(wqe.length);
            let rest = total.saturating_sub(self.acked.packet);
            self.progress(now, host, end.since(self.acked.psn).min(rest), total)?;
        }
        Ok(true)
    }

    /// Acts on an answer that has passed a READ in its way, which must have lost responses.
    fn on_missing_response(&mut self, host: &mut impl Host) {
        if !self.recovering {
            host.event(Event::ImpliedNak);
            self.go_back(Sign::ReadGap);
        }
    }

    /// Moves `acked` over `count` packets of the oldest WQE, which has `total`.
    fn progress(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        count: u32,
        total: u32,
    ) -> Result<(), Fault> {
        let index = self.acked.wqe;
        self.acked = self.acked.advanced(count, total);
        self.oldest_needs_answer = self.acked.wqe == index;
        if !self.oldest_needs_answer {
            host.complete_send(index, Status::Success);
        }
        self.recovering = false;
        self.probe = None;
        self.window.acknowledged(count);
        if self.repair.is_on() {
            self.follow_repair();
        }
        self.echoes.progressed(self.acked.psn);
        if let Some((time, timing)) = self.round_trip.answered(now, self.acked.psn) {
            self.on_timing(time, timing);
        }
        self.timers.set_patience(self.patience());
        self.timers.progressed(now, self.unacked() > 0);
        self.settle(host)
    }

    fn on_nak(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        psn: Psn,
        nak: Nak,
    ) -> Result<(), Fault> {
        host.event(Event::NakReceived(nak));
        let status = match nak {
            Nak::InvalidRequest => Status::RemoteInvalidRequest,
            Nak::RemoteAccess => Status::RemoteAccess,
            Nak::RemoteOperation => Status::RemoteOperation,
            Nak::Sequence => {
                if self.reaches(now, host, psn)? && !self.recovering {
                    self.on_lost_request(host);
                }
                return Ok(());
            }
        };
        // When a READ fails midway, rxe names the PSN of the request, which we may have passed.
        let within_oldest = (1..=self.acked.packet).contains(&self.acked.psn.since(psn));
        if within_oldest || self.reaches(now, host, psn)? {
            return Err(self.fail(host, status));
        }
        Ok(())
    }

    fn wait_for_receiver(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        timer: RnrTimer,
    ) -> Result<(), Fault> {
        // Nothing is sent during a pause, so this would be a second answer to the same attempt.
        if self.timers.is_paused() {
            return Ok(());
        }
        if !self.timers.pause(now, timer.delay()) {
            return Err(self.fail(host, Status::RnrRetryExceeded));
        }
        // If a probe is the first to find a receive, the peer has discarded those in between.
        self.repair.distrust = self.repair.distrust.max(1);
        self.window.back_off();
        self.rewind();
        self.await_repeats();
        // Nothing was lost, and an early probe would draw a second RNR NAK.
        self.timers.set_patience(self.round_trip.patience(false));
        Ok(())
    }

    /// Takes the response for the oldest PSN, and any followers.
    fn on_read_response<'a>(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'a>,
        followers: &mut Followers<'_, 'a>,
    ) -> Result<(), Fault> {
        let (at, mtu) = (self.acked, self.path.mtu);
        let Some(wqe) = host
            .wqe(at.wqe)
            .filter(|wqe| matches!(wqe.work, Work::Read(_)))
        else {
            return self.on_atomic_response(now, host, packet);
        };
        let total = mtu.packets(wqe.length);

        // Any packet can be the first of a repeated request, and rxe does not mark it as such. So
        // only the end of a response is checked.
        let is_last = matches!(
            packet.header.operation,
            Operation::ReadResponseLast(_) | Operation::ReadResponseOnly(_)
        );
        let (rest, mut list) = (self.reads.after_in_oldest(at.psn), None);
        if packet.payload.len() != mtu.payload_len(wqe.length, at.packet) {
            return Err(self.fail(host, Status::BadResponse));
        }
        // Each packet that fills a gap may let in others that were kept.
        let most = if self.repair.is_on() || self.recovering {
            0
        } else {
            rest
        };
        let Joined { data, end } = followers.join(packet, (is_last, mtu, most), &mut list);
        let (offset, count) = (mtu.offset(at.packet), end.followers.wrapping_add(1));
        let len = wqe.length.saturating_sub(offset).min(mtu.offset(count));
        if end.is_last != (end.followers == rest) || data.len() != len as usize {
            return Err(self.fail(host, Status::BadResponse));
        }
        if !data.is_empty() {
            (host.scatter_read(at.wqe, offset, data)).map_err(|status| self.fail(host, status))?;
        }
        if end.is_last {
            self.reads.pop();
        }
        self.progress(now, host, count, total)
    }

    #[cold]
    fn on_atomic_response(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        packet: &Packet<'_>,
    ) -> Result<(), Fault> {
        atomic::take(host, self.acked.wqe, packet).map_err(|status| self.fail(host, status))?;
        self.reads.pop();
        self.progress(now, host, 1, 1)
    }
}
