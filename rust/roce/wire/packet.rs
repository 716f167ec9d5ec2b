// SPDX-License-Identifier: GPL-2.0

//! Parsing and building whole packets.

use super::bytes::{ParseError, Reader, Writer};
use super::{Mtu, Operation, Psn, Qpn};

/// The length of the base transport header.
pub const BTH_LEN: usize = 12;

// The second byte of the BTH.
const SOLICITED: u8 = 0x80;
/// MigReq. It means "migrated", the state of every QP that has no alternate path armed.
pub(crate) const MIGRATED: u8 = 0x40;
const PAD_MASK: u8 = 0x30;
const PAD_SHIFT: u32 = 4;
const VERSION_MASK: u8 = 0x0f;

// The byte before the QP number. A CNP has it, and a receiver ignores it.
const BECN: u8 = 0x40;

// The byte before the PSN.
const ACK_REQUEST: u8 = 0x80;

/// The transport headers of a packet: the BTH and what follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The opcode and the extension headers.
    pub operation: Operation,
    /// The partition key. This crate does not check it.
    pub pkey: u16,
    /// The receiving queue pair.
    pub dest_qpn: Qpn,
    /// The sequence number.
    pub psn: Psn,
    /// The receive completion should raise a solicited event.
    pub solicited: bool,
    /// The responder should acknowledge this packet.
    pub ack_request: bool,
}

impl Header {
    /// Counts the transport bytes of a packet with these headers and `payload_len` of payload.
    #[inline]
    pub fn packet_len(&self, payload_len: usize) -> usize {
        let overhead = BTH_LEN
            .wrapping_add(self.operation.extensions_len())
            .wrapping_add(pad_len(payload_len).into());
        payload_len.saturating_add(overhead)
    }

    /// Writes the headers and the padding into `frame`, and returns the room for the payload.
    ///
    /// Returns `None` unless `frame` is exactly [`Header::packet_len`] long.
    #[inline(always)]
    pub fn write<'a>(&self, frame: &'a mut [u8], payload_len: usize) -> Option<&'a mut [u8]> {
        Some(self.write_parts(frame, payload_len)?.1)
    }

    /// The same, and returns the headers too.
    #[inline(always)]
    pub fn write_parts<'a>(
        &self,
        frame: &'a mut [u8],
        payload_len: usize,
    ) -> Option<(&'a [u8], &'a mut [u8])> {
        if frame.len() != self.packet_len(payload_len) {
            return None;
        }
        let pad = pad_len(payload_len) << PAD_SHIFT;
        let flags = flag(self.solicited, SOLICITED) | MIGRATED | pad;
        let (headers, rest) = frame.split_at_mut_checked(self.packet_len(0))?;
        let (bth, extensions) = headers.split_first_chunk_mut::<BTH_LEN>()?;
        let mut to = Writer(bth);
        to.array([self.operation.opcode(), flags])?;
        to.array(self.pkey.to_be_bytes())?;
        to.u8_u24(
            flag(matches!(self.operation, Operation::Cnp), BECN),
            self.dest_qpn.get(),
        )?;
        to.u8_u24(flag(self.ack_request, ACK_REQUEST), self.psn.get())?;
        if !extensions.is_empty() {
            self.operation.write_extensions(&mut Writer(extensions))?;
        }

        let (payload, pad) = rest.split_at_mut_checked(payload_len)?;
        if !pad.is_empty() {
            pad.fill(0);
        }
        Some((headers, payload))
    }
}

/// A received packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The transport headers.
    pub header: Header,
    /// The payload, without padding.
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Returns the payload of `transport`, if it has `psn` and asks for no ACK, and is otherwise
    /// like `other`, which has no extension header and no padding. That costs less than parsing.
    #[inline(always)]
    pub(crate) fn payload_if_like(transport: &'a [u8], other: &[u8], psn: Psn) -> Option<&'a [u8]> {
        let (before, rest) = transport.split_first_chunk::<{ BTH_LEN - 4 }>()?;
        let (its_psn, payload) = rest.split_first_chunk()?;
        let is_like = transport.len() == other.len()
            && Some(before) == other.first_chunk()
            && u32::from_be_bytes(*its_psn) == psn.get();
        is_like.then_some(payload)
    }

    /// Parses a UDP payload from the BTH up to, but without, the ICRC.
    #[inline(always)]
    pub fn parse(transport: &'a [u8]) -> Result<Self, ParseError> {
        use ParseError::{Length, Truncated, Version};

        let (bth, rest) = transport.split_first_chunk::<BTH_LEN>().ok_or(Truncated)?;
        let mut from = Reader(bth);
        let [opcode, flags] = from.array().ok_or(Truncated)?;
        let pkey = from.array().map(u16::from_be_bytes).ok_or(Truncated)?;
        let dest_qpn = from.u32().map(Qpn::new).ok_or(Truncated)?;
        let (ack_byte, psn) = from.u8_u24().ok_or(Truncated)?;
        if flags & VERSION_MASK != 0 {
            return Err(Version);
        }
        let mut from = Reader(rest);
        let operation = Operation::read(opcode, &mut from)?;

        let padded = from.0;
        let limit = match operation {
            Operation::Acknowledge(_) | Operation::AtomicAcknowledge(..) | Operation::Cnp => 0,
            _ => Mtu::Bytes4096.bytes() as usize,
        };
        if padded.len() % 4 != 0 || padded.len() > limit {
            return Err(Length);
        }
        let pad = usize::from((flags & PAD_MASK) >> PAD_SHIFT);
        let payload_len = padded.len().checked_sub(pad).ok_or(Truncated)?;

        Ok(Self {
            header: Header {
                operation,
                pkey,
                dest_qpn,
                psn: Psn::new(psn),
                solicited: flags & SOLICITED != 0,
                ack_request: ack_byte & ACK_REQUEST != 0,
            },
            payload: padded.get(..payload_len).ok_or(Truncated)?,
        })
    }
}

#[inline]
fn pad_len(payload_len: usize) -> u8 {
    (payload_len.wrapping_neg() % 4) as u8
}

#[inline]
fn flag(set: bool, bit: u8) -> u8 {
    if set {
        bit
    } else {
        0
    }
}
