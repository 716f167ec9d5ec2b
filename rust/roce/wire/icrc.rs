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

// The bits that count as ones, by byte offset.

/// DSCP and ECN, time to live, header checksum.
const IPV4_VARIANT: &[(usize, u8)] = &[(1, 0xff), (8, 0xff), (10, 0xff), (11, 0xff)];
/// Traffic class, flow label, hop limit.
const IPV6_VARIANT: &[(usize, u8)] = &[(0, 0x0f), (1, 0xff), (2, 0xff), (3, 0xff), (7, 0xff)];
/// The UDP checksum, and the BTH byte with the congestion marks.
const UDP_BTH_VARIANT: &[(usize, u8)] = &[(6, 0xff), (7, 0xff), (UDP_LEN + 4, 0xff)];

/// Computes the ICRC as it appears on the wire.
///
/// `datagram` runs from the IP header up to, but without, the ICRC. Its length fields must already
/// count the ICRC. IPv4 may have options; IPv6 may have no extension headers. `crc32` updates a
/// reflected CRC-32 without inverting it before or after, as the kernel's `crc32_le` does.
///
/// Returns `None` if `datagram` is not IP, or ends before the end of the BTH.
pub fn icrc(datagram: &[u8], mut crc32: impl FnMut(u32, &[u8]) -> u32) -> Option<[u8; ICRC_LEN]> {
    let first = *datagram.first()?;
    let (ip_len, ip_variant) = match first >> 4 {
        4 => (usize::from(first & 0x0f).checked_mul(4)?, IPV4_VARIANT),
        6 => (IPV6_LEN, IPV6_VARIANT),
        _ => return None,
    };
    if ip_len < IPV4_MIN_LEN {
        return None;
    }
    let (headers, rest) = datagram.split_at_checked(ip_len.checked_add(UDP_LEN + BTH_LEN)?)?;

    let mut buffer = [0xff; LRH_LEN + IPV4_MAX_LEN + UDP_LEN + BTH_LEN];
    let masked = buffer.get_mut(..headers.len().checked_add(LRH_LEN)?)?;
    let copy = masked.get_mut(LRH_LEN..)?;
    copy.copy_from_slice(headers);
    set_bits(copy, ip_variant)?;
    set_bits(copy.get_mut(ip_len..)?, UDP_BTH_VARIANT)?;

    let crc = crc32(!0, masked);
    Some((!crc32(crc, rest)).to_le_bytes())
}

/// Fills in the ICRC that ends the whole IP packet `bytes`. `crc32` is as for [`icrc`].
pub fn write_icrc(bytes: &mut [u8], crc32: impl FnMut(u32, &[u8]) -> u32) -> Option<()> {
    let (covered, trailer) = bytes.split_last_chunk_mut()?;
    *trailer = icrc(covered, crc32)?;
    Some(())
}

/// Returns whether the whole IP packet `bytes` ends with its ICRC. `crc32` is as for [`icrc`].
pub fn has_valid_icrc(bytes: &[u8], crc32: impl FnMut(u32, &[u8]) -> u32) -> bool {
    bytes
        .split_last_chunk()
        .is_some_and(|(covered, trailer)| icrc(covered, crc32) == Some(*trailer))
}

fn set_bits(header: &mut [u8], bits: &[(usize, u8)]) -> Option<()> {
    for &(offset, mask) in bits {
        *header.get_mut(offset)? |= mask;
    }
    Some(())
}
