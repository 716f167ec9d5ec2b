// SPDX-License-Identifier: GPL-2.0

//! The InfiniBand transport headers, as RoCEv2 carries them in UDP.
//!
//! ```text
//! | IP | UDP | BTH | extension headers | payload | pad | ICRC |
//!            |<---------- transport bytes ----------->|
//! ```

mod atomic;
mod bytes;
mod fields;
mod icrc;
mod ip;
mod operation;
mod packet;
mod units;

pub(crate) use atomic::write_operands;
pub use atomic::ATOMIC_LEN;
pub use bytes::ParseError;
pub use fields::{Aeth, Deth, Feth, Nak, Reth, RnrTimer, Syndrome};
pub use icrc::{Icrc, ICRC_LEN};
pub use ip::{Envelope, IpHeader, GRH_LEN, MAX_HEADERS_LEN, UDP_PORT};
pub use operation::Operation;
pub(crate) use packet::MIGRATED;
pub use packet::{Header, Packet, BTH_LEN};
pub use units::{Mtu, Nanos, Psn, Qpn};
