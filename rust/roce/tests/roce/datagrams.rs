// SPDX-License-Identifier: GPL-2.0

//! Whole IP packets: their headers, which of them reach a QP, and the rules of datagrams.

use crate::support::endpoint::header;
use crate::wire::{crc32, icrc};
use roce::wire::*;
use roce::{addressee, admit, DatagramQp, Ingress, Rejection};
use verbs::{Immediate, Notice, Status, Work, Wqe};

const QP: DatagramQp = DatagramQp {
    qpn: Qpn::GSI,
    qkey: 0x8001_0000,
};
const PEER: DatagramQp = DatagramQp {
    qpn: Qpn::new(7),
    qkey: 0x1234,
};
const SEND: Wqe = Wqe {
    work: Work::Send(None),
    length: 256,
    fence: false,
    solicited: true,
};

fn envelope(source: &str, destination: &str) -> Envelope {
    Envelope {
        source: source.parse().unwrap(),
        destination: destination.parse().unwrap(),
        source_port: 0xc123,
        traffic_class: 0x6b,
        heeds_marks: false,
        flow_label: 0xabcde,
        hop_limit: 0,
    }
}

fn headers(envelope: &Envelope, len: usize, id: u16) -> Vec<u8> {
    let room = &mut [0xa5; MAX_HEADERS_LEN];
    envelope.write(room, len, id).unwrap().to_vec()
}

/// Returns the headers and the UDP payload of a packet that is sent alone.
fn build(envelope: &Envelope, id: u16, header: &Header, payload: &[u8]) -> [Vec<u8>; 2] {
    let mut bytes = vec![0xa5; header.packet_len(payload.len())];
    let room = header.write(&mut bytes, payload.len());
    room.unwrap().copy_from_slice(payload);
    let headers = headers(envelope, bytes.len() + ICRC_LEN, id);
    bytes.extend(icrc(&[&headers[..], &bytes].concat()).unwrap());
    [headers, bytes]
}

fn receive([headers, bytes]: &[Vec<u8>; 2]) -> Result<Qpn, Rejection> {
    let mut ingress = Ingress::new(headers, false).unwrap();
    ingress.verify(0, bytes, crc32)?;
    let qpn = admit(bytes)?.header.dest_qpn;
    assert_eq!(addressee(*bytes.first_chunk().unwrap()), qpn);
    Ok(qpn)
}

fn destination_of(header: &Header, payload: &[u8]) -> Result<Qpn, Rejection> {
    receive(&build(
        &envelope("192.0.2.1", "192.0.2.2"),
        0,
        header,
        payload,
    ))
}

fn both_families() -> [Envelope; 2] {
    [
        envelope("192.0.2.1", "192.0.2.2"),
        envelope("2001:db8::1", "2001:db8::2"),
    ]
}

#[test]
fn ip_headers_parse_back() {
    let udp = "c12312b7001c0000";
    let ipv6_prefix = "20010db800000000000000000000000";
    let expected = [
        format!("456800301234400040110000c0000201c0000202{udp}"),
        format!("668abcde001c1140{ipv6_prefix}1{ipv6_prefix}2{udp}"),
    ];
    for (envelope, expected) in both_families().iter().zip(expected) {
        let headers = headers(envelope, 20, 0x1234);
        let hex: Vec<_> = headers.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex.concat(), expected);

        let ip = IpHeader::parse(&headers).unwrap();
        assert_eq!(ip.addresses(), [envelope.source, envelope.destination]);
        assert!(ip.is_between(&envelope.source, &envelope.destination));
        assert!(!ip.is_between(&envelope.source, &envelope.source));
        assert!(!ip.is_between(&envelope.destination, &envelope.destination));
    }
    let room = &mut [0; MAX_HEADERS_LEN];
    assert_eq!(envelope("192.0.2.1", "::1").write(room, 20, 0), None);
    assert_eq!(both_families()[0].write(room, 65508, 0), None);
}

#[test]
fn only_a_sender_that_heeds_marks_asks_for_them() {
    for (mut envelope, shift) in both_families().into_iter().zip([0, 4]) {
        for (heeds_marks, expected) in [(false, 0), (true, 2)] {
            envelope.heeds_marks = heeds_marks;
            let mut headers = headers(&envelope, 20, 0);
            assert_eq!((headers[1] >> shift) & 3, expected);
            assert!(!IpHeader::parse(&headers).unwrap().is_congested());
            headers[1] |= 3 << shift;
            assert!(IpHeader::parse(&headers).unwrap().is_congested());
        }
    }
}

/// Sender and receiver see only the batch's headers, and the wire each packet's own.
#[test]
fn each_packet_of_a_batch_has_the_icrc_that_it_would_have_alone() {
    let send = header(0, Operation::SendMiddle);
    for envelope in both_families() {
        let whole = headers(&envelope, 1000, 0xfffe);
        let mut sender = Icrc::new(&whole).unwrap();
        let mut receiver = Ingress::new(&whole, true).unwrap();
        for (index, len) in (0..).zip([256, 256, 256, 8]) {
            let id = 0xfffe_u16.wrapping_add(index);
            let [_, bytes] = build(&envelope, id, &send, &vec![7; len]);
            sender.set_packet(bytes.len(), id).unwrap();
            assert!(sender.verify(&bytes, crc32));
            assert_eq!(receiver.verify(index, &bytes, crc32), Ok(()));

            // GRO joins packets with a fixed identification too, but no others.
            let [fixed, other] = [0xfffe, 9].map(|id| build(&envelope, id, &send, &vec![7; len]));
            assert_eq!(receiver.verify(index, &fixed[1], crc32), Ok(()));
            let accepted = receiver.verify(index, &other[1], crc32).is_ok();
            assert_eq!(accepted, envelope.source.is_ipv6());
        }
    }
}

