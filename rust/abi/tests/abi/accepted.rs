// SPDX-License-Identifier: GPL-2.0

//! Each field reaches its place.

use crate::{
    header::{constant, names, Structure},
    requests::*,
};
use abi::{Address, Configure, Detail, Formats, Receive, Send};
use pi::{Attrs, Caps, Dif, Field, Format, GuardType, Masks, Protection, Signature};
use verbs::{Access, Atomic, Bind, Flush, Immediate, Notice, QpKind, Work};

const NEXT: &[u8] = b"the next request";

/// It must take the request's bytes, and no more.
fn decode_for(kind: QpKind, request: Structure) -> Send<'static> {
    let (send, rest) = Send::decode(request.then(NEXT).bytes.leak(), &limits(kind)).unwrap();
    assert_eq!((send.id, rest), (ID, NEXT));
    send
}

fn decode(request: Structure) -> Send<'static> {
    decode_for(QpKind::Rc, request)
}

fn configuration(request: Structure) -> Configure<'static> {
    let send = decode(request);
    assert_eq!(
        (send.work, send.sges.iter().len()),
        (Work::Register(KEY), 0)
    );
    match send.detail {
        Detail::Configure(configure) => configure,
        other => panic!("{other:?}"),
    }
}

fn t10(configure: Configure<'_>) -> Attrs {
    match configure.formats {
        Formats::T10(attrs) => attrs,
        other => panic!("{other:?}"),
    }
}

fn expect_signature(given: Structure, wanted: Signature) {
    let found = configuration(configure_ex(given));
    assert_eq!(found.formats, Formats::Any(wanted));
    assert_eq!(found.lists.map(|list| list.iter().len()), [1, 1]);
}

/// In either domain, while the other is ignored.
fn expect_protection(given: Structure, wanted: Protection) {
    let (mut ignored, plain) = (domain_ex("NONE"), Signature::default());
    ignored.bytes[1..].fill(0xff);
    let (mem, wire) = (Some(wanted), Some(wanted));
    expect_signature(
        signature(given.clone(), ignored.clone()),
        Signature { mem, ..plain },
    );
    expect_signature(signature(ignored, given), Signature { wire, ..plain });
}

#[test]
fn size_is_that_of_the_structure() {
    assert_eq!(Send::SIZE, bare("SEND").bytes.len());
}

#[test]
fn messages() {
    let immediate = Immediate(KEY.to_ne_bytes());
    let (with_immediate, with_key) = (Notice::Immediate(immediate), Notice::Invalidate(KEY));
    for (name, field, work) in [
        ("SEND", "imm_data", Work::Send(None)),
        (
            "SEND_WITH_IMM",
            "imm_data",
            Work::Send(Some(with_immediate)),
        ),
        (
            "SEND_WITH_INV",
            "invalidate_rkey",
            Work::Send(Some(with_key)),
        ),
        ("RDMA_WRITE", "imm_data", Work::Write(REMOTE, None)),
        (
            "RDMA_WRITE_WITH_IMM",
            "imm_data",
            Work::Write(REMOTE, Some(immediate)),
        ),
        ("RDMA_READ", "imm_data", Work::Read(REMOTE)),
    ] {
        // A connection ignores a datagram's fields.
        let request = aimed(name, "message")
            .with(&format!("message.{field}"), KEY.into())
            .with("message.remote_qpn", u32::MAX.into());
        for lengths in [&[][..], &[0], &[1, (1 << 31) - 3, 2]] {
            let send = decode(with_sges(request.clone(), lengths));
            assert_eq!(send.work, work);
            assert!(send.sges.iter().eq(sges(lengths)));
            assert!(matches!(send.detail, Detail::None) && send.inline.is_empty());
        }
    }
}

#[test]
fn local_invalidation() {
    let request = aimed("LOCAL_INV", "message").with("message.invalidate_rkey", KEY.into());
    assert_eq!(decode(request).work, Work::Invalidate(KEY));
}

#[test]
fn flags() {
    let of = |flags| {
        let send = decode(bare("SEND").with("flags", flags));
        [send.fence, send.signaled, send.solicited]
    };
    assert_eq!(of(0), [false; 3]);
    assert_eq!(of(constant("SEND_FENCE")), [true, false, false]);
    assert_eq!(of(constant("SEND_SIGNALED")), [false, true, false]);
    assert_eq!(of(constant("SEND_SOLICITED")), [false, false, true]);
}

#[test]
fn inline_data_of_each_length() {
    for name in ["SEND", "SEND_WITH_INV", "RDMA_WRITE_WITH_IMM"] {
        for len in 0..=MOST_INLINE as u8 {
            let data: Vec<_> = (1..=len).collect();
            assert_eq!(decode(with_inline(bare(name), &data)).inline, data);
        }
    }
}

