// SPDX-License-Identifier: GPL-2.0

//! A peer that sends plausible nonsense. The model driver checks each access that it provokes.

use crate::support::endpoint::*;
use crate::support::random::{for_each_seed, Random};
use crate::support::MILLISECOND;
use roce::wire::{Aeth, Nak, Operation, Operation::*, Reth, RnrTimer, Syndrome};
use roce::Nanos;
use verbs::{Atomic, Immediate, Notice, QpState, Remote, Work};

fn length(random: &mut Random) -> u32 {
    random.pick(&[0, 4, MTU, MTU, MTU, MTU + 4, 2 * MTU, 3 * MTU])
}

fn packet(random: &mut Random, remote: Remote) -> (Operation, u32) {
    let mut reth = range(remote, random.below(3) * MTU, length(random));
    if random.percent(5) {
        let address = random.pick(&[reth.address, u64::MAX, 0]);
        reth = Reth {
            address,
            length: random.pick(&[1 << 31, u32::MAX, 2]),
            ..reth
        };
    }
    let syndrome = random.pick(&[
        Syndrome::Ack,
        Syndrome::Ack,
        Syndrome::Ack,
        Syndrome::Nak(Nak::Sequence),
        Syndrome::Nak(Nak::RemoteAccess),
        Syndrome::Rnr(RnrTimer::new(14)),
        Syndrome::Reserved(0x40),
    ]);
    let aeth = Aeth { syndrome, msn: 0 };
    let immediate = random.pick(&[None, Some(Immediate([1; 4]))]);
    let notice = random.pick(&[
        immediate.map(Notice::Immediate),
        Some(Notice::Invalidate(remote.rkey)),
    ]);
    let at = Remote {
        address: reth.address,
        ..remote
    };
    let len = length(random);
    let (operation, fitting) = random.pick(&[
        (SendFirst, MTU),
        (SendMiddle, MTU),
        (SendLast(notice), 4),
        (SendOnly(notice), 4),
        (WriteFirst(reth), MTU),
        (WriteMiddle, MTU),
        (WriteLast(immediate), MTU),
        (WriteOnly(reth, immediate), reth.length.min(MTU)),
        (ReadRequest(reth), 0),
        (ReadRequest(reth), 0),
        (ReadResponseFirst(aeth), MTU),
        (ReadResponseMiddle, MTU),
        (ReadResponseLast(aeth), MTU),
        (ReadResponseOnly(aeth), MTU),
        (Acknowledge(aeth), 0),
        (Acknowledge(aeth), 0),
        (AtomicAcknowledge(aeth, 7), 0),
        (CompareSwap(at), 16),
        (FetchAdd(at), 16),
        (AtomicWrite(Reth { length: 8, ..reth }), 8),
        (Flush(GLOBAL.into(), reth), 0),
        (UnsupportedRequest(0x15), 28),
    ]);
    (operation, if random.percent(90) { fitting } else { len })
}

#[test]
fn nonsense_breaks_no_promise_to_the_driver() {
    let (mut failures, mut bytes_read, mut bytes_written) = (0, 0, 0);
    for_each_seed(20_000, |mut random| {
        let mut end = Endpoint::new();
        let remote = end.host.register(pattern(4 * MTU));
        let receives = random.below(4) as usize;
        end.host.receives.extend(vec![2 * MTU; receives]);
        for _ in 0..6 {
            let work = [
                Work::Send(None),
                Work::Write(remote, None),
                Work::Read(remote),
                Work::Register(0),
                Work::Atomic(remote),
                Work::Flush(remote, GLOBAL),
            ];
            let posted = end
                .host
                .post(random.pick(&work), pattern(length(&mut random)));
            if let Work::Atomic(_) = posted.wqe.work {
                posted.atomic = Some(random.pick(&[Atomic::FetchAdd(1), Atomic::Write([1; 8])]));
                posted.wqe.length = 8;
            }
            posted.fails_from = random.percent(5).then_some(MTU);
        }

        for _ in 0..200 {
            let (operation, len) = packet(&mut random, remote);
            let psn = if random.percent(95) {
                random.below(8)
            } else {
                random.next() as u32
            };
            let _ = end.offer(header(psn, operation), &pattern(len));
            end.now += Nanos::from(random.below(3)) * MILLISECOND;
            end.host.frames_left = Some(random.below(4));
            end.sent();
            if end.host.state == QpState::Error {
                failures += 1;
                break;
            }
        }

        end.host.state = QpState::Error;
        end.sent();
        assert_eq!(
            (end.host.completed.len(), end.host.received.len()),
            (6, receives)
        );
        bytes_read += end.host.region(remote).bytes_read;
        bytes_written += end.host.region(remote).bytes_written;
    });
    assert!(failures > 0 && bytes_read > 0 && bytes_written > 0);
}
