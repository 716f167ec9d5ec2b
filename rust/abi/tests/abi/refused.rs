// SPDX-License-Identifier: GPL-2.0

//! Each refusal, with its reason.

use crate::{
    header::{constant, names, Structure},
    requests::*,
};
use abi::{Receive, Refusal, Send};
use verbs::{Access, QpKind};

const CUT_SHORT: Refusal = "the request is cut short";
const RESERVED: Refusal = "a reserved field is not 0";
const TOO_MANY: Refusal = "num_sge is above the queue's limit";
const TOO_LONG: Refusal = "the SGEs add up to more than max_msg_sz";

fn refusal_for(kind: QpKind, request: &Structure) -> Option<Refusal> {
    Send::decode(&request.bytes, &limits(kind)).err()
}

#[track_caller]
fn expect(request: Structure, refusal: Refusal) {
    assert_eq!(refusal_for(QpKind::Rc, &request), Some(refusal));
}

#[track_caller]
fn expect_of_receive(request: Structure, refusal: Refusal) {
    assert_eq!(Receive::decode(&request.bytes, LIST).err(), Some(refusal));
}

fn with_wire(wire: Structure) -> Structure {
    configure(&[512], 1, [no_domain(), wire])
}

/// Yields it with each byte of `field` set in turn.
fn spoilt(request: Structure, field: &str) -> impl Iterator<Item = Structure> {
    request.place(field).map(move |at| {
        let mut request = request.clone();
        request.bytes[at] = 0x80;
        request
    })
}

fn beginnings(request: Structure) -> impl Iterator<Item = Structure> {
    (0..request.bytes.len()).map(move |len| {
        let mut request = request.clone();
        request.bytes.truncate(len);
        request
    })
}

#[test]
fn opcodes_that_the_header_lacks() {
    let known: Vec<_> = names("WR_")
        .map(|name| constant(&format!("WR_{name}")))
        .collect();
    for opcode in (0..=255).filter(|opcode| !known.contains(opcode)) {
        expect(bare("SEND").with("opcode", opcode), "opcode is unknown");
    }
}

#[test]
fn opcodes_that_a_kind_of_qp_lacks() {
    let of_ud = ["SEND", "SEND_WITH_IMM"];
    let of_uc = [
        "RDMA_WRITE",
        "RDMA_WRITE_WITH_IMM",
        "LOCAL_INV",
        "BIND_MW",
        "CONFIGURE_KEY",
        "CONFIGURE_KEY_EX",
    ];
    for name in names("WR_") {
        for (kind, has_it) in [
            (QpKind::Rc, true),
            (QpKind::Uc, of_ud.contains(&name) || of_uc.contains(&name)),
            (QpKind::Ud, of_ud.contains(&name)),
        ] {
            let wanted = (!has_it).then_some("opcode does not suit the QP's type");
            assert_eq!(
                refusal_for(kind, &valid(name)),
                wanted,
                "{name} on {kind:?}"
            );
        }
    }
}

#[test]
fn each_beginning_of_a_request() {
    let longer = [
        with_sges(bare("SEND"), &[1, 2]),
        with_inline(bare("SEND"), b"padded"),
    ];
    for request in names("WR_").map(valid).chain(longer) {
        beginnings(request).for_each(|start| expect(start, CUT_SHORT));
    }
    beginnings(receive(&[1, 2])).for_each(|start| expect_of_receive(start, CUT_SHORT));
}

#[test]
fn counts_beyond_the_bytes() {
    for field in ["num_sge", "inline_len"] {
        expect(bare("SEND").with(field, u16::MAX.into()), CUT_SHORT);
    }
    for count in [1 << 28, u32::MAX] {
        expect_of_receive(receive(&[]).with("num_sge", count.into()), CUT_SHORT);
    }
}

#[test]
fn each_reserved_byte() {
    for name in names("WR_") {
        let part = match name {
            "FLUSH" => "flush",
            "BIND_MW" => "bind",
            "CONFIGURE_KEY" | "CONFIGURE_KEY_EX" => "configure",
            _ if name.starts_with("ATOMIC") => "atomic",
            _ => "message",
        };
        for field in ["reserved", &format!("{part}.reserved")] {
            spoilt(valid(name), field).for_each(|request| expect(request, RESERVED));
        }
    }
    spoilt(domain(), "reserved").for_each(|wire| expect(with_wire(wire), RESERVED));
    spoilt(receive(&[]), "reserved").for_each(|request| expect_of_receive(request, RESERVED));
}

