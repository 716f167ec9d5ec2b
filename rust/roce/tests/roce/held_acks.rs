// SPDX-License-Identifier: GPL-2.0

//! ACKs that wait for a request, and ACKs that are not asked for.

use crate::support::endpoint::*;
use crate::support::{MICROSECOND, MILLISECOND};
use roce::wire::{Header, Nak, Operation, Operation::*, RnrTimer, Syndrome};
use roce::{Nanos, Receipt, MAX_UNACKED_PSNS};
use verbs::{Notice, QpState, Remote, Work};

const REMOTE: Remote = Remote {
    address: 0x5000,
    rkey: 7,
};
const SEND: Work = Work::Send(None);
const WRITE: Work = Work::Write(REMOTE, None);

/// The exchanges that make a habit, and so the next PSN in each direction.
const HABIT: u32 = 64;

/// Returns what is sent, as `a` for an ACK or NAK and `r` for a request.
fn order(end: &mut Endpoint) -> String {
    let letter = |sent: &Sent| match sent.header.operation {
        Acknowledge(_) => 'a',
        _ => 'r',
    };
    end.sent().iter().map(letter).collect()
}

/// Answers the SEND with `psn` after `delay`. Returns what is sent before, and what then.
fn serve(end: &mut Endpoint, psn: u32, delay: Nanos) -> [String; 2] {
    end.give(psn, SendOnly(None), &[]);
    let before = order(end);
    end.now += delay;
    end.host.post(SEND, Vec::new());
    let after = order(end);
    end.answer(psn, Syndrome::Ack);
    [before, after]
}

fn habitual() -> Endpoint {
    let mut end = Endpoint::new();
    end.host.receives.extend([4 * MTU; 200]);
    for psn in 0..HABIT {
        assert_eq!(serve(&mut end, psn, 250 * MICROSECOND), ["a", "r"]);
    }
    end
}

fn holding() -> Endpoint {
    let mut end = habitual();
    end.give(HABIT, SendOnly(None), &[]);
    assert_eq!(order(&mut end), "");
    end
}

#[test]
fn a_held_ack_follows_the_first_request_unless_that_invalidates() {
    let invalidating = Work::Send(Some(Notice::Invalidate(7)));
    for (work, packets, expected) in [
        (SEND, 1, "ra"),
        (WRITE, 3, "rarr"),
        (Work::Read(REMOTE), 3, "ra"),
        (invalidating, 1, "ar"),
        (invalidating, 2, "rar"),
    ] {
        let mut end = holding();
        end.host.post(Work::Register(0), Vec::new());
        end.host.post(work, pattern(packets * MTU));
        assert_eq!(order(&mut end), expected);
    }
}

#[test]
fn a_held_ack_does_not_part_a_write_of_two_packets() {
    let mut end = holding();
    let due = end.now + MILLISECOND;
    end.host.post(WRITE, pattern(MTU + 64));
    assert_eq!(order(&mut end), "rr");
    assert_eq!(end.connection.deadline(), Some(due));
    end.answer(HABIT + 1, Syndrome::Ack);
    end.host.post(SEND, Vec::new());
    assert_eq!(order(&mut end), "ra");
}

#[test]
fn a_write_that_is_the_whole_answer_delays_only_one_ack() {
    let (mut end, mut delays) = (habitual(), 0);
    for exchange in 0..3 * HABIT {
        end.host.receives.push_back(MTU);
        end.give(HABIT + exchange, SendOnly(None), &[]);
        let before = order(&mut end);
        end.host.post(WRITE, pattern(2 * MTU));
        let is_delayed = !(before + &order(&mut end)).contains('a');
        end.answer(HABIT + 2 * exchange + 1, Syndrome::Ack);
        if is_delayed {
            end.skip_to_deadline();
            assert_eq!(order(&mut end), "a");
            delays += 1;
        }
    }
    assert_eq!(delays, 1);
}

#[test]
fn a_late_answer_ends_the_habit() {
    let mut end = habitual();
    assert_eq!(serve(&mut end, HABIT, 251 * MICROSECOND), ["", "ra"]);
    assert_eq!(serve(&mut end, HABIT + 1, 0), ["a", "r"]);
}

