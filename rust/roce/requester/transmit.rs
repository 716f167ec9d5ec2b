// SPDX-License-Identifier: GPL-2.0

//! Deciding what may start, and building request packets.

use super::reads::is_read_like;
use super::{atomic, Cursor, Halt, Requester};
use crate::host::Host;
use crate::path::{transmit, Allowance, Plan, Step, Unsent};
use crate::wire::{Header, Operation, Reth};
use crate::{Event, Nanos, MAX_MESSAGE_LEN, MAX_READ_PACKETS};
use verbs::{LocalOutcome, QpState, Remote, Status, Work, Wqe};

/// One request packet, ready to be sent.
pub(super) struct Request {
    at: Cursor,
    pub(super) header: Header,
    payload_len: usize,
    /// The position after the PSNs that it takes.
    pub(super) end: Cursor,
}

impl Request {
    #[inline]
    pub(super) fn psns(&self) -> u32 {
        self.end.psn.since(self.at.psn)
    }
}

impl Requester {
    pub(super) fn send_next(
        &mut self,
        now: Nanos,
        host: &mut impl Host,
        allowance: &mut Allowance,
    ) -> Step {
        let at = self.next;
        let Some(wqe) = self.sendable_wqe(host, at) else {
            return Step::Idle;
        };
        if at.packet == 0 && host.state() == QpState::Sqd && at == self.fresh {
            return self.drain(now, host);
        }
        let Some(mut request) = self.request(host, at, &wqe) else {
            return self.pass_local(host, &wqe);
        };
        let is_fresh = at == self.fresh;
        let is_read = is_read_like(wqe.work);
        if is_fresh {
            if wqe.length > MAX_MESSAGE_LEN && !matches!(wqe.work, Work::Flush(..)) {
                return self.halt_at(at, Status::LocalLength);
            }
            if is_read && self.reads.limit() == 0 {
                return self.halt_at(at, Status::LocalOperation);
            }
            let fenced = wqe.fence && at.packet == 0 && !self.reads.is_empty();
            if fenced || (is_read && self.reads.is_full()) {
                return Step::Idle;
            }
        }
        // A window that has shrunk may be full of packets that will draw no answer.
        let fits = self.window.holds(request.end.psn.since(self.acked.psn));
        if !fits && self.in_flight() > self.unasked.into() {
            return Step::Idle;
        }
        request.header.ack_request = !fits || self.needs_answer(host, &wqe, &request, self.unasked);
        let goes_on = is_fresh && !request.header.ack_request && request.end.wqe == at.wqe;
        let sent = match goes_on {
            true => self.send_train(host, &wqe, &mut request, allowance),
            false => self.send(host, &request),
        };
        if let Err(step) = sent {
            if step == Step::Blocked {
                // The link may never have room again, and only the timeout ends that.
                self.timers.sent(now);
            }
            return step;
        }

        self.timers.sent(now);
        if self.guessing && !is_fresh {
            self.round_trip.repeated(now);
        } else if request.header.ack_request {
            self.round_trip.sent(now, request.at.psn, !is_fresh);
        }
        self.unasked = match request.header.ack_request {
            true => 0,
            false => (self.unasked).saturating_add(request.end.psn.since(at.psn) as u8),
        };
        self.newest = request.at;
        if request.psns() == 1 {
            self.newest_single = request.at;
        }
        self.next = request.end;
        if is_fresh {
            self.fresh = request.end;
            if is_read {
                self.reads.push(request.end.psn);
            }
        }
        Step::Worked
    }

