// SPDX-License-Identifier: GPL-2.0

//! What flows get of a bottleneck: among themselves, beside TCP, and under random loss.

use crate::support::bottleneck::{Outcome, Scene, Traffic, Traffic::*};
use crate::support::random::Random;
use crate::support::tcp::Flavour::*;
use crate::support::{MICROSECOND, MILLISECOND};
use roce::wire::Mtu::*;

const LAN: Scene = Scene {
    flows: 1,
    traffic: Writes,
    tcp: None,
    mtu: Bytes4096,
    megabits: 1000,
    round_trip: 100 * MICROSECOND,
    queue: 1000,
    marks_from: usize::MAX,
    loss_per_mille: 0,
    late_per_mille: 0,
    busy_hosts: false,
    logs_in: true,
};

const ALL: [Traffic; 3] = [Writes, WritesToRxe, Reads];

#[track_caller]
fn check(scene: Scene, packets: u64, is_good: impl Fn(&Outcome) -> bool) {
    let outcome = scene.run(packets, Random(1));
    assert!(is_good(&outcome), "{outcome:.3?} for {scene:?}");
}

/// Tells whether `total` of the link is payload, and each flow has at least half its share.
fn is_well_shared(outcome: &Outcome, total: f64) -> bool {
    outcome.total() >= total && outcome.least() * outcome.shares.len() as f64 >= 0.5
}

#[test]
fn eight_senders_share_a_short_queue() {
    for traffic in ALL {
        for (mtu, megabits, queue, logs_in) in [
            (Bytes1024, 100, 100, true),
            (Bytes1024, 1000, 32, false),
            (Bytes4096, 100, 100, false),
            (Bytes4096, 10_000, 32, true),
        ] {
            // Headers take 5.4% of the smaller packets, and going back N about as much again.
            let total = if (traffic, mtu) == (WritesToRxe, Bytes1024) {
                0.88
            } else {
                0.9
            };
            let scene = Scene {
                flows: 8,
                traffic,
                mtu,
                megabits,
                queue,
                logs_in,
                ..LAN
            };
            check(scene, 40_000, |outcome| is_well_shared(outcome, total));
        }
    }
}

#[test]
fn a_marking_queue_stays_short_and_loses_nothing() {
    for traffic in [Writes, Reads] {
        let scene = Scene {
            flows: 8,
            traffic,
            megabits: 10_000,
            queue: 200,
            marks_from: 30,
            ..LAN
        };
        check(scene, 40_000, |outcome| {
            is_well_shared(outcome, 0.95)
                && outcome.overflows == 0
                && outcome.wait < 200 * MICROSECOND
        });
    }
}

#[test]
fn neither_tcp_nor_we_starve() {
    for (traffic, tcp, mtu, megabits, queue) in [
        (Writes, Reno, Bytes1024, 100, 32),
        (Writes, Cubic, Bytes1024, 1000, 100),
        (Writes, Cubic, Bytes4096, 10_000, 100),
        (Writes, Reno, Bytes1024, 100, 400),
        (Writes, Cubic, Bytes1024, 1000, 400),
        (WritesToRxe, Reno, Bytes1024, 100, 32),
        (Reads, Cubic, Bytes1024, 100, 100),
        (Reads, Reno, Bytes4096, 1000, 32),
    ] {
        let scene = Scene {
            traffic,
            tcp: Some(tcp),
            mtu,
            megabits,
            queue,
            ..LAN
        };
        check(scene, 40_000, |outcome| outcome.least() >= 0.25);
    }
}

#[test]
fn random_loss_costs_little() {
    for (traffic, mtu, megabits) in [
        (Writes, Bytes1024, 1000),
        (Writes, Bytes4096, 10_000),
        (WritesToRxe, Bytes4096, 1000),
        (Reads, Bytes4096, 1000),
    ] {
        let scene = Scene {
            traffic,
            mtu,
            megabits,
            ..LAN
        };
        let lossless = scene.run(2000, Random(1)).total();
        assert!(lossless > 0.94);
        check(
            Scene {
                loss_per_mille: 10,
                ..scene
            },
            20_000,
            |outcome| outcome.total() >= 0.8 * lossless,
        );
    }
}

#[test]
fn so_do_lost_batches_between_busy_hosts() {
    for (traffic, part) in [(Writes, 0.8), (WritesToRxe, 0.8), (Reads, 0.75)] {
        let scene = Scene {
            traffic,
            megabits: 100_000,
            round_trip: 20 * MICROSECOND,
            busy_hosts: true,
            ..LAN
        };
        let lossless = scene.run(400_000, Random(1)).total();
        check(
            Scene {
                loss_per_mille: 10,
                ..scene
            },
            800_000,
            |outcome| outcome.total() >= part * lossless,
        );
    }
}

#[test]
fn so_does_mild_reordering() {
    for (traffic, total) in [(Writes, 0.9), (Reads, 0.8)] {
        let scene = Scene {
            traffic,
            megabits: 10_000,
            late_per_mille: 20,
            ..LAN
        };
        check(scene, 10_000, |outcome| outcome.total() >= total);
    }
}

/// A whole window takes 84 ms.
#[test]
fn a_standing_queue_is_drained() {
    for traffic in [Writes, Reads] {
        check(
            Scene {
                traffic,
                megabits: 100,
                ..LAN
            },
            24_000,
            |outcome| outcome.total() > 0.98 && outcome.wait < 25 * MILLISECOND,
        );
    }
}
