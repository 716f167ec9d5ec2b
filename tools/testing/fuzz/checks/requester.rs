// SPDX-License-Identifier: GPL-2.0

//! A peer that loses, repeats, reorders and forges responses, and in the end answers properly.

use crate::input::{noise, Input};
use crate::support::endpoint::{
    atomic_request, header, ping, range, rtr, rts, Endpoint, Sent, AETH, GLOBAL, MTU,
};
use crate::support::host::{is_read_like, BASE};
use roce::wire::{Aeth, Nak, Operation, Operation::*, RnrTimer, Syndrome};
use roce::{Event, RtsConfig, MAX_READ_PACKETS, MAX_UNACKED_PSNS};
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use verbs::{Atomic, Immediate, Notice, QpState, Remote, Status, Work};

const MOST_WQES: usize = 24;

/// A WQE, and the PSNs that it takes.
struct Job {
    work: Work,
    atomic: Option<Atomic>,
    /// What it sends or fetches. A FLUSH has only the length.
    data: &'static [u8],
    psns: Range<u32>,
}

impl Job {
    /// Returns the only response, if this is an atomic or a FLUSH.
    fn saved_response(&self, aeth: Aeth) -> Option<Operation> {
        match (self.work, self.atomic) {
            (Work::Flush(..), _) | (_, Some(Atomic::Write(_))) => Some(ReadResponseOnly(aeth)),
            (_, Some(_)) => {
                let found = u64::from_ne_bytes(self.data.try_into().unwrap());
                Some(AtomicAcknowledge(aeth, found))
            }
            _ => None,
        }
    }

    /// Returns the data of the packet with `psn`.
    fn chunk(&self, psn: u32) -> &'static [u8] {
        if self.saved_response(AETH).is_some() {
            return &[];
        }
        let rest = &self.data[((psn - self.psns.start) * MTU) as usize..];
        &rest[..rest.len().min(MTU as usize)]
    }

    /// Returns the request that takes the PSNs from `psn` to `end`.
    fn request(&self, psn: u32, end: u32) -> Operation {
        let (packet, length) = (psn - self.psns.start, self.data.len() as u32);
        match (self.work, packet == 0, psn + 1 == self.psns.end) {
            (Work::Send(notice), true, true) => SendOnly(notice),
            (Work::Send(_), true, false) => SendFirst,
            (Work::Send(_), false, false) => SendMiddle,
            (Work::Send(notice), false, true) => SendLast(notice),
            (Work::Write(to, immediate), true, true) => WriteOnly(range(to, 0, length), immediate),
            (Work::Write(to, _), true, false) => WriteFirst(range(to, 0, length)),
            (Work::Write(..), false, false) => WriteMiddle,
            (Work::Write(_, immediate), false, true) => WriteLast(immediate),
            (Work::Read(from), ..) => {
                let end = length.min((end - self.psns.start) * MTU);
                ReadRequest(range(from, packet * MTU, end - packet * MTU))
            }
            (Work::Atomic(at), ..) => atomic_request(at, self.atomic.unwrap()).0,
            (Work::Flush(at, flush), ..) => Flush(flush.into(), range(at, 0, length)),
            (Work::Register(_) | Work::Invalidate(_) | Work::Nothing, ..) => unreachable!(),
        }
    }
}

