// SPDX-License-Identifier: GPL-2.0

//! SENDs, WRITEs and invalid requests, from a scripted peer.

use crate::support::endpoint::*;
use roce::wire::Syndrome::{Ack, Rnr};
use roce::wire::{Aeth, Header, Nak, Operation, Operation::*, Reth, RnrTimer, Syndrome};
use roce::{Event, Fault, Poll, Receipt, MAX_MESSAGE_LEN};
use verbs::{Immediate, Notice, Remote, Status, Work};

const SEQUENCE_NAK: Syndrome = Syndrome::Nak(Nak::Sequence);

/// Returns an endpoint with a zeroed region of four packets, and two receives as large.
fn prepared() -> (Endpoint, Remote) {
    let mut end = Endpoint::new();
    let remote = end.host.register(vec![0; 4 * MTU as usize]);
    end.host.receives.extend([4 * MTU; 2]);
    (end, remote)
}

/// Gives packets in sequence, the last of which must end the connection.
#[track_caller]
fn assert_refuses(end: &mut Endpoint, packets: &[(Operation, u32)], nak: Nak, fault: Fault) {
    for (psn, &(operation, len)) in (0..).zip(packets) {
        end.give(psn, operation, &pattern(len));
    }
    end.assert_failed(fault);
    end.host.frames_left = Some(0);
    assert_eq!(end.poll(99), Poll::Blocked);
    end.host.frames_left = None;
    assert_eq!(
        end.replies(),
        [(packets.len() as u32 - 1, Syndrome::Nak(nak))]
    );
}

#[test]
fn acks_are_coalesced_and_sent_only_on_request() {
    let (mut end, remote) = prepared();
    let write = WriteOnly(range(remote, 0, 4), None);
    let silent = |psn| Header {
        ack_request: false,
        ..header(psn, write)
    };
    assert_eq!(end.offer(silent(0), b"data"), Receipt::Consumed);
    assert_eq!(end.replies(), []);
    end.give(1, write, b"data");
    end.give(2, write, b"data");
    assert_eq!(end.offer(silent(3), b"data"), Receipt::Consumed);
    assert_eq!(
        end.sent_operations(),
        [(
            3,
            Acknowledge(Aeth {
                syndrome: Ack,
                msn: 4
            })
        )]
    );
}

#[test]
fn each_gap_draws_one_nak() {
    let (mut end, _) = prepared();
    end.give(1, SendOnly(None), &[]);
    assert_eq!(end.replies(), [(0, SEQUENCE_NAK)]);
    end.give(2, SendOnly(None), &[]);
    assert_eq!(end.replies(), []);
    end.give(0, SendOnly(None), &[]);
    end.give(2, SendOnly(None), &[]);
    end.give(0, SendOnly(None), &[]);
    assert_eq!(end.replies(), [(1, SEQUENCE_NAK)]);
    assert_eq!(
        (
            end.host.count(Event::OutOfSequence),
            end.host.received.len()
        ),
        (3, 1)
    );
}

#[test]
fn a_duplicate_is_acknowledged_but_not_executed() {
    let (mut end, remote) = prepared();
    for data in [b"real", b"fake"] {
        end.give(0, WriteOnly(range(remote, 0, 4), None), data);
        assert_eq!(end.replies(), [(0, Ack)]);
    }
    assert_eq!(&end.host.region(remote).data[..4], b"real");
}

#[test]
fn an_rnr_nak_silences_later_packets() {
    let mut end = Endpoint::new();
    end.connection.set_min_rnr_timer(RnrTimer::new(5));
    for _ in 0..2 {
        end.give(0, SendFirst, &pattern(MTU));
        end.give(1, SendLast(None), b"tail");
        assert_eq!(end.replies(), [(0, Rnr(RnrTimer::new(5)))]);
    }
}

#[test]
fn probes_that_overtake_an_rnr_nak_do_not_hide_a_dropped_read() {
    let mut end = Endpoint::new();
    let read = ReadRequest(range(end.host.register(pattern(2 * MTU)), 0, 2 * MTU));
    let send = |end: &mut Endpoint| {
        end.give(0, SendFirst, &pattern(MTU));
        end.give(1, SendLast(None), b"tail");
    };
    send(&mut end);
    end.give(2, read, &[]);
    send(&mut end);
    end.host.receives.push_back(2 * MTU);
    send(&mut end);
    assert_eq!(end.replies(), [(2, SEQUENCE_NAK)]);
}

#[test]
fn empty_reads_and_writes_need_no_key() {
    let mut end = Endpoint::new();
    let nowhere = Reth {
        address: u64::MAX,
        rkey: 0xbad,
        length: 0,
    };
    end.give(0, WriteOnly(nowhere, None), &[]);
    assert_eq!(end.replies(), [(0, Ack)]);
    for _ in 0..2 {
        end.give(1, ReadRequest(nowhere), &[]);
        assert_eq!(
            end.sent_operations(),
            [(
                1,
                ReadResponseOnly(Aeth {
                    syndrome: Ack,
                    msn: 2
                })
            )]
        );
    }
}

