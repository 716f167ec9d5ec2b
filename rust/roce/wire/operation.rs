// SPDX-License-Identifier: GPL-2.0

//! Opcodes, and the extension headers that each one calls for.

use super::bytes::{Reader, Writer};
use super::fields::{read_remote, write_notice, write_remote, NOTICE_LEN, REMOTE_LEN};
use super::{Aeth, Deth, Feth, ParseError, Reth};
use verbs::{Immediate, Notice, Remote};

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
const COMPARE_SWAP: u8 = 0x13;
const FETCH_ADD: u8 = 0x14;
const SEND_LAST_INV: u8 = 0x16;
const SEND_ONLY_INV: u8 = 0x17;
const FLUSH: u8 = 0x1c;
const ATOMIC_WRITE: u8 = 0x1d;
/// A UC opcode is that of its RC twin with this bit.
const UC: u8 = 0x20;
const LAST_UC_OPCODE: u8 = UC | WRITE_ONLY_IMM;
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
    /// The answer to a CmpSwap or FetchAdd, with the number that it found.
    AtomicAcknowledge(Aeth, u64),
    /// A RoCEv2 congestion notification packet.
    Cnp,
    /// A CmpSwap. The rest of its AtomicETH is left in the payload: swap, then compare.
    CompareSwap(Remote),
    /// A FetchAdd, whose payload is like that of a CmpSwap.
    FetchAdd(Remote),
    /// An ATOMIC WRITE of its payload. An empty READ response answers it.
    AtomicWrite(Reth),
    /// A FLUSH. An empty READ response answers it.
    Flush(Feth, Reth),
    /// Any other RC request opcode. Its headers are left in the payload.
    UnsupportedRequest(u8),
    /// A packet of a UC SEND or WRITE: see [`Self::to_unreliable`] and [`Self::to_reliable`].
    #[non_exhaustive]
    Unreliable {
        /// The opcode of its RC twin.
        twin: u8,
        /// All zero if that has none.
        reth: Reth,
        /// Its immediate data.
        immediate: Option<Immediate>,
    },
    /// An unreliable-datagram SEND.
    Datagram(Deth, Option<Immediate>),
}

// Every packet is parsed into one, or built from one.
const _: () = assert!(size_of::<Operation>() <= 24);

impl Operation {
    /// Returns the packet of a SEND that is its `first`, its `last`, both or neither.
    #[inline(always)]
    pub(crate) fn send(first: bool, last: bool, notice: Option<Notice>) -> Self {
        match (first, last) {
            (true, true) => Self::SendOnly(notice),
            (true, false) => Self::SendFirst,
            (false, false) => Self::SendMiddle,
            (false, true) => Self::SendLast(notice),
        }
    }

    /// The same for an RDMA WRITE.
    #[inline(always)]
    pub(crate) fn write(first: bool, last: bool, reth: Reth, data: Option<Immediate>) -> Self {
        match (first, last) {
            (true, true) => Self::WriteOnly(reth, data),
            (true, false) => Self::WriteFirst(reth),
            (false, false) => Self::WriteMiddle,
            (false, true) => Self::WriteLast(data),
        }
    }

    /// Returns the UC twin of an RC operation, if it has one.
    pub fn to_unreliable(self) -> Option<Self> {
        let twin = self.opcode();
        (twin <= WRITE_ONLY_IMM).then(|| Self::Unreliable {
            twin,
            reth: self.reth().unwrap_or_default(),
            immediate: match self.notice() {
                Some(Notice::Immediate(data)) => Some(data),
                _ => None,
            },
        })
    }

    /// Returns the RC twin of a UC operation.
    pub fn to_reliable(self) -> Option<Self> {
        let Self::Unreliable {
            twin,
            reth,
            immediate,
        } = self
        else {
            return None;
        };
        let first = matches!(twin, SEND_FIRST | SEND_ONLY | SEND_ONLY_IMM) || has_reth(twin);
        let last = !matches!(twin, SEND_FIRST | SEND_MIDDLE | WRITE_FIRST | WRITE_MIDDLE);
        Some(match twin < WRITE_FIRST {
            true => Self::send(first, last, immediate.map(Notice::Immediate)),
            false => Self::write(first, last, reth, immediate),
        })
    }

