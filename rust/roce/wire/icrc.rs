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
/// What a vector routine takes at a time.
const BLOCK: usize = 16;
/// The most transport bytes that join the other headers: any that a sent payload has before it.
const MOST_JOINED: usize = 2 * BLOCK;
const START_LEN: usize = LRH_LEN + IPV4_MAX_LEN + UDP_LEN + MOST_JOINED;
const MOST_PAYLOAD: usize = u16::MAX as usize - IPV4_MAX_LEN - UDP_LEN;

// The bits that count as ones, by byte offset.

/// DSCP and ECN, time to live, header checksum.
const IPV4_VARIANT: &[(usize, u8)] = &[(1, 0xff), (8, 0xff), (10, 0xff), (11, 0xff)];
/// Traffic class, flow label, hop limit.
const IPV6_VARIANT: &[(usize, u8)] = &[(0, 0x0f), (1, 0xff), (2, 0xff), (3, 0xff), (7, 0xff)];
/// The byte of the BTH with the congestion marks.
const BTH_MARKS: usize = 4;

/// The ICRCs of the packets that have one IP and UDP header.
///
/// Methods take a function that returns the reflected CRC-32 of two runs of bytes. It starts from
/// all ones, and does not invert the result.
pub struct Icrc {
    /// What the ICRC covers up to the end of the transport headers.
    start: [u8; START_LEN],
    /// The length of the IP and UDP headers.
    headers_len: u8,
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
        let mut icrc = Self {
            start: [0xff; START_LEN],
            headers_len: headers.len() as u8,
            is_ipv4,
        };
        let copy = icrc.start.get_mut(LRH_LEN..)?.get_mut(..headers.len())?;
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
        Some(icrc)
    }

    /// Gives the headers what segmentation does to each packet of a batch: the lengths for a UDP
    /// payload of `len` bytes, and the IPv4 identification `id`.
    #[inline(always)]
    pub fn set_packet(&mut self, len: usize, id: u16) -> Option<()> {
        let len = (len <= MOST_PAYLOAD).then_some(len as u16)?;
        let (udp_len, bth_at) = (len.wrapping_add(UDP_LEN as u16), self.bth_at());
        if self.is_ipv4 {
            set(
                &mut self.start,
                LRH_LEN + 2,
                len.wrapping_add(self.headers_len.into()),
            )?;
            set(&mut self.start, LRH_LEN + 4, id)?;
        } else {
            set(&mut self.start, LRH_LEN + 4, udp_len)?;
        }
        set(&mut self.start, bth_at.wrapping_sub(4), udp_len)
    }

    /// The limit changes nothing, but spares all checks of bounds.
    #[inline(always)]
    fn bth_at(&self) -> usize {
        (usize::from(self.headers_len).min(IPV4_MAX_LEN + UDP_LEN)).wrapping_add(LRH_LEN)
    }

    /// Returns the ICRC as it appears on the wire. `transport` runs from the BTH up to the ICRC.
    #[inline(always)]
    pub fn compute(
        &mut self,
        transport: &[u8],
        crc32: impl FnOnce(&[u8], &[u8]) -> u32,
    ) -> Option<[u8; ICRC_LEN]> {
        let Some(first) = transport.first_chunk::<MOST_JOINED>() else {
            return Some(Self::end(crc32(self.head(transport)?, &[])));
        };
        // The rest is whole blocks.
        let joined = (transport.len() % BLOCK).wrapping_add(BLOCK);
        let head_len = self.bth_at().wrapping_add(joined);
        let head = self.head(first)?.get(..head_len)?;
        Some(Self::end(crc32(head, transport.get(joined..)?)))
    }

    /// Takes a packet's BTH and any headers after it, and returns what the ICRC covers up to there.
    #[inline(always)]
    pub fn head(&mut self, headers: &[u8]) -> Option<&[u8]> {
        let bth_at = self.bth_at();
        let copy = self.start.get_mut(bth_at..)?.get_mut(..headers.len())?;
        // Two moves that may overlap cost less than a call.
        if let Some(first) = headers
            .first_chunk::<BLOCK>()
            .filter(|_| headers.len() <= MOST_JOINED)
        {
            *copy.first_chunk_mut()? = *first;
            *copy.last_chunk_mut()? = *headers.last_chunk::<BLOCK>()?;
        } else if headers.len() < BLOCK {
            *copy.first_chunk_mut()? = *headers.first_chunk::<BTH_LEN>()?;
            *copy.last_chunk_mut()? = *headers.last_chunk::<{ BLOCK - BTH_LEN }>()?;
        } else {
            return None;
        }
        *copy.get_mut(BTH_MARKS)? = 0xff;
        self.start.get(..bth_at.wrapping_add(headers.len()))
    }

    /// Makes the ICRC of a CRC that has reached it.
    #[inline]
    pub fn end(crc: u32) -> [u8; ICRC_LEN] {
        (!crc).to_le_bytes()
    }

    /// Returns whether a UDP payload ends with its ICRC.
    #[inline(always)]
    pub fn verify(&mut self, bytes: &[u8], crc32: impl FnOnce(&[u8], &[u8]) -> u32) -> bool {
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
fn set(header: &mut [u8], offset: usize, value: u16) -> Option<()> {
    *header.get_mut(offset..)?.first_chunk_mut()? = value.to_be_bytes();
    Some(())
}