#[test]
fn unknown_flags() {
    for bit in 3..8 {
        expect(
            bare("SEND").with("flags", 1 << bit),
            "a send flag is unknown",
        );
    }
}

#[test]
fn lists_beyond_the_limits() {
    for (lengths, refusal) in [
        (&[0; 4][..], TOO_MANY),
        (&[1 << 31, 1], TOO_LONG),
        (&[u32::MAX, 2], TOO_LONG),
    ] {
        expect(with_sges(bare("RDMA_READ"), lengths), refusal);
        expect_of_receive(receive(lengths), refusal);
    }
}

#[test]
fn sges_without_a_use() {
    for name in ["LOCAL_INV", "BIND_MW", "FLUSH", "ATOMIC_WRITE"] {
        expect(with_sges(valid(name), &[0]), "opcode takes no SGEs");
    }
}

#[test]
fn atomics_without_8_bytes() {
    for name in ["ATOMIC_CMP_AND_SWP", "ATOMIC_FETCH_AND_ADD"] {
        for lengths in [&[][..], &[7], &[8, 1]] {
            let request = with_sges(bare(name), lengths);
            expect(request, "an atomic's buffer is not 8 bytes");
        }
    }
}

#[test]
fn inline_data() {
    let has_no_payload = |name: &&str| !name.starts_with("SEND") && !name.starts_with("RDMA_WRITE");
    let requests = names("WR_").filter(has_no_payload).map(valid);
    for request in requests.chain([with_sges(bare("SEND"), &[0])]) {
        expect(with_inline(request, &[1; 8]), "inline data is out of place");
    }
    let request = with_inline(bare("SEND"), &[1; MOST_INLINE as usize + 1]);
    expect(request, "inline_len is above max_inline_data");
}

#[test]
fn qp_number_above_24_bits() {
    let request = bare("SEND").with("message.remote_qpn", 1 << 24);
    let refusal = refusal_for(QpKind::Ud, &request);
    assert_eq!(refusal, Some("remote_qpn is out of range"));
}

#[test]
fn unknown_flushes() {
    for (placement, selectivity) in [(0, 0), (4, 0), (0x81, 0), (1, 2)] {
        let request = flush(placement, selectivity);
        expect(request, "a flush's placement or selectivity is unknown");
    }
}

#[test]
fn configurations() {
    let request = configure(&[512], 2, [domain(), domain()]);
    expect(request, "num_data is above num_sge");
    for access in [Access::REMOTE_WRITE, Access::REMOTE_ATOMIC, Access::MW_BIND] {
        let request = valid("CONFIGURE_KEY").with("configure.access", access.as_raw() as u64);
        expect(request, access.check_for_signature_mr().unwrap_err());
    }
}

#[test]
fn domains() {
    for (field, value, refusal) in [
        ("type", 2, "a domain's type is unknown"),
        ("guard", 2, "a domain's guard is unknown"),
        ("flags", 8, "a domain has an unknown flag"),
        ("flags", 1 << 15, "a domain has an unknown flag"),
        (
            "block_size",
            (1 << 16) + 512,
            "a domain's block_size is too large",
        ),
        ("guard_seed", 1 << 16, "a domain's guard_seed is too wide"),
        ("ref_tag", 1 << 32, "a domain's ref_tag is too wide"),
    ] {
        let bad = domain().with(field, value);
        expect(configure(&[512], 1, [bad.clone(), domain()]), refusal);
        expect(with_wire(bad), refusal);
    }
}

#[test]
fn signatures() {
    let good = || domain_ex("CRC64");
    let unknown = [
        (good().with("format", 9), "a domain's format is unknown"),
        (good().with("flags", 1 << 5), "a domain has an unknown flag"),
        (
            good().with("flags", 1 << 15),
            "a domain has an unknown flag",
        ),
    ];
    let reserved = spoilt(good(), "reserved").map(|bad| (bad, RESERVED));
    for (bad, refusal) in unknown.into_iter().chain(reserved) {
        expect(configure_ex(signature(bad.clone(), good())), refusal);
        expect(configure_ex(signature(good(), bad)), refusal);
    }

    let good = || signature(good(), good());
    spoilt(good(), "reserved").for_each(|bad| expect(configure_ex(bad), RESERVED));
    for bit in 1..16 {
        let bad = good().with("flags", 1 << bit);
        expect(configure_ex(bad), "a signature has an unknown flag");
    }
    expect(
        configure_ex(good()).with("configure.check_mask", 1),
        "check_mask is not 0, but the domains have their own",
    );
}
