// SPDX-License-Identifier: GPL-2.0

//! The requester: turns send WQEs into packets, and responses into completions.
//!
//! It keeps nothing for each WQE. Three cursors walk the send queue, and each works out PSNs from
//! the lengths of the WQEs that it passes:
//!
//! ```text
//!  completed |  in flight  |  to be sent again  |  never sent
//!          acked          next                fresh
//! ```
//!
//! A gap is filled by [`repair`], which leaves `next` alone if it can. Otherwise recovery is
//! go-back-N: `next` returns to `acked`. Packets that either end has kept can then carry `acked`
//! past it.
//!
//! An atomic or a FLUSH is sent, limited and recovered as a READ of one packet is.

mod atomic;
mod cursor;
mod delay;
mod drain;
mod echoes;
mod gap;
mod policy;
mod probe;
mod reads;
mod repair;
mod response;
mod round_trip;
mod timers;
mod transmit;
mod window;

use crate::host::Host;
use crate::path::{Allowance, Path, Step};
use crate::wire::Psn;
use crate::{Event, Fault, Nanos, RtsConfig};
use cursor::Cursor;
use echoes::Echoes;
use gap::Repair;
use reads::Reads;
use round_trip::{RoundTrip, SHORTEST_PATIENCE};
use timers::{Expiry, Timers};
use verbs::{Notice, QpState, Status, Work, Wqe};
use window::Window;

/// A local error that waits for earlier WQEs to finish. Nothing from its WQE on is sent.
#[derive(Clone, Copy)]
struct Halt {
    wqe: u32,
    status: Status,
}

/// The packet of a probe that is due next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Probe {
    Oldest,
    Newest,
    Ping,
}

/// Where an ACK goes, relative to the next request packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AckPlace {
    Ahead,
    Behind,
    /// Behind one that comes after it.
    Later,
}

pub(crate) struct Requester {
    path: Path,
    acked: Cursor,
    next: Cursor,
    fresh: Cursor,
    /// The packet that `next` passed last.
    newest: Cursor,
    /// The same, leaving out READ requests that take several PSNs.
    newest_single: Cursor,
    /// The packets before `next` since the last that asked for an answer.
    unasked: u8,
    window: Window,
    timers: Timers,
    round_trip: RoundTrip,
    probe: Option<Probe>,
    echoes: Echoes,
    repair: Repair,
    halt: Option<Halt>,
    /// Loss is being repaired, and `acked` has not moved since. Further signs of loss are then
    /// echoes of the same gap.
    recovering: bool,
    /// `next` last went back for a timeout, so the peer may have what is being sent again.
    guessing: bool,
    /// The READ requests, atomics and FLUSHes between `acked` and `fresh`.
    reads: Reads,
    /// The local WQEs between `acked` and `fresh`. With none, there is none to look for.
    locals_to_complete: u32,
    /// The oldest WQE is known not to be one of those.
    oldest_needs_answer: bool,
}

