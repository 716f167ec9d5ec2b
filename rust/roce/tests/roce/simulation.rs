// SPDX-License-Identifier: GPL-2.0

//! Random traffic in both directions over a bad network.

use crate::support::endpoint::{rtr, rts, Endpoint};
use crate::support::network::{Faults, Network};
use crate::support::random::{for_each_seed, Random};
use crate::support::workload::{Kind, Workload};
use crate::support::MILLISECOND;
use roce::wire::{Mtu, Nak, Psn, RnrTimer};
use roce::{Event, Fault, Nanos, RtrConfig, RtsConfig};
use std::collections::BTreeMap;
use verbs::{Atomic, Flush, Immediate, Notice, QpState, Status, Work};

const WQES_PER_SIDE: usize = 30;

pub(crate) fn bad_chances(random: &mut Random) -> Faults {
    Faults {
        loss: random.pick(&[0, 1, 5, 10]),
        duplication: random.pick(&[0, 2, 20]),
        reordering: random.pick(&[0, 2, 20]),
        delay: random.pick(&[0, 2]),
        back_pressure: random.pick(&[0, 10, 60]),
        stall: random.pick(&[0, 0, 1]),
    }
}

/// What was chosen for one direction.
#[derive(Clone, Copy)]
struct Direction {
    sender: RtsConfig,
    receiver: RtrConfig,
}

impl Direction {
    fn rnr_delay_outlasts_timeout(&self) -> bool {
        let timeout = self.sender.timeout;
        timeout > 0 && self.receiver.min_rnr_timer.delay() > 4096 << timeout
    }
}

fn random_direction(random: &mut Random, mtu: Mtu) -> Direction {
    let psn = match random.percent(50) {
        true => Psn::new(0).minus(random.below(300)),
        false => Psn::new(random.next() as u32),
    };
    let depth = random.pick(&[1, 2, 3, 16]);
    Direction {
        sender: RtsConfig {
            sq_psn: psn,
            timeout: random.pick(&[0, 14, 17]),
            max_rd_atomic: depth,
            ..rts()
        },
        receiver: RtrConfig {
            mtu,
            rq_psn: psn,
            min_rnr_timer: RnrTimer::new(random.pick(&[0, 14, 20])),
            max_dest_rd_atomic: depth,
            ..rtr()
        },
    }
}

/// Side `n` sends in direction `n`.
fn connect(directions: [Direction; 2], mut random: Random) -> Network {
    let endpoint =
        |side: usize| Endpoint::with(directions[1 - side].receiver, directions[side].sender);
    let mut endpoints = [0, 1].map(endpoint);
    for endpoint in &mut endpoints {
        endpoint.keeps_requests = random.percent(70);
        endpoint.host.longest_train = random.pick(&[None, None, Some(1), Some(3)]);
    }
    let mut network = Network::new(endpoints, random);
    for node in &mut network.nodes {
        node.longest_batch = network.random.pick(&[usize::MAX, usize::MAX, 1, 3]);
    }
    network
}

pub(crate) fn random_network(mut random: Random, mtu: Mtu) -> Network {
    connect([(); 2].map(|()| random_direction(&mut random, mtu)), random)
}

/// Returns an atomic for a place that will hold `word`, or a FLUSH.
fn random_atomic(random: &mut Random, word: u64) -> Kind {
    let (number, compare) = (random.next(), random.pick(&[word, word, !word]));
    let flush = Flush {
        global: random.percent(50),
        persistent: random.percent(50),
        whole_mr: random.percent(50),
    };
    random.pick(&[
        Kind::Atomic(Atomic::FetchAdd(number)),
        Kind::Atomic(Atomic::CompareSwap {
            compare,
            swap: number,
        }),
        Kind::Atomic(Atomic::Write(number.to_ne_bytes())),
        Kind::Flush(flush),
    ])
}

/// `atomics` is the percentage of those and FLUSHes.
fn post_random(
    network: &mut Network,
    workload: &mut Workload,
    side: usize,
    mtu: u32,
    atomics: u32,
) {
    let random = &mut network.random;
    let host = &network.nodes[side].endpoint.host;
    let earlier = host.posted.len() as u32;
    let length = match random.below(40) {
        0 if mtu == 256 => random.below(300 * mtu),
        0..4 => random.below(40 * mtu),
        4..16 => (random.below(4) * mtu + random.below(3)).saturating_sub(1),
        _ => random.below(4 * mtu),
    };
    let immediate = Immediate((random.next() as u32).to_be_bytes());
    let mut fence = random.percent(10);
    let kind = match host.posted.last().map(|posted| posted.wqe.work) {
        // Revoking a key right after its READ leaves duplicates of that READ without one.
        Some(Work::Read(remote)) if random.percent(30) => {
            fence = true;
            Kind::Send(Some(Notice::Invalidate(remote.rkey)))
        }
        _ if atomics > 0 && random.percent(atomics) => random_atomic(random, workload.word),
        _ => random.pick(&[
            Kind::Send(None),
            Kind::Send(Some(Notice::Immediate(immediate))),
            Kind::Write(None),
            Kind::Write(Some(immediate)),
            Kind::Read,
            Kind::Read,
            Kind::Local,
        ]),
    };
    // Receives are sized for their messages, so they must be posted in order.
    workload.receives_at = workload.receives_at.max(network.now);
    if random.percent(3) {
        workload.receives_at += Nanos::from(random.below(200)) * MILLISECOND;
    }
    let (data, solicited) = (random.bytes(length), random.percent(50));
    let needs_completions = random.below(earlier + 1) as usize;

    workload.post(network, kind, data, solicited);
    let posted = network.nodes[side].endpoint.host.posted.last_mut().unwrap();
    posted.wqe.fence = fence;
    posted.needs_completions = needs_completions;
}

