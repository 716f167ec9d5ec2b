// SPDX-License-Identifier: GPL-2.0

//! A QP's attributes, as `roce` takes them.

use kernel::prelude::*;
use rdma::queue::QpAttrs;
use roce::{
    wire::{Mtu, Psn, Qpn, RnrTimer},
    RtrConfig, RtsConfig,
};
use verbs::DEFAULT_PKEY;

pub(super) fn for_receiving(attrs: &QpAttrs) -> Result<RtrConfig> {
    Ok(RtrConfig {
        dest_qpn: Qpn::new(attrs.remote_qpn),
        pkey: DEFAULT_PKEY,
        mtu: Mtu::fitting(attrs.mtu()).ok_or(EINVAL)?,
        rq_psn: Psn::new(attrs.receive_psn),
        min_rnr_timer: RnrTimer::new(attrs.min_rnr_timer),
        max_dest_rd_atomic: attrs.max_reads_in,
    })
}

pub(super) fn for_sending(attrs: &QpAttrs) -> RtsConfig {
    RtsConfig {
        sq_psn: Psn::new(attrs.send_psn),
        timeout: attrs.timeout,
        retry_cnt: attrs.retry_count,
        rnr_retry: attrs.rnr_retry,
        max_rd_atomic: attrs.max_reads_out,
    }
}
