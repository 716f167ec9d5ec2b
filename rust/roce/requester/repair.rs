// SPDX-License-Identifier: GPL-2.0

//! Sending again what the peer, or the order of its responses, shows to be lost.
//!
//! A NAK names only the start of a gap. A peer that keeps the requests beyond it needs no more than
//! the gap, so a few packets are repeated, and more in each round that does not get past it. Its
//! answer then jumps ahead. A peer that acknowledges just what was repeated has discarded the rest,
//! as rxe and cards do, and gets go-back-N.

use super::gap::{Phase, Repair};
use super::policy::Sign;
use super::reads::is_read_like;
use super::round_trip::{Timing, SHORTEST_PATIENCE};
use super::Requester;
use crate::host::Host;
use crate::path::Step;
use crate::wire::Psn;
use crate::{Event, Nanos};
use verbs::Work;

/// A gap this close behind the repeated packets counts as more of the same.
const NEAR: u32 = 2;
/// On a path that reorders, a READ response is waited for while this many overtake it.
const LATE: u32 = 8;
/// A longer gap in READ responses counts as this, so that one lost buffer is no heavy loss.
const LONGEST_COUNTED_GAP: u32 = 16;

impl Requester {
    /// Acts on a sequence NAK for the oldest PSN.
    pub(super) fn on_lost_request(&mut self, host: &mut impl Host) {
        let is_read = self.oldest_read(host).is_some();
        // No ACK follows a READ, so there this NAK is the sign of a peer that discards.
        if self.repair.distrust > 0 || (is_read && self.repair.is_on()) {
            self.repair.distrust = self.repair.distrust.saturating_sub(1);
            if !is_read {
                return self.go_back(Sign::Discard);
            }
            self.window.lost_read_request();
            return self.repeat_all();
        }
        let (in_flight, is_repeat) = (self.in_flight(), self.repair.covers(self.acked.psn));
        let run = self
            .repair
            .next_run(is_repeat, self.window.psns())
            .min(in_flight);
        if is_read {
            self.window.lost_read_request();
        } else {
            self.window.lost(Sign::Gap, run, in_flight, is_repeat);
            self.window.stretch();
        }
        self.begin_repair(run);
    }

    /// Acts on the response `psn`, which has overtaken one of the oldest WQE, a READ. Returns
    /// whether it belongs to that READ, and so is of use.
    pub(super) fn on_early_response(&mut self, host: &mut impl Host, psn: Psn) -> bool {
        let total = self.oldest_read(host).unwrap_or(0);
        let following = self
            .acked
            .advanced(total.saturating_sub(self.acked.packet), total);
        let is_of_use = psn.is_before(following.psn);
        let may_be_late = self.repair.has_seen_late
            && psn.since(self.acked.psn) <= LATE
            && psn.plus(1).is_before(self.next.psn);
        if !(self.recovering || (is_of_use && may_be_late)) {
            host.event(Event::ImpliedNak);
            let (in_flight, is_repeat) = (self.in_flight(), self.repair.covers(self.acked.psn));
            let missing = psn.since(self.acked.psn).min(LONGEST_COUNTED_GAP);
            self.window
                .lost(Sign::ReadGap, missing, in_flight, is_repeat);
            // Under heavy loss, the later requests for this READ have gaps too.
            let is_heavy = self.window.is_very_lossy();
            let end = if is_of_use && !is_heavy {
                psn
            } else {
                following.psn
            };
            self.begin_repair(end.since(self.acked.psn).min(in_flight));
        }
        // The gap is read anew, and a later READ must not show older memory.
        if !is_of_use && !self.repair.has_gone_back && following.is_before(self.next) {
            (self.next, self.unasked, self.repair.has_gone_back) = (following, 0, true);
            self.window.squeeze();
        }
        is_of_use
    }

    /// Acts on a kept response that is still early, after others may have been taken.
    pub(super) fn on_next_gap(&mut self, host: &mut impl Host, psn: Psn) {
        // Going back N has asked for all gaps.
        if self.repair.is_selective && !self.repair.covers(self.acked.psn) {
            self.on_early_response(host, psn);
        }
    }

    /// Acts on the time that a request waited for its answer.
    #[inline]
    pub(super) fn on_timing(&mut self, time: Nanos, timing: Timing) {
        if timing == Timing::AtLeast && self.window.is_too_soon(time) {
            self.on_late_packet();
        } else {
            self.window.sample(time, timing);
        }
    }

