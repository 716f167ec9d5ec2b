// SPDX-License-Identifier: GPL-2.0

//! The ledger: what is counted and when, and that a counted READ no longer needs its memory.

use crate::simulation::{bad_chances, random_network};
use crate::support::counting::{Counter, Counts};
use crate::support::endpoint::*;
use crate::support::host::Model;
use crate::support::random::{for_each_seed, Random};
use roce::wire::{Mtu, Operation::*};
use roce::{Fault, Ledger, Receipt, MAX_COPIED_BYTES, MAX_READ_PACKETS};
use verbs::{Immediate, Remote, Status, Work};

fn counts(operations: u32, bytes: u32, errors: u32) -> Counts {
    Counts {
        operations,
        bytes,
        errors,
    }
}

fn bind(host: &mut Model, data: Vec<u8>, counter: &Counter) -> Remote {
    let remote = host.register(data);
    host.region(remote).counter = Some(counter.clone());
    remote
}

/// Does what an owner may do once its counter has fired.
fn recycle(host: &mut Model, remote: Remote, revoke: bool) {
    let region = host.region(remote);
    region.data.iter_mut().for_each(|byte| *byte = !*byte);
    region.revoked = revoke;
}

/// Returns an endpoint with a counted region of four packets.
fn owner() -> (Endpoint, Remote, Counter) {
    let (mut end, counter) = (Endpoint::new(), Counter::default());
    let remote = bind(&mut end.host, pattern(4 * MTU), &counter);
    (end, remote, counter)
}

#[test]
fn an_operation_that_is_cut_off_is_one_error_however_it_was_split() {
    for (parts, is_sent) in [(1, true), (2, true), (2, false)] {
        let (mut end, counter) = (Endpoint::new(), Counter::default());
        let remote = bind(&mut end.host, pattern(3 * MTU), &counter);
        for psn in 0..parts {
            let mut request = header(psn, ReadRequest(range(remote, psn * MTU, MTU)));
            request.solicited = true;
            assert_eq!(end.offer(request, &[]), Receipt::Consumed);
        }
        let sent = if is_sent { end.sent().len() as u32 } else { 0 };
        drop(end);
        assert_eq!(counter.get(), counts(0, sent * MTU, 1));
    }
}

#[test]
fn an_operation_is_counted_only_after_all_its_parts() {
    for out_of_memory in [false, true] {
        let (mut end, counter) = (Endpoint::new(), Counter::default());
        let remote = bind(&mut end.host, pattern(2 * MTU), &counter);
        for psn in 0..2 {
            // Only the first part can fail to get a copy.
            end.host.counting.out_of_memory = out_of_memory && psn == 0;
            let mut request = header(psn, ReadRequest(range(remote, psn * MTU, MTU)));
            request.solicited = psn == 0;
            assert_eq!(end.offer(request, &[]), Receipt::Consumed);
            assert_eq!(end.sent_psns(), [psn]);
            let expected = match out_of_memory {
                true => counts(0, 0, 0),
                false => counts(psn, (psn + 1) * MTU, 0),
            };
            assert_eq!(counter.get(), expected);
        }
        drop(end);
        assert_eq!(counter.get(), counts(1, 2 * MTU, 0));
    }
}

#[test]
fn a_read_counts_once_with_its_last_packet_and_replays_from_anywhere() {
    let (mut end, remote, counter) = owner();
    end.give(0, ReadRequest(range(remote, 0, 4 * MTU)), &[]);
    end.host.frames_left = Some(3);
    end.sent();
    assert_eq!(counter.get(), counts(0, 0, 0));
    end.host.frames_left = None;
    end.sent();
    assert_eq!(counter.get(), counts(1, 4 * MTU, 0));

    recycle(&mut end.host, remote, true);
    for psn in 0..4 {
        let start = psn * MTU;
        end.give(psn, ReadRequest(range(remote, start, 4 * MTU - start)), &[]);
        assert_eq!(payload(end.sent()), pattern(4 * MTU)[start as usize..]);
    }
    drop(end);
    assert_eq!(counter.get(), counts(1, 4 * MTU, 0));
}

#[test]
fn beyond_the_limit_a_count_waits_for_the_slot_and_copies_go_with_theirs() {
    let (mut end, remote, counter) = owner();
    end.host.counting.ledger = Ledger::new(MTU);
    end.give(0, ReadRequest(range(remote, 0, MTU)), &[]);
    end.give(1, ReadRequest(range(remote, 0, 1)), &[]);
    // Empty READs take slots too. The third frees the copy, and the fourth the other READ.
    for (psn, copied, operations) in [(2, MTU, 1), (3, MTU, 1), (4, 0, 1), (5, 0, 2)] {
        end.sent();
        end.give(psn, ReadRequest(range(remote, 0, 0)), &[]);
        assert_eq!(end.host.counting.ledger.copied_bytes(), copied);
        assert_eq!(counter.get().operations, operations);
    }
    assert_eq!(counter.get(), counts(2, MTU + 1, 0));
}

#[test]
fn the_end_of_a_connection_settles_every_read() {
    let (mut end, remote, counter) = owner();
    for psn in 0..4 {
        end.host.counting.out_of_memory = psn == 0;
        end.give(2 * psn, ReadRequest(range(remote, 0, 2 * MTU)), &[]);
    }
    // One is sent without a copy, one with, one in part and one not at all.
    end.host.frames_left = Some(5);
    end.sent();
    assert_eq!(counter.get(), counts(1, 2 * MTU, 0));
    end.host.counting.ledger.close();
    assert_eq!(counter.get(), counts(2, 4 * MTU, 2));
    assert_eq!(end.host.counting.ledger.copied_bytes(), 0);
}

