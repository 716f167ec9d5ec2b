// SPDX-License-Identifier: GPL-2.0

//! The requester, against a scripted peer.

use crate::support::endpoint::*;
use roce::wire::{Nak, Operation::*, RnrTimer, Syndrome};
use roce::{Event, Fault, Poll, RtsConfig, MAX_MESSAGE_LEN, MAX_READ_PACKETS, MAX_UNACKED_PSNS};
use verbs::{Remote, Status, Status::*, Work};

const REMOTE: Remote = Remote {
    address: 0x5000,
    rkey: 7,
};
const SEND: Work = Work::Send(None);
const WRITE: Work = Work::Write(REMOTE, None);
const READ: Work = Work::Read(REMOTE);

/// Posts WQEs whose lengths are given in packets.
fn posted(work: &[(Work, u32)]) -> Endpoint {
    let mut end = Endpoint::new();
    for &(work, packets) in work {
        end.host.post(work, pattern(packets * MTU));
    }
    end
}

fn in_flight(work: &[(Work, u32)]) -> Endpoint {
    let mut end = posted(work);
    end.sent();
    end
}

#[track_caller]
fn assert_ends_with(mut end: Endpoint, completions: &[Status]) {
    assert_eq!(end.sent_psns(), []);
    assert_eq!(end.host.completed, completions);
    let error = completions.iter().find(|&&status| status != Success);
    end.assert_failed(Fault::Send(*error.unwrap()));
}

#[test]
fn only_the_last_packet_of_a_send_is_solicited() {
    let mut end = posted(&[(SEND, 2), (WRITE, 1)]);
    end.host
        .posted
        .iter_mut()
        .for_each(|posted| posted.wqe.solicited = true);
    let flags = |sent: &Sent| (sent.header.solicited, sent.header.ack_request);
    let flags: Vec<_> = end.sent().iter().map(flags).collect();
    assert_eq!(flags, [(false, false), (true, true), (false, true)]);
}

#[test]
fn an_answer_is_awaited_from_the_first_packet_to_the_last_ack() {
    let mut end = posted(&[(SEND, 1), (WRITE, 2)]);
    assert!(!end.connection.awaits_answer());
    assert_eq!(end.sent_psns(), [0, 1, 2]);
    end.answer(1, Syndrome::Ack);
    assert!(end.connection.awaits_answer());
    end.answer(2, Syndrome::Ack);
    assert!(!end.connection.awaits_answer());
}

#[test]
fn the_window_bounds_unacknowledged_psns() {
    let mut end = posted(&[(WRITE, 1000)]);
    let sent = end.sent();
    assert_eq!(sent.len() as u32, MAX_UNACKED_PSNS);
    assert!(sent
        .chunks(16)
        .all(|run| run.iter().any(|sent| sent.header.ack_request)));
    end.answer(1, Syndrome::Ack);
    assert_eq!(end.sent_psns(), [MAX_UNACKED_PSNS, MAX_UNACKED_PSNS + 1]);
}

