// SPDX-License-Identifier: GPL-2.0

//! The wire format and the ICRC.

use crate::support::endpoint::{header, rtr, rts, Endpoint, AETH, GLOBAL};
use crate::support::random::for_each_seed;
use roce::wire::{Operation::*, *};
use verbs::{Atomic, Notice, Remote, Work, DEFAULT_PKEY};

/// The most transport header bytes that precede a payload: BTH, RETH and immediate data.
const MAX_HEADER_LEN: usize = 32;

/// The Q_Key of the general services interface.
const GSI_QKEY: u32 = 0x8001_0000;

// Whole IP datagrams from scapy 2.6.1 (`scapy.contrib.roce`): IP, UDP, transport bytes, ICRC.
const SEND: &str = "456a0034123440004011a417c0000201c0000202 c00112b700200000 \
    04f0ffff0012345680abcdef68656c6c6f000000 8946f732";
const NAK: &str = "456a0030123440004011a41bc0000201c0000202 c00112b7001c0000 \
    11408001000000110000000762010203 4859fa9f";
const READ_WITH_IP_OPTION: &str = "466a00401234400040110f07c0000201c000020294040000 \
    c00112b700280000 0c40ffff0000001180ffffff0102030405060708a1a2a3a400010000 fa9169e7";
const GSI: &str = "456a0038123440004011a413c0000201c0000202 c00112b700240000 \
    6440ffff000000010000000180010000000000016d616421 72c05c20";
const INVALIDATE_OVER_IPV6: &str = "66a123450020114020010db8000000000000000000000001\
    20010db8000000000000000000000002 c00112b700200000 \
    1740ffff0000001100000002deadbeef64617461 2e8db8ab";
const CNP: &str = "456a003c123440004011a40fc0000201c0000202 c00112b700280000 \
    8100ffff400000110000000000000000000000000000000000000000 7dbb2523";

fn hex(text: &str) -> Vec<u8> {
    let byte = |i| u8::from_str_radix(&text[i..i + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

/// Splits a known answer into the ICRC's input, the transport bytes and the ICRC.
fn parts(datagram: &str) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
    let parts: Vec<_> = datagram.split_whitespace().map(hex).collect();
    (parts[..3].concat(), parts[2].clone(), parts[3].clone())
}

pub(crate) fn crc32(head: &[u8], body: &[u8]) -> u32 {
    let bit = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    (head.iter().chain(body)).fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit))
}

/// `datagram` runs from the IP header up to the ICRC.
pub(crate) fn icrc(datagram: &[u8]) -> Option<[u8; ICRC_LEN]> {
    (0..=datagram.len().min(68)).find_map(|split| {
        let (headers, transport) = datagram.split_at(split);
        Icrc::new(headers)?.compute(transport, crc32)
    })
}

fn build(header: &Header, payload: &[u8]) -> Vec<u8> {
    let mut frame = vec![0xa5; header.packet_len(payload.len())];
    header
        .write(&mut frame, payload.len())
        .unwrap()
        .copy_from_slice(payload);
    frame
}

#[test]
fn packets_match_scapy() {
    let plain = |operation, qpn, psn| Header {
        operation,
        pkey: DEFAULT_PKEY,
        dest_qpn: Qpn::new(qpn),
        psn: Psn::new(psn),
        solicited: false,
        ack_request: false,
    };
    let aeth = Aeth {
        syndrome: Syndrome::Nak(Nak::RemoteAccess),
        msn: 0x01_0203,
    };
    let reth = Reth {
        address: 0x0102_0304_0506_0708,
        rkey: 0xa1a2_a3a4,
        length: 0x1_0000,
    };
    let deth = Deth {
        qkey: GSI_QKEY,
        source_qpn: Qpn::GSI,
    };
    let send = Header {
        solicited: true,
        ack_request: true,
        ..plain(SendOnly(None), 0x12_3456, 0xab_cdef)
    };
    let nak = Header {
        pkey: 0x8001,
        ..plain(Acknowledge(aeth), 0x11, 7)
    };
    let read = Header {
        ack_request: true,
        ..plain(ReadRequest(reth), 0x11, 0xff_ffff)
    };
    let invalidate = plain(SendOnly(Some(Notice::Invalidate(0xdead_beef))), 0x11, 2);

    for (datagram, header, payload) in [
        (SEND, send, &b"hello"[..]),
        (NAK, nak, b""),
        (READ_WITH_IP_OPTION, read, b""),
        (GSI, plain(Datagram(deth, None), 1, 1), b"mad!"),
        (INVALIDATE_OVER_IPV6, invalidate, b"data"),
    ] {
        let (covered, transport, expected_icrc) = parts(datagram);
        assert_eq!(Packet::parse(&transport), Ok(Packet { header, payload }));
        assert_eq!(build(&header, payload), transport);
        assert_eq!(icrc(&covered).unwrap()[..], expected_icrc);
    }
}

