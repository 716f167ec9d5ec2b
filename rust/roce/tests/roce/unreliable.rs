// SPDX-License-Identifier: GPL-2.0

//! Unreliable connections.

use crate::support::counting::{Counter, Counts};
use crate::support::endpoint::*;
use crate::support::host::{BASE, FIRST_WQE};
use crate::support::random::{for_each_seed, Random};
use crate::support::unreliable::UcEnd;
use roce::wire::{Operation, Operation::*, Packet};
use roce::{Event, Fault, Poll, Receipt, SetupError, Unreliable, MAX_MESSAGE_LEN};
use verbs::{Immediate, Notice, QpState, Received, Remote, Status, Work};

const AT: Remote = Remote {
    address: BASE,
    rkey: 0x100,
};
const DATA: Immediate = Immediate(*b"data");

fn give(end: &mut UcEnd, psn: u32, twin: Operation, len: u32) {
    end.offer_twin(header(psn, twin), &pattern(len));
}

/// Returns each frame's message and place in it, in the order in which a bad network delivers them.
fn mangle(random: &mut Random, messages: &[Vec<Vec<u8>>]) -> Vec<(usize, usize)> {
    let [loss, duplication, reordering] = [(); 3].map(|()| random.pick(&[0, 3, 20]));
    let mut arrivals = Vec::new();
    for (message, frames) in messages.iter().enumerate() {
        for packet in 0..frames.len() {
            for is_sent in [!random.percent(loss), random.percent(duplication)] {
                let delay = u32::from(random.percent(reordering)) * random.below(12);
                let time = arrivals.len() as u32 + delay;
                arrivals.extend(is_sent.then_some((time, message, packet)));
            }
        }
    }
    arrivals.sort();
    Vec::from_iter(
        arrivals
            .into_iter()
            .map(|(_, message, packet)| (message, packet)),
    )
}

#[test]
fn exactly_the_messages_that_arrive_in_one_piece_are_delivered() {
    let (mut delivered, mut dropped) = (0, 0);
    for_each_seed(1000, |mut random| {
        let (mut sender, mut receiver) = (UcEnd::new(), UcEnd::new());
        let mut messages = Vec::new();
        for index in 0..20 {
            let length = (random.below(5) * MTU + random.below(3)).saturating_sub(1);
            let immediate = random.percent(50).then_some(Immediate([index; 4]));
            let region = receiver.host.register(vec![0; length as usize]);
            let work = random.pick(&[
                Work::Send(immediate.map(Notice::Immediate)),
                Work::Write(region, immediate),
            ]);
            sender.host.post(work, random.bytes(length)).wqe.solicited = random.percent(50);
            while sender.host.completed.len() < sender.host.posted.len() {
                sender.host.frames_left = Some(random.below(4));
                let _ = sender.poll(1 + random.below(4));
            }
            messages.push(sender.sent());
        }
        assert_eq!(sender.host.completed, [Status::Success; 20]);

        let arrivals = mangle(&mut random, &messages);
        receiver.host.receives.extend(vec![5 * MTU; arrivals.len()]);
        let mut expected = Vec::new();
        for (time, &(message, packet)) in arrivals.iter().enumerate() {
            receiver.offer(&Packet::parse(&messages[message][packet]).unwrap());
            let whole = Vec::from_iter((0..messages[message].len()).map(|n| (message, n)));
            if !arrivals[..=time].ends_with(&whole) {
                continue;
            }
            let posted = &sender.host.posted[message];
            let received = |notice, rdma_write| Received {
                length: posted.wqe.length,
                notice,
                solicited: posted.wqe.solicited,
                rdma_write,
            };
            expected.extend(match posted.wqe.work {
                Work::Send(notice) => Some(Ok((received(notice, false), posted.data.clone()))),
                Work::Write(at, immediate) => {
                    assert!(receiver.host.region(at).data == posted.data);
                    immediate
                        .map(|data| Ok((received(Some(Notice::Immediate(data)), true), vec![])))
                }
                _ => unreachable!(),
            });
        }
        assert!(receiver.host.received == expected && receiver.sent().is_empty());
        // Dropped messages have used no receive up, though one may be waiting for its next.
        let claimed = arrivals.len() - receiver.host.receives.len();
        assert!(claimed - expected.len() <= 1);
        delivered += expected.len();
        dropped += receiver.host.count(Event::MessageDropped);
    });
    assert!(delivered > 0 && dropped > 0);
}

