// SPDX-License-Identifier: GPL-2.0

//! The room that handovers take in the send queue of an mlx5 card.

use mlx5::driver::{handover_blocks, BLOCKS_PER_REQUEST};
use rdma::memory::{Entries, QueueSpace};

/// Returns the extra slots that a handover of such lists takes on a card, where a slot is 64 bytes.
pub(super) fn extra_slots(entries: Entries) -> u32 {
    handover_blocks(entries.data as usize, entries.prot as usize) - 1
}

/// Returns whether a card's send queue lacks room for that many more slots.
pub(super) fn overruns(queue: QueueSpace, extra_slots: u32) -> bool {
    queue.extra_slots + extra_slots > queue.depth * (BLOCKS_PER_REQUEST - 1)
}
