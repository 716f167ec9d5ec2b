// SPDX-License-Identifier: GPL-2.0

//! READs from a scripted peer: slots, duplicates and ordering.

use crate::support::endpoint::*;
use roce::wire::{Aeth, Nak, Operation::*, Reth, Syndrome};
use roce::{Event, Fault, Receipt, RtrConfig, MAX_MESSAGE_LEN};
use verbs::{Notice, QpState, Remote};

const FIRST_MESSAGE: Aeth = Aeth { msn: 1, ..AETH };

/// Returns an endpoint that has accepted a READ of four packets at PSN 0, and sent nothing yet.
fn reading() -> (Endpoint, Remote) {
    let mut end = Endpoint::new();
    let remote = end.host.register(pattern(4 * MTU));
    end.give(0, ReadRequest(range(remote, 0, 4 * MTU)), &[]);
    (end, remote)
}

#[test]
fn a_duplicate_restarts_the_response_where_it_asks() {
    let (mut end, remote) = reading();
    assert_eq!(payload(end.sent()), pattern(4 * MTU));
    end.give(2, ReadRequest(range(remote, 2 * MTU, 2 * MTU)), &[]);
    let restarted = [
        (2, ReadResponseFirst(FIRST_MESSAGE)),
        (3, ReadResponseLast(FIRST_MESSAGE)),
    ];
    assert_eq!(end.sent_operations(), restarted);
    end.give(1, ReadRequest(range(remote, MTU, 5)), &[]);
    assert_eq!(payload(end.sent()), pattern(MTU + 5)[MTU as usize..]);
}

#[test]
fn duplicates_that_wait_together_are_answered_once() {
    let (mut end, remote) = reading();
    for _ in 0..3 {
        end.give(0, ReadRequest(range(remote, 0, 4 * MTU)), &[]);
    }
    assert_eq!(end.sent_psns(), [0, 1, 2, 3]);
}

#[test]
fn a_duplicate_cannot_reach_beyond_its_original() {
    let (mut end, remote) = reading();
    let other = end.host.register(pattern(4 * MTU));
    end.sent();
    for (psn, reth) in [
        (0, range(other, 0, 4 * MTU)),
        (0, range(remote, 0, 4 * MTU + 1)),
        (1, range(remote, 0, MTU)),
        (1, range(remote, MTU, u32::MAX)),
        (1, range(remote, MTU, 0)),
        (u32::MAX, range(remote, 0, MTU)),
    ] {
        end.give(psn, ReadRequest(reth), &[]);
        assert_eq!(end.sent_psns(), []);
    }
    assert_eq!(end.host.events, [Event::Unexpected; 6]);
}

#[test]
fn a_duplicate_cannot_cut_the_first_pass_short() {
    let (mut end, remote) = reading();
    end.give(2, ReadRequest(range(remote, 2 * MTU, 2 * MTU)), &[]);
    end.give(0, ReadRequest(range(remote, 0, MTU)), &[]);
    assert_eq!(end.sent_psns(), [0, 1, 2, 3]);
}

#[test]
fn a_stale_duplicate_without_a_key_is_harmless() {
    let (mut end, remote) = reading();
    end.sent();
    end.host.region(remote).revoked = true;
    end.give(0, ReadRequest(range(remote, 0, 4 * MTU)), &[]);
    assert_eq!(end.sent_psns(), []);
    assert_eq!(end.host.state, QpState::Rts);
}

#[test]
fn a_key_revoked_during_the_first_pass_is_fatal() {
    let (mut end, remote) = reading();
    end.host.frames_left = Some(2);
    assert_eq!(end.sent_psns(), [0, 1]);
    end.host.region(remote).revoked = true;
    end.host.frames_left = None;
    assert_eq!(end.replies(), [(2, Syndrome::Nak(Nak::RemoteAccess))]);
    end.assert_failed(Fault::AccessViolation);
}

