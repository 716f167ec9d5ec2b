// SPDX-License-Identifier: GPL-2.0

//! One run of a QP, and what it makes of a failure.

use super::{clock::Clock, cork::Cork, gathering::Gathering};
use crate::{
    diag::Counter,
    mr_counter::Binding,
    net::{Going, Job, Left, Link, Place, Turn},
    quirks::Quirk,
    transport::{Endpoint, Next, Queues, Transport},
};
use kernel::{alloc::flags::__GFP_NOWARN, prelude::*};
use rdma::{
    context::without_io,
    net::Arrival,
    owner::{Account, Owner},
    queue::{QpAttrs, QpEvent, QpLock},
};
use verbs::{QpKind, QpState, Status, Work};

/// Enough for the deepest send queue. Handlers that post again could keep one from ever emptying.
const MOST_FLUSH_RUNS: u32 = 512;
/// Enough for a whole window, and the local work between its packets.
const MOST_LAST_RUNS: u32 = 16;

/// How posts come to share batches.
enum Batching {
    Module(Gathering),
    Program(Cork),
}

/// What a QP's lock protects, besides its queues.
pub(crate) struct Context {
    clock: Clock,
    batching: Batching,
    transport: Transport,
    link: KBox<Link>,
    endpoint: Endpoint,
}

impl Context {
    pub(crate) fn new(kind: QpKind, endpoint: Endpoint) -> Result<Self> {
        let link = Link::new(
            endpoint.port.clone(),
            endpoint.mailbox.clone(),
            endpoint.number,
            endpoint.owner,
        )?;
        Ok(Self {
            link: KBox::new(link, endpoint.owner.flags())?,
            clock: Clock::new(),
            batching: match endpoint.owner {
                Owner::Kernel => Batching::Module(Gathering::new()),
                Owner::User => Batching::Program(Cork::new()),
            },
            transport: Transport::new(kind, endpoint.owner.flags())?,
            endpoint,
        })
    }

