// SPDX-License-Identifier: GPL-2.0

//! The queue entries that requests take.

use rdma_bindings as bindings;

/// mlx5 expands a handover to as many as four entries, each of which is flushed on its own.
pub(crate) const HANDOVER_ENTRIES: u32 = 4;
/// A transfer, a handover, and one invalidation at a time: of the last key, or of the new one.
const SENDS_PER_DEPTH: u32 = 1 + HANDOVER_ENTRIES + 1;
/// Draining takes one more entry of each queue.
const DRAIN_ENTRIES: u32 = 1;
/// The sends, a receive, the entry in which mlx5 reports a bad block, and both drains.
pub(crate) const COMPLETIONS_PER_DEPTH: u32 = SENDS_PER_DEPTH + 1 + 1 + 2 * DRAIN_ENTRIES;

fn cap(sends: u32, receives: u32) -> bindings::ib_qp_cap {
    bindings::ib_qp_cap {
        max_send_wr: sends + DRAIN_ENTRIES,
        max_recv_wr: receives + DRAIN_ENTRIES,
        max_send_sge: 1,
        max_recv_sge: 1,
        max_inline_data: 0,
        max_rdma_ctxs: 0,
    }
}

/// The queues and the CQ entries for `requests` chains of `chain` entries, each of which may also
/// have a bad block, and for `receives`.
pub(crate) fn for_requests(
    requests: u32,
    chain: u32,
    receives: u32,
) -> Option<(bindings::ib_qp_cap, u32)> {
    let completions = requests.checked_mul(chain + 1)?.checked_add(receives)?;
    let completions = completions.checked_add(2 * DRAIN_ENTRIES)?;
    Some((cap(requests * chain, receives), completions))
}

/// The queues that a QP of `depth` needs. With an SRQ, the receive fields are ignored.
pub(crate) fn cap_for(depth: u32) -> bindings::ib_qp_cap {
    cap(depth * SENDS_PER_DEPTH, depth)
}

/// The depth that the queues of a new QP can hold.
pub(crate) fn depth_of(attr: &bindings::ib_qp_init_attr) -> u32 {
    let sends = attr.cap.max_send_wr.saturating_sub(DRAIN_ENTRIES) / SENDS_PER_DEPTH;
    if !attr.srq.is_null() {
        return sends;
    }
    sends.min(attr.cap.max_recv_wr.saturating_sub(DRAIN_ENTRIES))
}