    /// Sends `request`, a fresh packet of `wqe` that asks for nothing, and what may follow it at
    /// once. It then describes the last of those.
    #[inline(never)]
    fn send_train(
        &mut self,
        host: &mut impl Host,
        wqe: &Wqe,
        request: &mut Request,
        allowance: &mut Allowance,
    ) -> Result<(), Step> {
        let (at, mtu) = (request.at, self.path.mtu);
        let total = mtu.packets(wqe.length);
        let most = (allowance.followers())
            .min(total.saturating_sub(request.end.packet))
            .min(
                self.window
                    .room_after(request.end.psn.since(self.acked.psn)),
            )
            .min(self.window.until_ack(self.unasked));
        let last = (most > 0).then(|| self.request(host, at.advanced(most, total), wqe));
        let Some(mut last) = last.flatten() else {
            return self.send(host, request);
        };
        let unasked = self.unasked.saturating_add(most as u8);
        last.header.ack_request = self.needs_answer(host, wqe, &last, unasked);
        let plan = Plan {
            mtu,
            first: &request.header,
            middle: match wqe.work {
                Work::Send(_) => Operation::SendMiddle,
                _ => Operation::WriteMiddle,
            },
            last: &last.header,
            last_len: last.payload_len,
        };
        let followers = match plan.transmit(host, |host, into| {
            host.gather(at.wqe, mtu.offset(at.packet), into, false)
        }) {
            Ok(followers) => followers,
            Err(Unsent::Blocked) => return Err(Step::Blocked),
            // As on a card, the packets before the fault still go.
            Err(Unsent::Payload(_)) => return self.send(host, request),
        };
        allowance.spend(followers);
        request.at = at.advanced(followers, total);
        request.end = request.at.advanced(1, total);
        request.header.ack_request = followers == most && last.header.ack_request;
        Ok(())
    }

    /// Decides whether `request`, a packet of `wqe`, sets AckReq after `unasked` that did not.
    #[inline(always)]
    fn needs_answer(
        &self,
        host: &mut impl Host,
        wqe: &Wqe,
        request: &Request,
        unasked: u8,
    ) -> bool {
        let is_due = self.window.until_ack(unasked) == 0;
        let end = request.end;
        if end.wqe == request.at.wqe && !matches!(wqe.work, Work::Read(_)) {
            return is_due;
        }
        // The ACK of what follows at once covers a WRITE too. With loss about, a spare one helps.
        let has_room = self
            .window
            .holds(end.psn.since(self.acked.psn).saturating_add(1));
        if !matches!(wqe.work, Work::Write(..)) || !has_room || self.window.is_lossy() {
            return true;
        }
        let follower = self.sendable_wqe(host, end);
        match follower.filter(|next| !next.fence && next.length <= MAX_MESSAGE_LEN) {
            Some(Wqe {
                work: Work::Send(_),
                ..
            }) => false,
            Some(Wqe {
                work: Work::Write(..),
                ..
            }) => is_due,
            _ => true,
        }
    }

    #[inline(always)]
    pub(super) fn sendable_wqe(&self, host: &mut impl Host, at: Cursor) -> Option<Wqe> {
        match self.halt {
            Some(halt) if !at.is_before_wqe(halt.wqe) => None,
            _ => host.wqe(at.wqe),
        }
    }

    /// Moves `next` past a local WQE, running it if this is the first pass.
    fn pass_local(&mut self, host: &mut impl Host, wqe: &Wqe) -> Step {
        let at = self.next;
        if at == self.fresh {
            if wqe.fence && at != self.acked {
                return Step::Idle;
            }
            match host.execute_local(at.wqe) {
                LocalOutcome::Done => {
                    self.fresh = at.next_wqe();
                    self.locals_to_complete = self.locals_to_complete.saturating_add(1);
                }
                LocalOutcome::NotYet => return Step::Idle,
                LocalOutcome::Failed(status) => return self.halt_at(at, status),
            }
        }
        self.next = at.next_wqe();
        Step::Worked
    }

    fn halt_at(&mut self, at: Cursor, status: Status) -> Step {
        self.halt = Some(Halt {
            wqe: at.wqe,
            status,
        });
        Step::Worked
    }

