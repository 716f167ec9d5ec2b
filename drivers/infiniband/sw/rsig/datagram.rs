// SPDX-License-Identifier: GPL-2.0

//! The IP and UDP headers and the ICRC around a packet's transport bytes.
//!
//! The ICRC covers the IP header, so that is written here and not left to the network stack.

use core::net::IpAddr;
use rdma::{checksum::crc32_le, provider::AddressVector};
use roce::wire::{icrc, ICRC_LEN, UDP_PORT};

const IPV4_LEN: usize = 20;
const IPV6_LEN: usize = 40;
const UDP_LEN: usize = 8;
const PROTOCOL_UDP: u8 = 17;
const DONT_FRAGMENT: u16 = 0x4000;
/// These bits of the traffic class would ask switches for marks that nothing here heeds.
const ECN_MASK: u8 = 3;
const DEFAULT_HOP_LIMIT: u8 = 64;

/// The room for the IP header at the start of a datagram receive.
pub(crate) const GRH_LEN: usize = 40;

/// Returns the length of the IP and UDP headers of packets to `address`.
pub(crate) fn headers_len(address: &AddressVector) -> usize {
    UDP_LEN
        + match address.source {
            IpAddr::V4(_) => IPV4_LEN,
            IpAddr::V6(_) => IPV6_LEN,
        }
}

/// Fills in the headers of the whole packet `bytes`, but for the IPv4 checksum.
pub(crate) fn write_headers(bytes: &mut [u8], to: &AddressVector, source_port: u16) -> Option<()> {
    let total_len = u16::try_from(bytes.len()).ok()?;
    let udp_len = total_len.checked_sub((headers_len(to) - UDP_LEN) as u16)?;
    let hops = match to.hop_limit {
        0 => DEFAULT_HOP_LIMIT,
        hops => hops,
    };
    let class = to.traffic_class & !ECN_MASK;
    let udp = match (to.source, to.destination) {
        (IpAddr::V4(source), IpAddr::V4(destination)) => put(
            bytes,
            &[
                &[0x45, class],
                &total_len.to_be_bytes(),
                // A packet that is never fragmented needs no identification (RFC 6864).
                &[0, 0],
                &DONT_FRAGMENT.to_be_bytes(),
                &[hops, PROTOCOL_UDP, 0, 0],
                &source.octets(),
                &destination.octets(),
            ],
        ),
        (IpAddr::V6(source), IpAddr::V6(destination)) => {
            let flow = (u32::from(class) << 20) | (to.flow_label & 0xf_ffff);
            put(
                bytes,
                &[
                    &((6 << 28) | flow).to_be_bytes(),
                    &udp_len.to_be_bytes(),
                    &[PROTOCOL_UDP, hops],
                    &source.octets(),
                    &destination.octets(),
                ],
            )
        }
        _ => None,
    }?;
    // RoCEv2 leaves the UDP checksum zero.
    let [source, destination, len] = [source_port, UDP_PORT, udp_len].map(u16::to_be_bytes);
    put(udp, &[&source, &destination, &len, &[0, 0]]).map(|_| ())
}

/// Writes `fields` one after another, and returns the bytes after them.
fn put<'a>(bytes: &'a mut [u8], fields: &[&[u8]]) -> Option<&'a mut [u8]> {
    fields.iter().try_fold(bytes, |bytes, field| {
        let (place, rest) = bytes.split_at_mut_checked(field.len())?;
        place.copy_from_slice(field);
        Some(rest)
    })
}

/// Fills in the ICRC of the whole packet `bytes`.
pub(crate) fn write_icrc(bytes: &mut [u8]) -> Option<()> {
    let (covered, trailer) = bytes.split_last_chunk_mut::<ICRC_LEN>()?;
    *trailer = icrc(covered, crc32_le)?;
    Some(())
}

/// Returns whether the whole packet `bytes` ends with its ICRC.
pub(crate) fn has_valid_icrc(bytes: &[u8]) -> bool {
    bytes
        .split_last_chunk::<ICRC_LEN>()
        .is_some_and(|(covered, trailer)| icrc(covered, crc32_le) == Some(*trailer))
}

/// A received packet.
pub(crate) struct Datagram<'a> {
    pub(crate) source: IpAddr,
    pub(crate) destination: IpAddr,
    /// The IP header, without options.
    ip_header: &'a [u8],
    pub(crate) packet: roce::wire::Packet<'a>,
}

impl<'a> Datagram<'a> {
    /// Parses a whole packet, whose IP and UDP lengths the network stack has checked.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let first = *bytes.first()?;
        let (source, destination, fixed_len, ip_len) = match first >> 4 {
            4 => {
                let ip_len = usize::from(first & 0xf) * 4;
                (
                    field::<4>(bytes, 12)?.into(),
                    field::<4>(bytes, 16)?.into(),
                    IPV4_LEN,
                    ip_len,
                )
            }
            6 if field(bytes, 6)? == [PROTOCOL_UDP] => (
                field::<16>(bytes, 8)?.into(),
                field::<16>(bytes, 24)?.into(),
                IPV6_LEN,
                IPV6_LEN,
            ),
            _ => return None,
        };
        let transport = bytes.get(ip_len + UDP_LEN..bytes.len().checked_sub(ICRC_LEN)?)?;
        Some(Self {
            source,
            destination,
            ip_header: bytes.get(..fixed_len)?,
            packet: roce::wire::Packet::parse(transport).ok()?,
        })
    }

    /// Returns the start of a datagram receive, which ends with the IP header.
    pub(crate) fn grh(&self) -> [u8; GRH_LEN] {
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
