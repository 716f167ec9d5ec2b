// SPDX-License-Identifier: GPL-2.0

//! When a requester probes or times out, and with what, against a scripted peer.

use crate::support::endpoint::*;
use crate::support::{MICROSECOND, MILLISECOND};
use roce::wire::{Nak, Operation::*, RnrTimer, Syndrome};
use roce::{Event, Fault, Nanos, RtsConfig};
use verbs::{Remote, Status, Work};

const REMOTE: Remote = Remote {
    address: 0x5000,
    rkey: 7,
};
/// The PSN before the first.
const BEFORE: u32 = 0xff_ffff;

fn start(end: &mut Endpoint, work: Work, packets: u32) -> Vec<u32> {
    end.host.post(work, pattern(packets * MTU));
    end.sent_psns()
}

/// Sends a packet that is answered after `delay`. Returns how long it would have gone unprobed.
fn answer_after(end: &mut Endpoint, delay: Nanos) -> Nanos {
    let psn = start(end, Work::Send(None), 1)[0];
    let patience = end.connection.deadline().unwrap() - end.now;
    let due = end.now + delay;
    while end.connection.deadline().unwrap() < due {
        end.skip_to_deadline();
        assert_eq!(end.sent_psns(), [psn]);
    }
    end.now = due;
    end.answer(psn, Syndrome::Ack);
    patience
}

/// Returns an endpoint that has had a thousand answers, each after `round_trip`.
fn used_to(round_trip: Nanos, config: RtsConfig) -> Endpoint {
    let mut end = Endpoint::with(rtr(), config);
    for _ in 0..1000 {
        answer_after(&mut end, round_trip);
    }
    end.host.events.clear();
    end
}

#[test]
fn a_stalled_peer_costs_two_probes_of_two_packets() {
    let mut end = Endpoint::new();
    start(&mut end, Work::Write(REMOTE, None), 100);
    for at in [4, 20] {
        end.skip_to_deadline();
        assert_eq!(end.now, at * MILLISECOND);
        let probe = end.sent();
        assert!(probe
            .iter()
            .map(|sent| (sent.psn, sent.header.ack_request))
            .eq([(0, true), (99, true)]));
    }
    assert_eq!(end.connection.deadline(), Some(84 * MILLISECOND));
    for psn in [15, 31, 99, 99, 99] {
        end.answer(psn, Syndrome::Ack);
        assert_eq!(end.sent_psns(), []);
    }
    assert_eq!(end.host.completed, [Status::Success]);
}

#[test]
fn a_probe_passes_over_a_read_to_draw_a_nak() {
    let mut end = Endpoint::new();
    start(&mut end, Work::Send(None), 5);
    start(&mut end, Work::Read(REMOTE), 8);
    end.skip_to_deadline();
    assert_eq!(end.sent_psns(), [0, 4]);
}

#[test]
fn a_probe_that_overtakes_a_nak_does_not_cancel_it() {
    for (last, reply) in [
        (0, (1, Syndrome::Nak(Nak::Sequence))),
        (1, (1, Syndrome::Ack)),
    ] {
        let mut end = Endpoint::new();
        end.host.receives.extend([0, 0]);
        for psn in [1].into_iter().chain(0..=last) {
            end.give(psn, SendOnly(None), &[]);
        }
        assert_eq!(end.replies(), [reply]);
    }
}

#[test]
fn a_path_that_gets_slower_is_learnt_from_two_answers() {
    for slow in (5..500).map(|ms| ms * MILLISECOND) {
        let mut end = used_to(100 * MICROSECOND, rts());
        let patience = [(); 50].map(|()| answer_after(&mut end, slow));
        assert!(patience[2..].iter().all(|&patience| patience > slow));
    }
}

#[test]
fn two_losses_in_a_row_do_not_pass_for_a_slower_path() {
    let round_trip = 100 * MICROSECOND;
    let mut end = used_to(round_trip, rts());
    let patience = [(); 3].map(|()| answer_after(&mut end, 4 * MILLISECOND + round_trip));
    assert_eq!(patience, [4 * MILLISECOND; 3]);
    assert!(answer_after(&mut end, round_trip) > 4 * MILLISECOND + round_trip);
}

#[test]
fn patience_settles_just_above_the_round_trip() {
    for (round_trip, patience) in [(1, 4), (40, 50), (200, 250)] {
        let mut end = used_to(round_trip * MILLISECOND, rts());
        assert_eq!(answer_after(&mut end, 1), patience * MILLISECOND);
    }
}

#[test]
fn a_path_that_gets_faster_is_learnt_too() {
    let mut end = used_to(200 * MILLISECOND, rts());
    let patience = (0..500).map(|_| answer_after(&mut end, MICROSECOND)).last();
    assert_eq!(patience, Some(4 * MILLISECOND));
}

#[test]
fn answers_that_vary_are_waited_for() {
    let mut end = Endpoint::new();
    for round in 0..100 {
        for ms in [10, 10, 10, 60] {
            let patience = answer_after(&mut end, ms * MILLISECOND);
            if std::mem::take(&mut end.host.events).contains(&Event::Probe) {
                // Nothing was lost, so the probe is answered too.
                end.answer(end.host.completed.len() as u32 - 1, Syndrome::Ack);
            }
            assert!(round < 5 || patience > 60 * MILLISECOND);
        }
    }
}