fn random_directions(random: &mut Random) -> [Direction; 2] {
    let mtu = random.pick(&[Mtu::Bytes256, Mtu::Bytes256, Mtu::Bytes1024, Mtu::Bytes4096]);
    [(); 2].map(|()| random_direction(random, mtu))
}

/// Keeps both sides busy until the network falls silent, and `meddle` has returned false.
fn exchange(
    network: &mut Network,
    mtu: Mtu,
    atomics: u32,
    mut meddle: impl FnMut(&mut Network, bool) -> bool,
) -> [Workload; 2] {
    let queue_depth = network.random.pick(&[1, 4, WQES_PER_SIDE]);
    let mut workloads = [0, 1].map(Workload::new);
    loop {
        for (side, workload) in workloads.iter_mut().enumerate() {
            workload.verify_completions(network);
            let host = &network.nodes[side].endpoint.host;
            for _ in host.posted.len()..(host.completed.len() + queue_depth).min(WQES_PER_SIDE) {
                post_random(network, workload, side, mtu.bytes(), atomics);
            }
        }
        let is_silent = !network.step();
        if !meddle(network, is_silent) && is_silent {
            return workloads;
        }
    }
}

/// Runs an exchange in which everything must succeed.
fn simulate(directions: [Direction; 2], chances: Faults, atomics: u32, random: Random) -> Network {
    let mut network = connect(directions, random);
    network.chances = chances;
    let workloads = exchange(&mut network, directions[0].receiver.mtu, atomics, |_, _| {
        false
    });
    verify(&network, workloads);
    network
}

fn verify(network: &Network, mut workloads: [Workload; 2]) {
    for (workload, node) in workloads.iter_mut().zip(&network.nodes) {
        workload.verify(network);
        assert_eq!(node.endpoint.host.completed.len(), WQES_PER_SIDE);
        assert_eq!(node.endpoint.host.state, QpState::Rts);
    }
}

fn count(network: &Network, event: Event) -> u32 {
    network
        .nodes
        .iter()
        .map(|node| node.endpoint.host.count(event) as u32)
        .sum()
}

#[test]
fn data_and_completions_survive_a_bad_network() {
    let mut totals = BTreeMap::new();
    for_each_seed(1000, |mut random| {
        let directions = random_directions(&mut random);
        let network = simulate(directions, bad_chances(&mut random), 0, random);
        let faults = network.happened;
        let (mut wraps, mut long_rnr_delays) = (0, 0);
        for (side, direction) in directions.iter().enumerate() {
            let [sender, receiver] = [side, 1 - side].map(|side| &network.nodes[side].endpoint);
            let end = receiver.connection.expected_psn().unwrap();
            wraps += u32::from(end.get() < direction.sender.sq_psn.get());
            if direction.rnr_delay_outlasts_timeout() {
                long_rnr_delays += sender.host.count(Event::RnrReceived) as u32;
            }
        }
        for (name, times) in [
            ("PSN wrap", wraps),
            ("RNR delay beyond the timeout", long_rnr_delays),
            ("loss", faults.loss),
            ("duplication", faults.duplication),
            ("reordering", faults.reordering),
            ("delay", faults.delay),
            ("back-pressure", faults.back_pressure),
            ("stall", faults.stall),
            ("deferral", network.deferrals),
            (
                "retransmission",
                network
                    .nodes
                    .iter()
                    .map(|node| node.endpoint.host.retransmissions() as u32)
                    .sum(),
            ),
            (
                "duplicate request",
                count(&network, Event::DuplicateRequest),
            ),
            (
                "duplicate response",
                count(&network, Event::DuplicateResponse),
            ),
            ("stale READ", count(&network, Event::Unexpected)),
            (
                "sequence NAK",
                count(&network, Event::NakReceived(Nak::Sequence)),
            ),
            ("implied NAK", count(&network, Event::ImpliedNak)),
            ("RNR", count(&network, Event::RnrReceived)),
            ("probe", count(&network, Event::Probe)),
            ("timeout", count(&network, Event::Timeout)),
        ] {
            *totals.entry(name).or_insert(0) += u64::from(times);
        }
    });
    println!("{totals:?}");
    assert!(totals.values().all(|&times| times > 0));
}

