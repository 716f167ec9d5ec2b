// SPDX-License-Identifier: GPL-2.0

//! Opcodes, and the extension headers that each one calls for.

use super::bytes::{Reader, Writer};
use super::fields::{write_notice, NOTICE_LEN};
use super::{Aeth, Deth, ParseError, Reth};
use verbs::{Immediate, Notice};

const SEND_FIRST: u8 = 0x00;
const SEND_MIDDLE: u8 = 0x01;
const SEND_LAST: u8 = 0x02;
const SEND_LAST_IMM: u8 = 0x03;
const SEND_ONLY: u8 = 0x04;
const SEND_ONLY_IMM: u8 = 0x05;
const WRITE_FIRST: u8 = 0x06;
const WRITE_MIDDLE: u8 = 0x07;
const WRITE_LAST: u8 = 0x08;
const WRITE_LAST_IMM: u8 = 0x09;
const WRITE_ONLY: u8 = 0x0a;
const WRITE_ONLY_IMM: u8 = 0x0b;
const READ_REQUEST: u8 = 0x0c;
const READ_RESPONSE_FIRST: u8 = 0x0d;
const READ_RESPONSE_MIDDLE: u8 = 0x0e;
const READ_RESPONSE_LAST: u8 = 0x0f;
const READ_RESPONSE_ONLY: u8 = 0x10;
const ACKNOWLEDGE: u8 = 0x11;
const ATOMIC_ACKNOWLEDGE: u8 = 0x12;
const SEND_LAST_INV: u8 = 0x16;
const SEND_ONLY_INV: u8 = 0x17;
const LAST_RC_OPCODE: u8 = 0x1f;
const UD_SEND_ONLY: u8 = 0x64;
const UD_SEND_ONLY_IMM: u8 = 0x65;
const CNP: u8 = 0x81;

const CNP_RESERVED_LEN: usize = 16;

/// An opcode together with its extension headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Starts a SEND of several packets.
    SendFirst,
    /// Continues a SEND.
    SendMiddle,
    /// Ends a SEND.
    SendLast(Option<Notice>),
    /// A SEND of one packet.
    SendOnly(Option<Notice>),
    /// Starts an RDMA WRITE of several packets.
    WriteFirst(Reth),
    /// Continues an RDMA WRITE.
    WriteMiddle,
    /// Ends an RDMA WRITE.
    WriteLast(Option<Immediate>),
    /// An RDMA WRITE of one packet.
    WriteOnly(Reth, Option<Immediate>),
    /// An RDMA READ. It takes one PSN for each response packet.
    ReadRequest(Reth),
    /// Starts a READ response of several packets.
    ReadResponseFirst(Aeth),
    /// Continues a READ response.
    ReadResponseMiddle,
    /// Ends a READ response.
    ReadResponseLast(Aeth),
    /// A READ response of one packet.
    ReadResponseOnly(Aeth),
    /// An ACK or a NAK.
    Acknowledge(Aeth),
    /// Any other RC request opcode, such as an atomic. Its headers are left in the payload.
    UnsupportedRequest(u8),
    /// An unreliable-datagram SEND.
    Datagram(Deth, Option<Immediate>),
    /// A RoCEv2 congestion notification packet.
    Cnp,
}

impl Operation {
    /// Returns the opcode byte of the BTH.
    #[inline]
    pub fn opcode(&self) -> u8 {
        match *self {
            Self::SendFirst => SEND_FIRST,
            Self::SendMiddle => SEND_MIDDLE,
            Self::SendLast(None) => SEND_LAST,
            Self::SendLast(Some(Notice::Immediate(_))) => SEND_LAST_IMM,
            Self::SendLast(Some(Notice::Invalidate(_))) => SEND_LAST_INV,
            Self::SendOnly(None) => SEND_ONLY,
            Self::SendOnly(Some(Notice::Immediate(_))) => SEND_ONLY_IMM,
            Self::SendOnly(Some(Notice::Invalidate(_))) => SEND_ONLY_INV,
            Self::WriteFirst(_) => WRITE_FIRST,
            Self::WriteMiddle => WRITE_MIDDLE,
            Self::WriteLast(None) => WRITE_LAST,
            Self::WriteLast(Some(_)) => WRITE_LAST_IMM,
            Self::WriteOnly(_, None) => WRITE_ONLY,
            Self::WriteOnly(_, Some(_)) => WRITE_ONLY_IMM,
            Self::ReadRequest(_) => READ_REQUEST,
            Self::ReadResponseFirst(_) => READ_RESPONSE_FIRST,
            Self::ReadResponseMiddle => READ_RESPONSE_MIDDLE,
            Self::ReadResponseLast(_) => READ_RESPONSE_LAST,
            Self::ReadResponseOnly(_) => READ_RESPONSE_ONLY,
            Self::Acknowledge(_) => ACKNOWLEDGE,
            Self::UnsupportedRequest(opcode) => opcode,
            Self::Datagram(_, None) => UD_SEND_ONLY,
            Self::Datagram(_, Some(_)) => UD_SEND_ONLY_IMM,
            Self::Cnp => CNP,
        }
    }

    /// Tells whether this goes from a responder to a requester.
    #[inline]
    pub fn is_response(&self) -> bool {
        (READ_RESPONSE_FIRST..=ACKNOWLEDGE).contains(&self.opcode())
    }

