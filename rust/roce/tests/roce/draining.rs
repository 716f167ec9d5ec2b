// SPDX-License-Identifier: GPL-2.0

//! A reliable connection in SQD.

use crate::support::endpoint::*;
use crate::support::host::BASE;
use roce::wire::{Nak, Operation::*, Syndrome};
use roce::{Fault, RtsConfig, SetupError};
use verbs::{QpState, Remote, Status, Work};

const AT: Remote = Remote {
    address: BASE,
    rkey: 0x100,
};

/// Has the link take `frames`, and then moves to SQD.
fn drain_after(end: &mut Endpoint, frames: u32) {
    end.host.frames_left = Some(frames);
    assert_eq!(end.sent().len(), frames as usize);
    (end.host.frames_left, end.host.state) = (None, QpState::Sqd);
}

#[test]
fn what_has_begun_is_finished_and_the_rest_waits() {
    for waiting in [Work::Register(0), Work::Send(None), Work::Read(AT)] {
        let mut end = Endpoint::new();
        end.host.post(Work::Send(None), pattern(3 * MTU));
        end.host.post(waiting, Vec::new());
        end.host.post(Work::Send(None), Vec::new());
        drain_after(&mut end, 1);
        assert!(!end.connection.is_drained());
        assert_eq!(end.sent_psns(), [1, 2]);
        end.answer(2, Syndrome::Nak(Nak::Sequence));
        assert_eq!(
            (end.sent_psns(), end.connection.is_drained()),
            (vec![2], false)
        );
        end.answer(2, Syndrome::Ack);
        assert_eq!(
            (end.sent_psns(), end.connection.is_drained()),
            (vec![], true)
        );
        assert_eq!(end.host.completed, [Status::Success]);

        end.host.receives.push_back(4);
        end.give(0, SendOnly(None), b"data");
        assert_eq!(end.replies(), [(0, Syndrome::Ack)]);

        end.host.state = QpState::Rts;
        assert_eq!(
            end.sent_psns(),
            [3, 4][..if waiting.is_local() { 1 } else { 2 }]
        );
    }
}

#[test]
fn a_read_in_parts_has_begun_even_with_none_in_flight() {
    let mut end = Endpoint::with(
        rtr(),
        RtsConfig {
            max_rd_atomic: 1,
            ..rts()
        },
    );
    end.host.post(Work::Read(AT), pattern(33 * MTU));
    drain_after(&mut end, 1);
    (0..31).for_each(|psn| end.give(psn, ReadResponseMiddle, &pattern(MTU)));
    end.give(31, ReadResponseLast(AETH), &pattern(MTU));
    assert!(!end.connection.is_drained());
    assert_eq!(end.sent_psns(), [32]);
}

#[test]
fn a_write_that_relied_on_the_next_for_its_ack_asks_at_once() {
    let mut end = Endpoint::new();
    end.host.post(Work::Write(AT, None), pattern(4));
    end.host.post(Work::Send(None), pattern(4));
    drain_after(&mut end, 1);
    let sent = end.sent();
    assert!(matches!(&sent[..], [only] if only.psn == 0 && only.header.ack_request));
    end.answer(0, Syndrome::Ack);
    assert!(end.connection.is_drained());
}

#[test]
fn a_wqe_that_found_no_frame_does_not_time_out() {
    let mut end = Endpoint::new();
    end.host.post(Work::Send(None), pattern(4));
    drain_after(&mut end, 0);
    assert_eq!((end.sent_psns(), end.connection.deadline()), (vec![], None));
    assert!(end.connection.is_drained());
}