    fn on_late_packet(&mut self) {
        self.window.restore();
        self.repair.has_seen_late = true;
    }

    /// Acts on a plain ACK that has moved `acked`.
    #[inline]
    pub(super) fn check_repair(&mut self) {
        if self.repair.has_stopped_at(self.acked.psn) {
            self.repeat_all();
        }
    }

    /// Ends the repair if `acked` has left it behind.
    pub(super) fn follow_repair(&mut self) {
        if self.repair.phase == Phase::Due {
            self.on_late_packet();
        } else if self.acked.psn.is_before(self.repair.end.plus(NEAR)) {
            return;
        }
        let repair = &mut self.repair;
        (repair.run, repair.penalty) = ((repair.run / 4).max(1), 1);
        repair.phase = Phase::Off;
        self.window.relax();
    }

    /// Sends everything in flight again, because the peer has shown that it must be.
    pub(super) fn go_back(&mut self, sign: Sign) {
        self.window
            .lost(sign, 1, 0, self.repair.covers(self.acked.psn));
        self.repeat_all();
        self.window.squeeze();
    }

    fn repeat_all(&mut self) {
        if self.repair.has_stopped_at(self.acked.psn) {
            self.repair.suspect();
        }
        self.rewind();
        self.await_repeats();
    }

    pub(super) fn rewind(&mut self) {
        (self.next, self.unasked) = (self.acked, 0);
        (self.repair.phase, self.repair.is_selective) = (Phase::Off, false);
        self.repair.has_gone_back = true;
        self.window.relax();
        self.begin_recovery();
    }

    /// Notes that the peer lacks what is sent again, so that its answer can be timed.
    pub(super) fn await_repeats(&mut self) {
        self.guessing = false;
        self.round_trip.abandon();
        self.timers.set_patience(self.patience());
        // The loss of the first repeated packet draws no NAK, and would cost a long path dearly.
        if !self.window.is_queued() {
            self.timers.hasten_probe(SHORTEST_PATIENCE);
        }
    }

    pub(super) fn send_repair(&mut self, now: Nanos, host: &mut impl Host) -> Step {
        if self.repair.at.is_before(self.acked) {
            self.repair.at = self.acked;
        }
        let at = self.repair.at;
        let wqe = self.sendable_wqe(host, at);
        let Some(wqe) = wqe.filter(|_| self.repair.covers(at.psn)) else {
            self.repair.phase = Phase::Sent;
            return Step::Worked;
        };
        if is_read_like(wqe.work) && at.wqe != self.acked.wqe {
            self.next = at;
            self.unasked = self.in_flight() as u8;
            (self.repair.end, self.repair.is_partial) = (at.psn, false);
            return Step::Worked;
        }
        let Some(mut request) = self.request(host, at, &wqe) else {
            self.repair.at = at.next_wqe();
            return Step::Worked;
        };
        let is_last = !self.repair.covers(request.end.psn);
        request.header.ack_request = is_last || is_read_like(wqe.work);
        if let Err(step) = self.send(host, &request) {
            return step;
        }
        self.timers.sent(now);
        self.round_trip.sent(now, at.psn, true);
        (self.repair.phase, self.repair.at) = (Phase::Sending, request.end);
        if is_last {
            (self.repair.phase, self.repair.end) = (Phase::Sent, request.end.psn);
            self.repair.is_partial &= request.end.is_before(self.next);
        }
        Step::Worked
    }

    /// Has the oldest `count` PSNs repeated.
    fn begin_repair(&mut self, count: u32) {
        self.repair = Repair {
            phase: Phase::Due,
            at: self.acked,
            end: self.acked.psn.plus(count),
            is_partial: count < self.in_flight(),
            is_selective: true,
            has_gone_back: false,
            has_seen_late: false,
            ..self.repair
        };
        self.begin_recovery();
        self.await_repeats();
    }

    fn begin_recovery(&mut self) {
        self.probe = None;
        self.recovering = true;
        self.echoes.outdate();
    }

    /// Counts the packets of the oldest WQE, if it is a READ or like one.
    pub(super) fn oldest_read(&self, host: &mut impl Host) -> Option<u32> {
        let wqe = host.wqe(self.acked.wqe)?;
        match wqe.work {
            Work::Read(_) => Some(self.path.mtu.packets(wqe.length)),
            work => is_read_like(work).then_some(1),
        }
    }
}
