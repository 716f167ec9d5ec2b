// SPDX-License-Identifier: GPL-2.0

//! The shapes beyond T10's tuple: literal values, and each pair of them against the reference.

use crate::{
    harness::{between, cut, noise, protected, type1, units, Region, Shape},
    reference::{total, tuple_range, Image, Transfer},
};
use pi::{BadBlock, Domain, Field, Format, Layout, Masks, Outcome, Protection, Refusal, Signature};

/// The guards of 4096 bytes of 0xff, from NVMe's specification.
const CRC32C: &str = "25c1fe13";
const CRC64: &str = "c0ddba7302eca3ac";

fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Sends two blocks of 0xff, which both have `meta` if memory is protected. Returns the second
/// one's metadata on the wire.
fn send(signature: Signature, meta: &str) -> (Vec<u8>, Outcome) {
    let image = Image {
        payload: vec![0xff; 8192],
        metas: vec![bytes(meta); 2],
    };
    let mut region = Region::flat(&signature, &image);
    let (stream, outcome) = region.send(region.all(), false);
    (stream[stream.len() / 2 + 4096..].to_vec(), outcome)
}

fn tagged(format: Format, storage_tag_bits: u8) -> Protection {
    Protection {
        storage_tag_bits,
        storage_tag: 0xa1a2_a3a4_a5a6_a7a8,
        ref_tag: 0xb1b2_b3b4_b5b6_b7b8,
        ..type1(format, 4096)
    }
}

#[test]
fn the_fields_are_where_nvme_has_them() {
    for (format, bits, guard, tags) in [
        (Format::Nvme32, 16, CRC32C, "1234 a7a8 b1b2b3b4b5b6b7b9"),
        (Format::Nvme32, 64, CRC32C, "1234 a1a2a3a4a5a6a7a8 b7b9"),
        (Format::Nvme32, 20, CRC32C, "1234 6a7a8 1b2b3b4b5b6b7b9"),
        (Format::Nvme64, 0, CRC64, "1234 b3b4b5b6b7b9"),
        (Format::Nvme64, 12, CRC64, "1234 7a8 4b5b6b7b9"),
        (Format::Nvme64, 48, CRC64, "1234 a3a4a5a6a7a8"),
        (Format::T10Xor, 8, "0000", "1234 a8 b6b7b9"),
        (Format::Crc32c, 0, CRC32C, ""),
        (Format::Crc64, 0, CRC64, ""),
    ] {
        let (meta, _) = send(between(None, Some(tagged(format, bits))), "");
        assert_eq!(meta, [bytes(guard), bytes(tags)].concat(), "{format:?}");
    }
}

#[test]
fn a_reference_tag_wraps_without_touching_the_storage_tag() {
    let wire = Protection {
        ref_tag: u64::MAX,
        ..tagged(Format::Nvme64, 12)
    };
    assert_eq!(
        send(between(None, Some(wire)), "").0[10..],
        bytes("7a8 000000000")
    );
}

#[test]
fn errors_have_whole_values_in_the_order_of_the_fields() {
    let mut mem = Protection {
        ref_remap: false,
        ..tagged(Format::Nvme32, 16)
    };
    let meta = "01020304 0506 0708 f1f2f3f4f5f6f7f8";
    let mut expect = |unchecked: fn(&mut Masks), field, expected, actual| {
        unchecked(&mut mem.check);
        let error = BadBlock {
            field,
            expected,
            actual,
            offset: 0,
        };
        assert_eq!(
            send(between(Some(mem), None), meta).1.first_error,
            Some(error)
        );
    };
    expect(|_| (), Field::Guard, 0x25c1_fe13, 0x0102_0304);
    expect(|m| m.guard = 0, Field::AppTag, 0x1234, 0x0506);
    expect(|m| m.app_tag = 0, Field::StorageTag, 0xa7a8, 0x0708);
    expect(
        |m| m.storage_tag = 0,
        Field::RefTag,
        0xb1b2_b3b4_b5b6_b7b8,
        0xf1f2_f3f4_f5f6_f7f8,
    );
}

#[test]
fn fields_are_copied_between_shapes() {
    let mem = Protection {
        check: Masks::NONE,
        ..tagged(Format::Nvme64, 16)
    };
    let meta = "0102030405060708 090a 0b0c 0d0e0f10";
    for (wire, expected) in [
        (tagged(Format::T10Xor, 0), "0000 090a 0d0e0f10"),
        (tagged(Format::T10Xor, 16), "0000 090a 0b0c b7b9"),
        (
            tagged(Format::Nvme32, 48),
            "25c1fe13 090a a3a4a5a6a7a8 0d0e0f10",
        ),
        (tagged(Format::Crc64, 0), "0102030405060708"),
    ] {
        assert_eq!(
            send(between(Some(mem), Some(wire)), meta).0,
            bytes(expected)
        );
    }
}