#[test]
fn no_ack_is_held() {
    let mut end = Endpoint::new();
    let receive = |end: &mut Endpoint, psn| {
        end.host.receives.push_back(4);
        end.give(psn, SendOnly(None), b"data");
    };
    for psn in 0..70 {
        receive(&mut end, psn);
        end.host.post(Work::Send(None), pattern(4));
        assert_eq!(end.sent_psns(), [psn; 2]);
        end.answer(psn, Syndrome::Ack);
    }
    receive(&mut end, 70);
    assert_eq!(end.replies(), []);
    end.host.state = QpState::Sqd;
    assert_eq!(end.replies(), [(70, Syndrome::Ack)]);
    receive(&mut end, 71);
    assert_eq!(end.replies(), [(71, Syndrome::Ack)]);
}

#[test]
fn limits_change_only_while_drained() {
    let config = RtsConfig {
        sq_psn: START.plus(99),
        timeout: 14,
        retry_cnt: 0,
        rnr_retry: 0,
        max_rd_atomic: 1,
    };
    let idle = Endpoint::idle().connection.reconfigure(&config);
    assert_eq!(idle, Err(SetupError::WrongState));

    for status in [Status::RetryExceeded, Status::RnrRetryExceeded] {
        let mut end = Endpoint::new();
        end.host.post(Work::Send(None), pattern(4));
        drain_after(&mut end, 1);
        assert_eq!(
            end.connection.reconfigure(&config),
            Err(SetupError::WrongState)
        );
        end.answer(0, Syndrome::Ack);
        let invalid = RtsConfig {
            retry_cnt: 8,
            ..config
        };
        assert_eq!(
            end.connection.reconfigure(&invalid),
            Err(SetupError::OutOfRange)
        );
        assert_eq!(end.connection.reconfigure(&config), Ok(()));

        end.host.state = QpState::Rts;
        for work in [Work::Send(None), Work::Read(AT), Work::Read(AT)] {
            end.host.post(work, pattern(4));
        }
        assert_eq!(end.sent_psns(), [1, 2]);
        match status {
            Status::RetryExceeded => end.now = 4096 << 14,
            _ => end.answer(1, Syndrome::Rnr(rtr().min_rnr_timer)),
        }
        assert_eq!(end.sent_psns(), []);
        end.assert_failed(Fault::Send(status));
    }
}

/// Posts a transfer that stops the QP at byte `bad`, its fenced response, and a later SEND.
fn pipeline(work: Work, bad: u32) -> Endpoint {
    let mut end = Endpoint::new();
    end.host.post(work, pattern(2 * MTU)).stops_at = Some(bad as usize);
    end.host.post(Work::Send(None), pattern(4)).wqe.fence = true;
    end.host.post(Work::Send(None), pattern(8));
    end
}

fn cancel_response_and_resume(mut end: Endpoint) {
    assert!(end.sent().is_empty() && end.connection.is_drained());
    end.host.posted[1].wqe.work = Work::Nothing;
    end.host.state = QpState::Rts;
    assert_eq!(end.sent_psns(), [2]);
    assert_eq!(end.host.fetched.last(), Some(&(0..8, false)));
    end.answer(2, Syndrome::Ack);
    assert_eq!(end.host.completed, [Status::Success; 3]);
}

#[test]
fn a_write_that_stops_the_qp_holds_its_response_back_through_loss() {
    for bad in [0, 2 * MTU - 1] {
        let mut end = pipeline(Work::Write(AT, None), bad);
        assert_eq!(end.sent_psns(), [0, 1]);
        end.answer(1, Syndrome::Nak(Nak::Sequence));
        assert_eq!(end.sent_psns(), [1]);
        end.answer(1, Syndrome::Ack);
        cancel_response_and_resume(end);
    }
}

#[test]
fn a_read_that_stops_the_qp_holds_its_response_back() {
    for bad in [0, 2 * MTU - 1] {
        let mut end = pipeline(Work::Read(AT), bad);
        assert_eq!(end.sent_psns(), [0]);
        end.give(0, ReadResponseFirst(AETH), &pattern(MTU));
        end.give(1, ReadResponseLast(AETH), &pattern(MTU));
        cancel_response_and_resume(end);
    }
}
