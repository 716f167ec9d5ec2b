// SPDX-License-Identifier: GPL-2.0

//! The kernel's CRC library.

use crate::bindings;

/// Continues a little-endian CRC-32, with no inversion before or after.
#[inline]
pub fn crc32_le(crc: u32, bytes: &[u8]) -> u32 {
    // SAFETY: The pointer and length come from one slice, which is only read.
    unsafe { bindings::crc32_le(crc, bytes.as_ptr().cast(), bytes.len()) }
}

/// Continues a T10-DIF CRC-16.
pub fn crc_t10dif(crc: u16, bytes: &[u8]) -> u16 {
    // SAFETY: The pointer and length come from one slice, which is only read.
    unsafe { bindings::crc_t10dif_update(crc, bytes.as_ptr(), bytes.len()) }
}

/// Continues a CRC-32C, with no inversion before or after.
#[inline]
pub fn crc32c(crc: u32, bytes: &[u8]) -> u32 {
    // SAFETY: The pointer and length come from one slice, which is only read.
    unsafe { bindings::crc32c(crc, bytes.as_ptr().cast(), bytes.len()) }
}

/// Continues NVMe's CRC-64, with an inversion before and after. A new one starts from 0.
#[inline]
pub fn crc64_nvme(crc: u64, bytes: &[u8]) -> u64 {
    // SAFETY: The pointer and length come from one slice, which is only read.
    unsafe { bindings::crc64_nvme(crc, bytes.as_ptr().cast(), bytes.len()) }
}