#[test]
fn reads_are_split_and_bounded_by_slots_and_window() {
    let step = MAX_READ_PACKETS;
    for (max_rd_atomic, requests) in [(3, 3), (16, MAX_UNACKED_PSNS / step)] {
        let mut end = Endpoint::with(
            rtr(),
            RtsConfig {
                max_rd_atomic,
                ..rts()
            },
        );
        end.host.post(READ, Vec::new()).wqe.length = MAX_MESSAGE_LEN;
        let request = |i| {
            (
                i * step,
                ReadRequest(range(REMOTE, i * step * MTU, step * MTU)),
            )
        };
        assert_eq!(
            end.sent_operations(),
            (0..requests).map(request).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_fence_waits_for_reads_only() {
    let mut end = posted(&[(READ, 1), (WRITE, 1), (SEND, 1)]);
    end.host.posted[2].wqe.fence = true;
    assert_eq!(end.sent_psns(), [0, 1]);
    end.give(0, ReadResponseOnly(AETH), &pattern(MTU));
    assert_eq!(end.sent_psns(), [2]);
}

#[test]
fn local_work_waits_only_when_fenced_or_told_to() {
    let mut end = posted(&[(WRITE, 1), (Work::Register(0), 0)].repeat(3));
    end.host.posted[3].needs_completions = 1;
    end.host.posted[5].wqe.fence = true;
    assert_eq!(end.sent_psns(), [0, 1]);
    assert!(end.host.posted[1].executed && end.host.completed.is_empty());
    end.answer(0, Syndrome::Ack);
    assert_eq!(end.sent_psns(), [2]);
    assert!(!end.host.posted[5].executed);
    end.answer(2, Syndrome::Ack);
    assert_eq!(end.sent_psns(), []);
    assert_eq!(end.host.completed, [Success; 6]);
    assert_eq!(end.connection.deadline(), None);
}

#[test]
fn local_errors_complete_after_earlier_work() {
    for (work, status, psns) in [
        (WRITE, LocalProtection, 2),
        (Work::Register(0), MemoryManagement, 1),
    ] {
        let mut end = posted(&[(SEND, 1), (work, 3), (SEND, 1)]);
        end.host.posted[1].fails_from = Some(MTU);
        assert_eq!(end.sent().len(), psns);
        assert_eq!(end.host.completed, []);
        end.skip_to_deadline();
        assert_eq!(end.sent_psns(), [0], "earlier work is still recovered");
        end.answer(0, Syndrome::Ack);
        assert_ends_with(end, &[Success, status, Flushed]);
    }
}

#[test]
fn a_buffer_that_fails_at_retransmission_fails_its_wqe() {
    let mut end = in_flight(&[(SEND, 1), (SEND, 1), (SEND, 1)]);
    end.host.posted[1].fails_from = Some(0);
    end.answer(0, Syndrome::Nak(Nak::Sequence));
    assert_eq!(end.sent_psns(), [0]);
    end.answer(1, Syndrome::Nak(Nak::Sequence));
    assert_eq!(end.sent_psns(), []);
    end.answer(2, Syndrome::Ack);
    assert_ends_with(end, &[Success, LocalProtection, Flushed]);
}

#[test]
fn impossible_wqes_fail() {
    let mut end = Endpoint::new();
    end.host.post(SEND, Vec::new()).wqe.length = MAX_MESSAGE_LEN + 1;
    assert_ends_with(end, &[LocalLength]);

    let mut end = Endpoint::with(
        rtr(),
        RtsConfig {
            max_rd_atomic: 0,
            ..rts()
        },
    );
    end.host.post(READ, pattern(8));
    assert_ends_with(end, &[LocalOperation]);

    let mut end = in_flight(&[(READ, 1)]);
    end.host.posted[0].fails_from = Some(0);
    end.give(0, ReadResponseOnly(AETH), &pattern(MTU));
    assert_ends_with(end, &[LocalProtection]);
}

#[test]
fn a_fatal_nak_fails_the_wqe_that_it_names() {
    for (nak, status) in [
        (Nak::InvalidRequest, RemoteInvalidRequest),
        (Nak::RemoteAccess, RemoteAccess),
        (Nak::RemoteOperation, RemoteOperation),
    ] {
        let mut end = in_flight(&[(SEND, 2), (WRITE, 2), (SEND, 1)]);
        end.answer(3, Syndrome::Nak(nak));
        assert_ends_with(end, &[Success, status, Flushed]);
    }
}

#[test]
fn a_read_fails_midway_by_the_psn_of_its_request() {
    let mut end = in_flight(&[(READ, 3)]);
    end.give(0, ReadResponseFirst(AETH), &pattern(MTU));
    end.answer(0, Syndrome::Nak(Nak::RemoteAccess));
    assert_ends_with(end, &[RemoteAccess]);
}

#[test]
fn a_repeated_nak_causes_one_retransmission() {
    let mut end = in_flight(&[(SEND, 4)]);
    end.answer(2, Syndrome::Nak(Nak::Sequence));
    assert_eq!(end.sent_psns(), [2]);
    end.answer(2, Syndrome::Nak(Nak::Sequence));
    end.answer(1, Syndrome::Nak(Nak::Sequence));
    end.answer(1, Syndrome::Ack);
    assert_eq!(end.sent_psns(), []);
}

#[test]
fn a_gap_in_read_responses_asks_for_the_rest_once() {
    let mut end = in_flight(&[(READ, 4)]);
    let data = pattern(4 * MTU);
    let piece = |i: usize| &data[i * MTU as usize..][..MTU as usize];
    end.give(0, ReadResponseFirst(AETH), piece(0));
    end.give(2, ReadResponseMiddle, piece(2));
    assert_eq!(
        end.sent_operations(),
        [(1, ReadRequest(range(REMOTE, MTU, 3 * MTU))), (0, ping())]
    );
    end.give(3, ReadResponseLast(AETH), piece(3));
    assert_eq!(end.sent_psns(), []);

    // rxe resumes without a FIRST.
    end.give(1, ReadResponseMiddle, piece(1));
    end.give(2, ReadResponseMiddle, piece(2));
    end.give(3, ReadResponseLast(AETH), piece(3));
    assert_eq!(end.host.completed, [Success]);
    assert_eq!(end.host.posted[0].data, data);
}

#[test]
fn an_ack_never_completes_a_read() {
    for psn in [1, 2] {
        let mut end = in_flight(&[(SEND, 1), (READ, 1), (SEND, 1)]);
        end.answer(psn, Syndrome::Ack);
        assert_eq!(end.host.completed, [Success]);
        assert_eq!(end.host.events, [Event::ImpliedNak]);
        assert_eq!(end.sent_psns(), [1, 2]);
    }
}

#[test]
fn bad_read_responses_fail_the_wqe() {
    for (work, operation, len) in [
        (SEND, ReadResponseFirst(AETH), MTU),
        (READ, ReadResponseFirst(AETH), MTU - 4),
        (READ, ReadResponseFirst(AETH), MTU + 4),
        (READ, ReadResponseOnly(AETH), MTU),
    ] {
        let mut end = in_flight(&[(work, 2)]);
        end.give(0, operation, &pattern(len));
        assert_ends_with(end, &[BadResponse]);
    }
}

#[test]
fn responses_to_nothing_are_dropped() {
    let mut end = in_flight(&[(SEND, 2)]);
    end.answer(2, Syndrome::Ack);
    end.answer(9, Syndrome::Nak(Nak::RemoteAccess));
    end.answer(1, Syndrome::Reserved(0x64));
    end.give(2, ReadResponseOnly(AETH), &[]);
    assert_eq!(end.host.count(Event::Unexpected), 4);
    assert_eq!((end.sent_psns(), end.host.completed), (vec![], vec![]));
}

#[test]
fn progress_restores_both_retry_counts() {
    let mut end = Endpoint::with(
        rtr(),
        RtsConfig {
            retry_cnt: 1,
            rnr_retry: 1,
            ..rts()
        },
    );
    for psn in 0..3 {
        end.host.post(SEND, pattern(8));
        assert_eq!(end.sent_psns(), [psn]);
        // The second answer to one attempt is not a second refusal.
        end.answer(psn, Syndrome::Rnr(RnrTimer::new(14)));
        end.answer(psn, Syndrome::Rnr(RnrTimer::new(14)));
        assert_eq!(end.sent_psns(), []);
        assert_eq!(end.connection.deadline(), Some(end.now + 1_280_000));
        end.skip_to_deadline();
        assert_eq!(end.sent_psns(), [psn]);
        end.now += ACK_TIMEOUT;
        assert_eq!(end.sent_psns(), [psn]);
        end.answer(psn, Syndrome::Ack);
    }
    assert_eq!(end.host.count(Event::Timeout), 3);
    assert_eq!(end.host.completed, [Success; 3]);
}

#[test]
fn an_rnr_nak_restores_the_retry_count() {
    let mut end = Endpoint::with(
        rtr(),
        RtsConfig {
            retry_cnt: 1,
            ..rts()
        },
    );
    end.host.post(SEND, pattern(8));
    for _ in 0..3 {
        assert_eq!(end.sent_psns(), [0]);
        end.now += ACK_TIMEOUT;
        assert_eq!(end.sent_psns(), [0]);
        end.answer(0, Syndrome::Rnr(RnrTimer::new(14)));
        end.skip_to_deadline();
    }
    assert_eq!(end.host.count(Event::Timeout), 3);
}

#[test]
fn a_link_that_never_has_room_uses_up_the_retries() {
    let mut end = posted(&[(WRITE, 1); 3]);
    // The NAK that this draws waits too, and must delay neither the timeout nor the flush.
    end.give(1, SendOnly(None), &[]);
    end.host.frames_left = Some(0);
    assert_eq!(end.poll(1000), Poll::Blocked);
    while end.host.completed.is_empty() && end.now < 9 * ACK_TIMEOUT {
        end.skip_to_deadline();
        assert_eq!(end.poll(1000), Poll::Blocked);
    }
    assert_eq!(end.now, 8 * ACK_TIMEOUT);
    assert_eq!(end.host.count(Event::Probe), 0);
    assert_ends_with(end, &[RetryExceeded, Flushed, Flushed]);
}
