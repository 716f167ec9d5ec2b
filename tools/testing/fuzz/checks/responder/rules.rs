// SPDX-License-Identifier: GPL-2.0

//! What each request in sequence must do, worked out on a second copy of memory.

use crate::support::host::{Model, BASE};
use roce::wire::{Header, Nak, Operation::*, Reth, Syndrome};
use roce::RtrConfig;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use verbs::{Notice, Received};

const INVALID: Syndrome = Syndrome::Nak(Nak::InvalidRequest);
const DENIED: Syndrome = Syndrome::Nak(Nak::RemoteAccess);

/// A message that has begun.
pub(super) enum Message {
    Send {
        capacity: u32,
        data: Vec<u8>,
    },
    /// The part of its range that is still to come.
    Write(Reth),
}

struct Region {
    data: Vec<u8>,
    writable: bool,
    live: bool,
}

pub(super) struct Rules {
    config: RtrConfig,
    regions: BTreeMap<u32, Region>,
    pub(super) receives: VecDeque<u32>,
    received: Vec<(Received, Vec<u8>)>,
    pub(super) open: Option<Message>,
    /// The whole range of the latest WRITE.
    write: Reth,
    pub(super) finished_write: Option<Reth>,
}

fn require(condition: bool, otherwise: Syndrome) -> Result<(), Syndrome> {
    condition.then_some(()).ok_or(otherwise)
}

fn span(reth: &Reth) -> Range<usize> {
    let start = (reth.address - BASE) as usize;
    start..start + reth.length as usize
}

impl Rules {
    pub(super) fn new(config: &RtrConfig, host: &Model) -> Self {
        let regions = host.regions.iter().map(|(&rkey, region)| {
            let copy = Region {
                data: region.data.clone(),
                writable: !region.read_only,
                live: true,
            };
            (rkey, copy)
        });
        Self {
            config: *config,
            regions: regions.collect(),
            receives: VecDeque::new(),
            received: Vec::new(),
            open: None,
            write: Reth::default(),
            finished_write: None,
        }
    }

    pub(super) fn is_live(&self, rkey: u32) -> bool {
        self.regions.get(&rkey).is_some_and(|region| region.live)
    }

    pub(super) fn revoke(&mut self, rkey: u32) {
        self.regions.get_mut(&rkey).unwrap().live = false;
    }

    /// Returns the contents of a range that was granted.
    pub(super) fn bytes(&self, reth: &Reth) -> &[u8] {
        match reth.length {
            0 => &[],
            _ => &self.regions[&reth.rkey].data[span(reth)],
        }
    }

    /// Checks that `host` has seen these effects, and no others.
    pub(super) fn compare(&self, host: &Model) {
        for (rkey, region) in &self.regions {
            assert!(host.regions[rkey].data == region.data, "memory differs");
            assert_eq!(host.regions[rkey].revoked, !region.live);
        }
        assert!(host.received.iter().flatten().eq(&self.received));
    }

    /// Executes a packet, or returns the answer that refuses it.
    pub(super) fn execute(&mut self, header: &Header, payload: &[u8]) -> Result<(), Syndrome> {
        let (len, mtu) = (payload.len() as u32, self.config.mtu.bytes());
        let (lengths, ending) = match header.operation {
            SendOnly(notice) => (0..=mtu, Some(notice)),
            SendLast(notice) => (1..=mtu, Some(notice)),
            WriteOnly(_, immediate) => (0..=mtu, Some(immediate.map(Notice::Immediate))),
            WriteLast(immediate) => (1..=mtu, Some(immediate.map(Notice::Immediate))),
            ReadRequest(_) => (0..=0, None),
            _ => (mtu..=mtu, None),
        };
        require(lengths.contains(&len), INVALID)?;
        let ending = ending.map(|notice| Received {
            length: 0,
            notice,
            solicited: header.solicited,
            rdma_write: false,
        });

        match (header.operation, &mut self.open) {
            (ReadRequest(reth), None) => {
                require(self.config.max_dest_rd_atomic > 0, INVALID)?;
                self.grant(&reth, false)
            }
            (SendFirst | SendOnly(_), None) => {
                let capacity = self.claim_receive()?;
                self.send(capacity, payload.to_vec(), ending)
            }
            (SendMiddle | SendLast(_), Some(Message::Send { capacity, data })) => {
                let (capacity, data) = (*capacity, [data, payload].concat());
                self.send(capacity, data, ending)
            }
            (WriteFirst(reth) | WriteOnly(reth, _), None) => {
                self.write = reth;
                self.write(reth, payload, ending)
            }
            (WriteMiddle | WriteLast(_), &mut Some(Message::Write(rest))) => {
                self.write(rest, payload, ending)
            }
            _ => Err(INVALID),
        }
    }

    fn claim_receive(&mut self) -> Result<u32, Syndrome> {
        let not_ready = Syndrome::Rnr(self.config.min_rnr_timer);
        self.receives.pop_front().ok_or(not_ready)
    }

    fn grant(&self, reth: &Reth, writing: bool) -> Result<(), Syndrome> {
        require(reth.length <= 1 << 31, INVALID)?;
        let end = u128::from(reth.address) + u128::from(reth.length);
        let allowed = self.regions.get(&reth.rkey).is_some_and(|region| {
            let inside = reth.address >= BASE && end <= (BASE + region.data.len() as u64).into();
            inside && region.live && (region.writable || !writing)
        });
        require(allowed || reth.length == 0, DENIED)
    }

    fn send(
        &mut self,
        capacity: u32,
        data: Vec<u8>,
        ending: Option<Received>,
    ) -> Result<(), Syndrome> {
        let length = data.len() as u32;
        require(length <= capacity, INVALID)?;
        let Some(ending) = ending else {
            self.open = Some(Message::Send { capacity, data });
            return Ok(());
        };
        if let Some(Notice::Invalidate(rkey)) = ending.notice {
            require(self.is_live(rkey), DENIED)?;
            self.revoke(rkey);
        }
        self.received.push((Received { length, ..ending }, data));
        self.open = None;
        Ok(())
    }

    fn write(
        &mut self,
        rest: Reth,
        payload: &[u8],
        ending: Option<Received>,
    ) -> Result<(), Syndrome> {
        let len = payload.len() as u32;
        let left = rest.length.checked_sub(len).ok_or(INVALID)?;
        require((left == 0) == ending.is_some(), INVALID)?;
        let completion = ending.filter(|ending| ending.notice.is_some());
        if completion.is_some() {
            self.claim_receive()?;
        }
        self.grant(&rest, true)?;

        if len > 0 {
            let data = &mut self.regions.get_mut(&rest.rkey).unwrap().data;
            data[span(&rest)][..payload.len()].copy_from_slice(payload);
        }
        self.received.extend(completion.map(|completion| {
            let whole = Received {
                length: self.write.length,
                rdma_write: true,
                ..completion
            };
            (whole, Vec::new())
        }));
        self.finished_write = ending.map(|_| self.write);
        self.open = ending.is_none().then(|| {
            Message::Write(Reth {
                address: rest.address + u64::from(len),
                length: left,
                ..rest
            })
        });
        Ok(())
    }
}
