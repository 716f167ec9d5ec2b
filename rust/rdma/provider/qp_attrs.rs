// SPDX-License-Identifier: GPL-2.0

//! The attributes that `ib_modify_qp` sets.

use super::{AddressVector, Limits, PORT};
use crate::{access::Access, bindings, errno::EOPNOTSUPP, log, net::NetDevice};
use kernel::prelude::*;

/// The states of a QP. Draining the send queue (SQD) is not offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum QpState {
    /// Nothing can be posted.
    #[default]
    Reset = bindings::IB_QPS_RESET,
    /// Receives can be posted.
    Init = bindings::IB_QPS_INIT,
    /// Ready to receive.
    Rtr = bindings::IB_QPS_RTR,
    /// Ready to send.
    Rts = bindings::IB_QPS_RTS,
    /// Everything posted is flushed.
    Error = bindings::IB_QPS_ERR,
}

/// A QP's attributes. Each is within the range that the InfiniBand specification gives it.
#[derive(Clone, Copy, Default)]
pub struct QpAttrs {
    /// The state.
    pub state: QpState,
    /// What the peer may do.
    pub access: Access,
    /// The key that datagrams must carry.
    pub qkey: u32,
    /// The way to the peer.
    pub address: Option<AddressVector>,
    /// The path MTU, as an `enum ib_mtu`.
    path_mtu: u32,
    /// The peer's QP number.
    pub remote_qpn: u32,
    /// The first PSN to receive.
    pub receive_psn: u32,
    /// The first PSN to send.
    pub send_psn: u32,
    /// The ACK timeout's exponent.
    pub timeout: u8,
    /// How often to retry after a timeout or a sequence error.
    pub retry_count: u8,
    /// How often to retry when the peer has no receive posted.
    pub rnr_retry: u8,
    /// The code of the delay to ask for when no receive is posted.
    pub min_rnr_timer: u8,
    /// The most READs outstanding towards the peer.
    pub max_reads_out: u8,
    /// The most READs outstanding from the peer.
    pub max_reads_in: u8,
}

impl QpAttrs {
    /// Returns the path MTU in bytes.
    pub fn mtu(&self) -> u32 {
        128 << self.path_mtu
    }

    pub(super) fn to_raw(self) -> bindings::ib_qp_attr {
        bindings::ib_qp_attr {
            qp_state: self.state as u32,
            cur_qp_state: self.state as u32,
            qp_access_flags: self.access.as_raw(),
            qkey: self.qkey,
            path_mtu: self.path_mtu,
            dest_qp_num: self.remote_qpn,
            rq_psn: self.receive_psn,
            sq_psn: self.send_psn,
            timeout: self.timeout,
            retry_cnt: self.retry_count,
            rnr_retry: self.rnr_retry,
            min_rnr_timer: self.min_rnr_timer,
            max_rd_atomic: self.max_reads_out,
            max_dest_rd_atomic: self.max_reads_in,
            port_num: PORT,
            ah_attr: self.address.map(AddressVector::to_raw).unwrap_or_default(),
            ..Default::default()
        }
    }
}

/// A call of `ib_modify_qp`.
///
/// # Invariants
///
/// `raw` and `mask` are as the core passes them to a provider.
pub struct QpChange<'a> {
    pub(super) raw: &'a bindings::ib_qp_attr,
    pub(super) mask: u32,
    pub(super) kind: bindings::ib_qp_type,
    pub(super) netdev: &'a NetDevice,
    pub(super) limits: &'a Limits,
}

