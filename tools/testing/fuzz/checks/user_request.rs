// SPDX-License-Identifier: GPL-2.0

//! The decoder of a program's posts, against a reading of `rsig-abi.h` by fixed offsets.

use crate::input::Input;
use abi::{opcode::*, Detail, Formats, ListLimits, Receive, Send, SendLimits, Sges};
use pi::{Attrs, Dif, Format, GuardType, Masks, Protection, Signature};
use verbs::{Access, Atomic, Immediate, Notice, QpKind, Remote, Work};

const SEND_SIZE: usize = 48;
const RECEIVE_SIZE: usize = 16;
const SGE_SIZE: usize = 16;
const DOMAIN_SIZE: usize = 32;
const DOMAIN_EX_SIZE: usize = 56;
const SIGNATURE_SIZE: usize = 120;

const OPCODES: [u8; 14] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 14, 15, 128, 129];

fn number(bytes: &[u8], at: usize, len: usize) -> u64 {
    let bytes = bytes[at..at + len].iter().rev();
    bytes.fold(0, |number, &byte| (number << 8) | u64::from(byte))
}

fn put(bytes: &mut [u8], at: usize, len: usize, number: u64) {
    bytes[at..at + len].copy_from_slice(&number.to_le_bytes()[..len]);
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

/// Returns the bytes that `list` names, if it is within `limits`.
fn length_of(list: &[u8], limits: ListLimits) -> Option<u64> {
    let length = list.chunks(SGE_SIZE).map(|sge| number(sge, 8, 4)).sum();
    (list.len() <= limits.sges as usize * SGE_SIZE && length <= limits.length.into())
        .then_some(length)
}

fn is_valid_domain(bytes: &[u8]) -> bool {
    let fits = |at, len, bits: u32| number(bytes, at, len) >> bits == 0;
    bytes[0] == 0
        || (bytes[0] == 1 && fits(1, 1, 1) && fits(2, 2, 3) && fits(4, 4, 16))
            && (fits(8, 8, 16) && fits(16, 8, 32) && is_zero(&bytes[28..]))
}

fn is_valid_signature(bytes: &[u8]) -> bool {
    let is_valid =
        |it: &[u8]| it[0] == 0 || (it[0] <= 8 && number(it, 2, 2) < 32 && is_zero(&it[12..16]));
    bytes.chunks_exact(DOMAIN_EX_SIZE).all(is_valid)
        && (number(bytes, 112, 2) < 2 && is_zero(&bytes[116..]))
}

/// Returns the size of the request at the start of `bytes`, if that is valid.
fn size_of_send(bytes: &[u8], limits: &SendLimits) -> Option<usize> {
    let head = bytes.get(..SEND_SIZE)?;
    let (opcode, count, inline) = (head[8], number(head, 10, 2), number(head, 12, 2));
    let list = bytes[SEND_SIZE..].get(..count as usize * SGE_SIZE)?;
    let tail = match opcode {
        CONFIGURE_KEY => 2 * DOMAIN_SIZE,
        CONFIGURE_KEY_EX => SIGNATURE_SIZE,
        _ => inline.next_multiple_of(8) as usize,
    };
    let tail = bytes[SEND_SIZE + list.len()..].get(..tail)?;

    let length = length_of(list, limits.list);
    let (is_bare, is_message) = (count == 0 && inline == 0, is_zero(&head[44..]));
    let is_valid = match opcode {
        RDMA_WRITE..=SEND_WITH_IMM | SEND_WITH_INV if inline > 0 => {
            is_message && count == 0 && inline <= limits.inline_bytes.into()
        }
        RDMA_WRITE..=RDMA_READ | SEND_WITH_INV => is_message && inline == 0 && length.is_some(),
        LOCAL_INV | BIND_MW => is_message && is_bare,
        ATOMIC_CMP_AND_SWP | ATOMIC_FETCH_AND_ADD => {
            is_zero(&head[28..32]) && inline == 0 && length == Some(8)
        }
        ATOMIC_WRITE => is_zero(&head[28..32]) && is_bare,
        FLUSH => matches!(head[32..34], [1..=3, 0..=1]) && is_zero(&head[34..]) && is_bare,
        CONFIGURE_KEY | CONFIGURE_KEY_EX => {
            let access = Access::from_raw(number(head, 20, 4) as i32);
            (access.check_for_signature_mr().is_ok() && number(head, 24, 2) <= count)
                && (is_zero(&head[27..]) && inline == 0)
                && match opcode {
                    CONFIGURE_KEY => tail.chunks(DOMAIN_SIZE).all(is_valid_domain),
                    _ => head[26] == 0 && is_valid_signature(tail),
                }
        }
        _ => false,
    };
    let suits = match limits.kind {
        QpKind::Rc => true,
        QpKind::Uc => matches!(
            opcode,
            RDMA_WRITE..=SEND_WITH_IMM | LOCAL_INV | BIND_MW | CONFIGURE_KEY | CONFIGURE_KEY_EX
        ),
        _ => matches!(opcode, SEND | SEND_WITH_IMM) && head[39] == 0,
    };
    (is_valid && suits && head[9] < 8 && is_zero(&head[14..16]))
        .then_some(SEND_SIZE + list.len() + tail.len())
}

fn size_of_receive(bytes: &[u8], limits: ListLimits) -> Option<usize> {
    let head = bytes.get(..RECEIVE_SIZE)?;
    let list = bytes[RECEIVE_SIZE..].get(..number(head, 8, 4) as usize * SGE_SIZE)?;
    length_of(list, limits).filter(|_| is_zero(&head[12..]))?;
    Some(RECEIVE_SIZE + list.len())
}

fn encode_list(sges: Sges<'_>) -> Vec<u8> {
    let encode = |sge: verbs::Sge| {
        let rest = u64::from(sge.length) | (u64::from(sge.key) << 32);
        [sge.address, rest].map(u64::to_le_bytes)
    };
    sges.iter().flat_map(encode).flatten().collect()
}

fn domain_in(bytes: &[u8]) -> Option<Dif> {
    (bytes[0] != 0).then(|| Dif {
        guard_type: [GuardType::Crc, GuardType::IpChecksum][usize::from(bytes[1])],
        interval: number(bytes, 4, 4) as u16,
        guard_seed: number(bytes, 8, 8) as u16,
        ref_tag: number(bytes, 16, 8) as u32,
        app_tag: number(bytes, 24, 2) as u16,
        apptag_check_mask: number(bytes, 26, 2) as u16,
        ref_remap: bytes[2] & 1 != 0,
        app_escape: bytes[2] & 2 != 0,
        ref_escape: bytes[2] & 4 != 0,
    })
}

fn protection_in(bytes: &[u8]) -> Option<Protection> {
    let (short, long) = (|at| number(bytes, at, 2) as u16, |at| number(bytes, at, 8));
    (bytes[0] != 0).then(|| Protection {
        format: Format::ALL[usize::from(bytes[0]) - 1],
        storage_tag_bits: bytes[1],
        block_size: short(4).into(),
        meta_size: short(6),
        app_tag: short(8),
        storage_tag: long(16),
        ref_tag: long(24),
        check: Masks {
            app_tag: short(10),
            guard: long(32),
            storage_tag: long(40),
            ref_tag: long(48),
        },
        ref_remap: bytes[2] & 1 != 0,
        app_escape: bytes[2] & 2 != 0,
        ref_escape: bytes[2] & 4 != 0,
        invert_seed: bytes[2] & 8 != 0,
        tuple_first: bytes[2] & 16 != 0,
    })
}

fn formats_in(head: &[u8], tail: &[u8]) -> Formats {
    match head[8] {
        CONFIGURE_KEY => Formats::T10(Attrs {
            mem: domain_in(tail),
            wire: domain_in(&tail[DOMAIN_SIZE..]),
            check_mask: head[26],
        }),
        _ => Formats::Any(Signature {
            mem: protection_in(tail),
            wire: protection_in(&tail[DOMAIN_EX_SIZE..]),
            copy_mask: (tail[112] != 0).then(|| number(tail, 114, 2) as u16),
        }),
    }
}

fn work_in(bytes: &[u8]) -> Work {
    let word = |at| number(bytes, at, 4) as u32;
    let remote = Remote {
        address: number(bytes, 16, 8),
        rkey: word(24),
    };
    let immediate = Immediate(word(28).to_le_bytes());
    let flush = verbs::Flush {
        global: bytes[32] & 1 != 0,
        persistent: bytes[32] & 2 != 0,
        whole_mr: bytes[33] != 0,
    };
    match bytes[8] {
        RDMA_WRITE => Work::Write(remote, None),
        RDMA_WRITE_WITH_IMM => Work::Write(remote, Some(immediate)),
        SEND => Work::Send(None),
        SEND_WITH_IMM => Work::Send(Some(Notice::Immediate(immediate))),
        SEND_WITH_INV => Work::Send(Some(Notice::Invalidate(word(28)))),
        RDMA_READ => Work::Read(remote),
        LOCAL_INV => Work::Invalidate(word(28)),
        BIND_MW => Work::Register(word(32)),
        CONFIGURE_KEY | CONFIGURE_KEY_EX => Work::Register(word(16)),
        FLUSH => Work::Flush(remote, flush),
        _ => Work::Atomic(remote),
    }
}

/// `bytes` are exactly its own.
fn compare(send: &Send<'_>, bytes: &[u8], kind: QpKind) {
    let (word, long) = (|at| number(bytes, at, 4) as u32, |at| number(bytes, at, 8));
    assert_eq!((send.id, send.work), (long(0), work_in(bytes)));
    let flags = [send.fence, send.signaled, send.solicited];
    assert_eq!(flags, [1, 2, 4].map(|bit| bytes[9] & bit != 0));
    let (list, tail) = bytes[SEND_SIZE..].split_at(number(bytes, 10, 2) as usize * SGE_SIZE);
    assert_eq!(send.inline, &tail[..number(bytes, 12, 2) as usize]);

    let mut sges = encode_list(send.sges);
    let is_right = match (bytes[8], send.detail) {
        (ATOMIC_CMP_AND_SWP, Detail::Atomic(Atomic::CompareSwap { compare, swap })) => {
            (compare, swap) == (long(32), long(40))
        }
        (ATOMIC_FETCH_AND_ADD, Detail::Atomic(Atomic::FetchAdd(amount))) => amount == long(32),
        (ATOMIC_WRITE, Detail::Atomic(Atomic::Write(value))) => value == bytes[32..40],
        (FLUSH, Detail::Flush(length)) => length == word(28),
        (BIND_MW, Detail::Bind(bind)) => {
            (bind.address, bind.length) == (long(16), long(24))
                && (bind.mr_key, bind.access.as_raw() as u32) == (word(36), word(40))
        }
        (CONFIGURE_KEY | CONFIGURE_KEY_EX, Detail::Configure(it)) => {
            assert!(sges.is_empty());
            sges = it.lists.map(encode_list).concat();
            (it.key, it.access.as_raw() as u32) == (word(16), word(20))
                && it.lists[0].iter().len() as u64 == number(bytes, 24, 2)
                && it.formats == formats_in(bytes, tail)
        }
        (SEND | SEND_WITH_IMM, Detail::Datagram(to)) => {
            kind == QpKind::Ud && [to.handle, to.qpn, to.qkey] == [32, 36, 40].map(word)
        }
        (..=RDMA_READ | LOCAL_INV | SEND_WITH_INV, Detail::None) => kind != QpKind::Ud,
        _ => false,
    };
    assert!(is_right, "{send:?}");
    assert_eq!(sges, list);
}

fn random_bytes(input: &mut Input<'_>, len: usize) -> Vec<u8> {
    (0..len).map(|_| input.u8()).collect()
}

fn make_list(input: &mut Input<'_>, count: u32) -> Vec<u8> {
    let mut list = random_bytes(input, count as usize * SGE_SIZE);
    for sge in list.chunks_mut(SGE_SIZE) {
        put(
            sge,
            8,
            4,
            input.pick(&[8, 8, 8, 4, 0, 1 << 31, 0xffff_fff8]),
        );
    }
    list
}

fn make_domains(input: &mut Input<'_>) -> Vec<u8> {
    let masks = [0xffff_0007_0101, 0xffff, 0xffff_ffff, 0xffff_ffff_u64].repeat(2);
    let masks = masks.into_iter().flat_map(u64::to_le_bytes);
    masks.map(|mask| mask & input.u8()).collect()
}

fn make_signature(input: &mut Input<'_>) -> Vec<u8> {
    let mut bytes = random_bytes(input, SIGNATURE_SIZE);
    for domain in bytes.chunks_exact_mut(DOMAIN_EX_SIZE) {
        (domain[0], domain[2], domain[3]) = (domain[0] % 9, domain[2] % 32, 0);
        domain[12..16].fill(0);
    }
    (bytes[112], bytes[113]) = (bytes[112] % 2, 0);
    bytes[116..].fill(0);
    bytes
}

/// Random bytes would seldom get past the reserved fields.
fn make_send(input: &mut Input<'_>) -> Vec<u8> {
    let (opcode, count) = (input.pick(&OPCODES), input.pick(&[0, 0, 1, 1, 2, 4]));
    let inline = input.mostly(0, 40);
    let mut bytes = random_bytes(input, SEND_SIZE);
    (bytes[8], bytes[9]) = (opcode, bytes[9] % 8);
    put(&mut bytes, 10, 6, u64::from(count | (inline << 16)));
    bytes.extend(make_list(input, count));
    match opcode {
        ATOMIC_CMP_AND_SWP | ATOMIC_FETCH_AND_ADD | ATOMIC_WRITE => bytes[28..32].fill(0),
        FLUSH => {
            (bytes[32], bytes[33]) = (bytes[32] % 4, bytes[33] % 2);
            bytes[34..SEND_SIZE].fill(0);
        }
        CONFIGURE_KEY | CONFIGURE_KEY_EX => {
            put(&mut bytes, 20, 4, input.below(8).into());
            put(&mut bytes, 24, 2, input.below(count + 1).into());
            bytes[27..SEND_SIZE].fill(0);
            if opcode == CONFIGURE_KEY {
                bytes.extend(make_domains(input));
            } else {
                bytes[26] = 0;
                bytes.extend(make_signature(input));
            }
        }
        _ => {
            bytes[39] = 0;
            bytes[44..SEND_SIZE].fill(0);
        }
    }
    bytes.extend(random_bytes(input, inline.next_multiple_of(8) as usize));
    bytes
}

fn make_receive(input: &mut Input<'_>) -> Vec<u8> {
    let (mut bytes, count) = (random_bytes(input, RECEIVE_SIZE), input.below(5));
    put(&mut bytes, 8, 8, count.into());
    bytes.extend(make_list(input, count));
    bytes
}

fn damage(input: &mut Input<'_>, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..input.pick(&[0, 0, 1, 1, 2]) {
        let at = input.index(bytes.len());
        bytes[at] ^= input.pick(&[1, 2, 4, 8, 0x10, 0x80, 0xff]);
    }
    match input.below(8) {
        0 => bytes.truncate(input.index(bytes.len())),
        1..4 => bytes.resize(bytes.len() + input.index(100), 0),
        _ => {}
    }
    bytes
}