#[test]
fn datagram() {
    let address = Address {
        handle: 0x6162_6364,
        qpn: 0xff_ffff,
        qkey: 0x8182_8384,
    };
    let request = bare("SEND")
        .with("message.ah_index", address.handle.into())
        .with("message.remote_qpn", address.qpn.into())
        .with("message.remote_qkey", address.qkey.into());
    let detail = decode_for(QpKind::Ud, request).detail;
    assert!(matches!(detail, Detail::Datagram(found) if found == address));
}

#[test]
fn atomics() {
    let (compare, swap) = (0x6162_6364_6566_6768, 0x7172_7374_7576_7778);
    for (name, lengths, atomic) in [
        (
            "ATOMIC_CMP_AND_SWP",
            &[8][..],
            Atomic::CompareSwap { compare, swap },
        ),
        (
            "ATOMIC_FETCH_AND_ADD",
            &[3, 0, 5],
            Atomic::FetchAdd(compare),
        ),
        ("ATOMIC_WRITE", &[], Atomic::Write(compare.to_ne_bytes())),
    ] {
        let request = aimed(name, "atomic")
            .with("atomic.compare_add", compare)
            .with("atomic.swap", swap);
        let send = decode(with_sges(request, lengths));
        assert_eq!(send.work, Work::Atomic(REMOTE));
        assert!(send.sges.iter().eq(sges(lengths)));
        assert!(matches!(send.detail, Detail::Atomic(found) if found == atomic));
    }
}

#[test]
fn flushes() {
    for (placement, global, persistent) in [(1, true, false), (2, false, true), (3, true, true)] {
        for whole_mr in [false, true] {
            let send = decode(flush(placement, whole_mr.into()).with("flush.length", KEY.into()));
            let flush = Flush {
                global,
                persistent,
                whole_mr,
            };
            assert_eq!(send.work, Work::Flush(REMOTE, flush));
            assert!(matches!(send.detail, Detail::Flush(KEY)));
        }
    }
}

#[test]
fn bind() {
    let bind = Bind {
        mr_key: REMOTE.rkey,
        address: REMOTE.address,
        length: 0x6162_6364_6566_6768,
        access: Access::REMOTE_READ | Access::ZERO_BASED,
    };
    let request = bare("BIND_MW")
        .with("bind.addr", bind.address)
        .with("bind.length", bind.length)
        .with("bind.rkey", KEY.into())
        .with("bind.mr_lkey", bind.mr_key.into())
        .with("bind.access", bind.access.as_raw() as u64);
    let send = decode(request);
    assert_eq!(send.work, Work::Register(KEY));
    assert!(matches!(send.detail, Detail::Bind(found) if found == bind));
}

/// Its lists are for its key to limit, and not for the queue.
#[test]
fn configuration_splits_its_sges() {
    let lengths = [1, 2, u32::MAX, 4, 5];
    let access = Access::LOCAL_WRITE | Access::REMOTE_WRITE;
    for data in 0..=lengths.len() {
        let request = configure(&lengths, data as u64, [no_domain(), no_domain()])
            .with("configure.access", access.as_raw() as u64)
            .with("configure.check_mask", 0xc5);
        let found = configuration(request);
        let [first, second] = found.lists.map(|list| list.iter().collect::<Vec<_>>());
        assert_eq!(sges(&lengths).split_at(data), (&first[..], &second[..]));
        assert_eq!((found.key, found.access), (KEY, access));
        assert_eq!(t10(found).check_mask, 0xc5);
    }
}

#[test]
fn domains() {
    let full = domain()
        .with("block_size", 0xf1f2)
        .with("guard_seed", 0xe1e2)
        .with("ref_tag", 0xd1d2_d3d4)
        .with("app_tag", 0xc1c2)
        .with("app_tag_check_mask", 0xb1b2);
    let dif = Dif {
        interval: 0xf1f2,
        guard_seed: 0xe1e2,
        ref_tag: 0xd1d2_d3d4,
        app_tag: 0xc1c2,
        apptag_check_mask: 0xb1b2,
        ..Dif::default()
    };
    let changes: [(_, _, fn(&mut Dif)); 5] = [
        ("guard", "GUARD_CRC16", |dif| {
            dif.guard_type = GuardType::Crc
        }),
        ("guard", "GUARD_IP_CHECKSUM", |dif| {
            dif.guard_type = GuardType::IpChecksum
        }),
        ("flags", "DOMAIN_REF_REMAP", |dif| dif.ref_remap = true),
        ("flags", "DOMAIN_APP_ESCAPE", |dif| dif.app_escape = true),
        ("flags", "DOMAIN_REF_ESCAPE", |dif| dif.ref_escape = true),
    ];
    let mut ignored = no_domain();
    ignored.bytes[1..].fill(0xff);
    for (field, name, change) in changes {
        let (given, mut wanted) = (full.clone().with(field, constant(name)), dif);
        change(&mut wanted);
        let attrs = t10(configuration(configure(
            &[1],
            1,
            [given.clone(), ignored.clone()],
        )));
        assert_eq!((attrs.mem, attrs.wire), (Some(wanted), None));
        let attrs = t10(configuration(configure(&[1], 1, [ignored.clone(), given])));
        assert_eq!((attrs.mem, attrs.wire), (None, Some(wanted)));
    }
}

