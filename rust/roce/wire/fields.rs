// SPDX-License-Identifier: GPL-2.0

//! The extension headers that follow the BTH.

use super::bytes::{Reader, Writer};
use super::units::{Nanos, Qpn};
use verbs::{Flush, Immediate, Notice, Remote};

/// The RDMA extended transport header: a range of the responder's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reth {
    /// The address of the first byte.
    pub address: u64,
    /// The key that grants access.
    pub rkey: u32,
    /// The length of the whole message.
    pub length: u32,
}

impl Reth {
    pub(super) const LEN: usize = 16;

    #[inline]
    pub(crate) fn new(Remote { address, rkey }: Remote, length: u32) -> Self {
        Self {
            address,
            rkey,
            length,
        }
    }

    #[inline]
    pub(super) fn read(from: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            address: from.u64()?,
            rkey: from.u32()?,
            length: from.u32()?,
        })
    }

    #[inline]
    pub(super) fn write(&self, to: &mut Writer<'_>) -> Option<()> {
        to.array(self.address.to_be_bytes())?;
        to.u32(self.rkey)?;
        to.u32(self.length)
    }
}

/// The length of the address and the key with which an AtomicETH starts.
pub(super) const REMOTE_LEN: usize = 12;

pub(super) fn read_remote(from: &mut Reader<'_>) -> Option<Remote> {
    Some(Remote {
        address: from.u64()?,
        rkey: from.u32()?,
    })
}

pub(super) fn write_remote(remote: &Remote, to: &mut Writer<'_>) -> Option<()> {
    to.array(remote.address.to_be_bytes())?;
    to.u32(remote.rkey)
}

/// The FLUSH extended transport header: a selectivity level above four placement bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feth(u8);

impl Feth {
    pub(super) const LEN: usize = 4;

    const GLOBAL: u8 = 0x01;
    const PERSISTENT: u8 = 0x02;
    const WHOLE_MR: u8 = 0x10;

    /// Takes the low 6 bits of `word`. The others are reserved.
    pub const fn new(word: u32) -> Self {
        Self(word as u8 & 0x3f)
    }

    /// Returns what it asks for, unless that is a placement or a level that is not defined.
    pub fn flush(self) -> Option<Flush> {
        let flush = Flush {
            global: self.0 & Self::GLOBAL != 0,
            persistent: self.0 & Self::PERSISTENT != 0,
            whole_mr: self.0 & Self::WHOLE_MR != 0,
        };
        (Self::from(flush) == self).then_some(flush)
    }

    #[inline]
    pub(super) fn write(&self, to: &mut Writer<'_>) -> Option<()> {
        to.u32(self.0.into())
    }
}

impl From<Flush> for Feth {
    #[inline]
    fn from(flush: Flush) -> Self {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        Self(
            bit(flush.global, Self::GLOBAL)
                | bit(flush.persistent, Self::PERSISTENT)
                | bit(flush.whole_mr, Self::WHOLE_MR),
        )
    }
}

/// The datagram extended transport header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deth {
    /// The key that the receiving queue pair must hold.
    pub qkey: u32,
    /// The sending queue pair.
    pub source_qpn: Qpn,
}

impl Deth {
    pub(super) const LEN: usize = 8;

    #[inline]
    pub(super) fn read(from: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            qkey: from.u32()?,
            source_qpn: Qpn::new(from.u32()?),
        })
    }

    #[inline]
    pub(super) fn write(&self, to: &mut Writer<'_>) -> Option<()> {
        to.u32(self.qkey)?;
        to.u32(self.source_qpn.get())
    }
}

/// The length of a notice, which is an ImmDt or an IETH.
pub(super) const NOTICE_LEN: usize = 4;

pub(super) fn write_notice(notice: Notice, to: &mut Writer<'_>) -> Option<()> {
    match notice {
        Notice::Immediate(Immediate(bytes)) => to.array(bytes),
        Notice::Invalidate(rkey) => to.u32(rkey),
    }
}

/// The ACK extended transport header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aeth {
    /// The responder's verdict.
    pub syndrome: Syndrome,
    /// The count of messages that the responder has taken, modulo 2^24.
    pub msn: u32,
}

impl Aeth {
    pub(super) const LEN: usize = 4;

    #[inline]
    pub(super) fn read(from: &mut Reader<'_>) -> Option<Self> {
        from.u8_u24().map(|(syndrome, msn)| Self {
            syndrome: Syndrome::decode(syndrome),
            msn,
        })
    }

    #[inline]
    pub(super) fn write(&self, to: &mut Writer<'_>) -> Option<()> {
        to.u8_u24(self.syndrome.encode(), self.msn)
    }
}

/// The first byte of an [`Aeth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syndrome {
    /// Success. End-to-end credits are neither offered nor used.
    Ack,
    /// Receiver not ready: no receive is posted, so try again after the delay.
    Rnr(RnrTimer),
    /// Failure.
    Nak(Nak),
    /// A value with no meaning on a reliable connection.
    Reserved(u8),
}

impl Syndrome {
    const ACK_WITHOUT_CREDITS: u8 = 0x1f;
    const RNR: u8 = 0x20;
    const NAK: u8 = 0x60;

    fn decode(byte: u8) -> Self {
        match byte {
            0x00..=0x1f => Self::Ack,
            0x20..=0x3f => Self::Rnr(RnrTimer::new(byte)),
            0x60 => Self::Nak(Nak::Sequence),
            0x61 => Self::Nak(Nak::InvalidRequest),
            0x62 => Self::Nak(Nak::RemoteAccess),
            0x63 => Self::Nak(Nak::RemoteOperation),
            _ => Self::Reserved(byte),
        }
    }

    fn encode(self) -> u8 {
        match self {
            Self::Ack => Self::ACK_WITHOUT_CREDITS,
            Self::Rnr(timer) => Self::RNR | timer.code(),
            Self::Nak(nak) => Self::NAK | nak as u8,
            Self::Reserved(byte) => byte,
        }
    }
}

/// Why a responder refused a request. All but [`Nak::Sequence`] end the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nak {
    /// Packets are missing, starting at the PSN of the NAK.
    Sequence = 0,
    /// The opcode, its order or a length is wrong.
    InvalidRequest = 1,
    /// The key does not allow the access.
    RemoteAccess = 2,
    /// The responder failed for a reason of its own.
    RemoteOperation = 3,
}

/// The 5-bit code for the delay that an RNR NAK asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RnrTimer(u8);

impl RnrTimer {
    /// Takes the low 5 bits of `code`.
    pub const fn new(code: u8) -> Self {
        Self(code & 0x1f)
    }

    /// Returns the code.
    pub const fn code(self) -> u8 {
        self.0
    }

    /// Returns the delay: from 10 µs for code 1 to 491.52 ms for 31, and 655.36 ms for 0.
    pub const fn delay(self) -> Nanos {
        // From code 2 on the delay doubles every second code, and 0 continues the series as 32.
        let (base, code): (Nanos, u32) = match self.0 {
            0 => (10_000, 32),
            1 => (10_000, 0),
            even if even % 2 == 0 => (10_000, even as u32),
            odd => (15_000, odd as u32),
        };
        base.wrapping_shl(code / 2)
    }
}
