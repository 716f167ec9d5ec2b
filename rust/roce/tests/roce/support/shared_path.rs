// SPDX-License-Identifier: GPL-2.0

//! Connections that share one path, which has a delay and a queue in each direction.

use super::endpoint::{pattern, rtr, rts, Endpoint};
use super::random::Random;
use super::MICROSECOND;
use roce::wire::Mtu;
use roce::{Nanos, Poll, RtrConfig, RtsConfig, MAX_RD_ATOMIC, MAX_READ_PACKETS};
use std::collections::{BTreeMap, VecDeque};
use verbs::{Remote, Status, Work};

/// Ethernet, IPv4, UDP and the ICRC.
const FRAMING: u64 = 14 + 20 + 8 + 4;
const BTH: u64 = 12;
const RETH: u64 = 16;
const AETH: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) round_trip: Nanos,
    /// `None` for no bottleneck. Its queue never overflows.
    pub(crate) megabits: Option<u64>,
    pub(crate) loss_per_mille: u32,
    pub(crate) mtu: Mtu,
}

/// What one end posts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    /// The chance that a WQE is a READ rather than a WRITE.
    pub(crate) read_percent: u32,
    /// Each WQE has one of these lengths.
    pub(crate) lengths: &'static [u32],
    pub(crate) depth: usize,
    pub(crate) wqes: usize,
}

pub(crate) struct End {
    pub(crate) endpoint: Endpoint,
    load: Option<Load>,
    backlog: VecDeque<Vec<u8>>,
    wake_at: Option<Nanos>,
}

pub(crate) struct SharedPath {
    /// Ends `2n` and `2n + 1` are connected, and all even ends send through the same queue.
    pub(crate) ends: Vec<End>,
    pub(crate) shape: Shape,
    pub(crate) now: Nanos,
    /// When the last WQE completed.
    pub(crate) finished_at: Nanos,
    sent_bytes: u64,
    needed_bytes: u64,
    /// When each direction's queue will be empty.
    busy_until: [Nanos; 2],
    /// Keyed by the time of arrival, then by the bytes sent before.
    in_flight: BTreeMap<(Nanos, u64), (usize, Vec<u8>)>,
    work: Random,
    losses: Random,
}

impl SharedPath {
    pub(crate) fn new(shape: Shape, connections: usize, mut random: Random) -> Self {
        let rtr = RtrConfig {
            mtu: shape.mtu,
            max_dest_rd_atomic: MAX_RD_ATOMIC,
            ..rtr()
        };
        let rts = RtsConfig {
            max_rd_atomic: MAX_RD_ATOMIC,
            ..rts()
        };
        let end = |_| End {
            endpoint: Endpoint::with(rtr, rts),
            load: None,
            backlog: VecDeque::new(),
            wake_at: None,
        };
        Self {
            ends: (0..2 * connections).map(end).collect(),
            shape,
            now: 0,
            finished_at: 0,
            sent_bytes: 0,
            needed_bytes: 0,
            busy_until: [0; 2],
            in_flight: BTreeMap::new(),
            work: Random(random.next()),
            losses: random,
        }
    }

    /// Gives `load` to the first end of each connection, or to both.
    pub(crate) fn start(&mut self, load: Load, both_ways: bool) {
        for end in self.ends.iter_mut().step_by(if both_ways { 1 } else { 2 }) {
            (end.load, end.wake_at) = (Some(load), Some(self.now));
        }
    }

    /// Runs until all is quiet, and checks that every WQE has moved its data.
    pub(crate) fn finish(&mut self) {
        while self.step() {}
        for (index, end) in self.ends.iter().enumerate() {
            let (host, peer) = (&end.endpoint.host, &self.ends[index ^ 1].endpoint.host);
            assert_eq!(end.load.map_or(0, |load| load.wqes), 0, "stalled");
            assert_eq!(host.completed, vec![Status::Success; host.posted.len()]);
            for posted in &host.posted {
                let (Work::Read(remote) | Work::Write(remote, _)) = posted.wqe.work else {
                    unreachable!();
                };
                assert!(posted.data == peer.regions[&remote.rkey].data);
            }
        }
    }

