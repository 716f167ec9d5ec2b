// SPDX-License-Identifier: GPL-2.0

//! Tests of the `roce` crate through its public interface.
//!
//! `ROCE_SEEDS=n` runs `n` seeds of each randomised test, starting at `ROCE_FIRST_SEED`.

mod atomics;
mod congestion;
mod counting;
mod datagrams;
mod draining;
mod gaps;
mod held_acks;
mod hostile;
mod lifecycle;
mod long_path;
mod marks;
mod probes;
mod protected;
mod recovery;
mod requester;
mod responder;
mod responder_reads;
mod simulation;
mod support;
mod trains;
mod unreliable;
mod wire;

#[allow(dead_code)]
#[path = "../../../pi/tests/pi/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../../../pi/tests/pi/reference.rs"]
mod reference;
