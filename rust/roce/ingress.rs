// SPDX-License-Identifier: GPL-2.0

//! Which packets may reach a queue pair.

use crate::wire::{has_valid_icrc, IpPacket, Qpn};
use verbs::DEFAULT_PKEY;

/// The bit of a partition key that tells full members from limited ones.
const PKEY_FULL_MEMBER: u16 = 0x8000;

const MAD_LEN: usize = 256;
const MAD_BASE_VERSION: u8 = 1;
const MAD_CLASS_CM: u8 = 7;
const MAD_METHOD_SEND: u8 = 3;

/// Why a packet is dropped as it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It was damaged on its way.
    Icrc,
    /// It is no packet that a peer may send.
    Malformed,
    /// It is for another partition than the default one.
    Partition,
}

/// Returns the QP that the whole IP packet `bytes` is for. `crc32` is as for [`crate::wire::icrc`].
pub fn addressee(bytes: &[u8], crc32: impl FnMut(u32, &[u8]) -> u32) -> Result<Qpn, Rejection> {
    if !has_valid_icrc(bytes, crc32) {
        return Err(Rejection::Icrc);
    }
    let packet = IpPacket::parse(bytes)
        .ok_or(Rejection::Malformed)?
        .transport;
    if packet.header.dest_qpn == Qpn::GSI && !is_cm_message(packet.payload) {
        return Err(Rejection::Malformed);
    }
    if packet.header.pkey | PKEY_FULL_MEMBER != DEFAULT_PKEY {
        return Err(Rejection::Partition);
    }
    Ok(packet.header.dest_qpn)
}

/// Any host can reach QP 1, where RoCE has only the connection manager. Given other datagrams, the
/// core takes the rest of a short one from an old buffer, and logs errors with no rate limit.
fn is_cm_message(mad: &[u8]) -> bool {
    mad.len() == MAD_LEN
        && matches!(
            mad,
            [MAD_BASE_VERSION, MAD_CLASS_CM, _, MAD_METHOD_SEND, ..]
        )
}
