// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as RoCEv2 carries them in UDP.
//!
//! ```text
//! | IP | UDP | BTH | extension headers | payload | pad | ICRC |
//!            |<---------- transport bytes ----------->|
//! ```

mod bytes;
mod fields;
mod icrc;
mod operation;
mod packet;
mod units;

pub use fields::{Aeth, Deth, Immediate, Nak, Notice, Reth, RnrTimer, Syndrome};
pub use icrc::{icrc, ICRC_LEN};
pub use bytes::ParseError;
pub use operation::Operation;
pub use packet::{Header, Packet, BTH_LEN};
pub use units::{Mtu, Nanos, Psn, Qpn};

/// The UDP destination port of RoCEv2.
pub const UDP_PORT: u16 = 4791;

/// The default partition, with full membership.
pub const DEFAULT_PKEY: u16 = 0xffff;
