// SPDX-License-Identifier: GPL-2.0

//! Flows that never run out of data, and meet at a queue of limited length.
//!
//! Senders are infinitely fast, so whatever a window releases reaches the queue at once.

use super::endpoint::{rtr, rts, Endpoint};
use super::random::Random;
use super::tcp::{Flavour, Tcp};
use super::{MICROSECOND, MILLISECOND};
use roce::wire::{Mtu, Packet};
use roce::{Event, Nanos, Poll, RtrConfig, RtsConfig, MAX_RD_ATOMIC};
use std::collections::{BTreeMap, VecDeque};
use verbs::{QpState, Status, Work};

/// Ethernet, IPv4, UDP and the ICRC.
const FRAMING: u64 = 14 + 20 + 8 + 4;
const TCP_FRAMING: u64 = 14 + 20 + 32;

const MESSAGE: usize = 128 << 10;
const DEPTH: usize = 16;

/// The most packets that a busy host sends in one buffer.
const BATCH: usize = 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traffic {
    Writes,
    /// The responder discards what follows a gap, and sends no CNP.
    WritesToRxe,
    Reads,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scene {
    pub(crate) flows: usize,
    pub(crate) traffic: Traffic,
    pub(crate) tcp: Option<Flavour>,
    pub(crate) mtu: Mtu,
    pub(crate) megabits: u64,
    pub(crate) round_trip: Nanos,
    /// The packets that the queue holds, and those beyond which it marks.
    pub(crate) queue: usize,
    pub(crate) marks_from: usize,
    /// In both directions.
    pub(crate) loss_per_mille: u32,
    /// The chance that a packet falls a few places behind.
    pub(crate) late_per_mille: u32,
    /// Hosts take time for each run and each packet, stall now and then, and lose whole batches.
    pub(crate) busy_hosts: bool,
    /// Each flow has seen the path idle, by a small exchange such as a login.
    pub(crate) logs_in: bool,
}

/// What happened after the flows had settled.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// The payload of each flow as a part of the link's rate. TCP's is the last.
    pub(crate) shares: Vec<f64>,
    pub(crate) packets: u64,
    pub(crate) overflows: u64,
    pub(crate) repeats: u64,
    /// The mean wait in the queue.
    pub(crate) wait: Nanos,
}

impl Outcome {
    pub(crate) fn total(&self) -> f64 {
        self.shares.iter().sum()
    }

    pub(crate) fn least(&self) -> f64 {
        self.shares.iter().copied().fold(1.0, f64::min)
    }
}

enum Happening {
    Arrival(usize, Vec<u8>, bool),
    Departure(usize, Vec<Vec<u8>>),
    Run(usize),
    TcpNews(u64, bool),
}

struct End {
    endpoint: Endpoint,
    work: Option<Work>,
    backlog: VecDeque<(Vec<u8>, bool)>,
    run_at: Option<Nanos>,
    busy_until: Nanos,
}

/// Even ends send their data through the queue, each to the next end.
struct Bottleneck {
    scene: Scene,
    ends: Vec<End>,
    tcp: Option<Tcp>,
    now: Nanos,
    /// When each packet in the queue will have left.
    queue: VecDeque<Nanos>,
    /// The latest arrival on the way back, for each flow.
    returned_at: Vec<Nanos>,
    agenda: BTreeMap<(Nanos, u64), Happening>,
    scheduled: u64,
    random: Random,
    /// Until the end, its shares are in bytes and its wait is a sum.
    outcome: Outcome,
}

impl Scene {
    /// Runs for as long as the link takes for `packets`, after half as long for settling.
    pub(crate) fn run(self, packets: u64, random: Random) -> Outcome {
        let duration = packets * self.time_for(self.mtu.bytes().into());
        let mut bottleneck = Bottleneck::new(self, random);
        bottleneck.run_until(duration / 2);
        bottleneck.run_until(duration / 2 + duration)
    }

    fn time_for(&self, bytes: u64) -> Nanos {
        8000 * bytes / self.megabits
    }

    fn tcp_segment(&self) -> u64 {
        (if self.mtu > Mtu::Bytes1024 {
            9014
        } else {
            1514
        }) - TCP_FRAMING
    }
}

