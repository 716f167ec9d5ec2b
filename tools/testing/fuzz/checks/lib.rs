// SPDX-License-Identifier: GPL-2.0

//! What the fuzz targets do with their input. Each `check` panics if the product misbehaves.
//!
//! This is apart from libFuzzer so that `make test` can build it from Debian's crates alone.

#![forbid(unsafe_code)]

mod input;
pub mod mlx5_model;
pub mod packet;
pub mod requester;
pub mod responder;
mod rules;
#[cfg(test)]
mod seeded;
pub mod transform;
pub mod unreliable;
pub mod user_request;

// The crates' own test support, under the names by which its files refer to each other.

#[allow(dead_code)]
#[path = "../../../../rust/roce/tests/roce/support"]
mod support {
    pub(crate) mod counting;
    pub(crate) mod endpoint;
    pub(crate) mod host;
    pub(crate) mod random;
    pub(crate) mod unreliable;
}

#[allow(dead_code)]
#[path = "../../../../rust/pi/tests/pi/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../../../../rust/pi/tests/pi/reference.rs"]
mod reference;

#[path = "../../../../rust/mlx5/tests/mlx5/bench.rs"]
mod bench;
#[allow(dead_code)]
#[path = "../../../../rust/mlx5/tests/mlx5/cases.rs"]
mod cases;
#[path = "../../../../rust/mlx5/tests/mlx5/comparison.rs"]
mod comparison;