#[test]
fn later_requests_wait_for_the_responses() {
    let remote = reading().1;
    let bad_read = ReadRequest(Reth {
        rkey: 0xbad,
        ..range(remote, 0, 4)
    });
    for (operation, data, reply) in [
        (
            WriteOnly(range(remote, 0, 4), None),
            &b"new!"[..],
            Syndrome::Ack,
        ),
        (
            SendOnly(Some(Notice::Invalidate(remote.rkey))),
            b"",
            Syndrome::Ack,
        ),
        (bad_read, b"", Syndrome::Nak(Nak::RemoteAccess)),
    ] {
        let mut end = reading().0;
        end.host.receives.push_back(0);
        assert_eq!(end.offer(header(4, operation), data), Receipt::Deferred);
        assert_eq!(payload(end.sent()), pattern(4 * MTU));
        end.give(4, operation, data);
        assert_eq!(end.replies(), [(4, reply)]);
    }
}

#[test]
fn an_ack_neither_interrupts_nor_names_a_read() {
    let mut end = Endpoint::new();
    let remote = end.host.register(pattern(3 * MTU));
    let write = WriteOnly(range(remote, 0, 0), None);
    end.give(0, write, &[]);
    end.give(1, ReadRequest(range(remote, 0, 3 * MTU)), &[]);
    end.host.frames_left = Some(1);
    assert_eq!(end.sent_psns(), [1]);
    end.host.frames_left = None;
    end.give(0, write, &[]);
    assert_eq!(end.sent_psns(), [2, 3, 0]);
}

#[test]
fn a_nak_follows_the_responses() {
    let mut end = reading().0;
    end.give(9, SendOnly(None), &[]);
    assert_eq!(end.sent_psns(), [0, 1, 2, 3, 4]);
    assert_eq!(end.host.count(Event::NakSent(Nak::Sequence)), 1);
}

#[test]
fn a_new_read_takes_the_oldest_slot_once_that_is_answered() {
    // Three slots act as four.
    let mut end = Endpoint::with(
        RtrConfig {
            max_dest_rd_atomic: 3,
            ..rtr()
        },
        rts(),
    );
    let read = ReadRequest(range(end.host.register(pattern(8)), 0, 8));
    (0..4).for_each(|psn| end.give(psn, read, &[]));
    assert_eq!(end.offer(header(4, read), &[]), Receipt::Deferred);
    assert_eq!(end.sent_psns(), [0, 1, 2, 3]);
    assert_eq!(end.host.released, []);
    [4, 0, 1]
        .into_iter()
        .for_each(|psn| end.give(psn, read, &[]));
    assert_eq!(end.sent_psns(), [1, 4]);
    assert_eq!(end.host.released, [0]);
}

#[test]
fn without_slots_a_read_is_invalid() {
    let mut end = Endpoint::with(
        RtrConfig {
            max_dest_rd_atomic: 0,
            ..rtr()
        },
        rts(),
    );
    let remote = end.host.register(pattern(8));
    end.give(0, ReadRequest(range(remote, 0, 8)), &[]);
    assert_eq!(end.replies(), [(0, Syndrome::Nak(Nak::InvalidRequest))]);
    end.assert_failed(Fault::InvalidRequest);
}

#[test]
fn the_longest_read_takes_half_of_all_psns() {
    let mut end = Endpoint::new();
    // Zeroed pages that are never touched take no memory.
    let remote = end.host.register(vec![0; MAX_MESSAGE_LEN as usize]);
    for _ in 0..2 {
        end.give(0, ReadRequest(range(remote, 0, MAX_MESSAGE_LEN)), &[]);
        end.host.frames_left = Some(2);
        assert_eq!(end.sent_psns(), [0, 1]);
    }
    assert_eq!(
        end.offer(header(1 << 23, SendOnly(None)), &[]),
        Receipt::Deferred
    );
}

#[test]
fn a_duplicate_is_not_mistaken_for_a_read_from_the_last_lap_of_psns() {
    let (mut end, remote) = reading();
    end.sent();
    let write = WriteOnly(range(remote, 0, 0), None);
    (4..1 << 24).for_each(|psn| end.give(psn, write, &[]));
    for _ in 0..2 {
        end.give(0, ReadRequest(range(remote, 8, 4)), &[]);
        assert_eq!(payload(end.sent()), [8, 9, 10, 11]);
    }
}
