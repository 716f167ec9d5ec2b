// SPDX-License-Identifier: GPL-2.0

//! What each request in sequence must do, worked out on a second copy of memory.

use crate::support::endpoint::range;
use crate::support::host::{Model, BASE};
use roce::wire::{Feth, Header, Nak, Operation::*, Reth, Syndrome};
use roce::RtrConfig;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use verbs::{Notice, Received};

const INVALID: Syndrome = Syndrome::Nak(Nak::InvalidRequest);
const DENIED: Syndrome = Syndrome::Nak(Nak::RemoteAccess);

/// A message that has begun.
pub(crate) enum Message {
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
    atomics: usize,
    flushes: usize,
}

pub(crate) struct Rules {
    config: RtrConfig,
    regions: BTreeMap<u32, Region>,
    pub(crate) receives: VecDeque<u32>,
    pub(crate) received: Vec<(Received, Vec<u8>)>,
    pub(crate) open: Option<Message>,
    /// The whole range of the latest WRITE.
    write: Reth,
    pub(crate) finished_write: Option<Reth>,
    /// What the latest request found, if it was a CmpSwap or FetchAdd.
    pub(crate) found: Option<u64>,
}

fn require(condition: bool, otherwise: Syndrome) -> Result<(), Syndrome> {
    condition.then_some(()).ok_or(otherwise)
}

fn span(reth: &Reth) -> Range<usize> {
    let start = (reth.address - BASE) as usize;
    start..start + reth.length as usize
}

impl Rules {
    pub(crate) fn new(config: &RtrConfig, host: &Model) -> Self {
        let regions = host.regions.iter().map(|(&rkey, region)| {
            let copy = Region {
                data: region.data.clone(),
                writable: !region.read_only,
                live: true,
                atomics: 0,
                flushes: 0,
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
            found: None,
        }
    }

    pub(crate) fn is_live(&self, rkey: u32) -> bool {
        self.regions.get(&rkey).is_some_and(|region| region.live)
    }

    pub(crate) fn revoke(&mut self, rkey: u32) {
        self.regions.get_mut(&rkey).unwrap().live = false;
    }

    /// Returns the contents of a range that was granted.
    pub(crate) fn bytes(&self, reth: &Reth) -> &[u8] {
        match reth.length {
            0 => &[],
            _ => &self.regions[&reth.rkey].data[span(reth)],
        }
    }

    /// Checks that `host` has seen these effects, and no others.
    pub(crate) fn compare(&self, host: &Model) {
        for (rkey, region) in &self.regions {
            assert!(host.regions[rkey].data == region.data, "memory differs");
            assert_eq!(host.regions[rkey].revoked, !region.live);
            assert_eq!(host.regions[rkey].atomics, region.atomics);
            assert_eq!(host.regions[rkey].flushes.len(), region.flushes);
        }
        assert!(host.received.iter().flatten().eq(&self.received));
    }

    /// Executes a packet, or returns the answer that refuses it.
    pub(crate) fn execute(&mut self, header: &Header, payload: &[u8]) -> Result<(), Syndrome> {
        let (len, mtu) = (payload.len() as u32, self.config.mtu.bytes());
        let (lengths, ending) = match header.operation {
            SendOnly(notice) => (0..=mtu, Some(notice)),
            SendLast(notice) => (1..=mtu, Some(notice)),
            WriteOnly(_, immediate) => (0..=mtu, Some(immediate.map(Notice::Immediate))),
            WriteLast(immediate) => (1..=mtu, Some(immediate.map(Notice::Immediate))),
            ReadRequest(_) | Flush(..) => (0..=0, None),
            CompareSwap(_) | FetchAdd(_) => (16..=16, None),
            AtomicWrite(_) => (8..=8, None),
            _ => (mtu..=mtu, None),
        };
        require(lengths.contains(&len), INVALID)?;
        let ending = ending.map(|notice| Received {
            length: 0,
            notice,
            solicited: header.solicited,
            rdma_write: false,
        });

        let operand = |at: usize| u64::from_be_bytes(*payload[at..].first_chunk().unwrap());
        self.found = None;
        match (header.operation, &mut self.open) {
            (CompareSwap(at), None) => {
                let swap = |old| if old == operand(8) { operand(0) } else { old };
                self.found = Some(self.atomic(&range(at, 0, 8), swap)?);
                Ok(())
            }
            (FetchAdd(at), None) => {
                let add = |old: u64| old.wrapping_add(operand(0));
                self.found = Some(self.atomic(&range(at, 0, 8), add)?);
                Ok(())
            }
            (AtomicWrite(reth), None) => self.atomic(&reth, |_| operand(0).to_be()).map(drop),
            (Flush(feth, reth), None) => self.flush(feth, &reth),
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

    fn atomic(&mut self, reth: &Reth, change: impl Fn(u64) -> u64) -> Result<u64, Syndrome> {
        let is_word = reth.length == 8 && reth.address % 8 == 0;
        require(is_word && self.config.max_dest_rd_atomic > 0, INVALID)?;
        self.grant(reth, true)?;
        let region = self.regions.get_mut(&reth.rkey).unwrap();
        let word = &mut region.data[span(reth)];
        let old = u64::from_ne_bytes(*word.first_chunk().unwrap());
        word.copy_from_slice(&change(old).to_ne_bytes());
        region.atomics += 1;
        Ok(old)
    }

    fn flush(&mut self, feth: Feth, reth: &Reth) -> Result<(), Syndrome> {
        let is_among = |words: [u32; 4]| words.map(Feth::new).contains(&feth);
        let (of_range, of_mr) = (is_among([0, 1, 2, 3]), is_among([0x10, 0x11, 0x12, 0x13]));
        require(
            (of_range || of_mr) && self.config.max_dest_rd_atomic > 0,
            INVALID,
        )?;
        if of_range {
            self.grant(reth, true).map_err(|_| DENIED)?;
        }
        let region = self.regions.get_mut(&reth.rkey);
        region
            .filter(|r| r.live && r.writable)
            .ok_or(DENIED)?
            .flushes += 1;
        Ok(())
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