#[test]
fn invalid_requests_end_the_connection() {
    let remote = prepared().1;
    let bytes = |length| range(remote, 0, length);
    let first = (WriteFirst(bytes(2 * MTU)), MTU);
    let cases: &[&[(Operation, u32)]] = &[
        &[(UnsupportedRequest(0x15), 28)],
        &[(UnsupportedRequest(0x1f), 0)],
        &[(SendMiddle, MTU)],
        &[(SendLast(None), 4)],
        &[(WriteLast(None), 4)],
        &[(SendFirst, MTU - 4)],
        &[(SendOnly(None), MTU + 4)],
        &[(WriteOnly(bytes(8), None), 4)],
        &[(WriteOnly(bytes(4), None), 8)],
        &[(WriteOnly(bytes(0), None), 4)],
        &[(WriteFirst(bytes(MTU)), MTU)],
        &[(WriteFirst(bytes(MAX_MESSAGE_LEN + 1)), MTU)],
        &[(ReadRequest(bytes(MAX_MESSAGE_LEN + 1)), 0)],
        &[(ReadRequest(bytes(4)), 4)],
        &[first, first],
        &[first, (WriteMiddle, MTU)],
        &[first, (WriteLast(None), MTU - 4)],
        &[first, (SendLast(None), MTU)],
        &[first, (ReadRequest(bytes(4)), 0)],
    ];
    for packets in cases {
        let mut end = prepared().0;
        assert_refuses(
            &mut end,
            packets,
            Nak::InvalidRequest,
            Fault::InvalidRequest,
        );
        let before = (packets.len() - 1) * MTU as usize;
        assert_eq!(end.host.region(remote).bytes_written, before);
    }
}

#[test]
fn a_send_that_goes_wrong_fails_its_receive() {
    let (first, middle) = ((SendFirst, MTU), (SendMiddle, MTU));
    let bad_key = (SendOnly(Some(Notice::Invalidate(0xbad))), 4);
    let (invalid, broken) = (Nak::InvalidRequest, Status::RemoteInvalidRequest);
    let cases: &[(&[_], _, _)] = &[
        (&[first, first], invalid, broken),
        (&[first, (WriteMiddle, MTU)], invalid, broken),
        (&[first, (SendLast(None), 0)], invalid, broken),
        (
            &[first, middle, middle, middle, (SendLast(None), 1)],
            invalid,
            Status::LocalLength,
        ),
        (&[bad_key], Nak::RemoteAccess, Status::LocalAccess),
        (&[first], Nak::RemoteOperation, Status::LocalProtection),
    ];
    for &(packets, nak, status) in cases {
        let mut end = prepared().0;
        end.host.receives_unwritable = status == Status::LocalProtection;
        assert_refuses(&mut end, packets, nak, Fault::Receive(status));
        assert_eq!(end.host.received, [Err(status), Err(Status::Flushed)]);
    }
}

#[test]
fn access_is_checked_before_any_byte_moves() {
    let remote = prepared().1;
    let good = range(remote, 0, 2 * MTU);
    for reth in [
        Reth {
            rkey: 0xbad,
            ..good
        },
        Reth {
            address: good.address - 1,
            ..good
        },
        Reth {
            address: u64::MAX - 8,
            ..good
        },
        Reth {
            length: 4 * MTU + 1,
            ..good
        },
    ] {
        for packet in [(WriteFirst(reth), MTU), (ReadRequest(reth), 0)] {
            let mut end = prepared().0;
            assert_refuses(
                &mut end,
                &[packet],
                Nak::RemoteAccess,
                Fault::AccessViolation,
            );
            assert_eq!(end.host.region(remote).bytes_written, 0);
        }
    }
    let mut end = prepared().0;
    end.host.region(remote).read_only = true;
    assert_refuses(
        &mut end,
        &[(WriteFirst(good), MTU)],
        Nak::RemoteAccess,
        Fault::AccessViolation,
    );
}

#[test]
fn a_key_can_be_revoked_in_the_middle_of_a_write() {
    for (immediate, fault) in [
        (None, Fault::AccessViolation),
        (
            Some(Immediate(*b"data")),
            Fault::Receive(Status::LocalAccess),
        ),
    ] {
        let (mut end, remote) = prepared();
        end.give(0, WriteFirst(range(remote, 0, 2 * MTU)), &pattern(MTU));
        end.host.region(remote).revoked = true;
        end.give(1, WriteLast(immediate), &pattern(MTU));
        assert_eq!(end.replies(), [(1, Syndrome::Nak(Nak::RemoteAccess))]);
        end.assert_failed(fault);
    }
}

#[test]
fn a_refused_write_fails_a_receive_once_it_shows_its_immediate() {
    let (mut end, remote) = prepared();
    end.host.region(remote).revoked = true;
    let write = WriteOnly(range(remote, 0, 4), Some(Immediate(*b"data")));
    let fault = Fault::Receive(Status::LocalAccess);
    assert_refuses(&mut end, &[(write, 4)], Nak::RemoteAccess, fault);
}

#[test]
fn a_key_is_not_invalidated_while_a_request_may_need_it_again() {
    let (mut end, remote) = prepared();
    let reply = SendOnly(Some(Notice::Invalidate(remote.rkey)));
    end.host.post(Work::Send(None), pattern(8)).key = Some(remote.rkey);
    assert_eq!(end.sent_psns(), [0]);

    // The request's ACK is lost, so the reply overtakes it.
    end.give(0, reply, b"done");
    assert_eq!(end.replies(), []);
    assert!(!end.host.region(remote).revoked && end.host.received.is_empty());

    end.answer(0, Ack);
    end.give(0, reply, b"done");
    assert_eq!(end.replies(), [(0, Ack)]);
    assert!(end.host.region(remote).revoked && end.host.received.len() == 1);

    // A duplicate invalidates nothing, and must still be acknowledged.
    end.host.post(Work::Send(None), pattern(8)).key = Some(remote.rkey);
    assert_eq!(end.sent_psns(), [1]);
    end.give(0, reply, b"done");
    assert_eq!(end.replies(), [(0, Ack)]);
}
