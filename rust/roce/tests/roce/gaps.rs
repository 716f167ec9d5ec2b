// SPDX-License-Identifier: GPL-2.0

//! Filling a gap in the requests without sending the rest again.

use crate::support::endpoint::*;
use crate::support::MICROSECOND;
use roce::wire::{Header, Nak, Operation::*, Packet, Syndrome};
use roce::{Event, Poll, Receipt, MAX_UNACKED_PSNS};
use verbs::Work;

const SEQUENCE_NAK: Syndrome = Syndrome::Nak(Nak::Sequence);

/// Writes `packets`, of which those in `lost` are lost once. Returns the PSNs of each round trip.
fn write(ends: &mut [Endpoint; 2], packets: u32, lost: &[u32]) -> Vec<Vec<u32>> {
    let [writer, server] = ends;
    let start = server.connection.expected_psn().unwrap();
    let remote = server.host.register(vec![0; (packets * MTU) as usize]);
    writer
        .host
        .post(Work::Write(remote, None), pattern(packets * MTU));
    let mut rounds = Vec::new();
    while writer.host.completed.len() < writer.host.posted.len() {
        let _ = writer.poll(1000);
        let mut psns = Vec::new();
        for frame in writer.host.outbox.drain(..) {
            let psn = Packet::parse(&frame).unwrap().header.psn.since(start);
            if !rounds.is_empty() || !lost.contains(&psn) {
                assert!(server.deliver(&frame));
                let _ = server.poll(1000);
            }
            psns.push(psn);
        }
        assert!(!psns.is_empty(), "stalled");
        rounds.push(psns);
        writer.now += 100 * MICROSECOND;
        for frame in server.host.outbox.drain(..) {
            assert!(writer.deliver(&frame));
        }
    }
    assert!(server.host.region(remote).data == pattern(packets * MTU));
    rounds
}

fn pair() -> [Endpoint; 2] {
    [Endpoint::new(), Endpoint::new()]
}

#[test]
fn each_lost_request_costs_one_packet() {
    let rounds = write(&mut pair(), 100, &[20, 50, 98]);
    assert_eq!(rounds[1..], [[20], [50], [98]]);
}

#[test]
fn a_lost_burst_takes_a_few_round_trips_and_the_next_fewer() {
    let mut ends = pair();
    for expected in [&[1, 2, 4, 16, 64][..], &[16, 64]] {
        let rounds = write(&mut ends, 150, &Vec::from_iter(20..82));
        assert_eq!(Vec::from_iter(rounds[1..].iter().map(Vec::len)), expected);
    }
}

#[test]
fn a_peer_that_discards_gets_go_back_n_until_it_keeps() {
    let mut ends = pair();
    ends[1].keeps_requests = false;
    let repeats = |ends: &mut _| {
        write(ends, 100, &[]);
        write(ends, 4, &[1]).split_off(1)
    };
    assert_eq!(repeats(&mut ends), [vec![1], vec![2, 3]]);
    let trials = (0..200).filter(|_| repeats(&mut ends) != [[1, 2, 3]]);
    assert!((3..=6).contains(&trials.count()));

    ends[1].keeps_requests = true;
    assert!((0..65).any(|_| repeats(&mut ends) == [[1]]));
    assert_eq!(repeats(&mut ends), [[1]]);
}

#[test]
fn a_request_that_was_only_late_leaves_the_window_alone() {
    let mut end = Endpoint::new();
    end.host.post(Work::Send(None), pattern(1000 * MTU));
    end.sent();
    end.answer(0, SEQUENCE_NAK);
    end.answer(MAX_UNACKED_PSNS - 1, Syndrome::Ack);
    assert!(end
        .sent_psns()
        .into_iter()
        .eq(MAX_UNACKED_PSNS..2 * MAX_UNACKED_PSNS));
}

#[test]
fn a_request_is_early_only_within_a_window() {
    let mut end = Endpoint::new();
    for (psn, receipt) in [
        (1, Receipt::Early),
        (MAX_UNACKED_PSNS - 1, Receipt::Early),
        (MAX_UNACKED_PSNS, Receipt::Consumed),
    ] {
        assert_eq!(end.offer(header(psn, ping()), &[]), receipt);
    }
}

fn frame(header: Header) -> Vec<u8> {
    let mut frame = vec![0; header.packet_len(0)];
    header.write(&mut frame, 0).unwrap();
    frame
}

#[test]
fn a_kept_request_waits_for_read_responses_and_draws_no_nak() {
    let mut end = Endpoint::new();
    let read = ReadRequest(range(end.host.register(pattern(2 * MTU)), 0, 2 * MTU));
    for (psn, operation) in [(2, ping()), (0, read), (3, ping())] {
        assert!(end.deliver(&frame(header(psn, operation))));
    }
    assert_eq!(end.connection.expected_psn(), Some(START.plus(2)));
    while end.poll(100) == Poll::Again {}
    assert_eq!(end.sent_psns(), [0, 1, 3]);
    assert_eq!(end.host.count(Event::NakSent(Nak::Sequence)), 0);
}

#[test]
fn a_nak_that_a_kept_request_has_postponed_is_for_the_latest_early_one() {
    let mut end = Endpoint::new();
    let read = ReadRequest(range(end.host.register(pattern(2 * MTU)), 0, 2 * MTU));
    end.give(0, read, &[]);
    assert_eq!(end.offer(header(9, ping()), &[]), Receipt::Early);
    let kept = Packet {
        header: header(2, ping()),
        payload: &[],
    };
    let receipt = end.connection.catch_up(end.now, &mut end.host, &kept);
    assert_eq!(receipt, Receipt::Deferred);
    // The peer has gone back, and so will repeat 9 unasked.
    assert_eq!(end.offer(header(3, ping()), &[]), Receipt::Early);
    assert_eq!(end.sent_psns(), [0, 1]);

    end.give(2, ping(), &[]);
    end.give(3, ping(), &[]);
    assert_eq!(end.replies(), [(3, Syndrome::Ack)]);
}

#[test]
fn a_repeated_read_request_ends_where_its_original_did() {
    let mut end = Endpoint::new();
    let remote = end.host.register(Vec::new());
    end.host.post(Work::Read(remote), pattern(64 * MTU));
    assert_eq!(end.sent_psns(), [0, 32]);
    let data = pattern(MTU);
    // These losses shrink the window, which would shorten a new request.
    for psn in (0..20).step_by(2) {
        end.give(psn, ReadResponseMiddle, &data);
        end.give(psn + 2, ReadResponseMiddle, &data);
        let rest = range(remote, (psn + 1) * MTU, (31 - psn) * MTU);
        assert_eq!(end.sent_operations()[0], (psn + 1, ReadRequest(rest)));
        end.give(psn + 1, ReadResponseMiddle, &data);
    }
    assert_eq!(end.host.completed, []);
}