type Response = (u32, Operation, &'static [u8]);

struct Run {
    end: Endpoint,
    config: RtsConfig,
    jobs: Vec<Job>,
    /// The first PSN that has never been asked for.
    fresh: u32,
    /// The peer has said that it has all PSNs before this one.
    claimed: u32,
    /// The PSNs that have had a READ response of the right length.
    answered: BTreeSet<u32>,
    /// The last PSN of each READ request, atomic and FLUSH.
    read_ends: BTreeSet<u32>,
    /// There has been a CNP or a mark.
    congested: bool,
    /// What a proper peer would answer.
    in_flight: VecDeque<Response>,
    /// The errors for which there has been a cause.
    excuses: Vec<Status>,
    verified: usize,
}

/// Plays the work and the responses that `bytes` describe against a requester.
pub fn check(bytes: &[u8]) {
    let input = &mut Input::new(bytes, 200);
    let mut run = Run::new(input);
    while let Some(step) = input.step(16) {
        let some = |input: &mut Input, run: &Run| input.index(run.in_flight.len() + 1);
        match step {
            0..=2 if run.jobs.len() < MOST_WQES => run.post(input),
            4 if input.flag() => run.congest(input.flag()),
            3 if input.rarely() => run.drain_or_resume(),
            0..=4 => run.transmit(None),
            5 => run.transmit(Some(input.below(40))),
            6..=8 => run.deliver(some(input, &run)),
            9 => drop(run.in_flight.drain(..some(input, &run))),
            10 => {
                let index = some(input, &run);
                if let Some(&response) = run.in_flight.get(index) {
                    run.give(response);
                }
            }
            11 => run.end.now = run.end.connection.deadline().unwrap_or(0).max(run.end.now),
            12 if input.rarely() && !run.jobs.is_empty() => run.break_buffer(input),
            12 => run.end.now += 1 << input.below(32),
            _ => {
                let response = run.forgery(input);
                run.give(response);
            }
        }
    }
    run.finish();
}

impl Run {
    fn new(input: &mut Input) -> Self {
        let config = RtsConfig {
            timeout: input.pick(&[14, 1, 0, 31]),
            retry_cnt: input.pick(&[7, 1, 0]),
            rnr_retry: input.pick(&[7, 1, 0]),
            max_rd_atomic: input.pick(&[2, 1, 16, 0]),
            ..rts()
        };
        Self {
            end: Endpoint::with(rtr(), config),
            config,
            jobs: Vec::new(),
            fresh: 0,
            claimed: 0,
            answered: BTreeSet::new(),
            read_ends: BTreeSet::new(),
            congested: false,
            in_flight: VecDeque::new(),
            excuses: Vec::new(),
            verified: 0,
        }
    }

    fn post(&mut self, input: &mut Input) {
        let index = self.jobs.len();
        let remote = Remote {
            address: BASE,
            rkey: index as u32,
        };
        let immediate = Immediate([index as u8; 4]);
        let work = input.pick(&[
            Work::Read(remote),
            Work::Write(remote, None),
            Work::Send(None),
            Work::Register(0),
            Work::Read(remote),
            Work::Write(remote, Some(immediate)),
            Work::Send(Some(Notice::Immediate(immediate))),
            Work::Send(Some(Notice::Invalidate(remote.rkey))),
            Work::Atomic(remote),
            Work::Atomic(remote),
            Work::Flush(remote, GLOBAL),
        ]);
        let (compare, swap) = (index as u64, !(index as u64));
        let atomic = matches!(work, Work::Atomic(_)).then(|| {
            input.pick(&[
                Atomic::FetchAdd(swap),
                Atomic::CompareSwap { compare, swap },
                Atomic::Write(swap.to_le_bytes()),
            ])
        });
        let length = atomic.map_or_else(|| input.length(MTU, 100), |_| 8);
        let data = noise(index, length as usize);
        let posted = self.end.host.post(work, data.to_vec());
        posted.atomic = atomic;
        posted.wqe.fence = input.rarely();
        posted.needs_completions = input.mostly(0, index as u32 + 1) as usize;

        let start = self.jobs.last().map_or(0, |job| job.psns.end);
        let packets = match work {
            Work::Flush(..) => 1,
            _ => length.div_ceil(MTU).max(1) * u32::from(!work.is_local()),
        };
        let psns = start..start + packets;
        self.jobs.push(Job {
            work,
            atomic,
            data,
            psns,
        });
    }

    fn drain_or_resume(&mut self) {
        self.end.host.state = match self.end.host.state {
            QpState::Rts => QpState::Sqd,
            QpState::Sqd => QpState::Rts,
            other => other,
        };
    }

    fn congest(&mut self, by_mark: bool) {
        self.congested = true;
        let Endpoint {
            connection,
            host,
            now,
            ..
        } = &mut self.end;
        match by_mark {
            true => connection.congestion_seen(*now, host, &header(0, ReadResponseMiddle)),
            false => self.end.give(0, Cnp, &[]),
        }
    }

    fn break_buffer(&mut self, input: &mut Input) {
        let index = input.index(self.jobs.len());
        self.end.host.posted[index].fails_from = Some(input.length(MTU, 100));
    }

    /// Returns the WQE that has `psn`, and its place in the queue.
    fn job(&self, psn: u32) -> Option<(usize, &Job)> {
        let index = self.jobs.partition_point(|job| job.psns.end <= psn);
        Some((index, self.jobs.get(index)?))
    }

    fn forgery(&self, input: &mut Input) -> Response {
        let near = input.pick(&[self.claimed, self.fresh, 0, self.claimed + (1 << 23)]);
        let psn = near.wrapping_add_signed((input.u8() as i8).into()) & 0xff_ffff;
        let syndrome = match input.below(8) {
            0 | 1 => Syndrome::Nak(Nak::Sequence),
            2 => Syndrome::Rnr(RnrTimer::new(input.u8())),
            3 => input.pick(&[
                Syndrome::Reserved(0x40),
                Syndrome::Nak(Nak::InvalidRequest),
                Syndrome::Nak(Nak::RemoteAccess),
                Syndrome::Nak(Nak::RemoteOperation),
            ]),
            _ => Syndrome::Ack,
        };
        let aeth = Aeth { syndrome, msn: 0 };
        if !input.flag() {
            return (psn, Acknowledge(aeth), &[]);
        }
        if input.rarely() {
            let saved = self.job(psn).and_then(|(_, job)| job.saved_response(aeth));
            return (psn, saved.unwrap_or(AtomicAcknowledge(aeth, 0)), &[]);
        }
        let operation = input.pick(&[
            ReadResponseFirst(aeth),
            ReadResponseMiddle,
            ReadResponseLast(aeth),
            ReadResponseOnly(aeth),
        ]);
        let proper = self.job(psn).map_or(&[][..], |(_, job)| job.chunk(psn));
        let len = input.mostly(proper.len() as u32, MTU + 5) as usize;
        let payload = if len == proper.len() {
            proper
        } else {
            noise(0, len)
        };
        (psn, operation, payload)
    }

    fn deliver(&mut self, count: usize) {
        for _ in 0..count {
            let response = self.in_flight.pop_front().unwrap();
            self.give(response);
        }
    }

    fn give(&mut self, (psn, operation, payload): Response) {
        // A response to what was never sent must have no effect, so it justifies nothing.
        if psn < self.fresh {
            let (claimed, excuse) = match operation {
                Acknowledge(aeth) => match aeth.syndrome {
                    Syndrome::Ack => (psn + 1, None),
                    Syndrome::Reserved(_) => (0, None),
                    Syndrome::Rnr(_) => (psn, Some(Status::RnrRetryExceeded)),
                    Syndrome::Nak(Nak::Sequence) => (psn, None),
                    Syndrome::Nak(Nak::InvalidRequest) => (psn, Some(Status::RemoteInvalidRequest)),
                    Syndrome::Nak(Nak::RemoteAccess) => (psn, Some(Status::RemoteAccess)),
                    Syndrome::Nak(Nak::RemoteOperation) => (psn, Some(Status::RemoteOperation)),
                },
                _ if self.is_proper_read_response(psn, operation, payload) => {
                    self.answered.insert(psn);
                    (psn + 1, None)
                }
                _ => (psn, Some(Status::BadResponse)),
            };
            self.claimed = self.claimed.max(claimed);
            self.excuses.extend(excuse);
        }
        self.end.give(psn, operation, payload);
        self.verify_completions();
    }

    fn is_proper_read_response(&self, psn: u32, operation: Operation, payload: &[u8]) -> bool {
        let (_, job) = self.job(psn).unwrap();
        if let Some(saved) = job.saved_response(AETH) {
            return operation == saved && payload.is_empty();
        }
        let is_last = matches!(operation, ReadResponseLast(_) | ReadResponseOnly(_));
        matches!(job.work, Work::Read(_))
            && is_last == self.read_ends.contains(&psn)
            && payload == job.chunk(psn)
    }

    /// Lets the link take some frames, or all, and checks each.
    fn transmit(&mut self, frames: Option<u32>) {
        self.end.host.frames_left = frames;
        let is_draining = self.end.host.state == QpState::Sqd;
        for sent in self.end.sent() {
            let is_new = sent.psn == self.fresh && sent.header.operation != Cnp;
            let begun = self
                .job(sent.psn)
                .filter(|(_, job)| is_new && job.psns.start == sent.psn);
            if let Some((index, _)) = begun {
                let is_fenced = self.end.host.posted[index].wqe.fence;
                assert!(!is_draining && (!is_fenced || self.read_ends.is_subset(&self.answered)));
            }
            self.check_request(&sent);
        }
        self.verify_completions();
    }

    fn check_request(&mut self, sent: &Sent) {
        let psn = sent.psn;
        if sent.header.operation == Cnp {
            return assert!(self.congested);
        }
        if sent.header.operation == ping() {
            // It must be a duplicate, or the peer would execute it.
            assert!((psn + 1) & 0xff_ffff <= self.claimed && sent.payload.is_empty());
            return self.in_flight.push_back((psn, Acknowledge(AETH), &[]));
        }
        let (index, job) = self.job(psn).expect("a request for no WQE");
        let end = match sent.header.operation {
            ReadRequest(reth) => self.check_read_span(job, psn, reth.length.div_ceil(MTU).max(1)),
            _ => psn + 1,
        };
        let operation = job.request(psn, end);
        if matches!(operation, ReadRequest(_)) {
            let is_part = end < job.psns.end && (end - job.psns.start) % MAX_READ_PACKETS != 0;
            assert_eq!(sent.header.solicited, is_part);
        }
        assert!(psn <= self.fresh && index >= self.verified);
        assert!(end <= self.claimed + MAX_UNACKED_PSNS);
        assert_eq!(sent.header.operation, operation);

        if let ReadRequest(_) = operation {
            assert!(sent.payload.is_empty());
            let responses = (psn..end).map(|at| {
                let operation = match (at == psn, at + 1 == end) {
                    (true, true) => ReadResponseOnly(AETH),
                    (true, false) => ReadResponseFirst(AETH),
                    (false, false) => ReadResponseMiddle,
                    (false, true) => ReadResponseLast(AETH),
                };
                (at, operation, job.chunk(at))
            });
            self.in_flight.extend(responses.collect::<Vec<_>>());
        } else if let Some(response) = job.saved_response(AETH) {
            let operands = match job.work {
                Work::Atomic(at) => atomic_request(at, job.atomic.unwrap()).1,
                _ => Vec::new(),
            };
            assert_eq!(sent.payload, operands);
            self.in_flight.push_back((psn, response, &[]));
        } else {
            assert!(sent.payload == job.chunk(psn));
            if sent.header.ack_request {
                self.in_flight.push_back((psn, Acknowledge(AETH), &[]));
            }
        }
        if psn == self.fresh && is_read_like(self.jobs[index].work) {
            self.read_ends.insert(end - 1);
            let open = self.read_ends.difference(&self.answered);
            assert!(open.count() <= self.config.max_rd_atomic.into());
        }
        self.fresh = self.fresh.max(end);
    }

    /// Checks that a READ request may take `span` PSNs, and returns the one after them.
    fn check_read_span(&self, job: &Job, psn: u32, span: u32) -> u32 {
        let to_boundary = MAX_READ_PACKETS - (psn - job.psns.start) % MAX_READ_PACKETS;
        let longest = to_boundary.min(job.psns.end - psn);
        let has_cause = self.congested || self.end.now > 0 || !self.end.host.events.is_empty();
        if psn < self.fresh {
            assert_eq!(self.read_ends.range(psn..).next(), Some(&(psn + span - 1)));
        } else {
            assert!(span == longest || (span < longest && has_cause));
        }
        psn + span
    }

    /// The model driver sees to the order of completions. This checks that each has its cause.
    fn verify_completions(&mut self) {
        let host = &self.end.host;
        for (index, &status) in host.completed.iter().enumerate().skip(self.verified) {
            let (job, posted) = (&self.jobs[index], &host.posted[index]);
            let is_read = is_read_like(job.work);
            let justified = match status {
                Status::Success if is_read => {
                    let mut psns = job.psns.clone();
                    let fetched = match job.saved_response(AETH) {
                        Some(ReadResponseOnly(_)) => &[],
                        _ => job.data,
                    };
                    posted.data == fetched && psns.all(|psn| self.answered.contains(&psn))
                }
                Status::Success => job.psns.end <= self.claimed,
                Status::Flushed => index > 0 && host.completed[index - 1] != Status::Success,
                Status::LocalProtection | Status::MemoryManagement => posted.fails_from.is_some(),
                Status::LocalOperation => is_read && self.config.max_rd_atomic == 0,
                Status::RetryExceeded => host.count(Event::Timeout) > self.config.retry_cnt.into(),
                Status::RnrRetryExceeded if self.config.rnr_retry == 7 => false,
                _ => self.excuses.contains(&status),
            };
            assert!(justified, "{status:?} for WQE {index}");
        }
        self.verified = host.completed.len();
    }

    /// Whatever went before, proper answers must now complete everything.
    fn finish(mut self) {
        self.in_flight.clear();
        self.excuses.clear();
        let psns = self.jobs.last().map_or(0, |job| job.psns.end);
        for _ in 0..2 * psns + 8 {
            self.transmit(None);
            if self.end.host.state == QpState::Sqd && self.end.connection.is_drained() {
                assert!(self.jobs[self.verified..]
                    .iter()
                    .all(|job| job.psns.start >= self.fresh));
                self.drain_or_resume();
                self.transmit(None);
            }
            if self.verified == self.jobs.len() {
                let statuses = &self.end.host.completed;
                let failed = statuses.iter().any(|&status| status != Status::Success);
                assert_eq!(self.end.host.state == QpState::Error, failed);
                assert_eq!(self.end.connection.deadline(), None);
                return;
            }
            match self.in_flight.len() {
                0 => self.end.skip_to_deadline(),
                all => self.deliver(all),
            }
        }
        panic!("stalled");
    }
}
