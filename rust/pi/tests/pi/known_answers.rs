// SPDX-License-Identifier: GPL-2.0

//! Guards against fixed values, and against ISA-L.

use crate::{
    harness::{between, cut, noise, t10, type1, units, Region},
    reference::{self, crc16, Image},
};
use pi::{Format, Protection};

#[link(name = "isal")]
extern "C" {
    fn crc16_t10dif(crc: u16, bytes: *const u8, len: u64) -> u16;
    fn crc32_gzip_refl(crc: u32, bytes: *const u8, len: u64) -> u32;
    fn crc32_iscsi(bytes: *const u8, len: i32, crc: u32) -> u32;
    fn crc64_rocksoft_refl(crc: u64, bytes: *const u8, len: u64) -> u64;
}

/// The guard that each path puts on the wire for `block`, sent in packets of `packet_size`.
fn sent_guard(block: &[u8], format: Format, invert_seed: bool, packet_size: usize) -> u64 {
    let wire = Protection {
        invert_seed,
        ..type1(format, block.len() as u32)
    };
    let guards = units().into_iter().map(|unit| {
        let mut region = Region::flat(&between(None, Some(wire)), &Image::protect(None, block));
        region.unit = unit;
        let packets = cut(region.all(), &[packet_size]).into_iter();
        let stream: Vec<_> = packets.flat_map(|p| region.send(p, false).0).collect();
        assert_eq!(stream[..block.len()], *block);
        let guard = &stream[block.len()..][..usize::from(format.guard_bits()) / 8];
        guard
            .iter()
            .fold(0, |value, &byte| (value << 8) | u64::from(byte))
    });
    let guards: Vec<_> = guards.collect();
    assert!(
        guards.iter().all(|&guard| guard == guards[0]),
        "{guards:x?}"
    );
    guards[0]
}

fn up(len: usize) -> Vec<u8> {
    (0..len).map(|i| i as u8).collect()
}

fn down(len: usize) -> Vec<u8> {
    up(len).iter().map(|byte| !byte).collect()
}

const PACKET_SIZES: [usize; 6] = [1, 3, 8, 13, 1024, 8192];

#[test]
fn the_reference_crcs_have_the_published_check_values() {
    assert_eq!(crc16(0, b"123456789"), 0xd0db);
    for (format, value) in [
        (Format::Crc32, 0xcbf4_3926),
        (Format::Crc32c, 0xe306_9283),
        (Format::Crc64, 0xae8b_1486_0a79_9888),
    ] {
        assert_eq!(
            reference::guard(&Protection { format, ..t10(512) }, b"123456789"),
            value
        );
    }
}

#[test]
fn guards_of_known_blocks() {
    for (block, crc, seeded_crc, ip) in [
        (vec![0xff; 512], 0xe6a1, 0x941a, 0x0000),
        (up(512), 0x4f10, 0x3dab, 0x7f80),
        (vec![0; 4096], 0x0000, 0xe7e2, 0xffff),
        (up(4096), 0x8f6d, 0x688f, 0xfc03),
        (down(4096), 0x0430, 0xe3d2, 0x03fc),
    ] {
        for size in PACKET_SIZES {
            assert_eq!(sent_guard(&block, Format::T10Crc, false, size), crc);
            assert_eq!(sent_guard(&block, Format::T10Crc, true, size), seeded_crc);
            assert_eq!(sent_guard(&block, Format::T10Checksum, false, size), ip);
        }
    }
}

#[test]
fn the_checksum_seed_starts_the_sum() {
    assert_eq!(sent_guard(&[0; 512], Format::T10Checksum, true, 99), 0);
}

/// The test cases for the 32-bit and 64-bit CRCs in NVMe's NVM Command Set Specification.
#[test]
fn the_nvme_specifications_blocks() {
    for (block, crc32c, crc64) in [
        (vec![0; 4096], 0x98f9_4189, 0x6482_d367_eb22_b64e),
        (vec![0xff; 4096], 0x25c1_fe13, 0xc0dd_ba73_02ec_a3ac),
        (up(4096), 0x9c71_fe32, 0x3e72_9f5f_6750_449c),
        (down(4096), 0x2149_41a8, 0x9a2d_f64b_8e9e_517e),
    ] {
        for size in PACKET_SIZES {
            assert_eq!(sent_guard(&block, Format::Nvme32, false, size), crc32c);
            assert_eq!(sent_guard(&block, Format::Nvme64, false, size), crc64);
        }
    }
}

#[test]
fn isal_agrees_for_each_block_size_and_seed() {
    for len in pi::Caps::BLOCK_SIZES {
        let block = noise(len.into(), len as usize);
        let start = block.as_ptr();
        for (invert_seed, seed) in [(false, 0), (true, u64::MAX)] {
            // SAFETY: The block has this length.
            let theirs = unsafe {
                [
                    crc16_t10dif(seed as u16, start, len.into()).into(),
                    crc32_gzip_refl(seed as u32, start, len.into()).into(),
                    (!crc32_iscsi(start, len as i32, !seed as u32)).into(),
                    crc64_rocksoft_refl(seed, start, len.into()),
                ]
            };
            let formats = [Format::T10Crc, Format::Crc32, Format::Crc32c, Format::Crc64];
            for size in [13, 1024, 8192] {
                assert_eq!(
                    formats.map(|format| sent_guard(&block, format, invert_seed, size)),
                    theirs
                );
            }
        }
    }
}

#[test]
fn the_xor_is_of_big_endian_words() {
    let mut block = [0; 512];
    (block[0], block[3], block[510], block[511]) = (0x12, 0x34, 0x01, 0x80);
    for size in PACKET_SIZES {
        assert_eq!(sent_guard(&block, Format::T10Xor, false, size), 0x13b4);
        assert_eq!(sent_guard(&block, Format::T10Xor, true, size), 0xec4b);
    }
}
