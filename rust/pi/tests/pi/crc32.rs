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
fn any_lengths_and_alignment_are_summed() {
    for data in [noise(1, 4300), vec![0xff; 4300]] {
        for len in (0..800).step_by(16).chain([1024, 1040, 4080, 4096, 4128]) {
            for head_len in (16..=108).step_by(4) {
                for (start, seed) in [(0, 0), (3, !0), (20, 0x1234_5678)] {
                    let (head, body) = (&data[start..][..head_len], &data[start + 111..][..len]);
                    let expected = bitwise(bitwise(seed, head), body);
                    assert_eq!(unit().crc32(seed, head, body), Some(expected));
                }
            }
        }
    }
}

#[test]
fn other_lengths_are_refused() {
    for (head_len, len) in [(0, 16), (12, 16), (18, 16), (16, 4), (16, 24)] {
        assert_eq!(unit().crc32(0, &noise(1, head_len), &noise(2, len)), None);
    }
}

#[test]
fn a_copy_continues_any_crc_and_touches_only_its_bytes() {
    let mut source = noise(2, 4200);
    for len in (64..800).step_by(64).chain([1024, 4096]) {
        for (start, seed, head_len) in [(0, 0, 16), (5, !0, 48), (44, 0x1234_5678, 68)] {
            let (mut room, head) = (vec![0xee; start + len + 64], noise(3, head_len));
            let span = Span::from(&mut source[start + 1..][..len]);
            let crc = unit().copy_crc32(seed, &head, &mut room[start..][..len], &span);

            let bytes = &source[start + 1..][..len];
            assert_eq!(room, [&vec![0xee; start], bytes, &[0xee; 64]].concat());
            assert_eq!(crc, Some(bitwise(bitwise(seed, &head), bytes)));
        }
    }
}

#[test]
fn a_copy_refuses_other_lengths_and_a_short_source() {
    let mut source = noise(3, 8192);
    let cases = [
        (16, 0, 8),
        (16, 48, 48),
        (16, 80, 80),
        (16, 512, 511),
        (12, 64, 64),
        (18, 64, 64),
    ];
    for (head_len, len, available) in cases {
        let (mut room, head) = (vec![0xee; len], noise(4, head_len));
        let span = Span::from(&mut source[..available]);
        assert!(unit().copy_crc32(0, &head, &mut room, &span).is_none());
        assert_eq!(room, vec![0xee; len]);
    }
}