#[test]
fn an_ack_is_held_for_a_millisecond_at_most() {
    let mut end = holding();
    let due = end.now + MILLISECOND;
    for psn in HABIT + 1..HABIT + 5 {
        end.now += 200 * MICROSECOND;
        end.give(psn, SendOnly(None), &[]);
        assert_eq!(end.connection.deadline(), Some(due));
    }
    end.skip_to_deadline();
    assert_eq!(end.replies(), [(HABIT + 4, Syndrome::Ack)]);
    assert_eq!(end.connection.deadline(), None);
    end.give(HABIT + 5, SendOnly(None), &[]);
    assert_eq!(order(&mut end), "a");
}

#[test]
fn an_ack_is_held_for_eight_messages_at_most() {
    let mut end = habitual();
    for count in 1..=18 {
        end.give(HABIT + count - 1, SendOnly(None), &[]);
        assert_eq!(order(&mut end), if count % 9 == 0 { "a" } else { "" });
    }
}

#[test]
fn no_other_reply_is_held() {
    let next = HABIT + 1;
    let cases: [(u32, Operation, u32, (u32, Syndrome)); 4] = [
        (HABIT, SendOnly(None), 0, (HABIT, Syndrome::Ack)),
        (next, SendFirst, MTU, (next, Syndrome::Ack)),
        (next, ping(), 0, (next, Syndrome::Ack)),
        (next + 1, ping(), 0, (next, Syndrome::Nak(Nak::Sequence))),
    ];
    for (psn, operation, len, reply) in cases {
        let mut end = holding();
        end.give(psn, operation, &pattern(len));
        assert_eq!(end.replies(), [reply]);
    }

    // Nor does a later SEND hold up an ACK that is due, or a silent WRITE hasten one that is not.
    for (ack_request, expected) in [(true, "a"), (false, "")] {
        let mut end = holding();
        let write = Header {
            ack_request,
            ..header(next, ping())
        };
        assert_eq!(end.offer(write, &[]), Receipt::Consumed);
        end.give(next + 1, SendOnly(None), &[]);
        assert_eq!(order(&mut end), expected);
    }
}

#[test]
fn a_stuck_requester_holds_nothing() {
    let obstacles: [fn(&mut Endpoint); 3] = [
        |end| _ = end.host.post(WRITE, pattern(MAX_UNACKED_PSNS * MTU)),
        |end| {
            end.host.post(Work::Read(REMOTE), pattern(8));
            end.host.post(SEND, Vec::new()).wqe.fence = true;
        },
        |end| {
            end.host.post(SEND, Vec::new());
            end.sent();
            end.answer(HABIT, Syndrome::Rnr(RnrTimer::new(14)));
        },
    ];
    for obstruct in obstacles {
        let mut end = habitual();
        obstruct(&mut end);
        end.sent();
        end.give(HABIT, SendOnly(None), &[]);
        assert_eq!(order(&mut end), "a");
    }
}

#[test]
fn the_end_of_a_connection_releases_its_ack() {
    let mut end = holding();
    end.connection.release_ack();
    assert_eq!(order(&mut end), "a");

    let mut end = holding();
    end.host.state = QpState::Error;
    assert_eq!(order(&mut end), "a");
    assert_eq!(end.connection.deadline(), None);
}

#[test]
fn a_write_asks_for_no_ack_if_a_request_follows_at_once() {
    for (packets, follower, fence, asks) in [
        (1, SEND, false, false),
        (32, SEND, false, false),
        (1, WRITE, false, false),
        (1, SEND, true, true),
        (1, Work::Read(REMOTE), false, true),
        (1, Work::Register(0), false, true),
        (MAX_UNACKED_PSNS, SEND, false, true),
    ] {
        let mut end = Endpoint::new();
        end.host.post(WRITE, pattern(packets * MTU));
        end.host.post(follower, pattern(8)).wqe.fence = fence;
        assert_eq!(end.sent()[packets as usize - 1].header.ack_request, asks);
    }
}

#[test]
fn a_run_of_small_writes_still_asks() {
    let mut end = Endpoint::new();
    for _ in 0..40 {
        end.host.post(WRITE, pattern(8));
    }
    let asking = end
        .sent()
        .into_iter()
        .filter(|sent| sent.header.ack_request);
    assert!(asking.map(|sent| sent.psn).eq([15, 31, 39]));
}