    /// Returns the bytes sent in both directions, in percent of the payload and its headers.
    pub(crate) fn traffic_percent(&self) -> f64 {
        100.0 * self.sent_bytes as f64 / self.needed_bytes as f64
    }

    /// Runs the next thing that is due. Returns false if nothing ever will be.
    pub(crate) fn step(&mut self) -> bool {
        let due = self.ends.iter().enumerate().flat_map(|(index, end)| {
            let times = [end.wake_at, end.endpoint.connection.deadline()];
            times.into_iter().flatten().map(move |at| (at, index))
        });
        match (self.in_flight.first_entry(), due.min()) {
            (Some(entry), run) if run.is_none_or(|(at, _)| entry.key().0 <= at) => {
                let ((at, _), (to, frame)) = entry.remove_entry();
                self.now = at;
                self.ends[to].backlog.push_back(frame);
                self.ends[to].wake_at = Some(at);
            }
            (_, Some((at, index))) => {
                self.now = at;
                self.run(index);
            }
            _ => return false,
        }
        true
    }

    fn run(&mut self, index: usize) {
        let End {
            endpoint, backlog, ..
        } = &mut self.ends[index];
        endpoint.now = self.now;
        let completed = endpoint.host.completed.len();
        while let Some(frame) = backlog.front() {
            if !endpoint.deliver(frame) {
                break;
            }
            backlog.pop_front();
        }
        if endpoint.host.completed.len() > completed {
            self.finished_at = self.now;
        }
        while self.post(index) {}

        let end = &mut self.ends[index];
        let idle = end.endpoint.poll(1000) == Poll::Idle && end.backlog.is_empty();
        end.wake_at = (!idle).then_some(self.now);
        for frame in std::mem::take(&mut end.endpoint.host.outbox) {
            self.carry(index, frame);
        }
    }

    /// Posts one more WQE, if the load allows.
    fn post(&mut self, index: usize) -> bool {
        let End { endpoint, load, .. } = &mut self.ends[index];
        let open = endpoint.host.posted.len() - endpoint.host.completed.len();
        let Some(load) = load.as_mut().filter(|l| l.wqes > 0 && open < l.depth) else {
            return false;
        };
        load.wqes -= 1;
        let length = self.work.pick(load.lengths);
        let is_read = self.work.percent(load.read_percent);

        let packets = u64::from(self.shape.mtu.packets(length));
        self.needed_bytes += u64::from(length) + packets * (FRAMING + BTH);
        // Each request has a RETH, and either is a packet of its own or draws an ACK.
        let (requests, work, remote_data): (_, fn(Remote) -> Work, _) = match is_read {
            true => (
                packets.div_ceil(MAX_READ_PACKETS.into()),
                Work::Read,
                pattern(length),
            ),
            false => (1, |to| Work::Write(to, None), vec![0; length as usize]),
        };
        self.needed_bytes += requests * (FRAMING + BTH + RETH + AETH);

        let remote = self.ends[index ^ 1].endpoint.host.register(remote_data);
        let host = &mut self.ends[index].endpoint.host;
        host.post(work(remote), pattern(length));
        true
    }

    fn carry(&mut self, from: usize, frame: Vec<u8>) {
        let bytes = frame.len() as u64 + FRAMING;
        self.sent_bytes += bytes;
        let duration = self.shape.megabits.map(|rate| 8000 * bytes / rate);
        let busy_until = &mut self.busy_until[from % 2];
        *busy_until = self.now.max(*busy_until) + duration.unwrap_or(0);
        if self.losses.below(1000) >= self.shape.loss_per_mille {
            let at = *busy_until + (self.shape.round_trip / 2).max(MICROSECOND);
            self.in_flight
                .insert((at, self.sent_bytes), (from ^ 1, frame));
        }
    }
}