#[test]
fn a_refusal_that_had_to_wait_is_one_error() {
    for address in [0, u64::MAX] {
        let (mut end, remote, counter) = owner();
        let bad = ReadRequest(range(Remote { address, ..remote }, 0, 8));
        end.give(0, ReadRequest(range(remote, 0, 8)), &[]);
        assert_eq!(end.offer(header(1, bad), &[]), Receipt::Deferred);
        end.sent();
        end.give(1, bad, &[]);
        end.assert_failed(Fault::AccessViolation);
        drop(end);
        assert_eq!(counter.get(), counts(1, 8, 1));
    }
}

#[test]
fn a_write_counts_once_and_is_an_error_if_cut_off() {
    let (mut end, remote, counter) = owner();
    let write = WriteOnly(range(remote, 0, 4), Some(Immediate([1; 4])));
    end.give(0, write, b"data");
    assert_eq!(counter.get(), counts(0, 0, 0));
    end.host.receives.push_back(0);
    for _ in 0..2 {
        end.give(0, write, b"data");
    }
    end.give(1, WriteFirst(range(remote, 0, 2 * MTU)), &pattern(MTU));
    assert_eq!(counter.get(), counts(1, 4, 0));
    drop(end);
    assert_eq!(counter.get(), counts(1, 4, 1));
}

/// Arrays that share a counter.
#[derive(Default)]
struct Transfer {
    counter: Counter,
    /// Each with its data, and the index of the WQE that moves it.
    arrays: Vec<(Remote, Vec<u8>, usize)>,
    expected: Counts,
    fired: bool,
}

/// Side 0 moves the arrays of several transfers, interleaved, and side 1 recycles each transfer's
/// when its counter says so. Returns the replays without a key, and the READs without a copy.
fn move_arrays(mut random: Random, limit: u32) -> (u32, u32) {
    let mtu = Mtu::Bytes256;
    let revoke = random.percent(50);
    let mut network = random_network(random, mtu);
    network.chances = bad_chances(&mut network.random);
    let mut transfers: [Transfer; 4] = Default::default();

    let [peer, owner] = network.nodes.each_mut().map(|n| &mut n.endpoint.host);
    owner.counting.ledger = Ledger::new(limit);
    for index in 0..16 {
        let random = &mut network.random;
        let transfer = &mut transfers[random.below(4) as usize];
        let longest = random.pick(&[2, 8, 70]) * MTU;
        let length = 1 + random.below(longest);
        let data = random.bytes(length);
        let remote = if random.percent(75) {
            let remote = bind(owner, data.clone(), &transfer.counter);
            peer.post(Work::Read(remote), data.clone());
            transfer.expected.operations += mtu.packets(length).div_ceil(MAX_READ_PACKETS);
            remote
        } else {
            let remote = bind(owner, vec![0; data.len()], &transfer.counter);
            peer.post(Work::Write(remote, None), data.clone());
            transfer.expected.operations += 1;
            remote
        };
        transfer.expected.bytes += length;
        transfer.arrays.push((remote, data, index));
    }
    // Only these make the READs without a copy count.
    if limit < MAX_COPIED_BYTES {
        let nowhere = owner.register(Vec::new());
        for _ in 0..roce::MAX_RD_ATOMIC {
            peer.post(Work::Read(nowhere), Vec::new());
        }
    }

    while network.step() {
        let owner = &mut network.nodes[1].endpoint.host;
        assert!(owner.counting.ledger.copied_bytes() <= limit);
        for transfer in transfers.iter_mut().filter(|transfer| !transfer.fired) {
            transfer.fired = transfer.counter.get().bytes >= transfer.expected.bytes;
            for (remote, data, _) in transfer.arrays.iter().filter(|_| transfer.fired) {
                assert!(owner.region(*remote).data == *data);
                recycle(owner, *remote, revoke);
            }
        }
    }

    let [peer, owner] = network.nodes.map(|node| node.endpoint.host);
    assert_eq!(peer.completed, vec![Status::Success; peer.posted.len()]);
    assert!(peer.received.is_empty() && owner.received.is_empty());
    let seen = (owner.counting.keyless_replays, owner.counting.delayed);
    drop(owner);
    for transfer in &transfers {
        assert!(transfer.fired);
        assert_eq!(transfer.counter.get(), transfer.expected);
        for (_, data, index) in &transfer.arrays {
            assert!(peer.posted[*index].data == *data, "a wrong byte was read");
        }
    }
    seen
}

#[test]
fn buffers_can_be_recycled_when_their_counter_fires() {
    let mut keyless_replays = 0;
    for_each_seed(300, |random| {
        let (replays, delayed) = move_arrays(random, MAX_COPIED_BYTES);
        assert_eq!(delayed, 0);
        keyless_replays += replays;
    });
    assert!(keyless_replays > 0);
}

#[test]
fn no_counter_fires_early_for_lack_of_room() {
    let mut delayed = 0;
    for_each_seed(300, |mut random| {
        let limit = random.pick(&[0, 4, 40]) * MTU;
        delayed += move_arrays(random, limit).1;
    });
    assert!(delayed > 0);
}
