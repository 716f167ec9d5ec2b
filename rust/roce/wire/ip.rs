// SPDX-License-Identifier: GPL-2.0

//! The IP and UDP headers around a packet's transport bytes.
//!
//! The ICRC covers the IP header, so that is written here and not left to the network stack.

use super::bytes::Writer;
use super::icrc::{IPV4_MIN_LEN, IPV6_LEN, UDP_LEN};
use core::net::IpAddr;

/// The UDP destination port of RoCEv2.
pub const UDP_PORT: u16 = 4791;

/// The room for the IP header at the start of a datagram receive.
pub const GRH_LEN: usize = 40;

/// The longest IP and UDP headers that are sent.
pub const MAX_HEADERS_LEN: usize = IPV6_LEN + UDP_LEN;

const PROTOCOL_UDP: u8 = 17;
const DONT_FRAGMENT: u16 = 0x4000;
const ECN_MASK: u8 = 3;
const ECN_CAPABLE: u8 = 2;
const CONGESTION_EXPERIENCED: u8 = 3;
const DEFAULT_HOP_LIMIT: u8 = 64;

/// What the headers of all packets to one peer have in common.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// The local address.
    pub source: IpAddr,
    /// The peer's address, of the same family.
    pub destination: IpAddr,
    /// The UDP source port.
    pub source_port: u16,
    /// The TOS byte or traffic class. Its ECN bits are not sent.
    pub traffic_class: u8,
    /// Whether switches may mark the packets instead of dropping them.
    pub heeds_marks: bool,
    /// The IPv6 flow label.
    pub flow_label: u32,
    /// The TTL or hop limit, or 0 for the usual one.
    pub hop_limit: u8,
}

impl Envelope {
    /// Returns the headers for a UDP payload of `len` bytes, but for the IPv4 checksum.
    ///
    /// The packets of a batch count up from the IPv4 identification `id`.
    #[inline]
    pub fn write<'a>(
        &self,
        room: &'a mut [u8; MAX_HEADERS_LEN],
        len: usize,
        id: u16,
    ) -> Option<&'a [u8]> {
        let ip_len = match self.source {
            IpAddr::V4(_) => IPV4_MIN_LEN,
            IpAddr::V6(_) => IPV6_LEN,
        };
        let udp_len = u16::try_from(len.checked_add(UDP_LEN)?).ok()?;
        let total_len = udp_len.checked_add(ip_len as u16)?;
        let hops = match self.hop_limit {
            0 => DEFAULT_HOP_LIMIT,
            hops => hops,
        };
        let ecn = if self.heeds_marks { ECN_CAPABLE } else { 0 };
        let class = (self.traffic_class & !ECN_MASK) | ecn;
        let mut to = Writer(room);
        match (self.source, self.destination) {
            (IpAddr::V4(source), IpAddr::V4(destination)) => {
                to.array([0x45, class])?;
                to.array(total_len.to_be_bytes())?;
                to.array(id.to_be_bytes())?;
                to.array(DONT_FRAGMENT.to_be_bytes())?;
                to.array([hops, PROTOCOL_UDP, 0, 0])?;
                to.array(source.octets())?;
                to.array(destination.octets())?;
            }
            (IpAddr::V6(source), IpAddr::V6(destination)) => {
                to.u32((6 << 28) | (u32::from(class) << 20) | (self.flow_label & 0xf_ffff))?;
                to.array(udp_len.to_be_bytes())?;
                to.array([PROTOCOL_UDP, hops])?;
                to.array(source.octets())?;
                to.array(destination.octets())?;
            }
            _ => return None,
        }
        // RoCEv2 leaves the UDP checksum zero.
        for word in [self.source_port, UDP_PORT, udp_len, 0] {
            to.array(word.to_be_bytes())?;
        }
        room.get(..ip_len.checked_add(UDP_LEN)?)
    }
}

