// SPDX-License-Identifier: GPL-2.0

//! Tests of the `rdma_ulp` crate. Loading runs one suite, and logs `ok NAME` for each case that
//! passes. `rust-ulp.sh` prepares the devices and reads the log.

#![forbid(unsafe_code)]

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
mod ranges;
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
        suite: u32 {
            default: 0,
            description: "The suite to run, as numbered in lib/rust-ulp.sh",
        },
    },
}

type Cases = &'static [(&'static str, fn() -> Result)];

struct Tests;

impl kernel::Module for Tests {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let cases = match parameter::<u32>(module_parameters::suite.value()) {
            0 => connections::CASES,
            1 => messages::CASES,
            2 => signatures::CASES,
            3 => devices::IDLE,
            4 => devices::BUSY,
            5 => devices::ARRIVAL,
            6 => devices::FORGET,
            7 => counters::CASES,
            8 => counters::UNSUPPORTED,
            9 => counters::REMOVAL,
            10 => immediates::SENDS,
            11 => immediates::WRITES,
            12 => shared::CASES,
            13 => shared::REMOVAL,
            14 => wire::CASES,
            20 => ranges::ANY_DEVICE,
            21 => ranges::RSIG,
            _ => return Err(EINVAL),
        };
        let mut outcome = Ok(Self);
        for (name, case) in cases {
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