#[test]
fn a_send_completes_with_its_last_packet_and_sqd_lets_it() {
    let mut end = UcEnd::new();
    end.host.post(Work::Send(None), pattern(3 * MTU));
    end.host.post(Work::Register(0), Vec::new());
    end.host.post(Work::Write(AT, Some(DATA)), Vec::new());
    end.host.frames_left = Some(2);
    assert_eq!(end.poll(9), Poll::Blocked);
    assert!(end.host.completed.is_empty() && !end.connection.is_drained());

    (end.host.frames_left, end.host.state) = (None, QpState::Sqd);
    assert_eq!(end.poll(9), Poll::Idle);
    assert!(end.host.completed == [Status::Success] && end.connection.is_drained());

    end.host.state = QpState::Rts;
    let describe = |frame: &Vec<u8>| {
        let header = Packet::parse(frame).unwrap().header;
        (frame[0], header.psn.since(START), header.ack_request)
    };
    assert_eq!(
        Vec::from_iter(end.sent().iter().map(describe)),
        [
            (0x20, 0, false),
            (0x21, 1, false),
            (0x22, 2, false),
            (0x2b, 3, false)
        ]
    );
    assert_eq!(end.host.completed, [Status::Success; 3]);
}

#[test]
fn a_wqe_that_cannot_be_sent_ends_the_connection() {
    for (work, length, status) in [
        (Work::Read(AT), 8, Status::LocalOperation),
        (Work::Atomic(AT), 8, Status::LocalOperation),
        (Work::Flush(AT, GLOBAL), 8, Status::LocalOperation),
        (
            Work::Send(Some(Notice::Invalidate(1))),
            2 * MTU,
            Status::LocalOperation,
        ),
        (Work::Send(None), MAX_MESSAGE_LEN + 1, Status::LocalLength),
        (Work::Send(None), 8, Status::LocalProtection),
        (Work::Register(0), 0, Status::MemoryManagement),
    ] {
        let mut end = UcEnd::new();
        let posted = end.host.post(work, Vec::new());
        (posted.wqe.length, posted.fails_from) = (length, Some(0));
        end.host.post(Work::Send(None), Vec::new());
        assert!(end.sent().is_empty());
        assert_eq!(end.host.completed, [status, Status::Flushed]);
        assert_eq!(end.host.events, [Event::Fatal(Fault::Send(status))]);
    }
}

#[test]
fn a_refused_message_leaves_its_receive_to_the_next() {
    let denied = range(AT, 0, 4);
    for refused in [
        &[(SendFirst, MTU), (SendLast(None), 5)][..],
        &[(SendFirst, MTU), (SendMiddle, 4), (SendLast(None), 4)],
        &[(SendFirst, MTU), (WriteLast(None), 4)],
        &[(SendFirst, MTU)],
        &[(WriteOnly(denied, Some(DATA)), 4)],
    ] {
        let mut end = UcEnd::new();
        end.host.receives.extend([MTU + 4, 0]);
        for (psn, &(twin, len)) in (0..).zip(refused.iter().chain(&[(SendOnly(None), 4)])) {
            give(&mut end, psn, twin, len);
        }
        assert!(matches!(&end.host.received[..], [Ok((_, data))] if *data == pattern(4)));
        assert_eq!(end.host.count(Event::MessageDropped), 1);
        assert!(end.sent().is_empty() && end.host.receives == [0]);
    }
}