    /// Prepares for a transition that the consumer asks for. The QP is woken after it.
    pub(crate) fn enter(&mut self, queues: &Queues, state: QpState, attrs: &QpAttrs) -> Result {
        let may_have_posts = self.transport.runs_in_verbs(queues);
        if state == QpState::Reset && (self.transport.release_ack() || may_have_posts) {
            self.send_the_rest(queues, Place::Verb);
        }
        if state == QpState::Rtr {
            // They came too early, or are an earlier connection's.
            self.endpoint.mailbox.discard_backlog();
        }
        if state == QpState::Error {
            self.transport.release_ack();
            if may_have_posts || self.transport.is_connected(queues) {
                self.send_the_rest(queues, Place::Thread);
            }
            // This flushes with the quirks, and settles the counters.
            queues.enter_error();
            for _ in 0..MOST_FLUSH_RUNS {
                self.run(queues, Place::Thread);
                if queues.send(queues.oldest_send()).is_none() {
                    break;
                }
            }
        }
        self.transport.enter(queues, &mut self.link, state, attrs)?;
        if self.endpoint.quirks.has(Quirk::FailureBeforeDisconnect) {
            match (state, &attrs.address) {
                (QpState::Rtr, Some(peer)) => self.endpoint.mailbox.farewell.await_from(peer),
                (QpState::Error | QpState::Reset, _) => self.endpoint.admit_farewell(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Consumers send a last message, and disconnect at once. A card would by then have sent what
    /// is posted, and taken the ACKs that have arrived.
    fn send_the_rest(&mut self, queues: &Queues, place: Place) {
        for _ in 0..MOST_LAST_RUNS {
            if !matches!(self.run(queues, place), Next::Again) {
                break;
            }
        }
    }

    fn cut_off(&mut self, queues: &Queues, going: Going) -> bool {
        let must_close = self.endpoint.quirks.has(Quirk::ClosedBeforeRemoval);
        let cause = match going {
            Going::Netdev => "its network device has gone",
            // A login has just one receive, whose failure would only stall it.
            Going::Device if must_close && queues.receive_count() > 1 => {
                "its device is being removed"
            }
            Going::Device => return false,
        };
        if self.transport.is_connected(queues) {
            if must_close {
                queues.complete_receive(Err(Status::RemoteOperation), None);
            }
            queues.enter_error();
            self.endpoint.report_failure(fmt!("{cause}"));
            queues.raise(QpEvent::Fatal);
        }
        self.run(queues, Place::Thread);
        true
    }

    /// Runs the QP for its mailbox. Within a verb, any handler but the core's takes another run.
    #[inline(always)]
    fn serve(&mut self, queues: &Queues, place: Place) -> Next {
        let next = self.run_or_wait(queues, place);
        if place != Place::Verb {
            return next;
        }
        queues.notify_core();
        match next {
            Next::Wait | Next::WaitUntil(_) if queues.has_news() => Next::Again,
            next => next,
        }
    }

    /// Runs the QP, unless its work had better wait for more.
    #[inline]
    fn run_or_wait(&mut self, queues: &Queues, place: Place) -> Next {
        let may_wait = self.transport.runs_in_verbs(queues);
        match &mut self.batching {
            Batching::Module(gathering) => {
                let waits = may_wait
                    && match place {
                        Place::Verb | Place::AfterVerb => {
                            let awaits_answer = self.transport.awaits_answer();
                            let is_local = self.link.is_local();
                            // A softirq would interrupt this consumer to send each ACK by itself.
                            // Without a network, that costs less than the worker does.
                            if awaits_answer && !is_local {
                                self.endpoint.mailbox.note_busy();
                            }
                            gathering.defers_post(queues.next_send(), awaits_answer)
                                || (is_local && ends_with_protected_command(queues))
                        }
                        Place::Softirq | Place::Thread => false,
                    };
                if waits {
                    return Next::Gather;
                }
                let next = self.run(queues, place);
                if let (Place::Thread, Batching::Module(gathering)) = (place, &mut self.batching) {
                    gathering.collected(queues.next_send());
                }
                next
            }
            Batching::Program(cork) => {
                let (is_post, next_send) = (may_wait && place == Place::Verb, queues.next_send());
                let now = self.clock.now();
                let newest = is_post.then(|| queues.send(next_send.wrapping_sub(1)));
                let deadline = newest
                    .flatten()
                    .and_then(|wqe| cork.holds(now, next_send, wqe.length));
                if let Some(deadline) = deadline {
                    self.clock.wake_by(&self.endpoint.mailbox, now, deadline);
                    return Next::Wait;
                }
                let is_alone = cork.opens(now, next_send) == 1 && is_post;
                let next = self.run(queues, place);
                if let (true, Batching::Program(cork)) = (is_alone, &mut self.batching) {
                    cork.sent_alone(self.clock.now().saturating_sub(now));
                }
                next
            }
        }
    }

    fn run(&mut self, queues: &Queues, place: Place) -> Next {
        if place == Place::Verb && !self.transport.runs_in_verbs(queues) {
            return Next::Again;
        }
        let (endpoint, now) = (&self.endpoint, self.clock.now());
        let before = queues.state();
        let was_flushing = before == QpState::Error;
        let mut next = (self.transport).run(endpoint, queues, &mut self.link, place, now);
        let lost = queues.take_lost_completions();
        (endpoint.diag().counters).add(Counter::CqOverflows, lost.into());
        if (before, queues.state()) == (QpState::Rts, QpState::Sqd) {
            endpoint.diag().count(Counter::PipelineStops);
        }
        if !was_flushing && (lost > 0 || queues.state() == QpState::Error) {
            self.fail(queues, lost > 0);
            // Receives that were posted before the failure did not wake the QP.
            next = Next::Again;
        }

        if place != Place::Verb {
            queues.notify();
            if was_flushing {
                queues.report_last_wqe();
            }
        }
        match next {
            Next::WaitUntil(deadline) => self.clock.wake_by(&endpoint.mailbox, now, deadline),
            Next::Wait => self.clock.rest(),
            _ => {}
        }
        next
    }

    fn fail(&self, queues: &Queues, overflowed: bool) {
        if queues.state() != QpState::Error {
            queues.enter_error();
            self.endpoint.report_failure(fmt!("its CQ has overflowed"));
        }
        if overflowed {
            queues.raise(QpEvent::Fatal);
        }
    }
}

/// Returns whether the newest requests are a handover and a SEND, which offers that MR to a target.
///
/// A local target had better not get this on the poster's CPU. The block layer ends protected I/O
/// in a worker there, so the task that waits for it would find that CPU busy, and move each time.
#[inline]
fn ends_with_protected_command(queues: &Queues) -> bool {
    let newest = queues.next_send().wrapping_sub(1);
    queues.is_handover(newest.wrapping_sub(1))
        && (queues.send(newest)).is_some_and(|wqe| matches!(wqe.work, Work::Send(_)))
}

/// Runs a QP for its mailbox.
pub(crate) struct Worker {
    pub(crate) lock: QpLock<Binding, Context>,
    /// Who pays for the copies of counted READs.
    pub(crate) account: Account,
}

impl Job for Worker {
    fn run(&self, place: Place, arrival: &mut Option<Arrival>) -> (Left, Turn) {
        let mut peer = Turn::default();
        // A handler may post while `ib_modify_qp` flushes under the lock.
        let next = self.lock.enter(place == Place::Thread, |context, queues| {
            if let Some(arrival) = arrival.take() {
                context.transport.accept(&context.endpoint, arrival);
            }
            // A verb's stack may be deep already, and programs have a ration of softirqs.
            if place != Place::Verb && context.endpoint.owner == Owner::Kernel {
                context.link.hold_peer();
            }
            let next = context.serve(queues, place);
            let woken = context.link.release_peer();
            // The peer must not wait while an allocation sleeps.
            if !matches!(next, Next::Allocate(_)) {
                peer = woken;
            }
            next
        });
        let next = next.unwrap_or(Some(Next::Again));
        let left = match next {
            None | Some(Next::Wait | Next::WaitUntil(_)) => Left::Nothing,
            Some(Next::Again) => Left::Work,
            Some(Next::Gather) => Left::WorkForThread,
            Some(Next::Allocate(_)) if place != Place::Thread => Left::WorkForThread,
            Some(Next::Allocate(size)) => {
                let allocate = |flags| KVVec::from_elem(0, size as usize, flags | __GFP_NOWARN);
                let buffer = without_io(|| self.account.charge(allocate).ok());
                self.lock
                    .with(|context, _| context.transport.supply(size, buffer));
                Left::Work
            }
        };
        (left, peer)
    }

    fn cut_off(&self, going: Going) -> bool {
        self.lock
            .with(|context, queues| context.cut_off(queues, going))
            .unwrap_or(false)
    }
}
