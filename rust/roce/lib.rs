// SPDX-License-Identifier: GPL-2.0

//! RoCEv2: the wire format, the reliable-connection (RC) protocol, and the rules of datagrams.
//!
//! The crate does no I/O, reads no clock, takes no lock and allocates nothing. A driver owns one
//! [`Connection`] for each queue pair, lends it queues, memory and a link through the traits of
//! [`host`], and feeds it packets from [`wire::Packet::parse`]. So the code that runs in the kernel
//! also runs in a simulated network.
//!
//! Packets are untrusted, and in the kernel a panic is an oops: the lints below rule out the
//! operations that can cause one.

// Kbuild supplies `no_std` itself, and would warn about a second one.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

pub mod wire;

mod config;
mod event;
pub mod host;
mod path;

mod ledger;
mod requester;
mod responder;

mod connection;
mod datagram;
mod ingress;

pub use config::{
    RtrConfig, RtsConfig, SetupError, MAX_MESSAGE_LEN, MAX_RD_ATOMIC, MAX_READ_PACKETS,
    MAX_UNACKED_PSNS,
};
pub use connection::{Connection, Poll};
pub use datagram::DatagramQp;
pub use event::{Event, Fault};
pub use ingress::{addressee, Rejection};
pub use ledger::{Due, Ledger, Tally, MAX_COPIED_BYTES};
pub use responder::Receipt;
pub use wire::Nanos;