#[test]
fn lost_packets_do_not_delay_later_probes() {
    let mut end = Endpoint::new();
    for answered_probe in [4, 20, 84, 4] {
        for delay in [answered_probe * MILLISECOND + MICROSECOND, MICROSECOND] {
            assert_eq!(answer_after(&mut end, delay), 4 * MILLISECOND);
        }
    }
}

#[test]
fn a_repeated_packet_is_probed_for_early() {
    let mut end = used_to(200 * MILLISECOND, rts());
    start(&mut end, Work::Send(None), 3);
    end.answer(1000, Syndrome::Nak(Nak::Sequence));
    assert_eq!(end.sent_psns(), [1000]);
    assert_eq!(end.connection.deadline(), Some(end.now + 4 * MILLISECOND));
    end.skip_to_deadline();
    assert_eq!(end.sent_psns(), [1000, 1002]);
    assert!(end.connection.deadline() > Some(end.now + 200 * MILLISECOND));
}

#[test]
fn a_packet_that_found_no_receive_is_not() {
    let mut end = used_to(200 * MILLISECOND, rts());
    start(&mut end, Work::Send(None), 1);
    end.answer(1000, Syndrome::Rnr(RnrTimer::new(14)));
    end.skip_to_deadline();
    assert_eq!(end.sent_psns(), [1000]);
    assert!(end.connection.deadline() > Some(end.now + 200 * MILLISECOND));
}

#[test]
fn a_read_is_repeated_only_once_its_ping_is_answered() {
    // The second is what rxe answers if it has executed nothing but READs.
    for echo in [BEFORE, 0x12_3456] {
        let mut end = Endpoint::new();
        start(&mut end, Work::Read(REMOTE), 64);
        while end.host.count(Event::Timeout) < 6 {
            end.skip_to_deadline();
            assert_eq!(end.sent_operations(), [(BEFORE, ping())]);
        }
        end.answer(echo, Syndrome::Ack);
        assert_eq!(end.sent_psns(), [0, 32]);
        end.answer(echo, Syndrome::Ack);
        assert_eq!(end.sent_psns(), []);
    }
}

#[test]
fn the_last_packet_of_a_read_is_its_own_probe() {
    let mut end = Endpoint::new();
    start(&mut end, Work::Read(REMOTE), 2);
    end.give(0, ReadResponseFirst(AETH), &pattern(MTU));
    end.skip_to_deadline();
    let rest = ReadRequest(range(REMOTE, MTU, MTU));
    assert_eq!(end.sent_operations(), [(1, rest)]);
}

#[test]
fn the_echo_of_an_older_probe_repeats_no_read() {
    let mut end = Endpoint::new();
    start(&mut end, Work::Send(None), 1);
    end.skip_to_deadline();
    assert_eq!(end.sent_psns(), [0]);
    end.answer(0, Syndrome::Ack);
    assert_eq!(start(&mut end, Work::Read(REMOTE), 8), [1]);
    end.skip_to_deadline();
    assert_eq!(end.sent_operations(), [(0, ping())]);

    end.answer(0, Syndrome::Ack);
    assert_eq!(end.sent_operations(), [(0, ping())]);
    end.answer(0, Syndrome::Ack);
    assert_eq!(end.sent_psns()[0], 1);
}

#[test]
fn a_ping_is_answered_after_the_responses_and_does_nothing() {
    let mut end = Endpoint::new();
    let remote = end.host.register(pattern(2 * MTU));
    end.give(0, ReadRequest(range(remote, 0, 2 * MTU)), &[]);
    end.give(BEFORE, ping(), &[]);
    assert_eq!(end.sent_psns(), [0, 1, BEFORE]);
    end.give(0, ping(), &[]);
    assert_eq!(end.replies(), [(0, Syndrome::Ack)]);
    assert_eq!(end.connection.expected_psn(), Some(START.plus(2)));
    assert_eq!(end.host.events, [Event::DuplicateRequest; 2]);
}

#[test]
fn timeouts_go_back_only_after_loss_or_on_the_last_retry() {
    for (lossy, expected) in [(false, [2, 2, 2, 2, 2, 2, 20]), (true, [20; 7])] {
        let mut end = Endpoint::new();
        start(&mut end, Work::Send(None), 20);
        if lossy {
            end.answer(0, Syndrome::Nak(Nak::Sequence));
            end.sent();
        }
        let sent = [(); 7].map(|()| {
            end.now += ACK_TIMEOUT;
            end.sent().len()
        });
        assert_eq!(sent, expected);
    }
}

#[test]
fn a_dead_peer_is_given_up_within_four_times_the_retries() {
    const TIMEOUT: Nanos = 4096 << 14;
    let config = RtsConfig {
        timeout: 14,
        ..rts()
    };
    for (round_trip, timeouts) in [(1, 8..=8), (50, 9..=31), (500, 32..=32)] {
        for work in [Work::Send(None), Work::Read(REMOTE)] {
            let mut end = used_to(round_trip * MILLISECOND, config);
            let died_at = end.now;
            start(&mut end, work, 8);
            while end.connection.deadline().is_some() {
                end.skip_to_deadline();
                end.sent();
            }
            end.assert_failed(Fault::Send(Status::RetryExceeded));
            let waited = end.now - died_at;
            assert!(timeouts.contains(&waited.div_ceil(TIMEOUT)), "{waited} ns");
        }
    }
}