/// The IP header of received packets.
#[derive(Clone, Copy)]
pub enum IpHeader<'a> {
    /// Without its options.
    V4(&'a [u8; IPV4_MIN_LEN]),
    /// It has no extension headers.
    V6(&'a [u8; IPV6_LEN]),
}

impl<'a> IpHeader<'a> {
    /// Parses the start of `bytes`, whose lengths the network stack has checked.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        match bytes {
            [0x40..=0x4f, ..] => bytes.first_chunk().map(Self::V4),
            [0x60..=0x6f, _, _, _, _, _, PROTOCOL_UDP, ..] => bytes.first_chunk().map(Self::V6),
            _ => None,
        }
    }

    /// Returns the peer's address and the local one.
    #[inline(always)]
    pub fn addresses(self) -> [IpAddr; 2] {
        match self {
            Self::V4(bytes) => [12, 16].map(|at| field::<4>(bytes, at).unwrap_or_default().into()),
            Self::V6(bytes) => [8, 24].map(|at| field::<16>(bytes, at).unwrap_or_default().into()),
        }
    }

    /// Returns whether they came from `source` to `destination`.
    #[inline(always)]
    pub fn is_between(self, source: &IpAddr, destination: &IpAddr) -> bool {
        match (self, source, destination) {
            (Self::V4(bytes), IpAddr::V4(from), IpAddr::V4(to)) => {
                (field(bytes, 12), field(bytes, 16)) == (Some(from.octets()), Some(to.octets()))
            }
            (Self::V6(bytes), IpAddr::V6(from), IpAddr::V6(to)) => {
                (field(bytes, 8), field(bytes, 24)) == (Some(from.octets()), Some(to.octets()))
            }
            _ => false,
        }
    }

    /// Returns whether a switch has marked them.
    #[inline(always)]
    pub fn is_congested(self) -> bool {
        let class = match self {
            Self::V4([_, second, ..]) => *second,
            Self::V6([_, second, ..]) => second >> 4,
        };
        class & ECN_MASK == CONGESTION_EXPERIENCED
    }

    /// Returns the IPv4 identification, or 0.
    #[inline(always)]
    pub fn id(self) -> u16 {
        match self {
            Self::V4(&[_, _, _, _, high, low, ..]) => u16::from_be_bytes([high, low]),
            Self::V6(_) => 0,
        }
    }

    /// Returns the start of a datagram receive, which ends with the IP header. A datagram that came
    /// in a batch needs that header made its own: by its `id`, and its UDP payload's `len`.
    pub fn grh(&self, len: usize, id: u16) -> Option<[u8; GRH_LEN]> {
        let bytes: &[u8] = match self {
            Self::V4(bytes) => *bytes,
            Self::V6(bytes) => *bytes,
        };
        let mut grh = [0; GRH_LEN];
        let header = grh.get_mut(GRH_LEN.checked_sub(bytes.len())?..)?;
        header.copy_from_slice(bytes);
        let udp_len = u16::try_from(len.checked_add(UDP_LEN)?).ok()?;
        if let Self::V6(_) = self {
            Writer(header.get_mut(4..)?).array(udp_len.to_be_bytes())?;
            return Some(grh);
        }
        let ip_len = u16::from(header.first()? & 0x0f).checked_mul(4)?;
        let mut to = Writer(header.get_mut(2..)?);
        to.array(udp_len.checked_add(ip_len)?.to_be_bytes())?;
        to.array(id.to_be_bytes())?;
        // The core tells IPv4 from IPv6 by a valid checksum.
        Writer(header.get_mut(10..)?).array([0; 2])?;
        let checksum = checksum(header);
        Writer(header.get_mut(10..)?).array(checksum.to_be_bytes())?;
        Some(grh)
    }
}

fn checksum(header: &[u8]) -> u16 {
    let words = (0..header.len())
        .step_by(2)
        .filter_map(|at| field(header, at));
    !words.map(u16::from_be_bytes).fold(0, |sum: u16, word| {
        let (sum, carry) = sum.overflowing_add(word);
        sum.wrapping_add(carry.into())
    })
}

#[inline]
fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