#[test]
fn a_message_that_began_without_a_receive_takes_none() {
    let mut end = UcEnd::new();
    give(&mut end, 0, SendFirst, MTU);
    end.host.receives.push_back(2 * MTU);
    give(&mut end, 1, SendLast(None), 4);
    assert_eq!(end.host.events, [Event::MessageDropped, Event::Unexpected]);
    assert!(end.host.received.is_empty() && end.host.receives.len() == 1);
}

#[test]
fn a_broken_receive_ends_the_connection() {
    let mut end = UcEnd::new();
    end.host.receives.extend([4, 4]);
    end.host.receives_unwritable = true;
    give(&mut end, 0, SendOnly(None), 4);
    assert!(end.sent().is_empty());
    let status = Status::LocalProtection;
    assert_eq!(end.host.received, [Err(status), Err(Status::Flushed)]);
    assert_eq!(end.host.events, [Event::Fatal(Fault::Receive(status))]);
}

#[test]
fn each_abandoned_write_counts_as_one_error() {
    let (mut end, counter) = (UcEnd::new(), Counter::default());
    assert_eq!(end.host.register(pattern(2 * MTU)), AT);
    end.host.region(AT).counter = Some(counter.clone());
    let first = WriteFirst(range(AT, 0, 2 * MTU));
    for (psn, twin, errors) in [
        (0, first, 0),
        (2, WriteLast(None), 1),
        (3, first, 1),
        (4, first, 2),
        (5, WriteLast(None), 2),
        (6, WriteFirst(range(AT, 1, 2 * MTU)), 3),
        (7, WriteLast(None), 3),
        (8, first, 3),
        (9, WriteLast(Some(DATA)), 4),
        (10, first, 4),
    ] {
        give(&mut end, psn, twin, MTU);
        assert_eq!(counter.get().errors, errors, "PSN {psn}");
    }
    end.host.state = QpState::Error;
    assert!(end.sent().is_empty());
    assert_eq!(
        counter.get(),
        Counts {
            operations: 1,
            bytes: 2 * MTU,
            errors: 5
        }
    );
}

#[test]
fn neither_transport_takes_the_packets_of_the_other() {
    let (mut uc, mut rc, twin) = (UcEnd::new(), Endpoint::new(), SendOnly(None));
    uc.host.receives.push_back(4);
    rc.host.receives.push_back(4);
    uc.offer(&Packet {
        header: header(0, twin),
        payload: b"data",
    });
    let foreign = header(0, twin.to_unreliable().unwrap());
    rc.connection.congestion_seen(0, &mut rc.host, &foreign);
    assert_eq!(rc.offer(foreign, b"data"), Receipt::Consumed);
    assert!(uc.sent().is_empty() && rc.sent().is_empty());
    for host in [uc.host, rc.host] {
        assert!(host.events == [Event::Unexpected] && host.received.is_empty());
    }
}

#[test]
fn the_halves_start_in_order() {
    let mut end = UcEnd::new();
    (end.connection, end.host.state) = (Unreliable::new(FIRST_WQE), QpState::Init);
    end.host.receives.extend([4, 4]);
    give(&mut end, 0, SendOnly(None), 4);
    assert_eq!(
        end.connection.ready_to_send(&rts()),
        Err(SetupError::WrongState)
    );

    assert_eq!(end.connection.ready_to_receive(&rtr()), Ok(()));
    assert_eq!(
        end.connection.ready_to_receive(&rtr()),
        Err(SetupError::WrongState)
    );
    end.host.state = QpState::Rtr;
    give(&mut end, 0, SendOnly(None), 4);
    give(&mut end, 1, SendOnly(None), 4);
    assert_eq!(end.host.events, [Event::Unexpected, Event::Established]);
    assert_eq!(end.connection.expected_psn(), Some(START.plus(2)));
}
