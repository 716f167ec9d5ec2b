// SPDX-License-Identifier: GPL-2.0

//! A peer that sends any UC packets with any PSNs, while keys are revoked and receives run out.

use crate::input::{noise, Input};
use crate::rules::{Message, Rules};
use crate::support::counting::Counter;
use crate::support::endpoint::{header, rtr, MTU};
use crate::support::host::BASE;
use crate::support::unreliable::UcEnd;
use roce::wire::{Header, Operation, Operation::*, Packet, Reth};
use verbs::{Immediate, Notice, QpState};

const REGION_PACKETS: u32 = 8;
const COUNTED: u32 = 0x100;
const READ_ONLY: u32 = 0x101;
const UNKNOWN: u32 = 0x102;

struct Run {
    end: UcEnd,
    /// They are RC's, except that a refusal ends only the message.
    rules: Rules,
    expected: u32,
    /// The capacity of each receive that was posted.
    receives: Vec<u32>,
    counter: Counter,
    counted_bytes: u32,
}

/// Plays the packets that `bytes` describe against the receiver of an unreliable connection.
pub fn check(bytes: &[u8]) {
    let input = &mut Input::new(bytes, 200);
    let mut run = Run::new();
    while let Some(step) = input.step(16) {
        match step {
            0..=2 => {
                let capacity = input.length(MTU, REGION_PACKETS);
                run.receives.push(capacity);
                run.end.host.receives.push_back(capacity);
            }
            3 if input.rarely() && input.rarely() => {
                run.end.host.regions.get_mut(&COUNTED).unwrap().revoked = true;
                run.rules.revoke(COUNTED);
            }
            _ => {
                let (twin, len) = run.packet(input);
                let psn = (run.expected + input.mostly(2, 5) + 0xff_fffe) & 0xff_ffff;
                let header = Header {
                    solicited: input.flag(),
                    ..header(psn, twin)
                };
                let payload = noise(input.u8().into(), input.mostly(len, MTU + 5) as usize);
                match step {
                    3 => run.end.offer(&Packet { header, payload }),
                    _ => run.offer_twin(psn, header, payload),
                }
            }
        }
        run.rules.compare(&run.end.host);
        assert!(run.end.sent().is_empty() && run.end.host.state == QpState::Rts);
    }
    run.end.host.state = QpState::Error;
    assert!(run.end.sent().is_empty());
    run.rules.compare(&run.end.host);
    assert_eq!(run.end.host.received.len(), run.receives.len());
    assert_eq!(run.counter.get().bytes, run.counted_bytes);
}

impl Run {
    fn new() -> Self {
        let (mut end, counter) = (UcEnd::new(), Counter::default());
        for rkey in [COUNTED, READ_ONLY] {
            let remote = end.host.register(vec![0; (REGION_PACKETS * MTU) as usize]);
            assert_eq!(remote.rkey, rkey);
            end.host.region(remote).counter = Some(counter.clone());
            end.host.region(remote).read_only = rkey == READ_ONLY;
        }
        Self {
            rules: Rules::new(&rtr(), &end.host),
            end,
            expected: 0,
            receives: Vec::new(),
            counter,
            counted_bytes: 0,
        }
    }

    /// Returns the RC twin of a packet that mostly fits the message in progress, and its length.
    fn packet(&self, input: &mut Input) -> (Operation, u32) {
        let mut reth = Reth {
            address: BASE + u64::from(input.length(MTU, REGION_PACKETS)),
            rkey: input.pick(&[COUNTED, COUNTED, COUNTED, READ_ONLY, UNKNOWN]),
            length: input.length(MTU, REGION_PACKETS),
        };
        if input.rarely() {
            reth.address = input.pick(&[reth.address, BASE - 1, u64::MAX]);
            reth.length = input.pick(&[reth.length, 1 << 31, u32::MAX]);
        }
        let immediate = input.flag().then_some(Immediate([input.u8(); 4]));
        let notice = immediate.map(Notice::Immediate);
        let (fitting, left) = match self.rules.open {
            None if reth.length > MTU => (input.pick(&[0, 1, 4]), 0),
            None => (input.pick(&[0, 1, 5]), 0),
            Some(Message::Send { .. }) => (input.pick(&[2, 3]), 0),
            Some(Message::Write(rest)) if rest.length > MTU => (6, MTU),
            Some(Message::Write(rest)) => (7, rest.length),
        };
        [
            (SendFirst, MTU),
            (SendOnly(notice), reth.length.min(MTU)),
            (SendMiddle, MTU),
            (SendLast(notice), reth.length.clamp(1, MTU)),
            (WriteFirst(reth), MTU),
            (WriteOnly(reth, immediate), reth.length.min(MTU)),
            (WriteMiddle, MTU),
            (WriteLast(immediate), left),
        ][input.mostly(fitting, 8) as usize]
    }

    fn offer_twin(&mut self, psn: u32, header: Header, payload: &[u8]) {
        self.end.offer_twin(header, payload);

        let rules = &mut self.rules;
        let starts = matches!(
            header.operation,
            SendFirst | SendOnly(_) | WriteFirst(_) | WriteOnly(..)
        );
        if starts || psn != self.expected {
            rules.open = None;
        }
        self.expected = (psn + 1) & 0xff_ffff;
        // Only a completion uses a receive up.
        let next = self.receives.get(rules.received.len());
        rules.receives = next.copied().into_iter().collect();
        if rules.execute(&header, payload).is_err() {
            rules.open = None;
        }
        self.counted_bytes += rules.finished_write.take().map_or(0, |write| write.length);
    }
}
