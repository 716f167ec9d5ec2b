// SPDX-License-Identifier: GPL-2.0

//! What an engine admits, and the numbers that C has for it.

use crate::harness::{between, t10, type1};
use pi::{Caps, Field, Format, Layout, Masks, Protection, Signature};

const HEADERS: [&str; 2] = [
    include_str!("../../../../include/rdma/ib_sig.h"),
    include_str!("../../../../include/rdma/ib_sig_format.h"),
];

/// The value of an enumerator, which has either none or a shifted 1.
fn c_value(name: &str) -> u32 {
    let enums = HEADERS
        .iter()
        .flat_map(|header| header.split("\nenum ").skip(1));
    let mut lines = enums.flat_map(|body| body.lines().skip(1).take_while(|l| *l != "};").zip(0..));
    let is_it = |line: &str| line.trim().split([',', '\t', ' ']).next() == Some(name);
    let (line, index) = lines.find(|(line, _)| is_it(line)).expect(name);
    match line.trim_end_matches(',').split_once("1 << ") {
        Some((_, shift)) => 1 << shift.parse::<u32>().unwrap(),
        None => index,
    }
}

#[test]
fn the_numbers_are_those_of_the_headers() {
    let names = "T10_CRC T10_CSUM T10_XOR NVME_32 NVME_64 CRC32 CRC32C CRC64".split(' ');
    for (format, name) in Format::ALL.into_iter().zip(names) {
        let name = format!("IB_SIG_FORMAT_{name}");
        assert_eq!(Format::from_raw(c_value(&name)), Some(format));
        assert_eq!(format.bit(), 1 << c_value(&name));
        let refusal = Caps::default().admits(&between(None, Some(type1(format, 512))));
        assert_eq!(
            refusal.unwrap_err().to_string(),
            format!("wire.format is {name}, which the device lacks")
        );
    }
    assert_eq!([0, 9].map(Format::from_raw), [None; 2]);
    for (field, name) in Field::ALL
        .into_iter()
        .zip(["GUARD", "APP_TAG", "STORAGE_TAG", "REF_TAG"])
    {
        let raw = c_value(&format!("IB_SIG_FIELD_{name}"));
        assert_eq!((Field::from_raw(raw), field.to_raw()), (Some(field), raw));
    }
    for size in Caps::BLOCK_SIZES {
        let block_sizes = c_value(&format!("IB_SIG_BLOCK_{size}"));
        let caps = Caps {
            block_sizes,
            ..Caps::ALL
        };
        assert_eq!(
            Caps::BLOCK_SIZES.map(|s| caps.has_block_size(s)),
            Caps::BLOCK_SIZES.map(|s| s == size)
        );
    }
    assert_eq!(
        [
            "STORAGE_TAG",
            "COPY_MASK",
            "BIT_MASKS",
            "PIPELINING",
            "SOFTWARE"
        ]
        .map(|name| c_value(&format!("IB_SIG_CAP_{name}"))),
        [
            Caps::STORAGE_TAG,
            Caps::COPY_MASK,
            Caps::BIT_MASKS,
            Caps::PIPELINING,
            Caps::SOFTWARE
        ]
    );

    let plain = Protection::new(Format::T10Crc, 512);
    for (name, expected) in [
        (
            "REF_REMAP",
            Protection {
                ref_remap: true,
                ..plain
            },
        ),
        (
            "APP_ESCAPE",
            Protection {
                app_escape: true,
                ..plain
            },
        ),
        (
            "REF_ESCAPE",
            Protection {
                ref_escape: true,
                ..plain
            },
        ),
        (
            "INVERT_SEED",
            Protection {
                invert_seed: true,
                ..plain
            },
        ),
        (
            "TUPLE_FIRST",
            Protection {
                tuple_first: true,
                ..plain
            },
        ),
    ] {
        assert_eq!(
            plain.with_flags(c_value(&format!("IB_SIG_{name}"))),
            Some(expected)
        );
    }
    assert_eq!(plain.with_flags(1 << 5), None);
}

#[test]
fn the_constants_have_these_bits() {
    let words = |caps: Caps| {
        [
            caps.formats,
            caps.block_sizes,
            caps.features,
            caps.max_meta_size,
        ]
    };
    assert_eq!(words(Caps::ALL), [0x1fe, 0x1f, 7, 256]);
    assert_eq!(words(Caps::T10), [0x006, 0x1b, 0, 0]);
}

fn changed(change: fn(&mut Protection)) -> Signature {
    let mut mem = t10(512);
    change(&mut mem);
    between(Some(mem), Some(t10(512)))
}

fn copying(mask: u16, signature: Signature) -> Signature {
    Signature {
        copy_mask: Some(mask),
        ..signature
    }
}

