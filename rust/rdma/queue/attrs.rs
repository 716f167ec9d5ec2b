// SPDX-License-Identifier: GPL-2.0

//! What a QP is created with, and what `ib_modify_qp` sets.

use super::address::AddressVector;
use crate::owner::Owner;
use verbs::{Access, QpKind};

/// What a QP was created with. The sizes are within the device's limits.
#[derive(Clone, Copy)]
pub struct QpCaps {
    /// Its kind.
    pub kind: QpKind,
    /// Its consumer.
    pub owner: Owner,
    /// The depth of the send queue.
    pub send_wrs: u32,
    /// The depth of the receive queue, which is 0 with an SRQ.
    pub recv_wrs: u32,
    /// The most SGEs in a send.
    pub send_sges: u32,
    /// The most SGEs in a receive.
    pub recv_sges: u32,
    /// The most bytes of inline data in a send.
    pub inline_bytes: u32,
    /// Whether every send makes a completion.
    pub signal_all: bool,
    /// Whether it takes signature handovers.
    pub integrity: bool,
}

/// A QP's attributes. Each is within the range that the InfiniBand specification gives it.
#[derive(Clone, Copy, Default)]
pub struct QpAttrs {
    /// What the peer may do.
    pub access: Access,
    /// The key that datagrams must carry.
    pub qkey: u32,
    /// The way to the peer.
    pub address: Option<AddressVector>,
    /// The path MTU, as an `enum ib_mtu`.
    pub(crate) path_mtu: u32,
    /// The peer's QP number.
    pub remote_qpn: u32,
    /// The first PSN to receive.
    pub receive_psn: u32,
    /// The first PSN to send.
    pub send_psn: u32,
    /// The ACK timeout's exponent.
    pub timeout: u8,
    /// How often to retry after a timeout or a sequence error.
    pub retry_count: u8,
    /// How often to retry when the peer has no receive posted.
    pub rnr_retry: u8,
    /// The code of the delay to ask for when no receive is posted.
    pub min_rnr_timer: u8,
    /// The most READs outstanding towards the peer.
    pub max_reads_out: u8,
    /// The most READs outstanding from the peer.
    pub max_reads_in: u8,
    /// Whether the last transition to SQD has asked for an event.
    pub(crate) wants_drained: bool,
}

impl QpAttrs {
    /// Returns the path MTU in bytes.
    pub fn mtu(&self) -> u32 {
        128 << self.path_mtu
    }
}
