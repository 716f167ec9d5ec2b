// SPDX-License-Identifier: GPL-2.0

//! Any bytes as a packet, and as an IP packet.

use roce::wire::{Icrc, Packet, ICRC_LEN};
use roce::{addressee, admit, Ingress, Rejection};

/// Checks the parser, the builder and the ICRC on `bytes`.
pub fn check(bytes: &[u8]) {
    check_packet(bytes);
    // Short inputs then reach the limit on the payload too.
    check_packet(&[bytes, &[0; 4096]].concat());
    check_icrc(bytes);
    check_ingress(bytes);
}

/// Returns the payload, if `bytes` are a packet that we must accept.
fn expected_payload(bytes: &[u8]) -> Option<&[u8]> {
    let &[opcode, flags] = bytes.first_chunk()?;
    let header_len = match opcode {
        0x81 => 28,
        0x2c..=0x63 | 0x66.. => return None,
        0x03 | 0x05 | 0x09 | 0x0d | 0x0f..=0x11 | 0x16 | 0x17 | 0x23 | 0x25 | 0x29 => 16,
        0x64 => 20,
        0x12..=0x14 | 0x65 => 24,
        0x06 | 0x0a | 0x0c | 0x1d | 0x26 | 0x2a => 28,
        0x0b | 0x1c | 0x2b => 32,
        _ => 12,
    };
    let longest = header_len
        + if matches!(opcode, 0x11 | 0x12 | 0x81) {
            0
        } else {
            4096
        };
    if flags & 0x0f != 0 || bytes.len() % 4 != 0 || bytes.len() > longest {
        return None;
    }
    let end = bytes.len().checked_sub(usize::from((flags >> 4) & 3))?;
    bytes.get(header_len..end)
}

fn check_packet(bytes: &[u8]) {
    let packet = Packet::parse(bytes).ok();
    assert_eq!(packet.map(|packet| packet.payload), expected_payload(bytes));
    let Some(Packet { header, payload }) = packet else {
        return;
    };

    let mut rebuilt = vec![0xa5; header.packet_len(payload.len())];
    let room = header.write(&mut rebuilt, payload.len()).unwrap();
    room.copy_from_slice(payload);
    assert_eq!(rebuilt, canonical(bytes));
    assert_eq!(Packet::parse(&rebuilt).ok(), packet);
}

/// Gives the bits that a receiver ignores the values that we send.
fn canonical(packet: &[u8]) -> Vec<u8> {
    let mut bytes = packet.to_vec();
    bytes[1] |= 0x40;
    // BECN, in a CNP.
    bytes[4] = if bytes[0] == 0x81 { 0x40 } else { 0 };
    bytes[8] &= 0x80;
    match bytes[0] {
        // An ACK's credits.
        0x0d | 0x0f..=0x12 if bytes[12] < 0x20 => bytes[12] = 0x1f,
        0x1c => {
            bytes[12..15].fill(0);
            bytes[15] &= 0x3f;
        }
        0x64 | 0x65 => bytes[16] = 0,
        0x81 => bytes[12..].fill(0),
        _ => {}
    }
    let pad = usize::from((bytes[1] >> 4) & 3);
    bytes[packet.len() - pad..].fill(0);
    bytes
}

/// Returns the bytes that the ICRC covers.
fn invariant(datagram: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = datagram.to_vec();
    let (udp, variant) = match *bytes.first()? {
        first @ 0x45..=0x4f => (usize::from(first - 0x40) * 4, [1, 8, 10, 11]),
        0x60..=0x6f => {
            bytes[0] = 0x6f;
            (40, [1, 2, 3, 7])
        }
        _ => return None,
    };
    let headers = bytes.get_mut(..udp + 8 + 12)?;
    for offset in variant.into_iter().chain([udp + 6, udp + 7, udp + 8 + 4]) {
        headers[offset] = 0xff;
    }
    Some([&[0xff; 8], &bytes[..]].concat())
}

/// Splits an IP packet after the headers that the ICRC can cover. At most one place can do.
fn split(datagram: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut places = (0..=datagram.len().min(99)).map(|at| datagram.split_at(at));
    let place = places.find(|(headers, _)| Icrc::new(headers).is_some());
    assert!(places.all(|(headers, _)| Icrc::new(headers).is_none()));
    place
}

fn check_icrc(datagram: &[u8]) {
    let mut covered = Vec::<u8>::new();
    let result = split(datagram).and_then(|(headers, transport)| {
        Icrc::new(headers)?.compute(transport, |head, body| {
            assert_eq!(body.len() % 16, 0);
            covered = [head, body].concat();
            !(covered.len() as u32)
        })
    });
    let expected = invariant(datagram);
    let count = expected.as_ref().map(|bytes| bytes.len() as u32);
    assert_eq!(result, count.map(u32::to_le_bytes));
    assert_eq!(covered, expected.unwrap_or_default());
}

/// What reaches a QP is what its transport parses from after the UDP header, with the right ICRC.
fn check_ingress(datagram: &[u8]) {
    let count = |head: &[u8], body: &[u8]| !((head.len() + body.len()) as u32);
    let Some((headers, transport)) = split(datagram) else {
        return;
    };
    let mut bytes = [transport, &[0; ICRC_LEN]].concat();
    for is_batch in [false, true] {
        let Some(mut ingress) = Ingress::new(headers, is_batch) else {
            return;
        };
        let index = datagram.len() as u16;
        bytes[transport.len()..].fill(0);
        assert_eq!(ingress.verify(index, &bytes, count), Err(Rejection::Icrc));
        if let Some(covered) = invariant(datagram) {
            bytes[transport.len()..].copy_from_slice(&(covered.len() as u32).to_le_bytes());
            assert_eq!(ingress.verify(index, &bytes, count), Ok(()));
        }
        assert!(roce::wire::IpHeader::parse(headers)
            .unwrap()
            .grh(bytes.len(), index)
            .is_some());
    }
    if let Ok(packet) = admit(&bytes) {
        assert_eq!(Packet::parse(transport), Ok(packet));
        assert_eq!(
            addressee(*bytes.first_chunk().unwrap()),
            packet.header.dest_qpn
        );
    }
}
