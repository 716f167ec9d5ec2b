// SPDX-License-Identifier: GPL-2.0

//! Atomics and FLUSHes, against a peer that the test plays.

use crate::support::counting::{Counter, Counts};
use crate::support::endpoint::*;
use crate::support::host::BASE;
use roce::wire::{Aeth, Feth, Nak, Operation, Operation::*, Reth, Syndrome};
use roce::{Event, Fault, Receipt, RtrConfig, RtsConfig};
use verbs::{Atomic, Remote, Status, Work};

const AT: Remote = Remote {
    address: BASE,
    rkey: 0x100,
};
const ADD: Atomic = Atomic::FetchAdd(5);
const STORE: Atomic = Atomic::Write([9; 8]);

/// Returns a responder whose region is at [`AT`].
fn responder(max_dest_rd_atomic: u8) -> Endpoint {
    let mut end = Endpoint::with(
        RtrConfig {
            max_dest_rd_atomic,
            ..rtr()
        },
        rts(),
    );
    assert_eq!(end.host.register(vec![0; 2 * MTU as usize]), AT);
    end
}

fn ask(end: &mut Endpoint, psn: u32, atomic: Atomic) -> Receipt {
    let (operation, payload) = atomic_request(AT, atomic);
    end.offer(header(psn, operation), &payload)
}

fn aeth(msn: u32) -> Aeth {
    Aeth { msn, ..AETH }
}

#[test]
fn a_duplicate_gets_the_saved_response_or_none() {
    let mut end = responder(4);
    let swap = Atomic::CompareSwap {
        compare: 5,
        swap: 7,
    };
    let flush = Flush(GLOBAL.into(), range(AT, 0, 8));
    let responses = [
        (0, AtomicAcknowledge(aeth(1), 0)),
        (1, AtomicAcknowledge(aeth(2), 5)),
        (2, ReadResponseOnly(aeth(3))),
        (3, ReadResponseOnly(aeth(4))),
    ];
    for _ in 0..2 {
        for (psn, atomic) in (0..).zip([ADD, swap, STORE]) {
            assert_eq!(ask(&mut end, psn, atomic), Receipt::Consumed);
        }
        end.give(3, flush, &[]);
        assert_eq!(end.sent_operations(), responses);
    }
    assert_eq!(end.host.retransmissions(), 4);

    // The first has lost its slot, and the others are not what had these PSNs.
    for (psn, atomic) in [(4, STORE), (0, ADD), (1, ADD), (3, STORE)] {
        assert_eq!(ask(&mut end, psn, atomic), Receipt::Consumed);
    }
    end.give(2, ReadRequest(Reth::default()), &[]);
    assert_eq!(
        (end.sent_psns(), end.host.count(Event::Unexpected)),
        (vec![4], 4)
    );
    let region = end.host.region(AT);
    assert_eq!((region.atomics, region.flushes.len()), (4, 1));
}

#[test]
fn an_atomic_waits_for_earlier_reads_and_for_a_slot() {
    let mut end = responder(2);
    end.give(0, ReadRequest(range(AT, 0, 8)), &[]);
    assert_eq!(ask(&mut end, 1, STORE), Receipt::Deferred);
    assert_eq!(payload(end.sent()), [0; 8]);

    assert_eq!(ask(&mut end, 1, STORE), Receipt::Consumed);
    end.give(2, ReadRequest(range(AT, 0, 8)), &[]);
    let sent = end.sent();
    assert_eq!((sent[0].psn, sent[1].psn), (1, 2));
    assert_eq!(payload(sent), [9; 8]);

    let receipts = [3, 4, 5].map(|psn| ask(&mut end, psn, ADD));
    assert_eq!(
        receipts,
        [Receipt::Consumed, Receipt::Consumed, Receipt::Deferred]
    );
}

#[test]
fn an_atomic_releases_the_read_whose_slot_it_takes() {
    let (mut end, counter) = (responder(1), Counter::default());
    end.host.region(AT).counter = Some(counter.clone());
    end.host.counting.out_of_memory = true;
    end.give(0, ReadRequest(range(AT, 0, 8)), &[]);
    assert_eq!(
        (end.sent_psns(), counter.get()),
        (vec![0], Counts::default())
    );
    for psn in [1, 2] {
        assert_eq!(ask(&mut end, psn, ADD), Receipt::Consumed);
        assert_eq!((end.sent_psns(), counter.get().operations), (vec![psn], 1));
    }
    end.give(3, ReadRequest(range(AT, 0, 8)), &[]);
    assert_eq!(
        (end.sent_psns(), &end.host.released[..]),
        (vec![3], &[0][..])
    );
    drop(end);
    assert_eq!(
        counter.get(),
        Counts {
            operations: 2,
            bytes: 16,
            errors: 0
        }
    );
}

#[track_caller]
fn assert_refused(mut end: Endpoint, psn: u32, (operation, len): (Operation, u32), nak: Nak) {
    end.give(psn, operation, &pattern(len));
    assert_eq!(end.replies(), [(psn, Syndrome::Nak(nak))], "{operation:?}");
    end.assert_failed(match nak {
        Nak::RemoteAccess => Fault::AccessViolation,
        _ => Fault::InvalidRequest,
    });
    let region = end.host.region(AT);
    assert_eq!((region.atomics, region.flushes.len()), (0, 0));
}