#[test]
fn a_block_with_a_bad_tag_gets_no_good_guard_where_tags_are_dropped() {
    let mem = Some(type1(Format::Nvme64, 4096));
    let meta = format!("{CRC64} 0000 000000000000");
    for (wire, expected) in [
        (type1(Format::Crc64, 4096), "7a7000deb8411901"),
        (
            tagged(Format::Nvme32, 16),
            "9f6c44be edcb 5857 4e4d4c4b4a494846",
        ),
    ] {
        assert_eq!(send(between(mem, Some(wire)), &meta).0, bytes(expected));
    }
}

#[test]
fn a_guard_covers_the_metadata_before_it_which_is_copied_if_it_fits() {
    let xor = |meta_size, tuple_first| {
        Some(Protection {
            meta_size,
            tuple_first,
            ref_remap: false,
            ..type1(Format::T10Xor, 4096)
        })
    };
    let (last, first) = ("010204 0502 1234 00000064", "0000 1234 00000064 010204");
    for (mem, meta, wire, expected) in [
        (xor(11, false), last, xor(11, false), last),
        (xor(11, false), last, xor(11, true), first),
        (xor(11, true), first, xor(11, false), last),
        (
            xor(11, false),
            last,
            xor(10, false),
            "0000 0000 1234 00000064",
        ),
        (xor(11, true), first, xor(0, false), "0000 1234 00000064"),
    ] {
        let (sent, outcome) = send(between(mem, wire), meta);
        assert_eq!(
            (sent, outcome.checked, outcome.first_error),
            (bytes(expected), 2, None)
        );
    }
}

#[test]
fn lengths_count_all_of_the_metadata() {
    let mem = Protection {
        meta_size: 64,
        ..type1(Format::Nvme64, 4048)
    };
    let signature = between(Some(mem), Some(type1(Format::Crc32, 4048)));
    for (data, prot) in [(8096, 128), (8224, 0)] {
        let layout = Layout::new(&signature, data, prot).unwrap();
        let sizes =
            [Domain::Mem, Domain::Wire].map(|d| layout.block_size(d).zip(layout.meta_size(d)));
        assert_eq!(
            (layout.wire_len(), sizes),
            (8104, [Some((4048, 64)), Some((4048, 4))])
        );
    }
    assert_eq!(
        Layout::new(&signature, 8096, 32),
        Err(Refusal::ProtectionLength)
    );
}

/// Each format as only a tuple, and with more metadata on either side of it.
fn shapes() -> impl Iterator<Item = Protection> {
    Format::ALL.into_iter().flat_map(|format| {
        [(0, false), (5, false), (5, true)].map(|(extra, tuple_first)| Protection {
            meta_size: format.tuple_size() as u16 + extra,
            tuple_first,
            ..type1(format, 512)
        })
    })
}

#[test]
fn any_shape_converts_to_any_other() {
    let damaged = |domain: Protection| {
        let mut image = protected(Some(domain), &noise(3, 4096));
        image.payload[600] ^= 1;
        *image
            .metas
            .last_mut()
            .unwrap()
            .get_mut(tuple_range(&domain).end - 1)
            .unwrap() ^= 1;
        image
    };
    let pairs = shapes().flat_map(|mem| shapes().map(move |wire| (mem, wire)));
    for (n, (mut mem, mut wire)) in pairs.enumerate() {
        // Mostly equal blocks, since only those copy anything.
        match n % 7 {
            0 => mem.block_size = 4096,
            1 => wire.block_size = 4096,
            _ => {}
        }
        let signature = between(Some(mem), Some(wire));
        let shape = Shape {
            interleaved: n % 5 < 2,
            data_entries: vec![1000],
            prot_entries: vec![7],
            unit: units()[n / 3 % units().len()],
        };
        let sizes = [514, 3, 1, 9, 1500];

        let input = damaged(mem);
        let model = Transfer::send(&signature, &input);
        let stream = model.output.stream();
        let mut region = Region::new(&signature, &input, &shape);
        let packets = cut(region.all(), &sizes);
        for packet in packets.iter().chain(packets.iter().rev()) {
            let expected = (stream[packet.clone()].to_vec(), model.outcome(packet));
            assert!(
                region.send(packet.clone(), false) == expected,
                "{signature:?}"
            );
        }

        let input = damaged(wire);
        let (model, stream) = (Transfer::receive(&signature, &input), input.stream());
        let outcome = total(packets.into_iter().map(|p| region.receive(&stream, p)));
        assert_eq!(outcome, model.outcome(&region.all()), "{signature:?}");
        assert!(
            region.lists() == shape.lists(&model.output),
            "{signature:?}"
        );
    }
}