#[test]
fn each_format() {
    let formats = [
        ("T10_CRC", Format::T10Crc),
        ("T10_CSUM", Format::T10Checksum),
        ("T10_XOR", Format::T10Xor),
        ("NVME_32", Format::Nvme32),
        ("NVME_64", Format::Nvme64),
        ("CRC32", Format::Crc32),
        ("CRC32C", Format::Crc32c),
        ("CRC64", Format::Crc64),
    ];
    assert_eq!(names("FORMAT_").count(), formats.len() + 1);
    for (name, format) in formats {
        let wanted = Protection {
            storage_tag_bits: 0,
            check: Masks::NONE,
            ..Protection::new(format, 0)
        };
        expect_protection(domain_ex(name), wanted);
        assert_eq!(format.bit(), 1 << constant(&format!("FORMAT_{name}")));
    }
}

#[test]
fn extended_domains() {
    let wide = |byte: u64| 0x0001_0203_0405_0607 + (byte << 56);
    let full = domain_ex("NVME_32")
        .with("storage_tag_bits", 0xa1)
        .with("block_size", 0xf1f2)
        .with("meta_size", 0xe1e2)
        .with("app_tag", 0xc1c2)
        .with("app_tag_mask", 0xb1b2)
        .with("storage_tag", wide(0x81))
        .with("ref_tag", wide(0x82))
        .with("guard_mask", wide(0x83))
        .with("storage_tag_mask", wide(0x84))
        .with("ref_tag_mask", wide(0x85));
    let protection = Protection {
        storage_tag_bits: 0xa1,
        meta_size: 0xe1e2,
        app_tag: 0xc1c2,
        storage_tag: wide(0x81),
        ref_tag: wide(0x82),
        check: Masks {
            guard: wide(0x83),
            storage_tag: wide(0x84),
            ref_tag: wide(0x85),
            app_tag: 0xb1b2,
        },
        ..Protection::new(Format::Nvme32, 0xf1f2)
    };
    let flags: [(_, fn(&mut Protection)); 5] = [
        ("DOMAIN_REF_REMAP", |it| it.ref_remap = true),
        ("DOMAIN_APP_ESCAPE", |it| it.app_escape = true),
        ("DOMAIN_REF_ESCAPE", |it| it.ref_escape = true),
        ("DOMAIN_INVERT_SEED", |it| it.invert_seed = true),
        ("DOMAIN_TUPLE_FIRST", |it| it.tuple_first = true),
    ];
    for (name, set) in flags {
        let mut wanted = protection;
        set(&mut wanted);
        expect_protection(full.clone().with("flags", constant(name)), wanted);
    }
}

#[test]
fn copy_mask_needs_its_flag() {
    let given = signature(domain_ex("NONE"), domain_ex("NONE")).with("copy_mask", 0x91a2);
    let mut wanted = Signature::default();
    expect_signature(given.clone(), wanted);
    wanted.copy_mask = Some(0x91a2);
    expect_signature(given.with("flags", constant("SIGNATURE_COPY_MASK")), wanted);
}

/// `pi`'s bits go to programs as they are.
#[test]
fn answers_have_the_numbers_of_the_header() {
    for (name, bit) in [
        ("CAP_STORAGE_TAG", Caps::STORAGE_TAG),
        ("CAP_COPY_MASK", Caps::COPY_MASK),
        ("CAP_BIT_MASKS", Caps::BIT_MASKS),
        ("CAP_PIPELINING", Caps::PIPELINING),
        ("KEY_BAD_GUARD", abi::key_error_type(Field::Guard)),
        ("KEY_BAD_APPTAG", abi::key_error_type(Field::AppTag)),
        ("KEY_BAD_STORAGETAG", abi::key_error_type(Field::StorageTag)),
        ("KEY_BAD_REFTAG", abi::key_error_type(Field::RefTag)),
    ] {
        assert_eq!(constant(name), bit.into(), "{name}");
    }
    for (index, size) in Caps::BLOCK_SIZES.into_iter().enumerate() {
        assert_eq!(constant(&format!("BLOCK_{size}")), 1 << index);
    }
}

#[test]
fn receives() {
    for lengths in [&[][..], &[0], &[1, (1 << 31) - 3, 2]] {
        let request = receive(lengths).then(NEXT);
        let (receive, rest) = Receive::decode(&request.bytes, LIST).unwrap();
        assert_eq!((receive.id, rest), (ID, NEXT));
        assert!(receive.sges.iter().eq(sges(lengths)));
    }
}
