// SPDX-License-Identifier: GPL-2.0

//! A signature MR as its consumer sees it: the engine's, with the quirks of its PD.

use super::Region;
use crate::{
    counters::Counter,
    engine::{Control, Handover, Posted},
    port::Port,
    quirks::{self, Quirk},
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rdma::{dma::VirtualList, signature::SignatureError};

const SECTOR_SIZE: u16 = 512;

pub(super) struct Signature {
    control: Arc<dyn Control>,
    region: Arc<Region>,
    port: Arc<Port>,
    /// The bytes in both lists that were mapped last.
    mapped: Atomic<u32>,
    /// Whether the blocks of the last handover are longer than a sector.
    long_blocks: Atomic<bool>,
}

impl Signature {
    pub(super) fn new(control: Arc<dyn Control>, region: Arc<Region>, port: Arc<Port>) -> Self {
        Self {
            control,
            region,
            port,
            mapped: Atomic::new(0),
            long_blocks: Atomic::new(false),
        }
    }

    fn has(&self, quirk: Quirk) -> bool {
        self.region.pd.quirks.has(quirk)
    }

    pub(super) fn map(&self, data: VirtualList<'_>, prot: VirtualList<'_>) -> Result<(u32, u32)> {
        let (data, prot) = self.control.map(data, prot)?;
        self.mapped.store(data.saturating_add(prot), Relaxed);
        Ok((data, prot))
    }

    pub(super) fn post(&self, mut handover: Handover) -> Result<Posted> {
        let (counters, attrs) = (&self.port.counters, &mut handover.attrs);
        if self.has(Quirk::Type1Tags) && quirks::count_type1_tags(attrs) {
            counters.count(Counter::QuirkType1Tags);
        }
        if self.has(Quirk::UnusedList) && attrs.mem.is_none() && self.control.unmap_protection() {
            counters.count(Counter::QuirkUnusedLists);
        }
        if self.has(Quirk::StripCheck) && quirks::check_stripped_guards(attrs) {
            counters.count(Counter::QuirkAddedChecks);
        }
        let long_blocks = attrs.wire.is_some_and(|dif| dif.interval > SECTOR_SIZE);
        self.long_blocks.store(long_blocks, Relaxed);
        self.control.post(&handover)
    }

    pub(super) fn check(&self, key: u32) -> Option<SignatureError> {
        let mut error = self.control.check(key)?;
        let outgoing = self.region.sent_bad_block.xchg(false, Relaxed);
        let end = self.mapped.load(Relaxed).into();
        error.block.offset = match outgoing {
            false if self.has(Quirk::IncomingErrorAtStart) => 0,
            true if self.has(Quirk::OutgoingErrorAtEnd) => end,
            false if self.has(Quirk::LongBlockErrorAtEnd) && self.long_blocks.load(Relaxed) => end,
            _ => return Some(error),
        };
        self.port.counters.count(Counter::QuirkErrorOffsets);
        Some(error)
    }
}
