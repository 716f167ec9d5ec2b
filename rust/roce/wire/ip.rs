// SPDX-License-Identifier: GPL-2.0

//! The IP and UDP headers around a packet's transport bytes.
//!
//! The ICRC covers the IP header, so that is written here and not left to the network stack.

use super::bytes::Writer;
use super::icrc::{ICRC_LEN, IPV4_MIN_LEN, IPV6_LEN, UDP_LEN};
use super::packet::Packet;
use core::net::IpAddr;

/// The UDP destination port of RoCEv2.
pub const UDP_PORT: u16 = 4791;

/// The room for the IP header at the start of a datagram receive.
pub const GRH_LEN: usize = 40;

const PROTOCOL_UDP: u8 = 17;
const DONT_FRAGMENT: u16 = 0x4000;
/// These bits of the traffic class would ask switches for marks that nothing here heeds.
const ECN_MASK: u8 = 3;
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
    /// The IPv6 flow label.
    pub flow_label: u32,
    /// The TTL or hop limit, or 0 for the usual one.
    pub hop_limit: u8,
}

impl Envelope {
    /// Returns the length of the IP and UDP headers.
    #[inline]
    pub fn headers_len(&self) -> usize {
        match self.source {
            IpAddr::V4(_) => IPV4_MIN_LEN + UDP_LEN,
            IpAddr::V6(_) => IPV6_LEN + UDP_LEN,
        }
    }

    /// Fills in the headers of the whole IP packet `bytes`, but for the IPv4 checksum.
    #[inline]
    pub fn write(&self, bytes: &mut [u8]) -> Option<()> {
        let total_len = u16::try_from(bytes.len()).ok()?;
        let ip_len = self.headers_len().checked_sub(UDP_LEN)?;
        let udp_len = total_len.checked_sub(ip_len as u16)?;
        let hops = match self.hop_limit {
            0 => DEFAULT_HOP_LIMIT,
            hops => hops,
        };
        let class = self.traffic_class & !ECN_MASK;
        let mut to = Writer(bytes);
        match (self.source, self.destination) {
            (IpAddr::V4(source), IpAddr::V4(destination)) => {
                to.array([0x45, class])?;
                to.array(total_len.to_be_bytes())?;
                // A packet that is never fragmented needs no identification (RFC 6864).
                to.u32(DONT_FRAGMENT.into())?;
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
        let udp = [self.source_port, UDP_PORT, udp_len, 0];
        udp.into_iter()
            .try_for_each(|word| to.array(word.to_be_bytes()))
    }
}

/// A received packet.
pub struct IpPacket<'a> {
    /// The peer's address.
    pub source: IpAddr,
    /// The local address.
    pub destination: IpAddr,
    /// What follows the UDP header.
    pub transport: Packet<'a>,
    /// The IP header, without options.
    ip_header: &'a [u8],
}

impl<'a> IpPacket<'a> {
    /// Parses a whole packet, whose IP and UDP lengths the network stack has checked.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let first = *bytes.first()?;
        let (source, destination, fixed_len, ip_len) = match first >> 4 {
            4 => (
                field::<4>(bytes, 12)?.into(),
                field::<4>(bytes, 16)?.into(),
                IPV4_MIN_LEN,
                usize::from(first & 0xf).checked_mul(4)?,
            ),
            6 if field(bytes, 6)? == [PROTOCOL_UDP] => (
                field::<16>(bytes, 8)?.into(),
                field::<16>(bytes, 24)?.into(),
                IPV6_LEN,
                IPV6_LEN,
            ),
            _ => return None,
        };
        let (start, end) = (
            ip_len.checked_add(UDP_LEN)?,
            bytes.len().checked_sub(ICRC_LEN)?,
        );
        Some(Self {
            source,
            destination,
            transport: Packet::parse(bytes.get(start..end)?).ok()?,
            ip_header: bytes.get(..fixed_len)?,
        })
    }

    /// Returns the start of a datagram receive, which ends with the IP header.
    pub fn grh(&self) -> [u8; GRH_LEN] {
        let mut grh = [0; GRH_LEN];
        for (to, from) in grh.iter_mut().rev().zip(self.ip_header.iter().rev()) {
            *to = *from;
        }
        grh
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