#[test]
fn atomics_and_flushes_have_their_layout() {
    let at = Remote {
        address: 0x0102_0304_0506_0708,
        rkey: 0xa1a2_a3a4,
    };
    let persistent = verbs::Flush {
        global: false,
        persistent: true,
        whole_mr: true,
    };
    let mut end = Endpoint::with(
        rtr(),
        roce::RtsConfig {
            max_rd_atomic: 5,
            ..rts()
        },
    );
    end.host.post_atomic(
        at,
        Atomic::CompareSwap {
            compare: 0xc0,
            swap: 0x5a,
        },
    );
    end.host.post_atomic(at, Atomic::FetchAdd(0xadd));
    end.host.post_atomic(at, Atomic::Write(*b"01234567"));
    end.host.post(Work::Flush(at, GLOBAL), vec![0; 0x1234]);
    end.host.post(Work::Flush(at, persistent), Vec::new());
    assert_eq!(end.poll(9), roce::Poll::Idle);
    let expected = [
        "1340ffff0000004280fffffe 0102030405060708 a1a2a3a4 000000000000005a 00000000000000c0",
        "1440ffff0000004280ffffff 0102030405060708 a1a2a3a4 0000000000000add 0000000000000000",
        "1d40ffff0000004280000000 0102030405060708 a1a2a3a4 00000008 3031323334353637",
        "1c40ffff0000004280000001 00000001 0102030405060708 a1a2a3a4 00001234",
        "1c40ffff0000004280000002 00000012 0102030405060708 a1a2a3a4 00000000",
    ];
    assert_eq!(
        end.host.outbox,
        expected.map(|text| hex(&text.replace(' ', "")))
    );

    let answer = build(&header(2, AtomicAcknowledge(AETH, 0x1122)), &[]);
    assert_eq!(
        answer,
        hex("1240ffff00000042800000001f0000000000000000001122")
    );
    let longer = [answer, vec![0; 4]].concat();
    assert_eq!(Packet::parse(&longer), Err(ParseError::Length));
}

#[test]
fn a_uc_packet_differs_from_its_rc_twin_by_one_bit() {
    for opcode in 0..0x20 {
        let mut bytes = [
            &[opcode, 0x40, 0xff, 0xff][..],
            &[0; 8],
            &Vec::from_iter(1..=20),
        ]
        .concat();
        let Ok(rc) = Packet::parse(&bytes) else {
            assert!(matches!(opcode, 0x11 | 0x12));
            continue;
        };
        let (twin, payload) = (rc.header.operation, rc.payload.to_vec());
        assert_eq!(twin.to_reliable(), None);
        bytes[0] |= 0x20;
        let uc = Packet::parse(&bytes).ok();
        assert_eq!(uc.map(|uc| uc.header.operation), twin.to_unreliable());
        assert_eq!(uc.is_some(), opcode < 12);
        if let Some(uc) = uc {
            assert_eq!(uc.header.operation.to_reliable(), Some(twin));
            assert_eq!(build(&uc.header, &payload), bytes);
        }
    }
}

#[test]
fn migreq_only_tells_whose_early_requests_to_keep() {
    let migrated = parts(SEND).1;
    let mut armed = migrated.clone();
    armed[1] &= !0x40;
    assert_ne!(armed, migrated);
    assert_eq!(Packet::parse(&armed), Packet::parse(&migrated));
    assert!(roce::may_keep_request(&migrated) && !roce::may_keep_request(&armed));
}

#[test]
fn a_cnp_from_scapy_is_only_reported() {
    let transport = parts(CNP).1;
    let Packet { header, payload } = Packet::parse(&transport).unwrap();
    assert_eq!((header.operation, header.dest_qpn), (Cnp, Qpn::new(0x11)));

    let mut end = Endpoint::idle();
    let config = roce::RtrConfig {
        rq_psn: header.psn,
        ..rtr()
    };
    end.connection.ready_to_receive(&config).unwrap();
    assert_eq!(end.offer(header, payload), roce::Receipt::Consumed);
    assert_eq!(end.sent_psns(), []);
    assert_eq!(end.host.events, [roce::Event::CnpReceived]);
}

#[test]
fn the_icrc_covers_all_but_the_variant_bits() {
    for (datagram, variant_bytes) in [
        (SEND, [1, 8, 10, 11, 26, 27, 32]),
        (READ_WITH_IP_OPTION, [1, 8, 10, 11, 30, 31, 36]),
        (INVALIDATE_OVER_IPV6, [1, 2, 3, 7, 46, 47, 52]),
    ] {
        let original = parts(datagram).0;
        for bit in 0..original.len() * 8 {
            let mut changed = original.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            let traffic_class = datagram == INVALIDATE_OVER_IPV6 && bit < 4;
            let variant = traffic_class || variant_bytes.contains(&(bit / 8));
            assert_eq!(icrc(&changed) == icrc(&original), variant, "bit {bit}");
        }
    }
}

