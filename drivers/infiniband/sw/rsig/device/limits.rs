// SPDX-License-Identifier: GPL-2.0

//! What a device advertises.

use crate::net::MOST_GROUP_QPS;
use kernel::prelude::*;
use rdma::{id_table, provider::Limits};

pub(super) const LIMITS: Limits = Limits {
    max_pd: 1 << 16,
    max_ah: 1 << 17,
    max_cq: 1 << 17,
    max_qp: 1 << 17,
    max_mr: 1 << 17,
    max_attachments: 1 << 13,
    max_group_qps: MOST_GROUP_QPS,
    // Targets make one for each CPU, of which a kernel can have this many.
    max_srq: 1 << 13,
    max_qp_wr: 1 << 15,
    // Storage targets pool fewer MRs the larger this is.
    max_sge: 128,
    max_inline: 512,
    max_cqe: 1 << 20,
    max_list_entries: 512,
    max_reads: roce::MAX_RD_ATOMIC,
    // Signature MRs are held to this on every device, for the sake of mlx5.
    max_mr_size: i32::MAX as u32,
    max_message: roce::MAX_MESSAGE_LEN,
};

// The tables must not fill first. Each PD has a DMA MR.
static_assert!(LIMITS.max_qp <= id_table::CAPACITY);
static_assert!(LIMITS.max_mr + LIMITS.max_pd <= id_table::CAPACITY);
