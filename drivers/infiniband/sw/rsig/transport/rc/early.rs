// SPDX-License-Identifier: GPL-2.0

//! The packets that have overtaken a lost one.

use kernel::{
    alloc::flags::{GFP_NOWAIT, __GFP_NOWARN},
    prelude::*,
};
use roce::{
    wire::{Packet, Psn},
    Receipt,
};

/// Copies, since a packet would keep its whole batch. They are in order, with the next one last. A QP
/// that loses nothing allocates nothing.
#[derive(Default)]
pub(super) struct EarlyPackets(KVec<(Psn, KVec<u8>)>);

impl EarlyPackets {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps a packet's UDP payload, if there is memory. Otherwise it will be sent again.
    pub(super) fn keep(&mut self, psn: Psn, bytes: &[u8]) {
        let place = self.0.partition_point(|(kept, _)| psn.is_before(*kept));
        let is_new = self.0.get(place).is_none_or(|(kept, _)| *kept != psn);
        let (flags, mut copy) = (GFP_NOWAIT | __GFP_NOWARN, KVec::new());
        if is_new
            && self.0.reserve(1, flags).is_ok()
            && copy.extend_from_slice(bytes, flags).is_ok()
        {
            let _ = self.0.insert_within_capacity(place, (psn, copy));
        }
    }

    /// Offers them in order until one stays. Returns whether that is deferred.
    pub(super) fn catch_up(&mut self, mut offer: impl FnMut(&Packet<'_>) -> Receipt) -> bool {
        while let Some((_, bytes)) = self.0.last() {
            match roce::admit(bytes).map_or(Receipt::Consumed, |packet| offer(&packet)) {
                Receipt::Consumed => self.0.pop(),
                receipt => return receipt == Receipt::Deferred,
            };
        }
        false
    }
}
