// SPDX-License-Identifier: GPL-2.0

//! Work for one side of a network, with what must come of it.

use super::endpoint::range;
use super::host::{Model, Posted};
use super::network::Network;
use roce::Nanos;
use verbs::{Atomic, Flush, Notice, Received, Remote, Status, Work};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Send(Option<Notice>),
    Write(Option<verbs::Immediate>),
    Read,
    /// All of these act on one word, so each shows what the earlier ones did.
    Atomic(Atomic),
    Flush(Flush),
    Local,
}

pub(crate) struct Workload {
    side: usize,
    /// The data of each WQE.
    data: Vec<Vec<u8>>,
    /// The receive completions that the peer must see.
    messages: Vec<Result<(Received, Vec<u8>), Status>>,
    /// For each WQE, how many of `messages` its completion vouches for.
    delivered: Vec<usize>,
    verified: usize,
    /// Where the atomics act, once there is one, and what they must leave there.
    word_at: Option<Remote>,
    pub(crate) word: u64,
    /// When the peer posts the receives for the WQEs that follow.
    pub(crate) receives_at: Nanos,
}

impl Workload {
    pub(crate) fn new(side: usize) -> Self {
        Self {
            side,
            data: Vec::new(),
            messages: Vec::new(),
            delivered: Vec::new(),
            verified: 0,
            word_at: None,
            word: 0,
            receives_at: 0,
        }
    }

    /// Posts a WQE, and prepares the peer for it.
    pub(crate) fn post(
        &mut self,
        network: &mut Network,
        kind: Kind,
        mut data: Vec<u8>,
        solicited: bool,
    ) {
        let length = data.len() as u32;
        let peer = &mut network.nodes[1 - self.side].endpoint.host;
        let received = |notice, rdma_write| Received {
            length,
            notice,
            solicited,
            rdma_write,
        };
        let (work, message) = match kind {
            Kind::Send(notice) => (
                Work::Send(notice),
                Some((received(notice, false), data.clone())),
            ),
            Kind::Write(immediate) => (
                Work::Write(peer.register(vec![0; data.len()]), immediate),
                immediate.map(|value| (received(Some(Notice::Immediate(value)), true), Vec::new())),
            ),
            Kind::Read => (Work::Read(peer.register(data.clone())), None),
            Kind::Atomic(atomic) => {
                data = self.word.to_ne_bytes().to_vec();
                self.word = atomic.apply(self.word);
                let at = self
                    .word_at
                    .get_or_insert_with(|| peer.register(vec![0; 8]));
                (Work::Atomic(*at), None)
            }
            Kind::Flush(flush) => (Work::Flush(peer.register(data.clone()), flush), None),
            Kind::Local => (Work::Register(0), None),
        };
        if let Some(message) = message {
            network.post_receive(1 - self.side, self.receives_at, message.1.len() as u32);
            self.messages.push(Ok(message));
        }
        let host = &mut network.nodes[self.side].endpoint.host;
        let posted = host.post(work, data.clone());
        posted.wqe.solicited = solicited;
        if let Kind::Atomic(atomic) = kind {
            posted.atomic = Some(atomic);
        }
        network.wake(self.side);
        self.data.push(data);
        self.delivered.push(self.messages.len());
    }

    /// Checks that the WQEs which succeeded since the last call have had their effect, once.
    pub(crate) fn verify_completions(&mut self, network: &Network) {
        let (host, peer) = self.hosts(network);
        for index in self.verified..host.completed.len() {
            if host.completed[index] != Status::Success {
                continue;
            }
            assert!(peer.received.len() >= self.delivered[index]);
            let data = &self.data[index];
            match host.posted[index].wqe.work {
                Work::Write(Remote { rkey, .. }, _) => assert!(peer.regions[&rkey].data == *data),
                Work::Read(_) => assert!(host.posted[index].data == *data),
                Work::Atomic(at) => {
                    let is_atomic = |posted: &&Posted| posted.atomic.is_some();
                    let so_far = host.posted[..=index].iter().filter(is_atomic).count();
                    assert!(peer.regions[&at.rkey].atomics >= so_far);
                    let fetches = !matches!(host.posted[index].atomic, Some(Atomic::Write(_)));
                    assert_eq!(host.posted[index].data, data[..8 * usize::from(fetches)]);
                }
                Work::Flush(at, flush) => {
                    let range = range(at, 0, data.len() as u32);
                    assert_eq!(peer.regions[&at.rkey].flushes, [(range, flush)]);
                }
                Work::Send(Some(Notice::Invalidate(rkey))) => assert!(peer.regions[&rkey].revoked),
                Work::Send(_) | Work::Register(_) | Work::Invalidate(_) | Work::Nothing => {}
            }
        }
        self.verified = host.completed.len();
    }

    /// Checks the outcome, once the network has fallen silent.
    pub(crate) fn verify(&mut self, network: &Network) {
        self.verify_completions(network);
        assert_eq!(self.verified, self.data.len(), "stalled");
        let (host, peer) = self.hosts(network);
        assert_eq!(host.completed, vec![Status::Success; self.verified]);
        assert!(peer.received == self.messages);
        for (posted, data) in host.posted.iter().zip(&self.data) {
            let (remote, moved) = match posted.wqe.work {
                Work::Write(remote, _) => (remote, (0, data.len())),
                Work::Read(remote) => (remote, (data.len(), 0)),
                Work::Atomic(at) => {
                    let region = &peer.regions[&at.rkey];
                    let atomics = host.posted.iter().filter_map(|posted| posted.atomic);
                    assert_eq!(region.atomics, atomics.count());
                    assert_eq!(region.data, self.word.to_ne_bytes());
                    (at, (0, 0))
                }
                Work::Flush(at, _) => {
                    assert_eq!(peer.regions[&at.rkey].flushes.len(), 1);
                    (at, (0, 0))
                }
                Work::Send(_) | Work::Register(_) | Work::Invalidate(_) | Work::Nothing => continue,
            };
            let region = &peer.regions[&remote.rkey];
            assert_eq!((region.bytes_read, region.bytes_written), moved);
        }
    }

    /// Like `verify`, for a connection that may have ended. Returns the status that ended it.
    pub(crate) fn verify_until_failure(&mut self, network: &Network) -> Option<Status> {
        self.verify_completions(network);
        assert_eq!(self.verified, self.data.len(), "stalled");
        let (host, peer) = self.hosts(network);
        let arrived = peer.received.iter().take_while(|result| result.is_ok());
        let (whole, flushed) = peer.received.split_at(arrived.count());
        assert!(self.messages.starts_with(whole));
        assert!(flushed.iter().all(|result| *result == Err(Status::Flushed)));
        let mut statuses = host.completed.iter().copied();
        statuses.find(|&status| status != Status::Success)
    }

    fn hosts<'a>(&self, network: &'a Network) -> (&'a Model, &'a Model) {
        let host = |side: usize| &network.nodes[side].endpoint.host;
        (host(self.side), host(1 - self.side))
    }
}
