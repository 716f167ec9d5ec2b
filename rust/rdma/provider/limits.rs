// SPDX-License-Identifier: GPL-2.0

//! The limits of a device.

/// What a device advertises. Larger requests are refused before they reach the provider.
///
/// Programs together get half of each number of objects, and are told so. The rest is left for
/// modules, which may have to reconnect at any time.
pub struct Limits {
    /// PDs per device.
    pub max_pd: u32,
    /// Address handles per device. Modules may have more.
    pub max_ah: u32,
    /// CQs per device.
    pub max_cq: u32,
    /// QPs per device.
    pub max_qp: u32,
    /// SRQs per device.
    pub max_srq: u32,
    /// MRs per device, besides the DMA MR of each PD. Programs' windows and counters count too.
    pub max_mr: u32,
    /// Attachments of QPs to multicast groups, per device.
    pub max_attachments: u32,
    /// QPs per multicast group. The provider checks this one.
    pub max_group_qps: u32,
    /// Work requests per queue, shared or not.
    pub max_qp_wr: u32,
    /// SGEs per work request.
    pub max_sge: u32,
    /// Bytes of inline data in a program's send. Modules have none.
    pub max_inline: u32,
    /// Entries per CQ.
    pub max_cqe: u32,
    /// Entries in each list of an MR.
    pub max_list_entries: u32,
    /// Outstanding READs and atomics per QP, in each direction.
    pub max_reads: u8,
    /// Bytes in a fast-registration MR, or in both lists of a signature MR.
    pub max_mr_size: u32,
    /// Bytes per message.
    pub max_message: u32,
}
