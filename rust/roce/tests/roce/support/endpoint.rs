// SPDX-License-Identifier: GPL-2.0

//! One connection with its driver, for tests that play the peer themselves.

use super::host::{Model, FIRST_WQE};
use roce::wire::*;
use roce::*;
use verbs::{Atomic, Flush, QpState, Remote, DEFAULT_PKEY};

/// The MTU of [`rtr`], in bytes.
pub(crate) const MTU: u32 = 256;

/// Both directions start here, so that PSNs wrap in most tests. Tests count PSNs from it.
pub(crate) const START: Psn = Psn::new(0xff_fffe);

/// The ACK timeout of [`rts`].
pub(crate) const ACK_TIMEOUT: Nanos = 4096 << 17;

pub(crate) const AETH: Aeth = Aeth {
    syndrome: Syndrome::Ack,
    msn: 0,
};

pub(crate) const GLOBAL: Flush = Flush {
    global: true,
    persistent: false,
    whole_mr: false,
};

pub(crate) fn rtr() -> RtrConfig {
    RtrConfig {
        dest_qpn: Qpn::new(0x42),
        pkey: DEFAULT_PKEY,
        mtu: Mtu::Bytes256,
        rq_psn: START,
        min_rnr_timer: RnrTimer::new(12),
        max_dest_rd_atomic: 4,
    }
}

pub(crate) fn rts() -> RtsConfig {
    RtsConfig {
        sq_psn: START,
        timeout: 17,
        retry_cnt: 7,
        rnr_retry: 7,
        max_rd_atomic: 4,
    }
}

/// Returns bytes that differ from one packet to the next.
pub(crate) fn pattern(len: u32) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len as usize / 251 + 1);
    bytes.truncate(len as usize);
    bytes
}

pub(crate) fn range(remote: Remote, offset: u32, length: u32) -> Reth {
    Reth {
        address: remote.address + u64::from(offset),
        rkey: remote.rkey,
        length,
    }
}

/// What a requester sends to probe for a READ.
pub(crate) fn ping() -> Operation {
    Operation::WriteOnly(Reth::default(), None)
}

/// Returns the request for `atomic`, and its payload.
pub(crate) fn atomic_request(at: Remote, atomic: Atomic) -> (Operation, Vec<u8>) {
    let operands = |numbers: [u64; 2]| numbers.map(u64::to_be_bytes).concat();
    match atomic {
        Atomic::CompareSwap { compare, swap } => {
            (Operation::CompareSwap(at), operands([swap, compare]))
        }
        Atomic::FetchAdd(amount) => (Operation::FetchAdd(at), operands([amount, 0])),
        Atomic::Write(bytes) => (Operation::AtomicWrite(range(at, 0, 8)), bytes.to_vec()),
    }
}

pub(crate) fn header(psn: u32, operation: Operation) -> Header {
    Header {
        operation,
        pkey: DEFAULT_PKEY,
        dest_qpn: Qpn::new(0x42),
        psn: START.plus(psn),
        solicited: false,
        ack_request: true,
    }
}

/// A packet that the endpoint sent.
#[derive(Debug)]
pub(crate) struct Sent {
    /// The PSN, counted from [`START`].
    pub(crate) psn: u32,
    pub(crate) header: Header,
    pub(crate) payload: Vec<u8>,
}

pub(crate) fn payload(sent: Vec<Sent>) -> Vec<u8> {
    sent.into_iter().flat_map(|sent| sent.payload).collect()
}

pub(crate) struct Endpoint {
    pub(crate) connection: Connection,
    pub(crate) host: Model,
    pub(crate) now: Nanos,
    /// Whether [`Self::deliver`] keeps early requests. rxe does not.
    pub(crate) keeps_requests: bool,
    pub(crate) followers_taken: usize,
    /// The requests and the READ responses that it has kept, the next one last.
    early: [Vec<(Psn, Vec<u8>)>; 2],
    /// A kept request waits for a poll.
    deferred: bool,
}

impl Endpoint {
    pub(crate) fn idle() -> Self {
        Self {
            connection: Connection::new(FIRST_WQE),
            host: Model::default(),
            now: 0,
            keeps_requests: true,
            followers_taken: 0,
            early: Default::default(),
            deferred: false,
        }
    }

    pub(crate) fn with(rtr: RtrConfig, rts: RtsConfig) -> Self {
        let mut endpoint = Self::idle();
        endpoint.enter_rtr(&rtr);
        endpoint.enter_rts(&rts);
        endpoint
    }

    pub(crate) fn enter_rtr(&mut self, config: &RtrConfig) {
        self.connection.ready_to_receive(config).unwrap();
        self.host.state = QpState::Rtr;
    }

    pub(crate) fn enter_rts(&mut self, config: &RtsConfig) {
        self.connection.ready_to_send(config).unwrap();
        self.host.state = QpState::Rts;
    }