#[test]
fn the_icrc_needs_whole_headers() {
    let mut datagram = parts(SEND).0;
    for len in 0..=datagram.len() {
        assert_eq!(icrc(&datagram[..len]).is_some(), len >= 40);
    }
    for first in [0x44, 0x4f, 0x55] {
        datagram[0] = first;
        assert_eq!(icrc(&datagram), None);
    }
}

#[test]
fn each_opcode_has_its_header_length() {
    for opcode in 0..=u8::MAX {
        let mut bytes = [0; MAX_HEADER_LEN];
        bytes[0] = opcode;
        let shortest = (0..=bytes.len()).find(|&len| Packet::parse(&bytes[..len]).is_ok());
        let expected = match opcode {
            0x81 => Some(28),
            0x2c..=0x63 | 0x66.. => None,
            0x03 | 0x05 | 0x09 | 0x0d | 0x0f..=0x11 | 0x16 | 0x17 | 0x23 | 0x25 | 0x29 => Some(16),
            0x64 => Some(20),
            0x12..=0x14 | 0x65 => Some(24),
            0x06 | 0x0a | 0x0c | 0x1d | 0x26 | 0x2a => Some(28),
            0x0b | 0x1c | 0x2b => Some(32),
            _ => Some(12),
        };
        assert_eq!(shortest, expected, "opcode {opcode:#x}");
    }
}

#[test]
fn malformed_packets_are_refused() {
    let send = |len| build(&header(0, SendOnly(None)), &vec![0; len]);
    let with_flags = |flags| [&[0x04, flags], &send(0)[2..]].concat();
    for (bytes, error) in [
        (with_flags(0x01), ParseError::Version),
        (with_flags(0x10), ParseError::Truncated),
        (send(4)[..15].to_vec(), ParseError::Length),
        (send(4097), ParseError::Length),
        ([parts(NAK).1, vec![0; 4]].concat(), ParseError::Length),
        ([parts(CNP).1, vec![0; 4]].concat(), ParseError::Length),
    ] {
        assert_eq!(Packet::parse(&bytes), Err(error));
    }
    assert!(Packet::parse(&send(4096)).is_ok());
    assert_eq!(header(0, SendOnly(None)).write(&mut [0; 20], 4), None);
}

#[test]
fn random_bytes_are_refused_or_survive_a_round_trip() {
    let (mut parsed, mut refused) = (0, 0);
    for_each_seed(200_000, |mut random| {
        let len = random.below(100);
        let mut bytes = random.bytes(len);
        assert!(icrc(&bytes).is_none() || len >= 40);
        if let [opcode, flags, ..] = &mut bytes[..] {
            *opcode &= random.pick(&[0x1f, 0x2f, 0x65, 0xff]);
            *flags &= random.pick(&[0xf0, 0xff]);
        }
        match Packet::parse(&bytes) {
            Ok(packet) => {
                let rebuilt = build(&packet.header, packet.payload);
                assert_eq!(
                    (Packet::parse(&rebuilt), rebuilt.len()),
                    (Ok(packet), bytes.len())
                );
                parsed += 1;
            }
            Err(_) => refused += 1,
        }
    });
    assert!(parsed > 0 && refused > 0);
}

#[test]
fn psns_wrap() {
    let last = Psn::new(0xff_ffff);
    assert_eq!((last.plus(2), Psn::new(1).minus(2)), (Psn::new(1), last));
    assert_eq!(Psn::new(1).since(last), 2);
    assert!(last.is_before(last.plus(1)) && last.is_before(last.plus(1 << 23)));
    assert!(!last.is_before(last) && !last.is_before(last.plus((1 << 23) + 1)));
}

#[test]
fn mtus_convert() {
    assert_eq!(Mtu::ALL.map(Mtu::bytes), [256, 512, 1024, 2048, 4096]);
    assert_eq!([255, 1420].map(Mtu::fitting), [None, Some(Mtu::Bytes1024)]);
    assert_eq!(
        [0, 256, 257, 1 << 31].map(|len| Mtu::Bytes256.packets(len)),
        [1, 1, 2, 1 << 23]
    );
}

#[test]
fn rnr_timers_match_the_table() {
    let tens_of_microseconds = [
        65536, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024,
        1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
    ];
    for (code, delay) in (0..).zip(tens_of_microseconds) {
        assert_eq!(RnrTimer::new(code).delay(), delay * 10_000);
    }
}
