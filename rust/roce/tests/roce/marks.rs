// SPDX-License-Identifier: GPL-2.0

//! Congestion marks and CNPs, from a scripted peer.

use crate::support::endpoint::*;
use crate::support::MICROSECOND;
use roce::wire::{Operation, Operation::*, Psn, Syndrome};
use roce::{Event, Poll, RtsConfig, MAX_READ_PACKETS, MAX_UNACKED_PSNS};
use verbs::{QpState, Work};

fn mark(end: &mut Endpoint, operation: Operation) {
    (end.connection).congestion_seen(end.now, &mut end.host, &header(0, operation));
}

#[test]
fn marks_draw_a_cnp_every_fifty_microseconds() {
    let mut end = Endpoint::new();
    for microsecond in 0..200 {
        end.now = microsecond * MICROSECOND;
        mark(&mut end, WriteMiddle);
        let sent = end.sent();
        assert_eq!(sent.len(), usize::from(microsecond % 50 == 0));
        for Sent { header, .. } in sent {
            assert_eq!((header.operation, header.psn), (Cnp, Psn::new(0)));
        }
    }
    assert_eq!(end.host.events, [Event::CnpSent; 4]);
}

#[test]
fn a_cnp_waits_for_the_link() {
    let mut end = Endpoint::new();
    mark(&mut end, WriteMiddle);
    end.host.frames_left = Some(0);
    assert_eq!(end.poll(9), Poll::Blocked);
    end.host.frames_left = None;
    assert_eq!(end.sent().len(), 1);
}

#[test]
fn neither_a_control_packet_nor_a_failed_qp_draws_one() {
    let mut end = Endpoint::new();
    mark(&mut end, Cnp);
    mark(&mut end, Acknowledge(AETH));
    assert_eq!(end.sent_psns(), []);
    mark(&mut end, WriteMiddle);
    end.host.state = QpState::Error;
    assert_eq!(end.sent_psns(), []);
}

#[test]
fn cnps_shrink_the_window_once_in_a_round_trip_and_never_stall_it() {
    let mut end = Endpoint::new();
    end.give(0, Cnp, &[]);
    end.host.post(Work::Send(None), pattern(4000 * MTU));
    let mut sizes = Vec::new();
    for _ in 0..100 {
        let sent = end.sent();
        sizes.push(sent.len() as u32);
        for _ in 0..3 {
            end.give(0, Cnp, &[]);
        }
        let asking = sent.iter().rfind(|sent| sent.header.ack_request);
        end.answer(asking.unwrap().psn, Syndrome::Ack);
    }
    assert_eq!(sizes[0], MAX_UNACKED_PSNS);
    assert!((MAX_UNACKED_PSNS * 3 / 4..MAX_UNACKED_PSNS).contains(&sizes[1]));
    assert!((2..16).contains(&sizes[99]));
    assert_eq!(end.host.retransmissions(), 0);
}

#[test]
fn a_marked_response_shortens_read_requests() {
    let config = RtsConfig {
        max_rd_atomic: 16,
        ..rts()
    };
    let mut end = Endpoint::with(rtr(), config);
    let read = Work::Read(end.host.register(Vec::new()));
    end.host.post(read, pattern(MTU));
    end.sent();
    mark(&mut end, ReadResponseOnly(AETH));
    end.give(0, ReadResponseOnly(AETH), &pattern(MTU));
    end.host.post(read, pattern(MAX_READ_PACKETS * MTU));
    let sent = end.sent_operations();
    assert!(matches!(
        sent[..],
        [(_, Cnp), (1, ReadRequest(_)), (_, ReadRequest(_))]
    ));
}