    /// Sends a request. If it stays unsent, returns what the attempt amounts to.
    pub(super) fn send(&mut self, host: &mut impl Host, request: &Request) -> Result<(), Step> {
        let at = request.at;
        let is_repeat = at.is_before(self.fresh);
        let offset = self.path.mtu.offset(at.packet);
        transmit(
            host,
            &request.header,
            request.payload_len,
            |host, into| match request.header.operation.is_atomic() {
                true => atomic::fill(host, at.wqe, into),
                false => host.gather(at.wqe, offset, into, is_repeat),
            },
        )
        .map_err(|unsent| match unsent {
            Unsent::Blocked => Step::Blocked,
            Unsent::Payload(status) => self.halt_at(at, status),
        })?;
        if is_repeat {
            host.event(Event::Retransmitted(request.header.psn));
        }
        Ok(())
    }

    /// Describes the packet of `wqe` at `at`, or returns `None` for a local WQE.
    #[inline(always)]
    pub(super) fn request(&self, host: &mut impl Host, at: Cursor, wqe: &Wqe) -> Option<Request> {
        let mtu = self.path.mtu;
        let total = mtu.packets(wqe.length);
        let ordinal = at.packet.saturating_add(1);
        let (first, last) = (at.packet == 0, ordinal == total);

        let (operation, consumes_receive) = match wqe.work {
            Work::Register(_) | Work::Invalidate(_) | Work::Nothing => return None,
            Work::Read(remote) => return Some(self.read_request(at, remote, wqe.length)),
            Work::Atomic(remote) => {
                return Some(self.sole_request(at, atomic::request(host, at.wqe, remote)))
            }
            Work::Flush(remote, flush) => {
                let operation = Operation::Flush(flush.into(), Reth::new(remote, wqe.length));
                return Some(self.sole_request(at, (operation, 0)));
            }
            Work::Send(notice) => (Operation::send(first, last, notice), true),
            Work::Write(remote, immediate) => {
                let reth = Reth::new(remote, wqe.length);
                (
                    Operation::write(first, last, reth, immediate),
                    immediate.is_some(),
                )
            }
        };
        Some(Request {
            at,
            header: Header {
                solicited: wqe.solicited && last && consumes_receive,
                ack_request: true,
                ..self.path.header(operation, at.psn)
            },
            payload_len: mtu.payload_len(wqe.length, at.packet),
            end: at.advanced(1, total),
        })
    }

    /// Describes the only packet of an atomic or a FLUSH.
    #[inline(always)]
    fn sole_request(&self, at: Cursor, (operation, payload_len): (Operation, usize)) -> Request {
        Request {
            at,
            header: Header {
                ack_request: true,
                ..self.path.header(operation, at.psn)
            },
            payload_len,
            end: at.advanced(1, 1),
        }
    }

    #[inline(never)]
    fn read_request(&self, at: Cursor, remote: Remote, length: u32) -> Request {
        let mtu = self.path.mtu;
        let total = mtu.packets(length);
        let span = match at.is_before(self.fresh) {
            true => self.reads.rest(at.psn),
            false => total
                .saturating_sub(at.packet)
                .min(MAX_READ_PACKETS.saturating_sub(at.packet % MAX_READ_PACKETS))
                .min(self.window.read_span(self.reads.limit())),
        };
        let (offset, end) = (mtu.offset(at.packet), at.advanced(span, total));
        let reth = Reth {
            address: remote.address.wrapping_add(offset.into()),
            rkey: remote.rkey,
            length: length.saturating_sub(offset).min(mtu.offset(span)),
        };
        Request {
            at,
            header: Header {
                // Responders ignore this bit on a READ. Ours learns from it that more is to come,
                // so that the operations which it counts do not depend on congestion.
                solicited: end.packet % MAX_READ_PACKETS != 0,
                ack_request: true,
                ..self.path.header(Operation::ReadRequest(reth), at.psn)
            },
            payload_len: 0,
            end,
        }
    }
}