#[test]
fn atomics_run_once_on_a_bad_network() {
    let (mut duplicates, mut lost_responses) = (0, 0);
    for_each_seed(600, |mut random| {
        let directions = random_directions(&mut random);
        let atomics = random.pick(&[20, 60, 100]);
        let network = simulate(directions, bad_chances(&mut random), atomics, random);
        if atomics == 100 {
            duplicates += count(&network, Event::DuplicateRequest);
            lost_responses += count(&network, Event::ImpliedNak);
        }
    });
    assert!(duplicates > 0 && lost_responses > 0);
}

#[test]
fn a_queue_drains_and_resumes_on_a_bad_network() {
    let (mut had_to_wait, mut left_waiting) = (0, 0);
    for_each_seed(300, |mut random| {
        let directions = random_directions(&mut random);
        let mut network = connect(directions, random);
        network.chances = bad_chances(&mut network.random);
        // How far side 0 had come when it was drained.
        let mut drained_at = None;
        let meddle = |network: &mut Network, is_silent: bool| {
            let ([ours, theirs], random) = (&mut network.nodes, &mut network.random);
            let (connection, host) = (&mut ours.endpoint.connection, &mut ours.endpoint.host);
            let progress = (
                host.completed.len(),
                theirs.endpoint.connection.expected_psn(),
            );
            if host.state == QpState::Rts {
                if !random.percent(3) {
                    return false;
                }
                host.state = QpState::Sqd;
                had_to_wait += u32::from(!connection.is_drained());
            } else if !connection.is_drained() {
                assert!(drained_at.is_none() && !is_silent);
                return false;
            } else {
                assert_eq!(*drained_at.get_or_insert(progress), progress);
                if !is_silent && !random.percent(5) {
                    return false;
                }
                let depth = directions[0].sender.max_rd_atomic;
                let config = RtsConfig {
                    timeout: random.pick(&[0, 14, 17]),
                    max_rd_atomic: 1 + random.below(depth.into()) as u8,
                    ..rts()
                };
                connection.reconfigure(&config).unwrap();
                left_waiting += u32::from(host.completed.len() < host.posted.len());
                (host.state, drained_at) = (QpState::Rts, None);
            }
            network.wake(0);
            true
        };
        let workloads = exchange(&mut network, directions[0].receiver.mtu, 10, meddle);
        verify(&network, workloads);
    });
    assert!(had_to_wait > 0 && left_waiting > 0);
}

#[test]
fn back_pressure_and_stalls_lose_nothing() {
    let (mut blocked, mut stalls) = (0, 0);
    for_each_seed(200, |mut random| {
        let chances = Faults {
            back_pressure: 50,
            stall: 1,
            ..Faults::default()
        };
        let network = simulate(random_directions(&mut random), chances, 10, random);
        assert_eq!(network.overflows, 0);
        assert_eq!(count(&network, Event::ImpliedNak), 0);
        blocked += network.happened.back_pressure;
        stalls += network.happened.stall;
    });
    assert!(blocked > 0 && stalls > 0);
}

#[test]
fn running_out_of_retries_ends_a_connection_in_good_order() {
    let (mut timed_out, mut never_ready) = (0, 0);
    for_each_seed(300, |mut random| {
        let mut directions = random_directions(&mut random);
        for Direction { sender, .. } in &mut directions {
            sender.timeout = random.pick(&[12, 14, 17]);
            sender.retry_cnt = random.below(8) as u8;
            sender.rnr_retry = random.below(8) as u8;
        }
        let mut network = connect(directions, random);
        network.chances = bad_chances(&mut network.random);
        network.dead_from = network.random.below(600);
        let workloads = exchange(&mut network, directions[0].receiver.mtu, 10, |_, _| false);

        for (side, mut workload) in workloads.into_iter().enumerate() {
            let (end, limits) = (&network.nodes[side].endpoint, directions[side].sender);
            assert_eq!(end.host.completed.len(), WQES_PER_SIDE);
            let Some(status) = workload.verify_until_failure(&network) else {
                assert_eq!(end.host.state, QpState::Rts);
                continue;
            };
            end.assert_failed(Fault::Send(status));
            if status == Status::RetryExceeded {
                assert!(end.host.count(Event::Timeout) > limits.retry_cnt.into());
                timed_out += 1;
            } else {
                assert!(status == Status::RnrRetryExceeded && limits.rnr_retry < 7);
                assert!(end.host.count(Event::RnrReceived) > limits.rnr_retry.into());
                never_ready += 1;
            }
        }
    });
    println!("{timed_out} ran out of retries, {never_ready} of RNR retries");
    assert!(timed_out > 0 && never_ready > 0);
}
