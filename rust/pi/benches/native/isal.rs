// SPDX-License-Identifier: GPL-2.0

//! Intel's ISA-L.

#[link(name = "isal")]
extern "C" {
    fn crc16_t10dif(crc: u16, bytes: *const u8, len: u64) -> u16;
    fn crc16_t10dif_02(crc: u16, bytes: *const u8, len: u64) -> u16;
    fn crc32_gzip_refl(crc: u32, bytes: *const u8, len: u64) -> u32;
    fn crc32_iscsi(bytes: *const u8, len: i32, crc: u32) -> u32;
    fn crc64_rocksoft_refl(crc: u64, bytes: *const u8, len: u64) -> u64;
    fn crc32_gzip_refl_by8_02(crc: u32, bytes: *const u8, len: u64) -> u32;
    fn crc32_iscsi_01(bytes: *const u8, len: i32, crc: u32) -> u32;
    fn crc64_rocksoft_refl_by8(crc: u64, bytes: *const u8, len: u64) -> u64;
    fn crc16_t10dif_copy(crc: u16, dst: *mut u8, src: *const u8, len: u64) -> u16;
}

/// The best routines for this CPU.
#[derive(Clone, Copy)]
pub(crate) struct Crc;

impl pi::Crcs for Crc {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        // SAFETY: The pointer and length come from one slice.
        unsafe { crc16_t10dif(crc, bytes.as_ptr(), bytes.len() as u64) }
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        // SAFETY: The pointer and length come from one slice.
        !unsafe { crc32_gzip_refl(!crc, bytes.as_ptr(), bytes.len() as u64) }
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        // SAFETY: The pointer and length come from one slice.
        unsafe { crc32_iscsi(bytes.as_ptr(), bytes.len() as i32, crc) }
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        // SAFETY: The pointer and length come from one slice.
        !unsafe { crc64_rocksoft_refl(!crc, bytes.as_ptr(), bytes.len() as u64) }
    }
}

/// The routines that it picks for a CPU without VPCLMULQDQ.
#[derive(Clone, Copy)]
pub(crate) struct NarrowCrc;

impl pi::Crcs for NarrowCrc {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        assert_narrow_features();
        // SAFETY: The CPU has the features, and the pointer and length come from one slice.
        unsafe { crc16_t10dif_02(crc, bytes.as_ptr(), bytes.len() as u64) }
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        assert_narrow_features();
        // SAFETY: The CPU has the features, and the pointer and length come from one slice.
        !unsafe { crc32_gzip_refl_by8_02(!crc, bytes.as_ptr(), bytes.len() as u64) }
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        assert_narrow_features();
        // SAFETY: The CPU has the features, and the pointer and length come from one slice.
        unsafe { crc32_iscsi_01(bytes.as_ptr(), bytes.len() as i32, crc) }
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        assert_narrow_features();
        // SAFETY: The CPU has the features, and the pointer and length come from one slice.
        !unsafe { crc64_rocksoft_refl_by8(!crc, bytes.as_ptr(), bytes.len() as u64) }
    }
}

pub(crate) fn copy_with_crc(crc: u16, dst: &mut [u8], src: &[u8]) -> u16 {
    assert_eq!(dst.len(), src.len());
    // SAFETY: Both slices have this length.
    unsafe { crc16_t10dif_copy(crc, dst.as_mut_ptr(), src.as_ptr(), src.len() as u64) }
}

#[inline]
fn assert_narrow_features() {
    assert!(is_x86_feature_detected!("avx") && is_x86_feature_detected!("pclmulqdq"));
}