#[test]
fn a_bad_request_is_refused_without_effect() {
    let at = |address| Remote { address, ..AT };
    for request in [
        (FetchAdd(at(BASE + 4)), 16),
        (CompareSwap(at(BASE + 1)), 16),
        (FetchAdd(AT), 12),
        (CompareSwap(AT), 20),
        (AtomicWrite(range(AT, 4, 8)), 8),
        (AtomicWrite(range(AT, 0, 4)), 8),
        (AtomicWrite(range(AT, 0, 8)), 7),
        (AtomicWrite(range(AT, 0, 8)), 12),
        (Flush(GLOBAL.into(), range(AT, 0, 8)), 4),
        (Flush(Feth::new(0x05), range(AT, 0, 8)), 0),
        (Flush(Feth::new(0x21), range(AT, 0, 8)), 0),
    ] {
        assert_refused(responder(4), 0, request, Nak::InvalidRequest);
    }
    for request in [
        (FetchAdd(at(BASE - 8)), 16),
        (AtomicWrite(range(AT, 2 * MTU, 8)), 8),
        (Flush(GLOBAL.into(), range(AT, 1, 2 * MTU)), 0),
        (Flush(GLOBAL.into(), range(at(u64::MAX), 0, 2)), 0),
    ] {
        assert_refused(responder(4), 0, request, Nak::RemoteAccess);
    }
    assert_refused(responder(0), 0, (FetchAdd(AT), 16), Nak::InvalidRequest);

    let mut end = responder(4);
    end.give(0, WriteFirst(range(AT, 0, 2 * MTU)), &pattern(MTU));
    assert_refused(end, 1, (FetchAdd(AT), 16), Nak::InvalidRequest);
}

/// Returns a requester with each kind of WQE, and the response that completes it.
fn each_kind() -> [(Endpoint, Operation); 3] {
    let mut ends = [(); 3].map(|()| Endpoint::new());
    ends[0].host.post_atomic(AT, ADD);
    ends[1].host.post_atomic(AT, STORE);
    ends[2]
        .host
        .post(Work::Flush(AT, GLOBAL), Vec::new())
        .wqe
        .length = u32::MAX;
    let ([add, store, flush], empty) = (ends, ReadResponseOnly(AETH));
    [
        (add, AtomicAcknowledge(AETH, 7)),
        (store, empty),
        (flush, empty),
    ]
}

#[test]
fn no_ack_stands_for_a_lost_response() {
    for (mut end, response) in each_kind() {
        end.host.post(Work::Send(None), pattern(4));
        let first = end.sent_operations();
        end.answer(0, Syndrome::Ack);
        end.answer(1, Syndrome::Ack);
        assert_eq!(
            (end.sent_operations(), end.host.completed.len()),
            (first, 0)
        );
        end.give(0, response, &[]);
        end.answer(1, Syndrome::Ack);
        assert_eq!(end.host.completed, [Status::Success; 2]);
    }
}

#[test]
fn a_response_of_another_kind_is_bad() {
    let fetched = AtomicAcknowledge(AETH, 7);
    let mut cases = Vec::new();
    for (end, response) in each_kind() {
        let other = if response == fetched {
            ReadResponseOnly(AETH)
        } else {
            fetched
        };
        cases.push((end, other, 0));
    }
    cases.extend(each_kind().map(|(end, _)| (end, ReadResponseOnly(AETH), 8)));
    for (work, len) in [
        (Work::Read(AT), 0),
        (Work::Read(AT), 8),
        (Work::Send(None), 8),
    ] {
        let mut end = Endpoint::new();
        end.host.post(work, pattern(len));
        cases.push((end, fetched, 0));
    }
    for (mut end, response, len) in cases {
        assert_eq!(end.sent_psns(), [0]);
        end.give(0, response, &pattern(len));
        end.assert_failed(Fault::Send(Status::BadResponse));
    }
}

#[test]
fn the_depth_and_fences_cover_atomics() {
    for (mut end, response) in each_kind() {
        end.host.post_atomic(AT, ADD).wqe.fence = true;
        end.host.post(Work::Read(AT), Vec::new());
        end.host.post(Work::Flush(AT, GLOBAL), pattern(3 * MTU));
        end.host.post_atomic(AT, STORE);
        end.host.post_atomic(AT, ADD);
        assert_eq!(end.sent_psns(), [0]);
        end.give(0, response, &[]);
        assert_eq!(end.sent_psns(), [1, 2, 3, 4]);
        end.give(1, AtomicAcknowledge(AETH, 0x0102), &[]);
        assert_eq!(end.sent_psns(), [5]);
        assert_eq!(end.host.posted[1].data, 0x0102_u64.to_ne_bytes());
    }
}

#[test]
fn a_bad_wqe_fails_unsent() {
    for (max_rd_atomic, length, atomic, status) in [
        (4, 0, Some(ADD), Status::LocalLength),
        (4, 16, Some(STORE), Status::LocalLength),
        (4, 8, None, Status::LocalOperation),
        (0, 8, Some(ADD), Status::LocalOperation),
    ] {
        let mut end = Endpoint::with(
            rtr(),
            RtsConfig {
                max_rd_atomic,
                ..rts()
            },
        );
        end.host.post(Work::Atomic(AT), pattern(length)).atomic = atomic;
        assert_eq!(end.sent_psns(), []);
        end.assert_failed(Fault::Send(status));
    }
}

#[test]
fn a_result_that_cannot_be_stored_fails() {
    let mut end = Endpoint::new();
    end.host.post_atomic(AT, ADD).fails_from = Some(0);
    assert_eq!(end.sent_psns(), [0]);
    end.give(0, AtomicAcknowledge(AETH, 7), &[]);
    end.assert_failed(Fault::Send(Status::LocalProtection));
}
