// SPDX-License-Identifier: GPL-2.0

//! Whole IP packets: their headers, which of them reach a QP, and the rules of datagrams.

use crate::support::endpoint::header;
use crate::wire::crc32;
use roce::wire::*;
use roce::{addressee, DatagramQp, Rejection};
use verbs::{Notice, Status, Work, Wqe};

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
        flow_label: 0xabcde,
        hop_limit: 0,
    }
}

fn build(envelope: &Envelope, header: &Header, payload: &[u8]) -> Vec<u8> {
    let (start, len) = (envelope.headers_len(), header.packet_len(payload.len()));
    let mut bytes = vec![0xa5; start + len + ICRC_LEN];
    let room = header.write(&mut bytes[start..][..len], payload.len());
    room.unwrap().copy_from_slice(payload);
    envelope.write(&mut bytes).unwrap();
    write_icrc(&mut bytes, crc32).unwrap();
    bytes
}

fn destination_of(header: &Header, payload: &[u8]) -> Result<Qpn, Rejection> {
    let envelope = envelope("192.0.2.1", "192.0.2.2");
    addressee(&build(&envelope, header, payload), crc32)
}

#[test]
fn ip_headers_claim_no_ecn_and_parse_back() {
    let udp = "c12312b7001c0000";
    let ipv6_prefix = "20010db800000000000000000000000";
    for (envelope, expected) in [
        (
            envelope("192.0.2.1", "192.0.2.2"),
            format!("456800300000400040110000c0000201c0000202{udp}"),
        ),
        (
            envelope("2001:db8::1", "2001:db8::2"),
            format!("668abcde001c1140{ipv6_prefix}1{ipv6_prefix}2{udp}"),
        ),
    ] {
        let header = header(0, Operation::SendOnly(None));
        let bytes = build(&envelope, &header, b"data");
        let headers = &bytes[..envelope.headers_len()];
        let hex: Vec<_> = headers.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex.concat(), expected);

        let packet = IpPacket::parse(&bytes).unwrap();
        assert_eq!(packet.source, envelope.source);
        assert_eq!(packet.destination, envelope.destination);
        assert_eq!(packet.transport.header, header);
        assert_eq!(packet.transport.payload, b"data");
        assert!(packet.grh().ends_with(&headers[..headers.len() - 8]));
    }
    assert_eq!(envelope("192.0.2.1", "::1").write(&mut [0; 99]), None);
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

    let mut bytes = build(&envelope("192.0.2.1", "192.0.2.2"), &send, b"data");
    bytes[40] ^= 1;
    assert_eq!(addressee(&bytes, crc32), Err(Rejection::Icrc));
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
