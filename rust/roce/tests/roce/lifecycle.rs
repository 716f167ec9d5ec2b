// SPDX-License-Identifier: GPL-2.0

//! State transitions, flushing and the poll budget.

use crate::support::endpoint::*;
use roce::wire::{Operation, Syndrome};
use roce::{Event, Poll, RtrConfig, RtsConfig, SetupError};
use verbs::{QpState, Status, Work};

#[test]
fn transitions_check_state_and_attributes() {
    let mut connection = Endpoint::idle().connection;
    assert_eq!(
        connection.ready_to_send(&rts()),
        Err(SetupError::WrongState)
    );
    let too_deep = RtrConfig {
        max_dest_rd_atomic: 17,
        ..rtr()
    };
    assert_eq!(
        connection.ready_to_receive(&too_deep),
        Err(SetupError::OutOfRange)
    );
    assert_eq!(connection.ready_to_receive(&rtr()), Ok(()));
    assert_eq!(
        connection.ready_to_receive(&rtr()),
        Err(SetupError::WrongState)
    );
    for config in [
        RtsConfig {
            timeout: 32,
            ..rts()
        },
        RtsConfig {
            retry_cnt: 8,
            ..rts()
        },
        RtsConfig {
            rnr_retry: 8,
            ..rts()
        },
        RtsConfig {
            max_rd_atomic: 17,
            ..rts()
        },
    ] {
        assert_eq!(
            connection.ready_to_send(&config),
            Err(SetupError::OutOfRange)
        );
    }
    assert_eq!(connection.ready_to_send(&rts()), Ok(()));
    assert_eq!(
        connection.ready_to_send(&rts()),
        Err(SetupError::WrongState)
    );
}

#[test]
fn receiving_starts_at_rtr_and_sending_at_rts() {
    let mut end = Endpoint::idle();
    end.host.receives.extend([8, 8]);
    end.host.post(Work::Send(None), pattern(8));
    end.give(0, Operation::SendOnly(None), b"early");
    assert_eq!(end.sent_psns(), []);

    end.enter_rtr(&rtr());
    end.answer(0, Syndrome::Ack);
    end.give(0, Operation::SendOnly(None), b"one");
    end.give(1, Operation::SendOnly(None), b"two");
    assert_eq!(end.replies(), [(1, Syndrome::Ack)]);
    assert_eq!(
        end.host.events,
        [Event::Unexpected, Event::Unexpected, Event::Established]
    );

    end.enter_rts(&rts());
    assert_eq!(end.sent_operations(), [(0, Operation::SendOnly(None))]);
}

#[test]
fn a_connection_that_never_started_flushes_now_and_later() {
    let mut end = Endpoint::idle();
    end.host.state = QpState::Error;
    for round in 1..=3 {
        end.host.post(Work::Register(0), Vec::new());
        end.host.post(Work::Send(None), pattern(8));
        end.host.receives.push_back(8);
        assert_eq!(end.sent_psns(), []);
        assert_eq!(end.host.completed, vec![Status::Flushed; 2 * round]);
        assert_eq!(end.host.received, vec![Err(Status::Flushed); round]);
    }
    assert!(!end.host.posted[0].executed && end.host.events.is_empty());
}

#[test]
fn the_error_state_flushes_work_in_progress_and_still_pays_its_ack() {
    let mut end = Endpoint::new();
    for _ in 0..3 {
        end.host.post(Work::Send(None), pattern(8));
        end.host.receives.push_back(2 * MTU);
    }
    assert_eq!(end.sent_psns(), [0, 1, 2]);
    end.answer(0, Syndrome::Ack);
    end.give(0, Operation::SendFirst, &pattern(MTU));

    end.host.state = QpState::Error;
    end.answer(2, Syndrome::Ack);
    end.give(1, Operation::SendLast(None), b"late");
    assert_eq!(end.replies(), [(0, Syndrome::Ack)]);
    assert_eq!(
        end.host.completed,
        [Status::Success, Status::Flushed, Status::Flushed]
    );
    assert_eq!(end.host.received, vec![Err(Status::Flushed); 3]);
    assert_eq!(end.connection.deadline(), None);
}

#[test]
fn a_poll_says_why_it_stopped() {
    let mut end = Endpoint::new();
    end.host.post(Work::Send(None), pattern(5 * MTU));
    assert_eq!((end.poll(2), end.host.outbox.len()), (Poll::Again, 2));
    end.host.frames_left = Some(1);
    assert_eq!((end.poll(9), end.host.outbox.len()), (Poll::Blocked, 3));
    end.host.frames_left = None;
    assert_eq!((end.poll(9), end.host.outbox.len()), (Poll::Idle, 5));
}
