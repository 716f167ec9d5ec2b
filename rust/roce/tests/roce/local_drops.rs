// SPDX-License-Identifier: GPL-2.0

//! A link that refuses packets which have been built.

use crate::support::endpoint::*;
use roce::wire::{Nak, Operation::*, Syndrome};
use roce::{Event, Fault, Poll, MAX_UNACKED_PSNS};
use verbs::{Remote, Status, Work};

const WRITE: Work = Work::Write(
    Remote {
        address: 0x5000,
        rkey: 7,
    },
    None,
);

/// Polls with room for `packets`, expects one more to be refused, and returns the PSNs sent.
#[track_caller]
fn refuse_after(end: &mut Endpoint, packets: u32) -> Vec<u32> {
    (end.host.room, end.host.refused) = (Some(packets), 0);
    assert_eq!((end.poll(1000), end.host.refused), (Poll::Blocked, 1));
    let psns = end.sent_psns();
    end.host.room = None;
    psns
}

fn replays(end: &Endpoint) -> Vec<bool> {
    end.host.fetched.iter().map(|fetch| fetch.1).collect()
}

#[test]
fn a_refused_request_goes_next_and_leaves_the_window_alone() {
    let mut end = Endpoint::new();
    end.host.post(WRITE, pattern(1000 * MTU));
    assert_eq!(refuse_after(&mut end, 1), [0]);
    assert!(end.sent_psns().into_iter().eq(1..MAX_UNACKED_PSNS));
    assert_eq!(replays(&end)[..5], [false, false, true, true, false]);
    assert_eq!(end.host.events, []);
}

#[test]
fn a_refused_request_cannot_be_acknowledged() {
    let mut end = Endpoint::new();
    end.host.post(WRITE, pattern(MTU));
    refuse_after(&mut end, 0);
    end.answer(0, Syndrome::Ack);
    assert_eq!(end.host.events, [Event::Unexpected]);
    assert_eq!(end.sent_psns(), [0]);
}

#[test]
fn a_refused_retransmission_or_probe_counts_once_it_is_sent() {
    let mut end = Endpoint::new();
    end.host.post(WRITE, pattern(3 * MTU));
    end.sent();
    end.answer(0, Syndrome::Nak(Nak::Sequence));
    assert_eq!(refuse_after(&mut end, 1), [0]);
    assert_eq!(end.sent_psns(), [1, 2]);
    assert_eq!(end.host.retransmissions(), 3);

    end.answer(1, Syndrome::Ack);
    end.skip_to_deadline();
    assert_eq!(refuse_after(&mut end, 0), []);
    assert_eq!(end.sent_psns(), [2]);
    assert_eq!(end.host.retransmissions(), 4);
    assert_eq!(end.host.count(Event::Probe), 1);
}

#[test]
fn a_refused_read_response_goes_next() {
    let mut end = Endpoint::new();
    let remote = end.host.register(pattern(3 * MTU));
    end.give(0, ReadRequest(range(remote, 0, 3 * MTU)), &[]);
    assert_eq!(refuse_after(&mut end, 0), []);
    let sent = end.sent();
    assert!(matches!(sent[0].header.operation, ReadResponseFirst(_)));
    assert_eq!(payload(sent), pattern(3 * MTU));
    assert_eq!(replays(&end), [false, true, true, false, false]);
    assert_eq!(end.host.events, []);
}

#[test]
fn a_refused_nak_stays_owed() {
    let mut end = Endpoint::new();
    end.give(1, SendOnly(None), &[]);
    assert_eq!(refuse_after(&mut end, 0), []);
    assert_eq!(end.replies(), [(0, Syndrome::Nak(Nak::Sequence))]);
    assert_eq!(end.host.count(Event::NakSent(Nak::Sequence)), 1);
}

#[test]
fn a_link_that_always_refuses_uses_up_the_retries() {
    let mut end = Endpoint::new();
    // The NAK that this draws is refused too, and must delay neither the timeout nor the flush.
    end.give(1, SendOnly(None), &[]);
    for _ in 0..3 {
        end.host.post(WRITE, pattern(MTU));
    }
    end.host.room = Some(0);
    assert_eq!(end.poll(1000), Poll::Blocked);
    while end.host.completed.is_empty() && end.now < 9 * ACK_TIMEOUT {
        end.skip_to_deadline();
        assert_eq!(end.poll(1000), Poll::Blocked);
    }
    assert_eq!(end.now, 8 * ACK_TIMEOUT);
    assert_eq!(end.host.completed[1..], [Status::Flushed; 2]);
    assert_eq!(end.host.count(Event::Probe), 0);
    end.assert_failed(Fault::Send(Status::RetryExceeded));
}
