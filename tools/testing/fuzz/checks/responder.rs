// SPDX-License-Identifier: GPL-2.0

//! A peer that sends any requests in any order, while keys are revoked and the link blocks.

use crate::input::{noise, Input};
use crate::rules::{Message, Rules};
use crate::support::counting::Counter;
use crate::support::endpoint::{header, range, rtr, rts, Endpoint, Sent, START};
use crate::support::host::BASE;
use roce::wire::{Feth, Header, Mtu, Nak, Operation, Operation::*, Packet, Psn, Reth, Syndrome};
use roce::{Event, Ledger, Receipt, RtrConfig, MAX_COPIED_BYTES, MAX_UNACKED_PSNS};
use std::collections::BTreeSet;
use std::ops::Range;
use verbs::{Immediate, Notice, QpState, Remote, Status};

const REGION_PACKETS: u32 = 8;
const PLAIN: u32 = 0x100;
const COUNTED: u32 = 0x101;
const READ_ONLY: u32 = 0x102;
const UNKNOWN: u32 = 0x103;

/// A READ that was accepted. An atomic or a FLUSH is like an empty one.
struct Read {
    psn: u32,
    reth: Reth,
    /// What its range held then.
    data: Vec<u8>,
    packets: u32,
    answered: u32,
    /// The first packet that a duplicate request has asked for, or else `packets`.
    repeated_from: u32,
    is_atomic: bool,
    /// What a CmpSwap or FetchAdd found.
    found: Option<u64>,
}

