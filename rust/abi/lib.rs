// SPDX-License-Identifier: GPL-2.0

//! The work requests of user programs, which `include/uapi/rdma/rsig-abi.h` lays out.
//!
//! A program is not trusted. Its requests are copied once, and this crate decodes the copy and holds
//! it to the limits of its queue. Keys and addresses are only numbers here: each use checks them.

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

mod fields;

mod domain;
mod list;
mod signature;

mod receive;
mod send;

pub use fields::Refusal;
pub use list::{ListLimits, Sges};
pub use receive::Receive;
pub use send::{opcode, Address, Configure, Detail, Formats, Send, SendLimits};
pub use signature::{key_error_type, signature, SIGNATURE_SIZE};