fn judge(bytes: &[u8], limits: &SendLimits) {
    let send = Send::decode(bytes, limits).ok();
    let size = size_of_send(bytes, limits);
    assert_eq!(send.map(|(_, rest)| rest), size.map(|size| &bytes[size..]));
    if let Some(((send, _), size)) = send.zip(size) {
        compare(&send, &bytes[..size], limits.kind);
    }

    let found = Receive::decode(bytes, limits.list).ok();
    let found = found.map(|(receive, rest)| (receive.id, encode_list(receive.sges), rest));
    let wanted = size_of_receive(bytes, limits.list).map(|size| {
        let list = bytes[RECEIVE_SIZE..size].to_vec();
        (number(bytes, 0, 8), list, &bytes[size..])
    });
    assert_eq!(found, wanted);
}

/// Exactly the valid requests are taken, each with its own bytes and their values.
pub fn check(bytes: &[u8]) {
    let mut input = Input::new(bytes, 16);
    let limits = SendLimits {
        kind: input.pick(&[QpKind::Rc, QpKind::Rc, QpKind::Uc, QpKind::Ud]),
        list: ListLimits {
            sges: input.pick(&[4, 3, 1, 0]),
            length: input.pick(&[1 << 31, 8, u32::MAX]),
        },
        inline_bytes: input.below(40),
    };
    judge(bytes, &limits);
    while let Some(step) = input.step(4) {
        let request = match step {
            0 => make_receive(&mut input),
            _ => make_send(&mut input),
        };
        judge(&damage(&mut input, request), &limits);
    }
}
