// SPDX-License-Identifier: GPL-2.0

//! The vector CRC-32, against one that goes bit by bit.

use crate::harness::{noise, units};
use pi::vector::{Span, Unit};

fn bitwise(crc: u32, data: &[u8]) -> u32 {
    let bit = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    data.iter()
        .fold(crc, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit))
}

fn unit() -> Unit<'static> {
    let mut units = units().into_iter().flatten();
    units.next().expect("this CPU can run no vector path")
}

#[test]
fn the_reference_gives_the_published_check_value() {
    assert_eq!(!bitwise(!0, b"123456789"), 0xcbf4_3926);
}

#[test]
fn any_length_and_alignment_is_summed() {
    for data in [noise(1, 4200), vec![0xff; 4200]] {
        for len in (0..400).chain([1024, 1040, 4096, 4100, 4128]) {
            for (start, seed) in [(0, 0), (3, !0), (20, 0x1234_5678)] {
                let bytes = &data[start..][..len];
                let (crc, rest) = unit().crc32(seed, bytes);
                assert_eq!(rest.len(), if len < 16 { len } else { len % 4 });
                assert_eq!(bitwise(crc, rest), bitwise(seed, bytes), "{len}");
            }
        }
    }
}

#[test]
fn a_copy_continues_any_crc_and_touches_only_its_bytes() {
    let mut source = noise(2, 4200);
    for len in [64, 128, 192, 256, 320, 1024, 4096] {
        for (start, seed) in [(0, 0), (5, !0), (44, 0x1234_5678)] {
            let mut room = vec![0xee; start + len + 64];
            let span = Span::from(&mut source[start + 1..][..len]);
            let crc = unit().copy_crc32(seed, &mut room[start..][..len], &span);

            let bytes = &source[start + 1..][..len];
            assert_eq!(room, [&vec![0xee; start], bytes, &[0xee; 64]].concat());
            assert_eq!(crc, Some(bitwise(seed, bytes)));
        }
    }
}

#[test]
fn a_copy_refuses_other_lengths_and_a_short_source() {
    let mut source = noise(3, 8192);
    for (len, available) in [(0, 8), (48, 48), (80, 80), (512, 511)] {
        let mut room = vec![0xee; len];
        let span = Span::from(&mut source[..available]);
        assert!(unit().copy_crc32(0, &mut room, &span).is_none());
        assert_eq!(room, vec![0xee; len]);
    }
}
