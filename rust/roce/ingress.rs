// SPDX-License-Identifier: GPL-2.0

//! Which packets may reach a queue pair.

use crate::wire::{Icrc, IpHeader, Packet, Qpn, ICRC_LEN, MIGRATED};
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

/// Checks the ICRCs of the packets of a received batch.
pub struct Ingress {
    icrc: Icrc,
    /// The IPv4 identification of the first.
    id: u16,
    is_batch: bool,
}

impl Ingress {
    /// Takes the IP and UDP headers of one packet, or else those of a batch as GSO and GRO have
    /// them.
    #[inline(always)]
    pub fn new(headers: &[u8], is_batch: bool) -> Option<Self> {
        Some(Self {
            id: IpHeader::parse(headers)?.id(),
            icrc: Icrc::new(headers)?,
            is_batch,
        })
    }

    /// Checks the ICRC of packet `index`, whose UDP payload is `bytes`. `crc32` is as for [`Icrc`].
    #[inline(always)]
    pub fn verify(
        &mut self,
        index: u16,
        bytes: &[u8],
        mut crc32: impl FnMut(&[u8], &[u8]) -> u32,
    ) -> Result<(), Rejection> {
        let id = self.id.wrapping_add(index);
        let is_right = self.is_right(id, bytes, &mut crc32)
            || (index != 0 && self.is_right_with_first_id(bytes, crc32));
        is_right.then_some(()).ok_or(Rejection::Icrc)
    }

    #[inline(always)]
    fn is_right(&mut self, id: u16, bytes: &[u8], crc32: impl FnOnce(&[u8], &[u8]) -> u32) -> bool {
        (!self.is_batch || self.icrc.set_packet(bytes.len(), id).is_some())
            && self.icrc.verify(bytes, crc32)
    }

    /// GRO also joins packets that all have one identification, and does not say so.
    #[cold]
    #[inline(never)]
    fn is_right_with_first_id(
        &mut self,
        bytes: &[u8],
        crc32: impl FnOnce(&[u8], &[u8]) -> u32,
    ) -> bool {
        self.is_right(self.id, bytes, crc32)
    }
}

/// The bytes at the start of a UDP payload that [`addressee`] needs.
pub const ADDRESSEE_LEN: usize = 8;

/// Returns the QP that a packet claims to be for, before anything about it is checked.
#[inline]
pub fn addressee([_, _, _, _, qpn @ ..]: [u8; ADDRESSEE_LEN]) -> Qpn {
    Qpn::new(u32::from_be_bytes(qpn))
}

/// Parses a UDP payload that has been admitted before, or that comes from this device.
#[inline(always)]
pub fn unpack(bytes: &[u8]) -> Result<Packet<'_>, Rejection> {
    let (transport, _) = bytes
        .split_last_chunk::<ICRC_LEN>()
        .ok_or(Rejection::Malformed)?;
    Packet::parse(transport).map_err(|_| Rejection::Malformed)
}

/// Parses a UDP payload whose ICRC is right, unless no QP may get it from another host.
#[inline(always)]
pub fn admit(bytes: &[u8]) -> Result<Packet<'_>, Rejection> {
    let packet = unpack(bytes)?;
    if packet.header.dest_qpn == Qpn::GSI && !is_cm_message(packet.payload) {
        return Err(Rejection::Malformed);
    }
    if packet.header.pkey | PKEY_FULL_MEMBER != DEFAULT_PKEY {
        return Err(Rejection::Partition);
    }
    Ok(packet)
}

/// Returns whether a request that is [early](crate::Receipt::Early) may be kept, given its UDP
/// payload.
///
/// Those of rxe may not, and only rxe leaves MigReq clear. An ACK that passes what it is sending
/// again makes it hang, or send the rest of that message as a new one.
pub fn may_keep_request(bytes: &[u8]) -> bool {
    matches!(bytes, [_, flags, ..] if flags & MIGRATED != 0)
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