impl Requester {
    pub(crate) fn new(path: Path, config: &RtsConfig, first_wqe: u32) -> Self {
        let start = Cursor::new(first_wqe, config.sq_psn);
        Self {
            path,
            acked: start,
            next: start,
            fresh: start,
            newest: start,
            newest_single: start,
            unasked: 0,
            window: Window::new(),
            timers: Timers::new(config, SHORTEST_PATIENCE),
            round_trip: RoundTrip::default(),
            probe: None,
            echoes: Echoes::default(),
            repair: Repair::new(start),
            halt: None,
            recovering: false,
            guessing: false,
            reads: Reads::new(config.max_rd_atomic),
            locals_to_complete: 0,
            oldest_needs_answer: false,
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<Nanos> {
        self.timers.deadline()
    }

    /// Returns the first PSN that has never been sent.
    #[inline]
    pub(crate) fn fresh_psn(&self) -> Psn {
        self.fresh.psn
    }

    /// Says where an ACK that is held belongs, whenever the next packet comes.
    #[inline]
    pub(crate) fn place_of_ack(&self, now: Nanos, host: &mut impl Host) -> AckPlace {
        let at = self.next;
        let is_calm = at == self.fresh
            && self.probe.is_none()
            && !self.repair.has_packets()
            && self.deadline().is_none_or(|deadline| now < deadline);
        if !is_calm {
            return AckPlace::Ahead;
        }
        let Some(Wqe { work, length, .. }) = host.wqe(at.wqe) else {
            return AckPlace::Behind;
        };
        let packets = self.path.mtu.packets(length);
        match work {
            // The peer drops that until its request with the key has an ACK.
            Work::Send(Some(Notice::Invalidate(_))) if at.packet.saturating_add(1) == packets => {
                AckPlace::Ahead
            }
            // The two share a batch, which has no room for a third length. Mostly a SEND follows.
            Work::Write(_, None) if packets == 2 => AckPlace::Later,
            _ => AckPlace::Behind,
        }
    }

    /// Tells, after an idle step, whether a post would not be enough to send something.
    pub(crate) fn is_stuck(&self, host: &mut impl Host) -> bool {
        self.timers.is_paused()
            || !self.window.holds(self.unacked().saturating_add(1))
            || host.wqe(self.next.wqe).is_some()
            || host.state() == QpState::Sqd
    }

    /// Acts on a CNP, or on a mark on a READ response.
    pub(crate) fn on_congestion(&mut self) {
        self.window.marked(self.in_flight());
    }

    /// Sends one packet or train, or runs one local WQE.
    pub(crate) fn step(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        allowance: &mut Allowance,
    ) -> Result<Step, Fault> {
        match self.timers.expire(now) {
            None => {}
            // The timers also run for a packet that waits for a frame.
            Some(Expiry::Probe) if self.next == self.acked => {}
            Some(Expiry::Probe) => {
                host.event(Event::Probe);
                self.probe = Some(Probe::Oldest);
            }
            Some(Expiry::Timeout) => {
                host.event(Event::Timeout);
                // With no sign of loss the requests may just be in a queue, which more copies would
                // lengthen. But the last retry does not depend on how the peer treats a probe.
                if self.window.is_lossy() || self.timers.is_last_retry() {
                    self.window.back_off();
                    self.rewind();
                    self.guessing = true;
                } else {
                    self.probe = Some(Probe::Oldest);
                }
            }
            Some(Expiry::LastTimeout) => {
                host.event(Event::Timeout);
                return Err(self.fail(host, Status::RetryExceeded));
            }
        }
        if self.timers.is_paused() {
            return Ok(Step::Idle);
        }
        let step = match self.probe {
            Some(probe) => self.send_probe(now, host, probe),
            None if self.repair.has_packets() => self.send_repair(now, host),
            None => match self.send_next(now, host, allowance) {
                Step::Idle => self.follow_last_read(host),
                step => step,
            },
        };
        self.settle(host)?;
        Ok(step)
    }

    /// Counts the PSNs that have been sent and not acknowledged.
    #[inline]
    pub(crate) fn unacked(&self) -> u32 {
        self.fresh.psn.since(self.acked.psn)
    }

    /// The same, leaving out those that are to be sent again by going back.
    #[inline]
    fn in_flight(&self) -> u32 {
        self.next.psn.since(self.acked.psn)
    }

    #[inline]
    fn patience(&self) -> Nanos {
        self.round_trip.patience(self.window.is_lossy())
    }

    /// Completes the oldest WQEs if they need no response: local ones that have run, or a halt.
    #[inline(always)]
    fn settle(&mut self, host: &mut impl Host) -> Result<(), Fault> {
        if self.halt.is_some() || (self.locals_to_complete > 0 && !self.oldest_needs_answer) {
            self.complete_unanswered(host)?;
        }
        if self.next.is_before(self.acked) {
            self.next = self.acked;
        }
        Ok(())
    }

    fn complete_unanswered(&mut self, host: &mut impl Host) -> Result<(), Fault> {
        loop {
            let index = self.acked.wqe;
            if let Some(halt) = self.halt.filter(|halt| halt.wqe == index) {
                return Err(self.fail(host, halt.status));
            }
            if self.locals_to_complete == 0 {
                return Ok(());
            }
            self.oldest_needs_answer = host.wqe(index).is_none_or(|wqe| !wqe.work.is_local());
            if self.oldest_needs_answer {
                return Ok(());
            }
            host.complete_send(index, Status::Success);
            self.acked = self.acked.next_wqe();
            self.locals_to_complete = self.locals_to_complete.saturating_sub(1);
        }
    }

    /// Completes the oldest WQE with an error.
    fn fail(&mut self, host: &mut impl Host, status: Status) -> Fault {
        host.complete_send(self.acked.wqe, status);
        self.acked = self.acked.next_wqe();
        Fault::Send(status)
    }
}
