// SPDX-License-Identifier: GPL-2.0

//! Two endpoints, an unreliable network and a virtual clock.
//!
//! An endpoint runs only when the interface says that it must, so a lost wake-up is a stall.

use super::endpoint::Endpoint;
use super::random::Random;
use super::{MICROSECOND, MILLISECOND};
use roce::{Nanos, Poll};
use std::collections::{BTreeMap, VecDeque};

const LATENCY: Nanos = 50 * MICROSECOND;
const BACKLOG_LIMIT: usize = 1024;

/// A number for each kind of fault: its chance in percent, or how often it happened.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Faults {
    pub(crate) loss: u32,
    pub(crate) duplication: u32,
    /// A packet falls behind its neighbours.
    pub(crate) reordering: u32,
    /// A packet is held for longer than recovery from its loss takes.
    pub(crate) delay: u32,
    /// The link runs out of frames.
    pub(crate) back_pressure: u32,
    /// An endpoint does not run for tens of milliseconds.
    pub(crate) stall: u32,
}

enum Arrival {
    Packet(Vec<u8>),
    Receive(u32),
}

pub(crate) struct Node {
    pub(crate) endpoint: Endpoint,
    /// The most packets that are offered to it at once.
    pub(crate) longest_batch: usize,
    backlog: VecDeque<Vec<u8>>,
    wake_at: Option<Nanos>,
    stalled_until: Nanos,
}

impl Node {
    fn next_run(&self) -> Option<Nanos> {
        let due = [self.wake_at, self.endpoint.connection.deadline()];
        due.into_iter()
            .flatten()
            .min()
            .map(|at| at.max(self.stalled_until))
    }
}

pub(crate) struct Network {
    pub(crate) nodes: [Node; 2],
    pub(crate) now: Nanos,
    pub(crate) chances: Faults,
    pub(crate) happened: Faults,
    /// Packets to lose, numbered in the order in which they are sent.
    pub(crate) doomed: Vec<u32>,
    /// The number of the packet from which on all are lost.
    pub(crate) dead_from: u32,
    pub(crate) packets_sent: u32,
    pub(crate) deferrals: u32,
    pub(crate) overflows: u32,
    pub(crate) random: Random,
    /// Keyed by time, then by the order of scheduling.
    agenda: BTreeMap<(Nanos, u64), (usize, Arrival)>,
    scheduled: u64,
}

impl Network {
    pub(crate) fn new(endpoints: [Endpoint; 2], random: Random) -> Self {
        Self {
            nodes: endpoints.map(|endpoint| Node {
                endpoint,
                longest_batch: usize::MAX,
                backlog: VecDeque::new(),
                wake_at: Some(0),
                stalled_until: 0,
            }),
            now: 0,
            chances: Faults::default(),
            happened: Faults::default(),
            doomed: Vec::new(),
            dead_from: u32::MAX,
            packets_sent: 0,
            deferrals: 0,
            overflows: 0,
            random,
            agenda: BTreeMap::new(),
            scheduled: 0,
        }
    }

    pub(crate) fn post_receive(&mut self, side: usize, at: Nanos, capacity: u32) {
        self.schedule(at, side, Arrival::Receive(capacity));
    }

    /// Has `side` poll now, as after a post.
    pub(crate) fn wake(&mut self, side: usize) {
        self.nodes[side].wake_at = Some(self.now);
    }

    /// Runs the next thing that is due. Returns false if nothing ever will be.
    pub(crate) fn step(&mut self) -> bool {
        let runs = (0..2).filter_map(|side| Some((self.nodes[side].next_run()?, side)));
        match (self.agenda.first_entry(), runs.min()) {
            (Some(entry), run) if run.is_none_or(|(at, _)| entry.key().0 <= at) => {
                let ((at, _), (side, arrival)) = entry.remove_entry();
                self.now = self.now.max(at);
                self.arrive(side, arrival);
            }
            (_, Some((at, side))) => {
                self.now = self.now.max(at);
                self.run(side);
            }
            _ => return false,
        }
        assert!(
            self.now < 600_000 * MILLISECOND,
            "the transfer does not end"
        );
        true
    }

    pub(crate) fn run_to_end(&mut self) {
        while self.step() {}
    }

    fn schedule(&mut self, at: Nanos, side: usize, arrival: Arrival) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), (side, arrival));
    }

    fn arrive(&mut self, side: usize, arrival: Arrival) {
        let node = &mut self.nodes[side];
        match arrival {
            Arrival::Packet(_) if node.backlog.len() >= BACKLOG_LIMIT => self.overflows += 1,
            Arrival::Packet(frame) => node.backlog.push_back(frame),
            Arrival::Receive(capacity) => node.endpoint.host.receives.push_back(capacity),
        }
        self.wake(side);
    }

    fn run(&mut self, side: usize) {
        let (node, random) = (&mut self.nodes[side], &mut self.random);
        let endpoint = &mut node.endpoint;
        endpoint.now = self.now;

        while !node.backlog.is_empty() {
            let batch = node.backlog.iter().take(node.longest_batch);
            let taken = endpoint.deliver_batch(batch.map(Vec::as_slice));
            if taken == 0 {
                self.deferrals += 1;
                break;
            }
            node.backlog.drain(..taken);
        }

        endpoint.host.frames_left = random
            .percent(self.chances.back_pressure)
            .then(|| random.below(4));
        node.wake_at = match endpoint.poll(1 + random.below(64)) {
            Poll::Blocked => {
                self.happened.back_pressure += 1;
                Some(self.now + 100 * MICROSECOND)
            }
            Poll::Idle if node.backlog.is_empty() => None,
            Poll::Idle | Poll::Again => Some(self.now + MICROSECOND),
        };
        assert!(endpoint
            .connection
            .deadline()
            .is_none_or(|at| at >= self.now));

        if random.percent(self.chances.stall) {
            self.happened.stall += 1;
            node.stalled_until = self.now + Nanos::from(random.below(50)) * MILLISECOND;
        }
        for frame in std::mem::take(&mut endpoint.host.outbox) {
            self.carry(1 - side, frame);
        }
    }

    fn carry(&mut self, to: usize, frame: Vec<u8>) {
        let doomed =
            self.packets_sent >= self.dead_from || self.doomed.contains(&self.packets_sent);
        self.packets_sent += 1;
        if doomed || self.random.percent(self.chances.loss) {
            self.happened.loss += 1;
            return;
        }
        if self.random.percent(self.chances.duplication) {
            self.happened.duplication += 1;
            let at = self.arrival_time();
            self.schedule(at, to, Arrival::Packet(frame.clone()));
        }
        let at = self.arrival_time();
        self.schedule(at, to, Arrival::Packet(frame));
    }

    fn arrival_time(&mut self) -> Nanos {
        let mut at = self.now + LATENCY;
        if self.random.percent(self.chances.reordering) {
            self.happened.reordering += 1;
            at += Nanos::from(1 + self.random.below(100)) * MICROSECOND;
        }
        if self.random.percent(self.chances.delay) {
            self.happened.delay += 1;
            at += Nanos::from(1 + self.random.below(700)) * MILLISECOND;
        }
        at
    }
}
