// SPDX-License-Identifier: GPL-2.0

//! The packets that have overtaken a lost one.

use kernel::{
    alloc::flags::{GFP_NOWAIT, __GFP_NOWARN},
    prelude::*,
    sync::Arc,
};
use rdma::budget::Budget;
use roce::{
    wire::{Packet, Psn},
    Receipt,
};

/// A packet's UDP payload, which is charged to its device.
struct Kept {
    psn: Psn,
    bytes: KVec<u8>,
    charge: u32,
    budget: Arc<Budget>,
}

impl Kept {
    fn new(psn: Psn, bytes: &[u8], budget: &Arc<Budget>) -> Option<Self> {
        // As the allocator rounds it.
        let charge = bytes.len().next_power_of_two() as u32;
        let mut kept = budget.take(charge).then(|| Self {
            psn,
            bytes: KVec::new(),
            charge,
            budget: budget.clone(),
        })?;
        kept.bytes
            .extend_from_slice(bytes, GFP_NOWAIT | __GFP_NOWARN)
            .ok()?;
        Some(kept)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.budget.give_back(self.charge);
    }
}

/// Copies, since a packet would keep its whole batch. They are in order, with the next one last. A
/// QP that loses nothing allocates nothing.
#[derive(Default)]
pub(super) struct EarlyPackets(KVec<Kept>);

impl EarlyPackets {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps a packet's UDP payload, if there is memory. Otherwise it will be sent again.
    pub(super) fn keep(&mut self, psn: Psn, bytes: &[u8], budget: &Arc<Budget>) {
        let place = self.0.partition_point(|kept| psn.is_before(kept.psn));
        let is_new = self.0.get(place).is_none_or(|kept| kept.psn != psn);
        if is_new && self.0.reserve(1, GFP_NOWAIT | __GFP_NOWARN).is_ok() {
            if let Some(kept) = Kept::new(psn, bytes, budget) {
                let _ = self.0.insert_within_capacity(place, kept);
            }
        }
    }

    /// Offers them in order until one stays. Returns whether that is deferred.
    pub(super) fn catch_up(&mut self, mut offer: impl FnMut(&Packet<'_>) -> Receipt) -> bool {
        while let Some(Kept { bytes, .. }) = self.0.last() {
            match roce::unpack(bytes).map_or(Receipt::Consumed, |packet| offer(&packet)) {
                Receipt::Consumed => self.0.pop(),
                receipt => return receipt == Receipt::Deferred,
            };
        }
        false
    }
}
