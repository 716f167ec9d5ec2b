// SPDX-License-Identifier: GPL-2.0

//! Limits, and the attributes that set a connection up.

use crate::wire::{Mtu, Psn, Qpn, RnrTimer};

/// The longest message, in bytes.
pub const MAX_MESSAGE_LEN: u32 = 1 << 31;

/// The most READ requests, atomics and FLUSHes in flight in each direction.
pub const MAX_RD_ATOMIC: u8 = 16;

/// The most PSNs that a requester leaves unacknowledged, READ responses included.
pub const MAX_UNACKED_PSNS: u32 = 256;

/// The most response packets that one READ request asks for. A longer READ takes several requests,
/// and so may a shorter one under congestion.
pub const MAX_READ_PACKETS: u32 = 32;

/// The attributes of the transition to ready-to-receive.
#[derive(Clone, Copy, Debug)]
pub struct RtrConfig {
    /// The peer's queue pair.
    pub dest_qpn: Qpn,
    /// The partition key of outgoing packets.
    pub pkey: u16,
    /// The path MTU.
    pub mtu: Mtu,
    /// The PSN of the peer's first request.
    pub rq_psn: Psn,
    /// The delay that our RNR NAKs ask for.
    pub min_rnr_timer: RnrTimer,
    /// The READs, atomics and FLUSHes that the peer may have in flight, up to [`MAX_RD_ATOMIC`].
    pub max_dest_rd_atomic: u8,
}

/// The attributes of the transition to ready-to-send.
#[derive(Clone, Copy, Debug)]
pub struct RtsConfig {
    /// The PSN of our first request.
    pub sq_psn: Psn,
    /// The ACK timeout is 4.096 µs × 2^`timeout`, up to 31. 0 is never, and 1 to 11 act as 12.
    /// Slow answers stretch it, up to four times.
    pub timeout: u8,
    /// The ACK timeouts in a row to survive, up to 7.
    pub retry_cnt: u8,
    /// The RNR NAKs in a row to survive, up to 6; 7 is any number.
    pub rnr_retry: u8,
    /// The READs, atomics and FLUSHes that we may have in flight, up to [`MAX_RD_ATOMIC`].
    pub max_rd_atomic: u8,
}

impl RtrConfig {
    /// Checks that every attribute is in range.
    pub fn validate(&self) -> Result<(), SetupError> {
        in_range(self.max_dest_rd_atomic <= MAX_RD_ATOMIC)
    }
}

impl RtsConfig {
    /// Checks that every attribute is in range.
    pub fn validate(&self) -> Result<(), SetupError> {
        in_range(
            self.timeout <= 31
                && self.retry_cnt <= 7
                && self.rnr_retry <= 7
                && self.max_rd_atomic <= MAX_RD_ATOMIC,
        )
    }
}

fn in_range(valid: bool) -> Result<(), SetupError> {
    valid.then_some(()).ok_or(SetupError::OutOfRange)
}

/// Why a transition was refused. The connection is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetupError {
    /// The transition does not start at the current state.
    WrongState,
    /// An attribute is out of range.
    OutOfRange,
}