#[test]
fn what_mlx5_cannot_encode_is_refused_by_name() {
    for (signature, message) in [
        (
            changed(|p| p.block_size = 4048),
            "mem.block_size is not among the device's block_sizes",
        ),
        (
            changed(|p| p.meta_size = 9),
            "mem.meta_size is above the device's max_meta_size",
        ),
        (
            changed(|p| p.storage_tag_bits = 1),
            "mem.storage_tag_bits needs IB_SIG_CAP_STORAGE_TAG",
        ),
        (
            changed(|p| p.check.guard = 0xfffe),
            "mem.check needs IB_SIG_CAP_BIT_MASKS",
        ),
        (
            changed(|p| p.check.ref_tag = 0xffff),
            "wire.check needs IB_SIG_CAP_BIT_MASKS",
        ),
        (
            copying(0, changed(|_| ())),
            "copy_mask needs IB_SIG_CAP_COPY_MASK",
        ),
    ] {
        let refusal = Caps::T10.admits(&signature).unwrap_err();
        assert_eq!(
            (refusal.to_string().as_str(), refusal.is_unsupported()),
            (message, true)
        );
        assert_eq!(
            (Caps::ALL.admits(&signature), signature.to_t10()),
            (Ok(()), None)
        );
    }
    for signature in [
        changed(|p| (p.meta_size, p.tuple_first) = (8, true)),
        changed(|p| {
            p.check = Masks {
                guard: 0x1_ffff,
                storage_tag: 5,
                ref_tag: 0x1_ffff_ffff,
                app_tag: 5,
            }
        }),
    ] {
        assert!(signature.to_t10().is_some());
    }
}

#[test]
fn what_no_engine_can_do_makes_no_layout() {
    const UNLIKE: &str = "copy_mask is not 0, but the domains' blocks or tuples differ";

    for (signature, message, is_unsupported) in [
        (
            changed(|p| p.block_size = 0),
            "mem.block_size is zero",
            false,
        ),
        (
            changed(|p| p.meta_size = 7),
            "mem.meta_size is less than a tuple",
            false,
        ),
        (
            copying(1, changed(|p| p.format = Format::Crc64)),
            UNLIKE,
            false,
        ),
        (copying(1, changed(|p| p.block_size = 4096)), UNLIKE, false),
        (copying(1, between(None, Some(t10(512)))), UNLIKE, false),
        (
            changed(|p| p.block_size = 0x1_0200),
            "mem.block_size is not among the device's block_sizes",
            true,
        ),
        (
            changed(|p| p.meta_size = 257),
            "mem.meta_size is above the device's max_meta_size",
            true,
        ),
    ] {
        let refusal = Layout::new(&signature, 4096, 0).unwrap_err();
        assert_eq!(
            (refusal.to_string().as_str(), refusal.is_unsupported()),
            (message, is_unsupported)
        );
    }
}

#[test]
fn each_format_has_its_widths_of_storage_tag() {
    let ranges = [0..=32, 0..=32, 0..=32, 16..=64, 0..=48, 0..=0, 0..=0, 0..=0];
    for (format, range) in Format::ALL.into_iter().zip(ranges) {
        for storage_tag_bits in 0..=u8::MAX {
            let wire = Protection {
                storage_tag_bits,
                ..type1(format, 512)
            };
            let refusal = Layout::new(&between(None, Some(wire)), 512, 0).err();
            let message = "wire.storage_tag_bits is out of the format's range";
            assert_eq!(
                refusal.map(|r| r.to_string()).as_deref(),
                (!range.contains(&storage_tag_bits)).then_some(message)
            );
        }
    }
}

#[test]
fn a_byte_mask_follows_the_shape() {
    let fields = |format, bits, mask| {
        let masks = Masks::from_byte_mask(format, bits, mask);
        [
            masks.guard,
            masks.app_tag.into(),
            masks.storage_tag,
            masks.ref_tag,
        ]
    };
    assert_eq!(fields(Format::T10Crc, 0, 0x91ff), [0xff00, 0xff, 0, 0xff]);
    assert_eq!(fields(Format::Crc32, 0, 0x9fff), [0xff00_00ff, 0, 0, 0]);
    assert_eq!(fields(Format::Crc64, 0, 0x80ff), [0xff << 56, 0, 0, 0]);
    assert_eq!(
        fields(Format::Nvme32, 16, 0x1a81),
        [0xff, 0xff00, 0xff00, (0xff << 56) | 0xff]
    );
    assert_eq!(
        fields(Format::Nvme64, 12, 0x0150),
        [0xff, 0xff, 0xf, 0xf << 32]
    );
}
