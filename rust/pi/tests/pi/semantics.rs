// SPDX-License-Identifier: GPL-2.0

//! The rules for tuples, pinned to literal values in case the reference shares a mistake.

use crate::{
    harness::{t10, Region},
    reference::Image,
    t10_form::{attrs, dif},
};
use pi::{Attrs, BadBlock, Dif, Field, GuardType, Outcome};

/// The tuple of a first block of 0xff bytes, under `dif(512)`.
const GOOD: [u8; 8] = [0xe6, 0xa1, 0x12, 0x34, 0, 0, 0, 100];

/// Sends one 512-byte block of 0xff per tuple.
fn send(attrs: Attrs, tuples: &[[u8; 8]]) -> (Vec<u8>, Outcome) {
    let image = Image {
        payload: vec![0xff; 512 * tuples.len()],
        metas: tuples.iter().map(Vec::from).collect(),
    };
    let mut region = Region::flat(&(&attrs).try_into().unwrap(), &image);
    region.send(region.all(), false)
}

fn check(mem: Dif, check_mask: u8, tuple: [u8; 8]) -> Outcome {
    let attrs = Attrs {
        mem: Some(mem),
        wire: None,
        check_mask,
    };
    send(attrs, &[tuple]).1
}

#[test]
fn each_mask_bit_covers_one_tuple_byte() {
    use Field::{AppTag, Guard, RefTag};

    let kinds = [Guard, Guard, AppTag, AppTag, RefTag, RefTag, RefTag, RefTag];
    for (byte, kind) in kinds.into_iter().enumerate() {
        let mut tuple = GOOD;
        tuple[byte] ^= 0x10;
        for mask in 0..=u8::MAX {
            let outcome = check(dif(512), mask, tuple);
            let expected = (mask & (0x80 >> byte) != 0).then_some(kind);
            assert_eq!(outcome.first_error.map(|error| error.field), expected);
            assert_eq!(outcome.checked, u64::from(mask != 0));
        }
    }
}

#[test]
fn the_app_tag_mask_selects_bits() {
    let mem = Dif {
        apptag_check_mask: 0x0180,
        ..dif(512)
    };
    for bit in 0..16 {
        let mut tuple = GOOD;
        tuple[2..4].copy_from_slice(&(0x1234u16 ^ (1 << bit)).to_be_bytes());
        let errors = check(mem, Attrs::CHECK_APP_TAG, tuple).app_tag_errors;
        assert_eq!(errors, u64::from(bit == 7 || bit == 8));
    }
}

#[test]
fn a_block_reports_guard_then_app_tag_then_ref_tag() {
    let tuple = [0xaa, 0xbb, 0xcc, 0xdd, 1, 2, 3, 4];
    for (mask, kind, expected, actual) in [
        (0xff, Field::Guard, 0xe6a1, 0xaabb),
        (0x3f, Field::AppTag, 0x1234, 0xccdd),
        (0x01, Field::RefTag, 101, 0x0102_0304),
    ] {
        let attrs = Attrs {
            check_mask: mask,
            ..attrs(Some(dif(512)), None)
        };
        let (_, outcome) = send(attrs, &[GOOD, tuple, tuple]);
        let error = BadBlock {
            field: kind,
            expected,
            actual,
            offset: 520,
        };
        assert_eq!(outcome.first_error, Some(error));
        let errors = outcome.guard_errors + outcome.app_tag_errors + outcome.ref_tag_errors;
        assert_eq!((outcome.checked, errors), (3, 2));
    }
}

#[test]
fn escapes() {
    let app_ones = [0, 0, 0xff, 0xff, 0, 0, 0, 0];
    let ref_ones = [0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff];
    let both_ones = [0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff];
    for (app_escape, ref_escape, checked) in [
        (false, false, [1, 1, 1]),
        (false, true, [1, 1, 1]),
        (true, false, [0, 1, 0]),
        (true, true, [1, 1, 0]),
    ] {
        let mem = Dif {
            app_escape,
            ref_escape,
            ..dif(512)
        };
        let outcomes = [app_ones, ref_ones, both_ones].map(|tuple| check(mem, 0xff, tuple));
        assert_eq!(outcomes.map(|outcome| outcome.checked), checked);
        assert_eq!(outcomes.map(|outcome| outcome.guard_errors), checked);
    }
}

