// SPDX-License-Identifier: GPL-2.0

//! `ib_modify_qp` and `ib_query_qp`.

use super::{
    arguments::no_driver_data,
    limits::Limits,
    object::{DeviceObject, QpObject},
    qp::INTEGRITY_EN,
    traits::{Doorbell, Provider, QueuePair},
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    net::NetDevice,
    owner::Owner,
    queue::{AddressVector, QpAttrs, PORT},
};
use kernel::{error::from_result, prelude::*};
use verbs::{Access, QpState};

/// A call of `ib_modify_qp`.
///
/// # Invariants
///
/// `raw` and `mask` are as the core passes them to a provider.
struct QpChange<'a> {
    raw: &'a bindings::ib_qp_attr,
    mask: u32,
    kind: bindings::ib_qp_type,
    netdev: &'a NetDevice,
    limits: &'a Limits,
    owner: Owner,
}

impl QpChange<'_> {
    /// Returns the state and the attributes with the change made, if that is a valid transition.
    fn apply(&self, state: QpState, current: &QpAttrs) -> Result<(QpState, QpAttrs)> {
        use bindings::*;

        let (raw, mut next) = (self.raw, *current);
        let state = self.next_state(state)?;
        if state == QpState::Reset {
            return Ok((state, QpAttrs::default()));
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
        next.wants_drained = self.has(IB_QP_EN_SQD_ASYNC_NOTIFY) && raw.en_sqd_async_notify != 0;
        if self.has(IB_QP_AV) {
            // SAFETY: By the type invariant.
            let to = unsafe { AddressVector::from_raw(&raw.ah_attr, self.netdev, self.owner) }?;
            next.address = Some(to);
        }

        // SAFETY: The device is alive.
        let link_mtu = unsafe { shim_iboe_get_mtu(self.netdev.as_raw()) };
        if self.has(IB_QP_PATH_MTU) && raw.path_mtu > link_mtu && raw.path_mtu <= IB_MTU_4096 {
            log::complain(
                self.owner,
                fmt!(
                    "a connection's path MTU of {} does not fit the MTU of {}; \
                 give both hosts the same MTU",
                    128 << raw.path_mtu,
                    self.netdev.name()
                ),
            );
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
        // perftest asks for as many as the peer allows. Having fewer outstanding is always right.
        let most_asked = match self.owner {
            Owner::Kernel => max_reads,
            Owner::User => u8::MAX,
        };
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
            IB_QP_MAX_QP_RD_ATOMIC: max_rd_atomic in 0..=most_asked => &mut next.max_reads_out;
            IB_QP_MAX_DEST_RD_ATOMIC: max_dest_rd_atomic in 0..=max_reads => &mut next.max_reads_in;
        }
        next.max_reads_out = next.max_reads_out.min(max_reads);
        if state == QpState::Sqd && next.max_reads_in != current.max_reads_in {
            return Err(log::refuse(EOPNOTSUPP, "max_dest_rd_atomic is fixed"));
        }
        Ok((state, next))
    }

    fn has(&self, bits: u32) -> bool {
        self.mask & bits != 0
    }

    fn next_state(&self, current: QpState) -> Result<QpState> {
        let next = match self.has(bindings::IB_QP_STATE) {
            true => QpState::from_raw(self.raw.qp_state),
            false => Some(current),
        };
        let next = next.ok_or_else(|| log::refuse(EOPNOTSUPP, "qp_state"))?;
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

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn modify_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    mask: c_int,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The QP and the attributes exist for this call.
    let (qp, change) = unsafe {
        // INVARIANT: These are the core's arguments.
        let change = QpChange {
            raw: &*attr,
            mask: mask as u32,
            kind: (*qp).qp_type,
            netdev: &DeviceObject::<P>::get((*qp).device).netdev,
            limits: &P::LIMITS,
            owner: QpObject::<P>::get(qp).posting.caps.owner,
        };
        (QpObject::<P>::get(qp), change)
    };
    from_result(|| {
        // SAFETY: It is the command's.
        unsafe { no_driver_data(udata) }?;
        let made = qp.lock.with_mut(|context, queues| -> Result {
            let (state, attrs) = change.apply(queues.state(), queues.attrs())?;
            if (state == QpState::Sqd && queues.is_draining())
                || (state == QpState::Rts && !queues.may_resume())
            {
                return Err(log::refuse(EINVAL, "the send queue has not drained"));
            }
            let prepared = qp.value.enter(context, queues, state, &attrs);
            // After asking for these, consumers free their buffers whatever the answer.
            if !matches!(state, QpState::Error | QpState::Reset) {
                prepared?;
                if queues.state() == QpState::Error {
                    return Err(log::refuse(EINVAL, "the QP has failed"));
                }
            }
            queues.enter(state, attrs);
            Ok(())
        });
        made.ok_or(EINVAL)??;
        qp.value.doorbell().ring();
        Ok(0)
    })
}

fn to_raw(state: QpState, attrs: &QpAttrs) -> bindings::ib_qp_attr {
    bindings::ib_qp_attr {
        qp_state: state as u32,
        cur_qp_state: state as u32,
        qp_access_flags: attrs.access.as_raw(),
        qkey: attrs.qkey,
        path_mtu: attrs.path_mtu,
        dest_qp_num: attrs.remote_qpn,
        rq_psn: attrs.receive_psn,
        sq_psn: attrs.send_psn,
        timeout: attrs.timeout,
        retry_cnt: attrs.retry_count,
        rnr_retry: attrs.rnr_retry,
        min_rnr_timer: attrs.min_rnr_timer,
        max_rd_atomic: attrs.max_reads_out,
        max_dest_rd_atomic: attrs.max_reads_in,
        en_sqd_async_notify: attrs.wants_drained.into(),
        port_num: PORT,
        ah_attr: attrs.address.map(AddressVector::to_raw).unwrap_or_default(),
        ..Default::default()
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn query_qp<P: Provider>(
    qp: *mut bindings::ib_qp,
    attr: *mut bindings::ib_qp_attr,
    _: c_int,
    init: *mut bindings::ib_qp_init_attr,
) -> c_int {
    from_result(|| {
        // SAFETY: The QP exists for this call.
        let object = unsafe { QpObject::<P>::get(qp) };
        let attrs = object.lock.with(|_, queues| bindings::ib_qp_attr {
            sq_draining: queues.is_draining().into(),
            ..to_raw(queues.state(), queues.attrs())
        });
        let (attrs, caps) = (attrs.ok_or(EINVAL)?, &object.posting.caps);
        let cap = bindings::ib_qp_cap {
            max_send_wr: caps.send_wrs,
            max_recv_wr: caps.recv_wrs,
            max_send_sge: caps.send_sges,
            max_recv_sge: caps.recv_sges,
            max_inline_data: caps.inline_bytes,
            ..Default::default()
        };
        // SAFETY: The QP exists, and the consumer passes two structures to fill.
        unsafe {
            attr.write(bindings::ib_qp_attr { cap, ..attrs });
            init.write(bindings::ib_qp_init_attr {
                cap,
                qp_type: (*qp).qp_type,
                qp_context: (*qp).qp_context,
                send_cq: (*qp).send_cq,
                recv_cq: (*qp).recv_cq,
                srq: (*qp).srq,
                sq_sig_type: if caps.signal_all {
                    bindings::IB_SIGNAL_ALL_WR
                } else {
                    bindings::IB_SIGNAL_REQ_WR
                },
                create_flags: u32::from(caps.integrity) * INTEGRITY_EN,
                ..Default::default()
            });
        }
        Ok(0)
    })
}
