// SPDX-License-Identifier: GPL-2.0

//! Tests of the `rdma_ulp` crate. Loading without parameters lists the cases with their numbers.
//! With `count`, it runs some, and logs `ok NAME` for each that passes. The test `rust-ulp`
//! prepares the devices and reads the log.

#![deny(unsafe_code)]

/// Fails the case unless both values are equal.
macro_rules! expect {
    ($actual:expr, $expected:expr) => {{
        let (actual, expected) = ($actual, $expected);
        if actual != expected {
            pr_err!("{}:{}: {actual:?} is not {expected:?}\n", file!(), line!());
            return Err(EDOM);
        }
    }};
}

/// Fails the case unless the call fails with that errno.
macro_rules! expect_error {
    ($result:expr, $error:expr) => {
        expect!($result.err(), Some($error))
    };
}

macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        &[$((stringify!($case), $case)),*]
    };
}

mod connections;
mod counters;
mod devices;
mod fixture;
mod immediates;
mod messages;
mod peers;
mod protection;
mod queues;
mod ranges;
mod recorder;
mod scattered;
mod shared;
mod signatures;
mod wire;

use kernel::prelude::*;
use rdma_ulp::parameter;

module! {
    type: Tests,
    name: "rust_ulp_test",
    description: "Tests of the Rust API for ULPs",
    license: "GPL",
    params: {
        first: usize {
            default: 0,
            description: "The number of the first case to run",
        },
        count: usize {
            default: 0,
            description: "How many cases to run; with none, all are listed",
        },
    },
}

type Cases = &'static [(&'static str, fn() -> Result)];

/// The cases of a suite need the same of their devices.
const SUITES: &[(&str, Cases)] = &[
    ("connections", connections::CASES),
    ("messages", messages::CASES),
    ("signatures", signatures::CASES),
    ("idle", devices::IDLE),
    ("busy", devices::BUSY),
    ("arrival", devices::ARRIVAL),
    ("forget", devices::FORGET),
    ("counters", counters::CASES),
    ("no_counters", counters::UNSUPPORTED),
    ("counter_removal", counters::REMOVAL),
    ("immediate_sends", immediates::SENDS),
    ("immediate_writes", immediates::WRITES),
    ("srqs", shared::CASES),
    ("srq_removal", shared::REMOVAL),
    ("wire", wire::CASES),
    ("ranges", ranges::ANY_DEVICE),
    ("rsig_ranges", ranges::RSIG),
    ("peers", peers::CASES),
    ("wildcard_removal", peers::REMOVAL),
    ("queues", queues::CASES),
    ("queue_removal", queues::REMOVAL),
    ("queue_forget", queues::FORGET),
    ("protection", protection::CASES),
    ("pipelining", protection::PIPELINING),
];

struct Tests;

impl kernel::Module for Tests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let first = parameter::<usize>(module_parameters::first.value());
        let count = parameter::<usize>(module_parameters::count.value());
        let cases = SUITES
            .iter()
            .flat_map(|(suite, cases)| cases.iter().map(move |case| (suite, case)));

        if count == 0 {
            for (number, (suite, (name, _))) in cases.enumerate() {
                pr_info!("case {number} {suite}/{name}\n");
            }
            return Ok(Self);
        }
        let mut outcome = Ok(Self);
        for (_, (name, case)) in cases.skip(first).take(count) {
            match case() {
                Ok(()) => pr_info!("ok {name}\n"),
                Err(error) => {
                    pr_err!("not ok {name}: {error:?}\n");
                    outcome = Err(error);
                }
            }
        }
        outcome
    }
}
