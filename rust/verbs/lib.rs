// SPDX-License-Identifier: GPL-2.0

//! The vocabulary of the RDMA verbs, which every other crate shares.
//!
//! Numbers are those of `<rdma/ib_verbs.h>`, which the `rdma` crate asserts. Each function is
//! inline, because `rdma_ulp.ko` may use it and this crate exports no symbols.

// Kbuild supplies `no_std` itself, and would warn about a second one.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod access;
mod payloads;
mod state;

mod request;

mod kind;
mod outcome;

pub use access::{same_mr, with_tag, Access, Denied};
pub use kind::QpKind;
pub use outcome::{LocalOutcome, Received, Status};
pub use payloads::{Data, Payloads, Room};
pub use request::{Atomic, Bind, Flush, Immediate, Notice, Remote, Sge, Work, Wqe};
pub use state::QpState;

/// The default partition, with full membership.
pub const DEFAULT_PKEY: u16 = 0xffff;