struct Run {
    end: Endpoint,
    mtu: u32,
    rules: Rules,
    history: Vec<(Header, &'static [u8])>,
    /// The requests that were early and have been kept, the next one last.
    kept: Vec<(Header, &'static [u8])>,
    /// An RNR NAK has been due, after which requests need not be kept.
    was_not_ready: bool,
    cnp_is_owed: bool,
    reads: Vec<Read>,
    /// The PSNs of the SEND and WRITE packets that were accepted.
    stored: BTreeSet<u32>,
    /// The PSNs of duplicates that were empty WRITEs.
    pinged: BTreeSet<u32>,
    /// The latest request that came too early, until the sequence has passed it. While there is no
    /// receive, it is the furthest.
    dropped: Option<Psn>,
    /// What may be said about the expected PSN.
    refusals: Vec<Syndrome>,
    fatal_nak_is_owed: bool,
    /// The PSNs before this one have asked for an ACK, and those before `acknowledged` had one.
    to_acknowledge: u32,
    acknowledged: u32,
    receives: usize,
    counter: Counter,
    counted_bytes: u32,
}

/// Plays the requests that `bytes` describe against a responder.
pub fn check(bytes: &[u8]) {
    let input = &mut Input::new(bytes, 200);
    let mut run = Run::new(input);
    while let Some(step) = input.step(16) {
        match step {
            0..=7 => {
                let (header, payload) = run.new_request(input);
                if run.offer(header, payload, input.flag()) == Receipt::Early && !input.rarely() {
                    run.keep(header, payload);
                }
            }
            8..=10 if !run.history.is_empty() => {
                let (header, payload) = run.old_request(input);
                let _ = run.offer(header, payload, false);
            }
            11 => run.post_receive(input.length(run.mtu, REGION_PACKETS)),
            12 if input.rarely() => run.revoke(input.pick(&[PLAIN, COUNTED, READ_ONLY])),
            12 if input.rarely() => run.mark(),
            12 => run.end.host.counting.out_of_memory = input.flag(),
            _ => run.transmit(Some(input.below(6))),
        }
        run.catch_up();
    }
    run.finish();
}

impl Run {
    fn new(input: &mut Input) -> Self {
        let config = RtrConfig {
            mtu: input.pick(&[Mtu::Bytes256, Mtu::Bytes1024]),
            max_dest_rd_atomic: input.pick(&[2, 1, 3, 16, 0]),
            ..rtr()
        };
        let (mut end, mtu) = (Endpoint::with(config, rts()), config.mtu.bytes());
        let counter = Counter::default();
        end.host.counting.ledger = Ledger::new(input.pick(&[MAX_COPIED_BYTES, 2 * mtu]));
        for rkey in [PLAIN, COUNTED, READ_ONLY] {
            let data = noise(rkey as usize, (REGION_PACKETS * mtu) as usize);
            let remote = end.host.register(data.to_vec());
            assert_eq!(remote.rkey, rkey);
            end.host.region(remote).counter = (rkey == COUNTED).then(|| counter.clone());
            end.host.region(remote).read_only = rkey == READ_ONLY;
        }
        Self {
            rules: Rules::new(&config, &end.host),
            end,
            mtu,
            history: Vec::new(),
            kept: Vec::new(),
            was_not_ready: false,
            cnp_is_owed: false,
            reads: Vec::new(),
            stored: BTreeSet::new(),
            pinged: BTreeSet::new(),
            dropped: None,
            refusals: Vec::new(),
            fatal_nak_is_owed: false,
            to_acknowledge: 0,
            acknowledged: 0,
            receives: 0,
            counter,
            counted_bytes: 0,
        }
    }

    fn expected(&self) -> u32 {
        self.end.connection.expected_psn().unwrap().since(START)
    }

    fn is_alive(&self) -> bool {
        self.end.host.state != QpState::Error
    }

    fn post_receive(&mut self, capacity: u32) {
        self.end.host.receives.push_back(capacity);
        self.rules.receives.push_back(capacity);
        self.receives += 1;
    }

    fn revoke(&mut self, rkey: u32) {
        self.end.host.regions.get_mut(&rkey).unwrap().revoked = true;
        self.rules.revoke(rkey);
    }

    /// No time passes, so only the first mark draws a CNP.
    fn mark(&mut self) {
        let Endpoint {
            connection, host, ..
        } = &mut self.end;
        connection.congestion_seen(0, host, &header(0, SendMiddle));
        self.cnp_is_owed = host.count(Event::CnpSent) == 0;
    }

    fn reth(&self, input: &mut Input) -> Reth {
        let mut reth = Reth {
            address: BASE + u64::from(input.length(self.mtu, REGION_PACKETS)),
            rkey: input.pick(&[PLAIN, COUNTED, PLAIN, COUNTED, READ_ONLY, UNKNOWN]),
            length: input.length(self.mtu, REGION_PACKETS),
        };
        if input.rarely() {
            let near = input.pick(&[reth.address, BASE - 1, BASE + (1 << 32), u64::MAX]);
            reth.address = near - u64::from(input.u8());
            reth.length = input.pick(&[reth.length, 1 << 31, (1 << 31) + 1, u32::MAX]);
        }
        reth
    }

    /// Returns a packet that mostly fits the message in progress.
    fn new_request(&self, input: &mut Input) -> (Header, &'static [u8]) {
        let (mtu, reth) = (self.mtu, self.reth(input));
        let immediate = input.flag().then_some(Immediate([input.u8(); 4]));
        let notice = match input.rarely() {
            true => Some(Notice::Invalidate(reth.rkey)),
            false => immediate.map(Notice::Immediate),
        };
        let (fitting, left) = match self.rules.open {
            None if input.rarely() => return self.new_atomic(input, reth),
            None if reth.length > mtu => (input.pick(&[0, 1, 4, 8]), 0),
            None => (input.pick(&[0, 1, 5, 8]), 0),
            Some(Message::Send { .. }) => (input.pick(&[2, 3]), 0),
            Some(Message::Write(rest)) if rest.length > mtu => (6, mtu),
            Some(Message::Write(rest)) => (7, rest.length),
        };
        let (operation, len) = [
            (SendFirst, mtu),
            (SendOnly(notice), reth.length.min(mtu)),
            (SendMiddle, mtu),
            (SendLast(notice), reth.length.clamp(1, mtu)),
            (WriteFirst(reth), mtu),
            (WriteOnly(reth, immediate), reth.length.min(mtu)),
            (WriteMiddle, mtu),
            (WriteLast(immediate), left),
            (ReadRequest(reth), 0),
            (UnsupportedRequest(0x15), 28),
            (AtomicWrite(Reth { length: 8, ..reth }), 8),
        ][input.mostly(fitting, 11) as usize];
        self.place(input, operation, len)
    }

    fn new_atomic(&self, input: &mut Input, reth: Reth) -> (Header, &'static [u8]) {
        let at = Remote {
            address: (reth.address & !7) | u64::from(input.mostly(0, 8)),
            rkey: reth.rkey,
        };
        let feth = input.pick(&[1, 2, 0x11]);
        let choices = [
            (FetchAdd(at), 16),
            (CompareSwap(at), 16),
            (AtomicWrite(range(at, 0, input.mostly(8, 17))), 8),
            (Flush(Feth::new(input.mostly(feth, 64)), reth), 0),
        ];
        let (operation, len) = input.pick(&choices);
        self.place(input, operation, len)
    }

    /// Gives a request what is mostly the next PSN, and mostly `len` bytes.
    fn place(&self, input: &mut Input, operation: Operation, len: u32) -> (Header, &'static [u8]) {
        let distance = match input.rarely() {
            true => input.pick(&[1, 0xff_ffff, 0x80_0000, 0x7f_ffff]) * (1 + input.below(8)),
            false => 0,
        };
        let header = Header {
            ack_request: input.flag(),
            solicited: input.flag(),
            ..header(self.expected() + distance, operation)
        };
        let len = input.mostly(len, self.mtu + 5);
        (header, noise(self.history.len(), len as usize))
    }

    /// Repeats a packet, or asks for a part of a READ again.
    fn old_request(&self, input: &mut Input) -> (Header, &'static [u8]) {
        let back = input.index(self.history.len());
        let (mut header, payload) = self.history[self.history.len() - 1 - back];
        if let ReadRequest(reth) = &mut header.operation {
            let skipped = input.below(4);
            let rest = reth.length.saturating_sub(skipped * self.mtu);
            header.psn = header.psn.plus(skipped);
            reth.address = reth.address.wrapping_add((skipped * self.mtu).into());
            reth.length = input.mostly(rest, REGION_PACKETS * self.mtu);
        }
        (header, payload)
    }

    /// If the packet has to wait, it is either lost or, with `insist`, offered again.
    fn offer(&mut self, header: Header, payload: &'static [u8], insist: bool) -> Receipt {
        self.history.push((header, payload));
        let (psn, was_alive) = (self.expected(), self.is_alive());
        let is_next = header.psn == START.plus(psn);
        let receipt = self.end.offer(header, payload);
        let lead = header.psn.since(START.plus(psn));
        match receipt {
            Receipt::Early => assert!(was_alive && (1..MAX_UNACKED_PSNS).contains(&lead)),
            _ => assert!(
                !was_alive || self.was_not_ready || !(1..MAX_UNACKED_PSNS - 1).contains(&lead)
            ),
        }

        if was_alive && is_next && receipt == Receipt::Consumed {
            self.check_execution(psn, &header, payload);
        } else {
            assert_eq!((self.expected(), self.is_alive()), (psn, was_alive));
            if (1..1 << 23).contains(&lead) {
                self.refusals.push(Syndrome::Nak(Nak::Sequence));
                let is_refused = (self.refusals.iter()).any(|why| matches!(why, Syndrome::Rnr(_)));
                let further = (self.dropped).filter(|&it| is_refused && header.psn.is_before(it));
                self.dropped = further.or(Some(header.psn));
            } else if let WriteOnly(Reth { length: 0, .. }, None) = header.operation {
                self.pinged.insert(header.psn.since(START));
            } else if let ReadRequest(_) = header.operation {
                for read in &mut self.reads {
                    let packet = header.psn.since(START.plus(read.psn));
                    read.repeated_from = read.repeated_from.min(packet);
                }
            }
        }
        self.rules.compare(&self.end.host);

        if receipt == Receipt::Deferred && insist {
            self.transmit(None);
            assert_eq!(self.offer(header, payload, false), Receipt::Consumed);
        }
        receipt
    }

    fn keep(&mut self, header: Header, payload: &'static [u8]) {
        let place = self
            .kept
            .partition_point(|kept| header.psn.is_before(kept.0.psn));
        if self
            .kept
            .get(place)
            .is_none_or(|kept| kept.0.psn != header.psn)
        {
            self.kept.insert(place, (header, payload));
        }
    }

    /// Offers the kept requests, of which only the expected one may have an effect.
    fn catch_up(&mut self) {
        while let Some(&(header, payload)) = self.kept.last() {
            let (psn, was_alive) = (self.expected(), self.is_alive());
            let Endpoint {
                connection, host, ..
            } = &mut self.end;
            let receipt = connection.catch_up(0, host, &Packet { header, payload });
            let is_next = was_alive && header.psn == START.plus(psn);
            if is_next && receipt == Receipt::Consumed {
                self.check_execution(psn, &header, payload);
            } else {
                assert_eq!((self.expected(), self.is_alive()), (psn, was_alive));
                assert_eq!(receipt == Receipt::Deferred, is_next);
                let is_ahead = was_alive && START.plus(psn).is_before(header.psn);
                assert_eq!(receipt == Receipt::Early, is_ahead);
                self.refusals
                    .extend(is_ahead.then_some(Syndrome::Nak(Nak::Sequence)));
            }
            self.rules.compare(&self.end.host);
            if receipt != Receipt::Consumed {
                return;
            }
            self.kept.pop();
        }
    }

    /// Checks what came of the request with the expected `psn`.
    fn check_execution(&mut self, psn: u32, header: &Header, payload: &[u8]) {
        match self.rules.execute(header, payload) {
            Ok(()) => self.accepted(psn, header),
            Err(refusal) => {
                self.refusals.push(refusal);
                self.was_not_ready |= matches!(refusal, Syndrome::Rnr(_));
                self.fatal_nak_is_owed = matches!(refusal, Syndrome::Nak(_));
                assert_eq!(self.is_alive(), !self.fatal_nak_is_owed);
                assert_eq!(self.expected(), psn);
            }
        }
    }

    fn accepted(&mut self, psn: u32, header: &Header) {
        let mut packets = 1;
        let (reth, is_atomic) = match header.operation {
            ReadRequest(reth) => (Some(reth), false),
            CompareSwap(_) | FetchAdd(_) | AtomicWrite(_) | Flush(..) => {
                (Some(Reth::default()), true)
            }
            _ => (None, false),
        };
        if let Some(reth) = reth {
            packets = reth.length.div_ceil(self.mtu).max(1);
            self.reads.push(Read {
                psn,
                reth,
                data: self.rules.bytes(&reth).to_vec(),
                packets,
                answered: 0,
                repeated_from: packets,
                is_atomic,
                found: self.rules.found,
            });
        } else {
            self.stored.insert(psn);
        }
        if let Some(write) = self.rules.finished_write.take() {
            self.count(write);
        }
        if header.ack_request {
            self.to_acknowledge = psn + 1;
        }
        self.refusals.clear();
        self.dropped = self
            .dropped
            .filter(|dropped| !dropped.is_before(START.plus(psn + packets)));
        self.refusals
            .extend(self.dropped.map(|_| Syndrome::Nak(Nak::Sequence)));
        assert_eq!((self.expected(), self.is_alive()), (psn + packets, true));
    }

    fn count(&mut self, access: Reth) {
        self.counted_bytes += access.length * u32::from(access.rkey == COUNTED);
    }

    /// Lets the link take some frames, or all, and checks each.
    fn transmit(&mut self, frames: Option<u32>) {
        let was_alive = self.is_alive();
        self.end.host.frames_left = frames;
        for sent in self.end.sent() {
            match sent.header.operation {
                Acknowledge(aeth) => self.check_reply(sent.psn, aeth.syndrome),
                Cnp => assert!(std::mem::take(&mut self.cnp_is_owed) && was_alive),
                _ => self.check_read_response(&sent),
            }
        }
        assert!(self.is_alive() == was_alive || !self.denied_psns().is_empty());
    }

    /// Returns the PSNs at which a READ may stop, because its key is gone.
    fn denied_psns(&self) -> Range<u32> {
        match self.reads.iter().find(|r| r.answered < r.packets) {
            Some(read) if !read.is_atomic && !self.rules.is_live(read.reth.rkey) => {
                read.psn + read.answered.min(read.repeated_from)..read.psn + read.answered + 1
            }
            _ => 0..0,
        }
    }

    fn check_reply(&mut self, psn: u32, syndrome: Syndrome) {
        if syndrome == Syndrome::Ack && !self.stored.contains(&psn) {
            assert!(self.pinged.contains(&psn), "ACK of nothing");
            assert!(
                self.reads.iter().all(|read| read.answered == read.packets) || !self.is_alive()
            );
            return;
        }
        let is_denial =
            syndrome == Syndrome::Nak(Nak::RemoteAccess) && self.denied_psns().contains(&psn);
        if syndrome != Syndrome::Ack && !is_denial {
            let justified = psn == self.expected() && self.refusals.contains(&syndrome);
            assert!(justified, "{syndrome:?} for PSN {psn}");
            if self.fatal_nak_is_owed {
                assert!(!matches!(
                    syndrome,
                    Syndrome::Rnr(_) | Syndrome::Nak(Nak::Sequence)
                ));
                self.fatal_nak_is_owed = false;
            }
        }
        let end = psn + u32::from(syndrome == Syndrome::Ack);
        let overtaken =
            |read: &Read| read.psn + read.answered < end && read.answered < read.packets;
        assert!(!self.reads.iter().any(overtaken));
        self.acknowledged = self.acknowledged.max(end);
    }

    fn check_read_response(&mut self, sent: &Sent) {
        let read = self.reads.iter_mut().rfind(|read| read.psn <= sent.psn);
        let read = read.expect("a response to no READ");
        let packet = sent.psn - read.psn;
        assert!(packet < read.packets && packet <= read.answered);
        let found = match sent.header.operation {
            AtomicAcknowledge(_, found) => Some(found),
            _ => None,
        };
        assert!(found == read.found && (sent.payload.is_empty() || !read.is_atomic));
        let start = (packet * self.mtu) as usize;
        let then = &read.data[start..read.data.len().min(start + self.mtu as usize)];
        self.acknowledged = self.acknowledged.max(sent.psn + 1);

        if packet < read.answered {
            // A replay comes from a copy, or through the key if that is still good.
            let now = &self.rules.bytes(&read.reth)[start..];
            let from_copy = read.reth.rkey == COUNTED || read.data.is_empty();
            let by_key = self.rules.is_live(read.reth.rkey) && now.starts_with(&sent.payload);
            assert!(by_key || (from_copy && then.starts_with(&sent.payload)));
            return;
        }
        assert!(sent.payload == then);
        read.answered += 1;
        let is_last = read.answered == read.packets;
        assert_eq!(ends_response(sent.header.operation), is_last);
        if is_last {
            let reth = read.reth;
            self.count(reth);
        }
    }

    fn finish(mut self) {
        self.transmit(None);
        assert!(!self.fatal_nak_is_owed);
        if self.is_alive() {
            assert!(self.acknowledged >= self.to_acknowledge && !self.cnp_is_owed);
            assert!(self.reads.iter().all(|read| read.answered == read.packets));
        }
        self.end.host.state = QpState::Error;
        self.transmit(None);
        self.rules.compare(&self.end.host);

        let received = &self.end.host.received;
        assert_eq!(received.len(), self.receives);
        let mut after_the_end = received.iter().skip_while(|r| r.is_ok()).skip(1);
        assert!(after_the_end.all(|result| *result == Err(Status::Flushed)));
        drop(self.end);
        assert_eq!(self.counter.get().bytes, self.counted_bytes);
    }
}

fn ends_response(operation: Operation) -> bool {
    matches!(
        operation,
        ReadResponseLast(_) | ReadResponseOnly(_) | AtomicAcknowledge(..)
    )
}