#[test]
fn a_datagram_from_a_batch_gets_its_own_ip_header() {
    let [ipv4, ipv6] = both_families();
    let grh = |envelope| {
        let whole = headers(envelope, 1000, 0x1230);
        IpHeader::parse(&whole).unwrap().grh(20, 0x1234).unwrap()
    };
    assert_eq!(grh(&ipv6), headers(&ipv6, 20, 0)[..GRH_LEN]);

    let mut expected = headers(&ipv4, 20, 0x1234)[..20].to_vec();
    expected[10..12].copy_from_slice(&[0xa4, 0x1d]);
    assert_eq!(grh(&ipv4)[..], [&[0; 20], &expected[..]].concat());
}

#[test]
fn only_an_intact_packet_of_the_default_partition_reaches_a_qp() {
    let send = header(0, Operation::SendOnly(None));
    for (pkey, expected) in [
        (0xffff, Ok(send.dest_qpn)),
        (0x7fff, Ok(send.dest_qpn)),
        (0x8001, Err(Rejection::Partition)),
    ] {
        assert_eq!(destination_of(&Header { pkey, ..send }, b"data"), expected);
    }

    let mut packet = build(&both_families()[0], 0, &send, b"data");
    packet[1][12] ^= 1;
    assert_eq!(receive(&packet), Err(Rejection::Icrc));
}

#[test]
fn only_the_connection_manager_is_reached_at_qp_1() {
    let header = PEER.header(QP, Psn::new(0), &SEND).unwrap();
    let mad = |start: [u8; 4], len: usize| [&start[..], &vec![0; len - 4]].concat();
    assert_eq!(
        destination_of(&header, &mad([1, 7, 2, 3], 256)),
        Ok(Qpn::GSI)
    );
    for other in [
        mad([1, 7, 2, 3], 252),
        mad([2, 7, 2, 3], 256),
        mad([1, 4, 2, 3], 256),
        mad([1, 7, 2, 1], 256),
    ] {
        assert_eq!(destination_of(&header, &other), Err(Rejection::Malformed));
    }
}

#[test]
fn a_datagram_is_one_plain_send_with_the_right_q_key() {
    let operation = |to, wqe| PEER.header(to, Psn::new(0), &wqe).map(|h| h.operation);
    let carrying = |qkey| {
        let source_qpn = PEER.qpn;
        Ok(Operation::Datagram(Deth { qkey, source_qpn }, None))
    };
    assert_eq!(operation(DatagramQp { qkey: 5, ..QP }, SEND), carrying(5));
    assert_eq!(operation(QP, SEND), carrying(PEER.qkey));

    let (length, work) = (4097, Work::Send(Some(Notice::Invalidate(1))));
    assert_eq!(
        operation(QP, Wqe { length, ..SEND }),
        Err(Status::LocalLength)
    );
    assert_eq!(
        operation(QP, Wqe { work, ..SEND }),
        Err(Status::LocalOperation)
    );
}

#[test]
fn only_qp_1_has_no_immediates() {
    let notice = Some(Notice::Immediate(Immediate(*b"data")));
    let wqe = Wqe {
        work: Work::Send(notice),
        ..SEND
    };
    assert_eq!(
        QP.header(PEER, Psn::new(0), &wqe),
        Err(Status::LocalOperation)
    );

    let packet = Packet {
        header: PEER.header(PEER, Psn::new(0), &wqe).unwrap(),
        payload: &[0; 256],
    };
    assert_eq!(packet.header.operation.opcode(), 0x65);
    assert_eq!(PEER.accept(&packet, 296).unwrap().1.notice, notice);
    let gsi = DatagramQp {
        qpn: Qpn::GSI,
        ..PEER
    };
    assert_eq!(gsi.accept(&packet, 296), None);
}

#[test]
fn a_datagram_to_a_group_reaches_a_member() {
    let group = DatagramQp {
        qpn: Qpn::MULTICAST,
        ..PEER
    };
    let (header, payload) = (PEER.header(group, Psn::new(0), &SEND).unwrap(), b"data");
    assert_eq!(destination_of(&header, payload), Ok(Qpn::new(0xff_ffff)));
    assert!(PEER.accept(&Packet { header, payload }, 44).is_some());
}

#[test]
fn a_datagram_takes_a_receive_only_if_it_fits() {
    let packet = Packet {
        header: QP.header(PEER, Psn::new(0), &SEND).unwrap(),
        payload: &[0; 256],
    };
    let (sender, message) = PEER.accept(&packet, 296).unwrap();
    assert_eq!(
        (sender, message.length, message.solicited),
        (QP.qpn, 296, true)
    );
    assert_eq!(PEER.accept(&packet, 295), None);
    assert_eq!(QP.accept(&packet, 296), None);
}