fn connect(scene: &Scene) -> [End; 2] {
    let rtr = RtrConfig {
        mtu: scene.mtu,
        max_dest_rd_atomic: MAX_RD_ATOMIC,
        ..rtr()
    };
    let rts = RtsConfig {
        max_rd_atomic: MAX_RD_ATOMIC,
        ..rts()
    };
    let [mut source, mut sink] = [(); 2].map(|()| End {
        endpoint: Endpoint::with(rtr, rts),
        work: None,
        backlog: VecDeque::new(),
        run_at: None,
        busy_until: 0,
    });
    let region = |end: &mut End| end.endpoint.host.register(vec![0; MESSAGE]);
    match scene.traffic {
        Traffic::Reads => sink.work = Some(Work::Read(region(&mut source))),
        _ => source.work = Some(Work::Write(region(&mut sink), None)),
    }
    sink.endpoint.keeps_requests = scene.traffic != Traffic::WritesToRxe;
    if scene.logs_in {
        match scene.traffic {
            Traffic::Reads => log_in(&mut sink.endpoint, &mut source.endpoint, scene.round_trip),
            _ => log_in(&mut source.endpoint, &mut sink.endpoint, scene.round_trip),
        }
    }
    [source, sink]
}

fn log_in(client: &mut Endpoint, server: &mut Endpoint, round_trip: Nanos) {
    client.host.post(Work::Send(None), Vec::new());
    server.host.receives.push_back(0);
    assert_eq!(client.poll(9), Poll::Idle);
    assert!(server.deliver(&client.host.outbox.remove(0)));
    assert_eq!(server.poll(9), Poll::Idle);
    client.now = round_trip;
    assert!(client.deliver(&server.host.outbox.remove(0)));
}

impl Bottleneck {
    fn new(scene: Scene, random: Random) -> Self {
        let mut this = Self {
            scene,
            ends: (0..scene.flows).flat_map(|_| connect(&scene)).collect(),
            tcp: scene.tcp.map(Tcp::new),
            now: 0,
            queue: VecDeque::new(),
            returned_at: vec![0; scene.flows + 1],
            agenda: BTreeMap::new(),
            scheduled: 0,
            random,
            outcome: Outcome::default(),
        };
        this.send_tcp();
        for index in 0..this.ends.len() {
            let at = this.random.below(scene.round_trip as u32);
            this.wake(index, scene.round_trip + Nanos::from(at));
        }
        this
    }

    fn run_until(&mut self, end: Nanos) -> Outcome {
        let capacity = ((end - self.now) * self.scene.megabits / 8000) as f64;
        self.outcome.shares = vec![0.0; self.scene.flows + usize::from(self.tcp.is_some())];
        while let Some(entry) = self.agenda.first_entry().filter(|next| next.key().0 < end) {
            self.now = entry.key().0;
            match entry.remove() {
                Happening::Arrival(to, frame, marked) => {
                    self.ends[to].backlog.push_back((frame, marked));
                    self.wake(to, self.now);
                }
                Happening::Departure(from, frames) => self.carry(from, frames),
                Happening::Run(index) if self.ends[index].run_at == Some(self.now) => {
                    self.run(index)
                }
                Happening::Run(_) => {}
                Happening::TcpNews(segment, arrived) => {
                    let bytes = self.scene.tcp_segment() * u64::from(arrived);
                    self.outcome.shares[self.scene.flows] += bytes as f64;
                    self.tcp.as_mut().unwrap().hear(self.now, segment, arrived);
                    self.send_tcp();
                }
            }
        }
        self.now = end;
        let mut outcome = std::mem::take(&mut self.outcome);
        outcome
            .shares
            .iter_mut()
            .for_each(|bytes| *bytes /= capacity);
        outcome.wait /= outcome.packets.max(1);
        outcome
    }

    fn schedule(&mut self, at: Nanos, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((at, self.scheduled), happening);
    }

    fn wake(&mut self, index: usize, at: Nanos) {
        let end = &mut self.ends[index];
        let at = at.max(end.busy_until);
        if end.run_at.is_none_or(|planned| at < planned) {
            end.run_at = Some(at);
            self.schedule(at, Happening::Run(index));
        }
    }

