// SPDX-License-Identifier: GPL-2.0

//! The transmit path that the requester and the responder share.

use crate::host::Link;
use crate::wire::{Header, Mtu, Operation, Psn, Qpn};
use crate::RtrConfig;

/// Why a poll returned.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Nothing is left to do until a packet, a post or the deadline.
    Idle,
    /// The budget ran out: poll again.
    Again,
    /// The link had no frame: poll again when it may have room, besides the usual reasons.
    Blocked,
}

/// What came of an attempt at one unit of work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Worked,
    Idle,
    /// The link had no frame.
    Blocked,
}

/// Why a packet was not sent.
pub(crate) enum Unsent<E> {
    Blocked,
    Payload(E),
}

/// What all packets to the peer have in common.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) dest_qpn: Qpn,
    pub(crate) pkey: u16,
    pub(crate) mtu: Mtu,
}

impl Path {
    pub(crate) fn new(config: &RtrConfig) -> Self {
        Self {
            dest_qpn: config.dest_qpn,
            pkey: config.pkey,
            mtu: config.mtu,
        }
    }

    pub(crate) fn header(&self, operation: Operation, psn: Psn) -> Header {
        Header {
            operation,
            pkey: self.pkey,
            dest_qpn: self.dest_qpn,
            psn,
            solicited: false,
            ack_request: false,
        }
    }
}

/// Sends a packet whose payload, if it has one, comes from `fill`.
///
/// `fill` runs only once there is a frame, so a blocked packet has fetched nothing. That is what
/// keeps the `replay` flags exact.
pub(crate) fn transmit<L: Link, E>(
    link: &mut L,
    header: &Header,
    payload_len: usize,
    fill: impl FnOnce(&mut L, &mut [u8]) -> Result<(), E>,
) -> Result<(), Unsent<E>> {
    let len = header.packet_len(payload_len);
    let mut frame = link.frame(len).ok_or(Unsent::Blocked)?;
    let bytes = frame.as_mut();
    header.write(bytes, payload_len).ok_or(Unsent::Blocked)?;
    if payload_len > 0 {
        let parts = bytes.split_at_mut_checked(header.packet_len(0));
        let (headers, rest) = parts.ok_or(Unsent::Blocked)?;
        link.before_payload(headers, len);
        let payload = rest.get_mut(..payload_len).ok_or(Unsent::Blocked)?;
        fill(link, payload).map_err(Unsent::Payload)?;
    }
    link.send(frame);
    Ok(())
}
