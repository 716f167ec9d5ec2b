// SPDX-License-Identifier: GPL-2.0

//! Trains, which must do what their packets would do singly.

use crate::support::counting::Counter;
use crate::support::endpoint::*;
use crate::support::random::{for_each_seed, Random};
use roce::host::MAX_TRAIN;
use roce::wire::{Operation, Packet};
use roce::{Event, Poll};
use verbs::{Immediate, Notice, QpState, Status, Work};

const LONGEST: u32 = 70 * MTU;

/// A requester that has posted some messages, and its responder.
fn pair(random: &mut Random, longest_train: Option<usize>) -> [Endpoint; 2] {
    let [mut requester, mut responder] = [Endpoint::new(), Endpoint::new()];
    let remote = responder.host.register(pattern(LONGEST));
    responder.host.region(remote).counter = Some(Counter::default());
    let immediate = Immediate([1, 2, 3, 4]);
    for _ in 0..4 {
        let work = random.pick(&[
            Work::Send(None),
            Work::Send(Some(Notice::Immediate(immediate))),
            Work::Write(remote, None),
            Work::Write(remote, Some(immediate)),
            Work::Read(remote),
        ]);
        let length = (random.below(70) * MTU + random.pick(&[0, 1, MTU - 1])).min(LONGEST);
        let data = random.bytes(length);
        requester.host.post(work, data).wqe.solicited = random.percent(50);
        responder.host.receives.push_back(LONGEST);
    }
    for end in [&mut requester, &mut responder] {
        end.host.longest_train = longest_train;
    }
    [requester, responder]
}

fn drain(end: &mut Endpoint) -> Vec<Vec<u8>> {
    while end.poll(64) == Poll::Again {}
    std::mem::take(&mut end.host.outbox)
}

/// Offers all `frames`, at most `batch` at once.
fn give(end: &mut Endpoint, mut frames: &[Vec<u8>], batch: usize) {
    while !frames.is_empty() {
        let taken = end.deliver_batch(frames.iter().take(batch).map(Vec::as_slice));
        frames = &frames[taken..];
        if taken == 0 {
            let _ = end.poll(10_000);
        }
    }
}

/// Changes a header, the length or the order of one packet.
fn damage(frames: &mut Vec<Vec<u8>>, random: &mut Random) {
    let at = random.below(frames.len() as u32) as usize;
    let Packet {
        mut header,
        payload,
    } = Packet::parse(&frames[at]).unwrap();
    let mut payload = payload.to_vec();
    match random.below(7) {
        0 => return drop(frames.remove(at)),
        1 => return frames.insert(at, frames[at].clone()),
        2 => header.ack_request ^= true,
        3 => header.psn = header.psn.plus(1),
        4 => payload.truncate(random.below(MTU) as usize),
        5 if !payload.is_empty() => payload.push(0),
        _ if payload.is_empty() => {}
        _ => {
            header.operation = random.pick(&[
                Operation::SendMiddle,
                Operation::SendLast(None),
                Operation::WriteMiddle,
                Operation::WriteLast(None),
                Operation::ReadResponseMiddle,
                Operation::ReadResponseLast(AETH),
            ]);
        }
    }
    let mut frame = vec![0; header.packet_len(payload.len())];
    (header.write(&mut frame, payload.len()).unwrap()).copy_from_slice(&payload);
    frames[at] = frame;
}

#[test]
fn the_wire_does_not_show_them() {
    let mut followers = 0;
    for_each_seed(60, |random| {
        let mut pairs = [None, Some(1)].map(|longest| pair(&mut random.clone(), longest));
        for side in [0, 1].repeat(12) {
            let [joined, single] = pairs.each_mut().map(|pair| drain(&mut pair[side]));
            assert_eq!(joined, single);
            for pair in &mut pairs {
                give(&mut pair[1 - side], &single, 1);
            }
        }
        let [joined, single] = pairs;
        assert_eq!(joined[0].host.completed, [Status::Success; 4]);
        assert!(single.iter().all(|end| end.host.followers_sent == 0));
        followers += (joined[0].host.followers_sent).min(joined[1].host.followers_sent);
    });
    assert!(followers > 0);
}

#[test]
fn a_batch_does_what_its_packets_would_even_if_they_are_wrong() {
    let (mut followers, mut failures) = (0, 0);
    for_each_seed(600, |mut random| {
        let mut pairs = [(); 2].map(|()| pair(&mut random.clone(), None));
        let damaged_turn = random.below(3);
        for (turn, side) in (0..).zip([0, 1].repeat(6)) {
            let [mut frames, others] = pairs.each_mut().map(|pair| drain(&mut pair[side]));
            assert_eq!(frames, others);
            if turn == damaged_turn && !frames.is_empty() {
                damage(&mut frames, &mut random);
            }
            let [joined, single] = pairs.each_mut().map(|pair| &mut pair[1 - side]);
            give(joined, &frames, usize::MAX);
            give(single, &frames, 1);
            followers += joined.followers_taken;

            let counts = [&mut *joined, &mut *single].map(|end| {
                if end.host.state == QpState::Error {
                    end.host.counting.ledger.close();
                }
                Vec::from_iter(
                    end.host
                        .regions
                        .values()
                        .flat_map(|it| &it.counter)
                        .map(Counter::get),
                )
            });
            assert_eq!(counts[0], counts[1]);
            let (joined, single) = (&joined.host, &single.host);
            // The packets after a failure count as unexpected, unless its train has taken them.
            let fatal = single
                .events
                .iter()
                .position(|it| matches!(it, Event::Fatal(_)));
            match fatal {
                Some(last) => assert_eq!(joined.events[..=last], single.events[..=last]),
                None => assert_eq!(joined.events, single.events),
            }
            assert_eq!(joined.completed, single.completed);
            assert_eq!(joined.received, single.received);
            if single.state == QpState::Error {
                failures += 1;
                return;
            }
            assert!((joined.posted.iter().map(|it| &it.data))
                .eq(single.posted.iter().map(|it| &it.data)));
            assert!((joined.regions.values().map(|it| &it.data))
                .eq(single.regions.values().map(|it| &it.data)));
        }
    });
    assert!(followers > 0 && failures > 0);
}

#[test]
fn each_packet_counts_against_the_budget() {
    let mut end = Endpoint::new();
    let remote = end.host.register(pattern(32 * MTU));
    end.give(0, Operation::ReadRequest(range(remote, 0, 32 * MTU)), &[]);
    end.host.post(Work::Write(remote, None), pattern(LONGEST));
    for budget in [1, 2, 5, MAX_TRAIN + 3] {
        assert_eq!(end.poll(budget as u32), Poll::Again);
        let is_response =
            |frame: &Vec<u8>| Packet::parse(frame).unwrap().header.operation.is_response();
        let (responses, requests): (Vec<_>, Vec<_>) =
            end.host.outbox.drain(..).partition(is_response);
        assert!((1..=budget).contains(&responses.len()) && (1..=budget).contains(&requests.len()));
    }
    assert!(end.host.followers_sent > 0);
}
