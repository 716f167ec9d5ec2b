// SPDX-License-Identifier: GPL-2.0

//! The invariant CRC: a CRC-32 over everything that routers leave alone.

use super::packet::BTH_LEN;

/// The length of the invariant CRC.
pub const ICRC_LEN: usize = 4;

/// RoCE has no local route header, and counts eight bytes of ones in its place.
const LRH_LEN: usize = 8;
pub(super) const IPV4_MIN_LEN: usize = 20;
const IPV4_MAX_LEN: usize = 60;
pub(super) const IPV6_LEN: usize = 40;
pub(super) const UDP_LEN: usize = 8;
/// The most transport bytes that join the other headers: any that a sent payload has before it, or
/// all of a packet that is no longer. That spares a short one a second call.
const MOST_JOINED: usize = BTH_LEN + 20;
/// Where the UDP header is in [`Icrc::start`]. The IP header ends there, whatever its length.
const UDP_AT: usize = LRH_LEN + IPV4_MAX_LEN;
const BTH_AT: usize = UDP_AT + UDP_LEN;
const START_LEN: usize = BTH_AT + MOST_JOINED;

// The bits that count as ones, by byte offset.

/// DSCP and ECN, time to live, header checksum.
const IPV4_VARIANT: &[(usize, u8)] = &[(1, 0xff), (8, 0xff), (10, 0xff), (11, 0xff)];
/// Traffic class, flow label, hop limit.
const IPV6_VARIANT: &[(usize, u8)] = &[(0, 0x0f), (1, 0xff), (2, 0xff), (3, 0xff), (7, 0xff)];
/// The byte of the BTH with the congestion marks.
const BTH_MARKS: usize = 4;

/// The ICRCs of the packets that have one IP and UDP header.
///
/// Each method takes a function that updates a reflected CRC-32 without inverting it before or
/// after, as the kernel's `crc32_le` does.
pub struct Icrc {
    /// What the ICRC covers up to the end of the BTH, or of the later headers, which is `end`.
    start: [u8; START_LEN],
    end: usize,
    ip_len: u8,
    is_ipv4: bool,
}

impl Icrc {
    /// Takes exactly an IP and a UDP header. IPv4 may have options; IPv6 may have no extension
    /// headers.
    #[inline(always)]
    pub fn new(headers: &[u8]) -> Option<Self> {
        let first = *headers.first()?;
        let (ip_len, is_ipv4) = match first {
            0x45..=0x4f => ((first & 0x0f).wrapping_mul(4), true),
            0x60..=0x6f => (IPV6_LEN as u8, false),
            _ => return None,
        };
        if headers.len().checked_sub(UDP_LEN)? != ip_len.into() {
            return None;
        }
        let mut start = [0xff; START_LEN];
        let copy = start.get_mut(UDP_AT.checked_sub(ip_len.into())?..BTH_AT)?;
        match (
            copy.first_chunk_mut(),
            <&[u8; IPV4_MIN_LEN + UDP_LEN]>::try_from(headers),
        ) {
            // The usual length needs no call.
            (Some(copy), Ok(headers)) => *copy = *headers,
            _ => copy.copy_from_slice(headers),
        }
        match is_ipv4 {
            true => set_bits(copy, IPV4_VARIANT),
            false => set_bits(copy, IPV6_VARIANT),
        }?;
        // The UDP checksum.
        *copy.last_chunk_mut()? = [0xff; 2];
        Some(Self {
            start,
            end: 0,
            ip_len,
            is_ipv4,
        })
    }

    /// Gives the headers what segmentation does to each packet of a batch: the lengths for a UDP
    /// payload of `len` bytes, and the IPv4 identification `id`.
    #[inline(always)]
    pub fn set_packet(&mut self, len: usize, id: u16) -> Option<()> {
        let udp_len = u16::try_from(len.checked_add(UDP_LEN)?).ok()?;
        if self.is_ipv4 {
            let total_len = udp_len.checked_add(self.ip_len.into())?;
            let ([a, b], [c, d]) = (total_len.to_be_bytes(), id.to_be_bytes());
            let at = const { UDP_AT + 2 }.checked_sub(self.ip_len.into())?;
            set(&mut self.start, at, [a, b, c, d])?;
        } else {
            set(
                &mut self.start,
                UDP_AT - IPV6_LEN + 4,
                udp_len.to_be_bytes(),
            )?;
        }
        set(&mut self.start, UDP_AT + 4, udp_len.to_be_bytes())
    }

    /// Returns the ICRC as it appears on the wire. `transport` runs from the BTH up to the ICRC.
    #[inline(always)]
    pub fn compute(
        &mut self,
        transport: &[u8],
        mut crc32: impl FnMut(u32, &[u8]) -> u32,
    ) -> Option<[u8; ICRC_LEN]> {
        if transport.len() <= MOST_JOINED {
            self.set_transport_headers(transport)?;
            return self.begin(crc32).map(Self::end);
        }
        let (bth, rest) = transport.split_at_checked(BTH_LEN)?;
        self.set_transport_headers(bth)?;
        let crc = self.begin(&mut crc32)?;
        Some(Self::end(crc32(crc, rest)))
    }

    /// Takes a packet's BTH, and any headers after it, for [`Self::begin`].
    #[inline(always)]
    pub fn set_transport_headers(&mut self, headers: &[u8]) -> Option<()> {
        let (bth, extensions) = headers.split_first_chunk::<BTH_LEN>()?;
        let (copy, rest) = (self.start.get_mut(BTH_AT..)?).split_first_chunk_mut::<BTH_LEN>()?;
        *copy = *bth;
        copy[BTH_MARKS] = 0xff;
        if !extensions.is_empty() {
            rest.get_mut(..extensions.len())?
                .copy_from_slice(extensions);
        }
        self.end = BTH_AT.checked_add(headers.len())?;
        Some(())
    }

    /// Returns the CRC up to the end of the transport headers.
    #[inline(always)]
    pub fn begin(&self, mut crc32: impl FnMut(u32, &[u8]) -> u32) -> Option<u32> {
        let first = IPV4_MAX_LEN.checked_sub(self.ip_len.into())?;
        Some(crc32(!0, self.start.get(first..self.end)?))
    }

    /// Makes the ICRC of a CRC that has reached it.
    #[inline]
    pub fn end(crc: u32) -> [u8; ICRC_LEN] {
        (!crc).to_le_bytes()
    }

    /// Returns whether a UDP payload ends with its ICRC.
    #[inline]
    pub fn verify(&mut self, bytes: &[u8], crc32: impl FnMut(u32, &[u8]) -> u32) -> bool {
        let parts = bytes.split_last_chunk();
        parts.is_some_and(|(transport, trailer)| self.compute(transport, crc32) == Some(*trailer))
    }
}

#[inline]
fn set_bits(header: &mut [u8], bits: &[(usize, u8)]) -> Option<()> {
    for &(offset, mask) in bits {
        *header.get_mut(offset)? |= mask;
    }
    Some(())
}

#[inline(always)]
fn set<const N: usize>(header: &mut [u8], offset: usize, bytes: [u8; N]) -> Option<()> {
    *header.get_mut(offset..)?.first_chunk_mut()? = bytes;
    Some(())
}