impl QpChange<'_> {
    /// Returns `current` with the change made, if that is a valid transition.
    pub fn apply(&self, current: &QpAttrs) -> Result<QpAttrs> {
        use bindings::*;

        let (raw, mut next) = (self.raw, *current);
        next.state = self.next_state(current.state)?;
        if next.state == QpState::Reset {
            return Ok(QpAttrs::default());
        }
        if self.has(IB_QP_ALT_PATH | IB_QP_CAP | IB_QP_RATE_LIMIT) {
            return Err(log::refuse(
                EOPNOTSUPP,
                "alt_ah_attr, cap and rate_limit are fixed",
            ));
        }
        if self.has(IB_QP_ACCESS_FLAGS) {
            next.access = Access::from_raw(raw.qp_access_flags);
        }
        if self.has(IB_QP_AV) {
            // SAFETY: By the type invariant.
            next.address = Some(unsafe { AddressVector::from_raw(&raw.ah_attr, self.netdev) }?);
        }

        // SAFETY: The device is alive.
        let link_mtu = unsafe { shim_iboe_get_mtu(self.netdev.as_raw()) };
        if self.has(IB_QP_PATH_MTU) && raw.path_mtu > link_mtu && raw.path_mtu <= IB_MTU_4096 {
            log::warn(fmt!(
                "a connection's path MTU of {} does not fit the MTU of {}; \
                 give both hosts the same MTU",
                128 << raw.path_mtu,
                self.netdev.name()
            ));
            return Err(EINVAL);
        }
        let max_reads = self.limits.max_reads;
        let (mut port, mut pkey_index) = (PORT, 0);
        macro_rules! take {
            ($($bit:ident: $field:ident in $range:expr => $place:expr;)*) => {$(
                if self.has($bit) {
                    if !$range.contains(&raw.$field) {
                        let cause = concat!(stringify!($field), " is out of range");
                        return Err(log::refuse(EINVAL, cause));
                    }
                    *$place = raw.$field;
                }
            )*};
        }
        take! {
            IB_QP_PORT: port_num in PORT..=PORT => &mut port;
            IB_QP_PKEY_INDEX: pkey_index in 0..=0 => &mut pkey_index;
            IB_QP_QKEY: qkey in 0..=u32::MAX => &mut next.qkey;
            IB_QP_PATH_MTU: path_mtu in IB_MTU_256..=IB_MTU_4096 => &mut next.path_mtu;
            IB_QP_DEST_QPN: dest_qp_num in 0..1 << 24 => &mut next.remote_qpn;
            IB_QP_RQ_PSN: rq_psn in 0..1 << 24 => &mut next.receive_psn;
            IB_QP_SQ_PSN: sq_psn in 0..1 << 24 => &mut next.send_psn;
            IB_QP_TIMEOUT: timeout in 0..32 => &mut next.timeout;
            IB_QP_RETRY_CNT: retry_cnt in 0..8 => &mut next.retry_count;
            IB_QP_RNR_RETRY: rnr_retry in 0..8 => &mut next.rnr_retry;
            IB_QP_MIN_RNR_TIMER: min_rnr_timer in 0..32 => &mut next.min_rnr_timer;
            IB_QP_MAX_QP_RD_ATOMIC: max_rd_atomic in 0..=max_reads => &mut next.max_reads_out;
            IB_QP_MAX_DEST_RD_ATOMIC: max_dest_rd_atomic in 0..=max_reads => &mut next.max_reads_in;
        }
        Ok(next)
    }

    fn has(&self, bits: u32) -> bool {
        self.mask & bits != 0
    }

    fn next_state(&self, current: QpState) -> Result<QpState> {
        let next = match self.raw.qp_state {
            _ if !self.has(bindings::IB_QP_STATE) => current,
            bindings::IB_QPS_RESET => QpState::Reset,
            bindings::IB_QPS_INIT => QpState::Init,
            bindings::IB_QPS_RTR => QpState::Rtr,
            bindings::IB_QPS_RTS => QpState::Rts,
            bindings::IB_QPS_ERR => QpState::Error,
            _ => return Err(log::refuse(EOPNOTSUPP, "qp_state")),
        };
        let misjudged =
            self.has(bindings::IB_QP_CUR_STATE) && self.raw.cur_qp_state != current as u32;
        // SAFETY: It indexes tables by the states and the QP type, which are all in range.
        let valid = unsafe {
            bindings::ib_modify_qp_is_ok(current as u32, next as u32, self.kind, self.mask)
        };
        if misjudged || !valid {
            log::debug(fmt!(
                "no QP transition from {current:?} to {next:?} with mask {:#x}",
                self.mask
            ));
            return Err(EINVAL);
        }
        Ok(next)
    }
}