    /// Returns the opcode byte of the BTH.
    #[inline(always)]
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
            Self::AtomicAcknowledge(..) => ATOMIC_ACKNOWLEDGE,
            Self::CompareSwap(_) => COMPARE_SWAP,
            Self::FetchAdd(_) => FETCH_ADD,
            Self::AtomicWrite(_) => ATOMIC_WRITE,
            Self::Flush(..) => FLUSH,
            Self::UnsupportedRequest(opcode) => opcode,
            Self::Unreliable { twin, .. } => UC | twin,
            Self::Datagram(_, None) => UD_SEND_ONLY,
            Self::Datagram(_, Some(_)) => UD_SEND_ONLY_IMM,
            Self::Cnp => CNP,
        }
    }

    /// Tells whether this goes from a responder to a requester.
    #[inline]
    pub fn is_response(&self) -> bool {
        matches!(
            self,
            Self::ReadResponseFirst(_)
                | Self::ReadResponseMiddle
                | Self::ReadResponseLast(_)
                | Self::ReadResponseOnly(_)
                | Self::Acknowledge(_)
                | Self::AtomicAcknowledge(..)
        )
    }

    /// Tells whether this is a CmpSwap, a FetchAdd or an ATOMIC WRITE.
    #[inline]
    pub(crate) fn is_atomic(&self) -> bool {
        matches!(
            self,
            Self::CompareSwap(_) | Self::FetchAdd(_) | Self::AtomicWrite(_)
        )
    }

    /// Tells whether this is an atomic or a FLUSH, whose one response is saved for duplicates.
    #[inline]
    pub(crate) fn has_saved_answer(&self) -> bool {
        self.is_atomic() || matches!(self, Self::Flush(..))
    }

    /// Tells whether this belongs to UC or UD.
    #[inline]
    pub(crate) fn is_unreliable(&self) -> bool {
        matches!(self, Self::Unreliable { .. } | Self::Datagram(..))
    }

    #[inline(always)]
    pub(super) fn read(opcode: u8, from: &mut Reader<'_>) -> Result<Self, ParseError> {
        match opcode {
            // Most packets are one of these.
            WRITE_MIDDLE => Ok(Self::WriteMiddle),
            READ_RESPONSE_MIDDLE => Ok(Self::ReadResponseMiddle),
            ..=LAST_UC_OPCODE | UD_SEND_ONLY | UD_SEND_ONLY_IMM | CNP => {
                Self::read_extensions(opcode, from).ok_or(ParseError::Truncated)
            }
            _ => Err(ParseError::Opcode),
        }
    }

    #[inline(always)]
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
            ATOMIC_ACKNOWLEDGE => Self::AtomicAcknowledge(Aeth::read(from)?, from.u64()?),
            COMPARE_SWAP => Self::CompareSwap(read_remote(from)?),
            FETCH_ADD => Self::FetchAdd(read_remote(from)?),
            FLUSH => Self::Flush(Feth::new(from.u32()?), Reth::read(from)?),
            ATOMIC_WRITE => Self::AtomicWrite(Reth::read(from)?),
            UC..=LAST_UC_OPCODE => Self::read_unreliable(opcode & !UC, from)?,
            UD_SEND_ONLY => Self::Datagram(Deth::read(from)?, None),
            UD_SEND_ONLY_IMM => Self::Datagram(Deth::read(from)?, Some(immediate(from)?)),
            CNP => from.array::<CNP_RESERVED_LEN>().map(|_| Self::Cnp)?,
            _ => Self::UnsupportedRequest(opcode),
        })
    }

    fn read_unreliable(twin: u8, from: &mut Reader<'_>) -> Option<Self> {
        Some(Self::Unreliable {
            twin,
            reth: match has_reth(twin) {
                true => Reth::read(from)?,
                false => Reth::default(),
            },
            immediate: match twin {
                SEND_LAST_IMM | SEND_ONLY_IMM | WRITE_LAST_IMM | WRITE_ONLY_IMM => {
                    Some(Immediate(from.array()?))
                }
                _ => None,
            },
        })
    }

    /// Returns the immediate data or invalidated key, which is always the last header.
    #[inline]
    pub(crate) fn notice(&self) -> Option<Notice> {
        match *self {
            Self::SendLast(notice) | Self::SendOnly(notice) => notice,
            Self::WriteLast(data)
            | Self::WriteOnly(_, data)
            | Self::Unreliable {
                immediate: data, ..
            }
            | Self::Datagram(_, data) => data.map(Notice::Immediate),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn reth(&self) -> Option<Reth> {
        match *self {
            Self::WriteFirst(reth)
            | Self::WriteOnly(reth, _)
            | Self::ReadRequest(reth)
            | Self::AtomicWrite(reth)
            | Self::Flush(_, reth) => Some(reth),
            Self::Unreliable { twin, reth, .. } => has_reth(twin).then_some(reth),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn aeth(&self) -> Option<Aeth> {
        match *self {
            Self::ReadResponseFirst(aeth)
            | Self::ReadResponseLast(aeth)
            | Self::ReadResponseOnly(aeth)
            | Self::Acknowledge(aeth)
            | Self::AtomicAcknowledge(aeth, _) => Some(aeth),
            _ => None,
        }
    }

    #[inline(always)]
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
            Self::WriteFirst(_) | Self::ReadRequest(_) | Self::AtomicWrite(_) => Reth::LEN,
            Self::WriteOnly(_, data) => Reth::LEN.wrapping_add(notice(data.is_some())),
            Self::ReadResponseFirst(_)
            | Self::ReadResponseLast(_)
            | Self::ReadResponseOnly(_)
            | Self::Acknowledge(_) => Aeth::LEN,
            Self::AtomicAcknowledge(..) => const { Aeth::LEN + size_of::<u64>() },
            Self::CompareSwap(_) | Self::FetchAdd(_) => REMOTE_LEN,
            Self::Flush(..) => const { Feth::LEN + Reth::LEN },
            Self::Unreliable {
                twin, immediate, ..
            } => {
                let reth = if has_reth(*twin) { Reth::LEN } else { 0 };
                reth.wrapping_add(notice(immediate.is_some()))
            }
            Self::Datagram(_, data) => Deth::LEN.wrapping_add(notice(data.is_some())),
            Self::Cnp => CNP_RESERVED_LEN,
        }
    }

    #[inline(always)]
    pub(super) fn write_extensions(&self, to: &mut Writer<'_>) -> Option<()> {
        match self {
            Self::AtomicAcknowledge(aeth, found) => {
                return aeth.write(to).and_then(|()| to.array(found.to_be_bytes()));
            }
            Self::CompareSwap(at) | Self::FetchAdd(at) => write_remote(at, to)?,
            Self::Flush(feth, _) => feth.write(to)?,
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

/// Tells whether the packet of a SEND or WRITE with this RC opcode has a RETH.
#[inline]
fn has_reth(opcode: u8) -> bool {
    matches!(opcode, WRITE_FIRST | WRITE_ONLY | WRITE_ONLY_IMM)
}
