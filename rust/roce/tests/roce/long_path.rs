// SPDX-License-Identifier: GPL-2.0

//! What crosses a long or narrow path, and how long recovery from loss takes there.

use crate::support::random::{for_each_seed, Random};
use crate::support::shared_path::{Load, Shape, SharedPath};
use crate::support::{MICROSECOND, MILLISECOND};
use roce::wire::Mtu;
use roce::Event;

const MOST_TRAFFIC_PERCENT: f64 = 105.0;

const WRITES: Load = Load {
    read_percent: 0,
    lengths: &[128 << 10],
    depth: 16,
    wqes: 16,
};
const READS: Load = Load {
    read_percent: 100,
    ..WRITES
};
const MIXED: Load = Load {
    read_percent: 50,
    lengths: &[512, 4 << 10, 16 << 10, 128 << 10],
    depth: 16,
    wqes: 100,
};
const SMALL_WRITES: Load = Load {
    lengths: &[4 << 10],
    wqes: 200,
    ..WRITES
};

fn lossless(round_trip_ms: u64, megabits: Option<u64>) -> Shape {
    Shape {
        round_trip: round_trip_ms * MILLISECOND,
        megabits,
        loss_per_mille: 0,
        mtu: Mtu::Bytes4096,
    }
}

fn assert_little_is_repeated(mut path: SharedPath, load: Load, both_ways: bool) {
    path.start(load, both_ways);
    path.finish();
    for end in &path.ends {
        assert_eq!(end.endpoint.host.count(Event::ImpliedNak), 0);
    }
    let (percent, shape) = (path.traffic_percent(), path.shape);
    assert!(
        percent <= MOST_TRAFFIC_PERCENT,
        "{percent:.1}% for {load:?} over {shape:?}"
    );
}

fn for_each_load(mut test: impl FnMut(Load)) {
    for load in [WRITES, READS, MIXED, SMALL_WRITES] {
        test(load);
        test(Load { depth: 1, ..load });
    }
}

#[test]
fn a_long_path_carries_each_packet_about_once() {
    for_each_load(|load| {
        for round_trip in [0, 5, 50, 200] {
            let path = SharedPath::new(lossless(round_trip, None), 1, Random(round_trip));
            assert_little_is_repeated(path, load, false);
        }
    });
}

/// Their windows fill the queue for 3.4 s, which is six ACK timeouts.
#[test]
fn so_does_a_bottleneck_that_four_connections_share() {
    for_each_load(|load| {
        for (round_trip, both_ways) in [(0, false), (0, true), (200, false), (200, true)] {
            let path = SharedPath::new(lossless(round_trip, Some(10)), 4, Random(round_trip));
            assert_little_is_repeated(path, load, both_ways);
        }
    });
}

#[test]
fn so_does_a_path_that_was_fast_a_moment_ago() {
    for_each_seed(10, |mut random| {
        let mut shape = Shape {
            mtu: random.pick(&[Mtu::Bytes1024, Mtu::Bytes4096]),
            ..lossless(0, None)
        };
        let mut path = SharedPath::new(shape, 4, Random(random.next()));
        path.start(Load { wqes: 4, ..MIXED }, true);
        path.finish();

        shape.round_trip = u64::from(random.below(200)) * MILLISECOND;
        shape.megabits = random.pick(&[None, Some(10), Some(100)]);
        path.shape = shape;
        let load = random.pick(&[WRITES, READS, MIXED]);
        assert_little_is_repeated(path, load, random.percent(50));
    });
}

/// Returns the mean time of `load` in round trips.
fn round_trips(load: Load, round_trip: u64, loss_per_mille: u32) -> u64 {
    const SEEDS: u64 = 32;
    let shape = Shape {
        round_trip,
        loss_per_mille,
        ..lossless(0, Some(10_000))
    };
    let time = |seed| {
        let mut path = SharedPath::new(shape, 1, Random(seed));
        path.start(load, false);
        path.finish();
        path.finished_at
    };
    (0..SEEDS).map(time).sum::<u64>() / SEEDS / round_trip
}

#[test]
fn recovery_from_loss_is_prompt() {
    for (round_trip, loss_per_mille, most) in [
        (100 * MICROSECOND, 10, [44, 40, 68]),
        (100 * MICROSECOND, 50, [190, 70, 260]),
        (10 * MILLISECOND, 10, [11, 13, 33]),
        (10 * MILLISECOND, 50, [42, 34, 74]),
        (200 * MILLISECOND, 10, [10, 13, 34]),
    ] {
        for (load, most) in [WRITES, READS, MIXED].into_iter().zip(most) {
            let taken = round_trips(load, round_trip, loss_per_mille);
            assert!(
                taken <= most,
                "{taken} round trips of {round_trip} ns for {load:?}, at {loss_per_mille}‰ loss"
            );
        }
    }
}
