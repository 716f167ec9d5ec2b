// SPDX-License-Identifier: GPL-2.0

//! The copy mask, which overrides the choice of copied fields.

use crate::{
    harness::Region,
    reference::Image,
    t10_form::{attrs, dif},
};
use pi::{Attrs, Dif, GuardType, Layout};

const REF: u8 = Attrs::CHECK_REF_TAG;

fn copying(attrs: &Attrs, mask: u8) -> pi::Signature {
    pi::Signature {
        copy_mask: Some(u16::from(mask) << 8),
        ..attrs.try_into().unwrap()
    }
}

fn accepted_masks(mem: Option<u16>, wire: Option<u16>) -> Vec<u8> {
    let prot_len = mem.map_or(0, |interval| 8 * 4096 / usize::from(interval));
    let attrs = attrs(mem.map(dif), wire.map(dif));
    (0..=u8::MAX)
        .filter(|&mask| Layout::new(&copying(&attrs, mask), 4096, prot_len).is_ok())
        .collect()
}

/// One block of 0xff bytes with a tuple of nines.
fn region(mem: Dif, wire: Dif, mask: u8, check_mask: u8) -> Region {
    let image = Image {
        payload: vec![0xff; 512],
        metas: vec![vec![9; 8]],
    };
    let attrs = Attrs {
        check_mask,
        ..attrs(Some(mem), Some(wire))
    };
    Region::flat(&copying(&attrs, mask), &image)
}

#[test]
fn nothing_is_copied_unless_blocks_coincide() {
    for (mem, wire) in [
        (Some(512), Some(4096)),
        (Some(512), None),
        (None, Some(512)),
        (None, None),
    ] {
        assert_eq!(accepted_masks(mem, wire), [0]);
    }
}

#[test]
fn copying_nothing_leaves_unequal_blocks_unpaired() {
    let attrs = attrs(Some(dif(512)), Some(dif(4096)));
    let layout = Layout::new(&(&attrs).try_into().unwrap(), 4096, 64).unwrap();
    assert_eq!(Layout::new(&copying(&attrs, 0), 4096, 64), Ok(layout));
}

#[test]
fn the_mask_decides_whether_or_not_the_domains_agree() {
    let generated = [0xe6, 0xa1, 0x12, 0x34, 0, 0, 0, 100];
    let spoilt = [0x5c, 0x0c, 0xed, 0xcb, 0xff, 0xff, 0xff, 0x9b];
    let different = Dif {
        guard_type: GuardType::IpChecksum,
        app_tag: 7,
        ref_tag: 7,
        ..dif(512)
    };
    for (input, checks) in [
        (dif(512), 0),
        (different, 0),
        (dif(512), REF),
        (different, 0xff),
    ] {
        for mask in 0..=u8::MAX {
            let mut expected: Vec<_> = (generated.into_iter().enumerate())
                .map(|(i, byte)| if mask & (0x80 >> i) == 0 { byte } else { 9 })
                .collect();
            if checks != 0 && mask != 0xff {
                expected = spoilt.to_vec();
            }

            let (stream, outcome) = region(input, dif(512), mask, checks).send(0..520, false);
            assert_eq!(stream[512..], expected, "sending with {mask:#04x}");
            assert_eq!(outcome.generated, u64::from(mask != 0xff));

            let mut receiver = region(dif(512), input, mask, checks);
            let outcome = receiver.receive(&[vec![0xff; 512], vec![9; 8]].concat(), 0..520);
            assert_eq!(receiver.lists().1, expected, "receiving with {mask:#04x}");
            assert_eq!(outcome.generated, u64::from(mask != 0xff));
        }
    }
}