    pub(crate) fn new() -> Self {
        Self::with(rtr(), rts())
    }

    pub(crate) fn offer(&mut self, header: Header, payload: &[u8]) -> Receipt {
        let (packet, alone) = (&Packet { header, payload }, &mut Followers::none());
        (self.connection).receive(self.now, &mut self.host, packet, alone)
    }

    pub(crate) fn give(&mut self, psn: u32, operation: Operation, payload: &[u8]) {
        assert_ne!(
            self.offer(header(psn, operation), payload),
            Receipt::Deferred
        );
    }

    /// Offers a frame as a driver does, which keeps what is early. Returns false if it must wait.
    pub(crate) fn deliver(&mut self, frame: &[u8]) -> bool {
        self.deliver_batch([frame]) > 0
    }

    /// The same for the first of some frames that came together. Returns how many have been taken.
    pub(crate) fn deliver_batch<'a>(
        &mut self,
        frames: impl IntoIterator<Item = &'a [u8]>,
    ) -> usize {
        let mut frames = frames.into_iter();
        let frame = frames.next().unwrap();
        let (packet, mut followers) = (Packet::parse(frame).unwrap(), Followers::new(&mut frames));
        let receipt = (self.connection).receive(self.now, &mut self.host, &packet, &mut followers);
        let (header, taken) = (packet.header, followers.taken() as usize);
        assert!(taken == 0 || receipt == Receipt::Consumed);
        self.followers_taken += taken;
        let is_response = header.operation.is_response();
        if receipt == Receipt::Early && (is_response || self.keeps_requests) {
            let list = &mut self.early[usize::from(is_response)];
            let place = list.partition_point(|kept| header.psn.is_before(kept.0));
            if list.get(place).is_none_or(|kept| kept.0 != header.psn) {
                list.insert(place, (header.psn, frame.to_vec()));
            }
            assert!(list.len() < MAX_UNACKED_PSNS as usize);
        }
        self.catch_up();
        usize::from(receipt != Receipt::Deferred) + taken
    }

    fn catch_up(&mut self) {
        self.deferred = false;
        for list in &mut self.early {
            while let Some((_, next)) = list.last() {
                let packet = Packet::parse(next).unwrap();
                let receipt = self.connection.catch_up(self.now, &mut self.host, &packet);
                self.deferred |= receipt == Receipt::Deferred;
                if receipt != Receipt::Consumed {
                    break;
                }
                list.pop();
            }
        }
    }

    pub(crate) fn answer(&mut self, psn: u32, syndrome: Syndrome) {
        self.give(psn, Operation::Acknowledge(Aeth { syndrome, msn: 0 }), &[]);
    }

    pub(crate) fn poll(&mut self, budget: u32) -> Poll {
        let poll = self.connection.poll(self.now, &mut self.host, budget);
        if self.deferred && poll != Poll::Blocked {
            self.catch_up();
            return Poll::Again;
        }
        poll
    }

    /// Polls until nothing more can be done, and takes what was sent.
    pub(crate) fn sent(&mut self) -> Vec<Sent> {
        assert_ne!(self.poll(10_000), Poll::Again);
        let parse = |frame: Vec<u8>| {
            let Packet { header, payload } = Packet::parse(&frame).unwrap();
            Sent {
                psn: header.psn.since(START),
                header,
                payload: payload.to_vec(),
            }
        };
        self.host.outbox.drain(..).map(parse).collect()
    }

    pub(crate) fn sent_psns(&mut self) -> Vec<u32> {
        self.sent().iter().map(|sent| sent.psn).collect()
    }

    pub(crate) fn sent_operations(&mut self) -> Vec<(u32, Operation)> {
        self.sent()
            .iter()
            .map(|sent| (sent.psn, sent.header.operation))
            .collect()
    }

    /// Takes what was sent, which must all be ACKs and NAKs.
    pub(crate) fn replies(&mut self) -> Vec<(u32, Syndrome)> {
        let reply = |(psn, operation)| match operation {
            Operation::Acknowledge(aeth) => (psn, aeth.syndrome),
            other => panic!("sent {other:?}"),
        };
        self.sent_operations().into_iter().map(reply).collect()
    }

    pub(crate) fn skip_to_deadline(&mut self) {
        self.now = self.connection.deadline().unwrap();
    }

    #[track_caller]
    pub(crate) fn assert_failed(&self, fault: Fault) {
        let fatal = self
            .host
            .events
            .iter()
            .filter(|event| matches!(event, Event::Fatal(_)));
        assert_eq!(fatal.collect::<Vec<_>>(), [&Event::Fatal(fault)]);
        assert_eq!(self.host.state, QpState::Error);
        assert_eq!(self.connection.deadline(), None);
    }
}