    #[inline(always)]
    pub(super) fn read(opcode: u8, from: &mut Reader<'_>) -> Result<Self, ParseError> {
        match opcode {
            // Most packets are one of these.
            WRITE_MIDDLE => Ok(Self::WriteMiddle),
            READ_RESPONSE_MIDDLE => Ok(Self::ReadResponseMiddle),
            // No atomic is ever requested, so there is nothing for this to answer.
            ATOMIC_ACKNOWLEDGE => Err(ParseError::Opcode),
            ..=LAST_RC_OPCODE | UD_SEND_ONLY | UD_SEND_ONLY_IMM | CNP => {
                Self::read_extensions(opcode, from).ok_or(ParseError::Truncated)
            }
            _ => Err(ParseError::Opcode),
        }
    }

    fn read_extensions(opcode: u8, from: &mut Reader<'_>) -> Option<Self> {
        let immediate = |from: &mut Reader<'_>| from.array().map(Immediate);
        Some(match opcode {
            SEND_FIRST => Self::SendFirst,
            SEND_MIDDLE => Self::SendMiddle,
            SEND_LAST => Self::SendLast(None),
            SEND_LAST_IMM => Self::SendLast(Some(Notice::Immediate(immediate(from)?))),
            SEND_LAST_INV => Self::SendLast(Some(Notice::Invalidate(from.u32()?))),
            SEND_ONLY => Self::SendOnly(None),
            SEND_ONLY_IMM => Self::SendOnly(Some(Notice::Immediate(immediate(from)?))),
            SEND_ONLY_INV => Self::SendOnly(Some(Notice::Invalidate(from.u32()?))),
            WRITE_FIRST => Self::WriteFirst(Reth::read(from)?),
            WRITE_LAST => Self::WriteLast(None),
            WRITE_LAST_IMM => Self::WriteLast(Some(immediate(from)?)),
            WRITE_ONLY => Self::WriteOnly(Reth::read(from)?, None),
            WRITE_ONLY_IMM => Self::WriteOnly(Reth::read(from)?, Some(immediate(from)?)),
            READ_REQUEST => Self::ReadRequest(Reth::read(from)?),
            READ_RESPONSE_FIRST => Self::ReadResponseFirst(Aeth::read(from)?),
            READ_RESPONSE_LAST => Self::ReadResponseLast(Aeth::read(from)?),
            READ_RESPONSE_ONLY => Self::ReadResponseOnly(Aeth::read(from)?),
            ACKNOWLEDGE => Self::Acknowledge(Aeth::read(from)?),
            UD_SEND_ONLY => Self::Datagram(Deth::read(from)?, None),
            UD_SEND_ONLY_IMM => Self::Datagram(Deth::read(from)?, Some(immediate(from)?)),
            CNP => from.array::<CNP_RESERVED_LEN>().map(|_| Self::Cnp)?,
            _ => Self::UnsupportedRequest(opcode),
        })
    }

    /// Returns the immediate data or invalidated key, which is always the last header.
    #[inline]
    pub(crate) fn notice(&self) -> Option<Notice> {
        match *self {
            Self::SendLast(notice) | Self::SendOnly(notice) => notice,
            Self::WriteLast(data) | Self::WriteOnly(_, data) | Self::Datagram(_, data) => {
                data.map(Notice::Immediate)
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn reth(&self) -> Option<Reth> {
        match *self {
            Self::WriteFirst(reth) | Self::WriteOnly(reth, _) | Self::ReadRequest(reth) => {
                Some(reth)
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn aeth(&self) -> Option<Aeth> {
        match *self {
            Self::ReadResponseFirst(aeth)
            | Self::ReadResponseLast(aeth)
            | Self::ReadResponseOnly(aeth)
            | Self::Acknowledge(aeth) => Some(aeth),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn extensions_len(&self) -> usize {
        let notice = |is_there: bool| if is_there { NOTICE_LEN } else { 0 };
        match self {
            Self::SendFirst
            | Self::SendMiddle
            | Self::WriteMiddle
            | Self::ReadResponseMiddle
            | Self::UnsupportedRequest(_) => 0,
            Self::SendLast(any) | Self::SendOnly(any) => notice(any.is_some()),
            Self::WriteLast(data) => notice(data.is_some()),
            Self::WriteFirst(_) | Self::ReadRequest(_) => Reth::LEN,
            Self::WriteOnly(_, data) => Reth::LEN.wrapping_add(notice(data.is_some())),
            Self::ReadResponseFirst(_)
            | Self::ReadResponseLast(_)
            | Self::ReadResponseOnly(_)
            | Self::Acknowledge(_) => Aeth::LEN,
            Self::Datagram(_, data) => Deth::LEN.wrapping_add(notice(data.is_some())),
            Self::Cnp => CNP_RESERVED_LEN,
        }
    }

    pub(super) fn write_extensions(&self, to: &mut Writer<'_>) -> Option<()> {
        match self {
            Self::Datagram(deth, _) => deth.write(to)?,
            Self::Cnp => to.array([0; CNP_RESERVED_LEN])?,
            _ => {}
        }
        if let Some(reth) = self.reth() {
            reth.write(to)?;
        }
        if let Some(aeth) = self.aeth() {
            aeth.write(to)?;
        }
        self.notice()
            .map_or(Some(()), |notice| write_notice(notice, to))
    }
}