    fn run(&mut self, index: usize) {
        let end = &mut self.ends[index];
        let (endpoint, arrivals) = (&mut end.endpoint, end.backlog.len());
        (endpoint.now, end.run_at) = (self.now, None);
        let completed = endpoint.host.completed.len();
        while let Some((frame, marked)) = end.backlog.front() {
            if *marked && endpoint.keeps_requests {
                let header = Packet::parse(frame).unwrap().header;
                (endpoint.connection).congestion_seen(self.now, &mut endpoint.host, &header);
            }
            let batch = end.backlog.iter().take_while(|next| next.1 == *marked);
            let taken = endpoint.deliver_batch(batch.map(|next| next.0.as_slice()));
            if taken == 0 {
                break;
            }
            end.backlog.drain(..taken);
        }

        let host = &mut endpoint.host;
        for done in completed..host.completed.len() {
            assert_eq!(host.completed[done], Status::Success);
            host.posted[done].data = Vec::new();
        }
        while let Some(work) = end
            .work
            .filter(|_| host.posted.len() < host.completed.len() + DEPTH)
        {
            host.post(work, vec![0; MESSAGE]);
        }
        let budget = if self.scene.busy_hosts {
            BATCH as u32
        } else {
            1000
        };
        let idle = endpoint.poll(budget) == Poll::Idle && end.backlog.is_empty();

        let host = &mut endpoint.host;
        assert_eq!(host.state, QpState::Rts);
        let stored: usize = host.stored.drain(..).map(|bytes| bytes.len()).sum();
        self.outcome.shares[index / 2] += stored as f64;
        let is_repeat = |event: &Event| matches!(event, Event::Retransmitted(_));
        self.outcome.repeats += host.events.drain(..).filter(is_repeat).count() as u64;
        host.fetched.clear();

        let frames = std::mem::take(&mut host.outbox);
        let again = if idle {
            endpoint.connection.deadline()
        } else {
            Some(self.now)
        };
        if self.scene.busy_hosts {
            let stall = if self.random.below(500) == 0 {
                3 * MILLISECOND
            } else {
                0
            };
            let done = self.now + stall + (20 + 2 * (arrivals + frames.len()) as u64) * MICROSECOND;
            end.busy_until = done;
            self.schedule(done, Happening::Departure(index, frames));
        } else {
            self.carry(index, frames);
        }
        if let Some(at) = again {
            self.wake(index, at);
        }
    }

    fn chance(&mut self, per_mille: u32) -> bool {
        self.random.below(1000) < per_mille
    }

    fn carry(&mut self, from: usize, frames: Vec<Vec<u8>>) {
        let scene = self.scene;
        if scene.busy_hosts && self.chance(scene.loss_per_mille) {
            return;
        }
        for frame in frames {
            if !scene.busy_hosts && self.chance(scene.loss_per_mille) {
                continue;
            }
            if from % 2 == 1 {
                let at = self.return_time(from / 2, self.now);
                self.schedule(at, Happening::Arrival(from ^ 1, frame, false));
                continue;
            }
            let bytes = frame.len() as u64 + FRAMING;
            if let Some(left_at) = self.enqueue(bytes) {
                let places = 3 * u64::from(self.chance(scene.late_per_mille));
                let at = left_at + scene.round_trip / 2 + scene.time_for(places * bytes);
                let marked = self.queue.len() > scene.marks_from;
                self.schedule(at, Happening::Arrival(from ^ 1, frame, marked));
            }
        }
    }

    fn send_tcp(&mut self) {
        while let Some(segment) = self.tcp.as_mut().and_then(Tcp::send) {
            let arrives = self
                .enqueue(self.scene.tcp_segment() + TCP_FRAMING)
                .is_some();
            let arrival = self.queue.back().unwrap() + self.scene.round_trip / 2;
            let at = self.return_time(self.scene.flows, arrival);
            self.schedule(at, Happening::TcpNews(segment, arrives));
        }
    }

    /// Returns when the packet will have left the queue, unless that is full.
    fn enqueue(&mut self, bytes: u64) -> Option<Nanos> {
        while self.queue.front().is_some_and(|&at| at <= self.now) {
            self.queue.pop_front();
        }
        if self.queue.len() >= self.scene.queue {
            self.outcome.overflows += 1;
            return None;
        }
        let start = self.queue.back().copied().unwrap_or(self.now);
        self.outcome.packets += 1;
        self.outcome.wait += start - self.now;
        self.queue.push_back(start + self.scene.time_for(bytes));
        self.queue.back().copied()
    }

    /// The way back has no queue. Its jitter keeps a flow from always finding the one free place.
    fn return_time(&mut self, flow: usize, sent_at: Nanos) -> Nanos {
        let jitter = self.scene.time_for(2 * u64::from(self.scene.mtu.bytes()));
        let at = sent_at + self.scene.round_trip / 2 + self.random.next() % jitter;
        self.returned_at[flow] = self.returned_at[flow].max(at);
        self.returned_at[flow]
    }
}