#[test]
fn the_ref_tag_wraps_or_stays() {
    for (ref_remap, second) in [(true, [0; 4]), (false, [0xff; 4])] {
        let wire = Dif {
            ref_tag: u32::MAX,
            ref_remap,
            ..dif(512)
        };
        let mem = Dif {
            ref_remap: false,
            ..dif(512)
        };
        let (stream, _) = send(attrs(Some(mem), Some(wire)), &[GOOD; 2]);
        assert_eq!(stream[516..520], [0xff; 4]);
        assert_eq!(stream[1036..], second);
    }
}

#[test]
fn a_field_is_copied_even_if_wrong_unless_its_setting_differs() {
    let sent = |change: fn(&mut Dif)| {
        let mut wire = dif(512);
        change(&mut wire);
        let unchecked = Attrs {
            check_mask: 0,
            ..attrs(Some(dif(512)), Some(wire))
        };
        let (stream, outcome) = send(unchecked, &[[9; 8]]);
        (stream[512..].to_vec(), outcome.generated)
    };
    let ip = |wire: &mut Dif| wire.guard_type = GuardType::IpChecksum;

    assert_eq!(sent(|_| ()), (vec![9; 8], 0));
    assert_eq!(sent(|w| w.guard_seed = 0xffff), (vec![9; 8], 0));
    assert_eq!(sent(|w| w.ref_remap = false), (vec![9; 8], 0));
    assert_eq!(sent(ip), (vec![0, 0, 9, 9, 9, 9, 9, 9], 1));
    assert_eq!(sent(|w| w.app_tag = 7), (vec![9, 9, 0, 7, 9, 9, 9, 9], 1));
    assert_eq!(sent(|w| w.ref_tag = 7), (vec![9, 9, 9, 9, 0, 0, 0, 7], 1));
}

#[test]
fn a_bad_block_keeps_a_tuple_that_is_copied_whole_and_any_other_is_spoilt() {
    let sent = |change: fn(&mut Dif)| {
        let mut wire = dif(512);
        change(&mut wire);
        let (stream, _) = send(attrs(Some(dif(512)), Some(wire)), &[[9; 8]]);
        u64::from_be_bytes(*stream.last_chunk().unwrap())
    };
    let ip = |wire: &mut Dif| wire.guard_type = GuardType::IpChecksum;
    let one_bit_of_zero = |wire: &mut Dif| (wire.app_tag, wire.apptag_check_mask) = (0, 2);

    assert_eq!(sent(|_| ()), 0x0909_0909_0909_0909);
    assert_eq!(sent(ip), 0xbaad_edcb_ffff_ff9b);
    assert_eq!(sent(|w| w.ref_tag = 7), 0x5c0c_edcb_ffff_fff8);
    assert_eq!(sent(|w| w.app_tag = 0xffff), 0x5c0c_0000_ffff_ff9b);
    assert_eq!(sent(|w| w.app_tag = 0), 0x5c0c_baad_ffff_ff9b);
    assert_eq!(sent(one_bit_of_zero), 0x5c0c_4552_ffff_ff9b);
}

#[test]
fn unequal_intervals_copy_nothing_and_count_offsets_in_the_input() {
    let metas = Image::protect(Some(t10(512)), &[0xff; 4096]).metas;
    let mut tuples: Vec<_> = metas.into_iter().map(|t| t.try_into().unwrap()).collect();
    let attrs = attrs(Some(dif(512)), Some(dif(4096)));
    assert_eq!(send(attrs, &tuples).0[4098..], GOOD[2..]);

    tuples[7] = [9; 8];
    let (stream, outcome) = send(attrs, &tuples);
    assert_eq!(stream[4098..], [0xed, 0xcb, 0xff, 0xff, 0xff, 0x9b]);
    assert_eq!((outcome.checked, outcome.generated), (8, 1));
    assert_eq!(outcome.first_error.unwrap().offset, 7 * 520);
}
