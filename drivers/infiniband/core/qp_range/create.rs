// SPDX-License-Identifier: GPL-2.0

//! Creates the best QP in a range, by whichever call the consumer would have used.

#![forbid(unsafe_code)]

use super::{
    range::{to_cap, Offer, Range},
    search,
};
use kernel::{prelude::*, types::ScopeGuard};
use rdma::{compat::limit, consumer::Pd, log};
use rdma_bindings::{ib_qp, ib_qp_cap, ib_qp_init_attr};

/// No attribute gives the inline size. Drivers add to it in an `int`, so "as much as possible"
/// must not reach them as it is.
const MOST_INLINE_DATA: u32 = 4096;

/// `port` overrides the one in `attr`. Each QP from `create` but the result goes to `destroy`.
pub(super) fn best(
    pd: &Pd,
    port: Option<u32>,
    min: Option<ib_qp_cap>,
    attr: Option<&mut ib_qp_init_attr>,
    create: impl Fn(&mut ib_qp_init_attr) -> Result<*mut ib_qp>,
    destroy: impl Fn(*mut ib_qp),
) -> Result<*mut ib_qp> {
    let (attr, min) = attr
        .zip(min)
        .ok_or_else(|| log::refuse(EINVAL, "attr or min is null"))?;
    let wanted = ib_qp_init_attr {
        port_num: port.unwrap_or(attr.port_num),
        ..*attr
    };
    let range = Range::new(&min, &wanted, &offer(pd, &min, &wanted)?)?;

    let (qp, granted) = search::best(&range, |sizes| {
        // The core and the driver both write to it, even when they fail.
        let mut attr = ib_qp_init_attr {
            cap: to_cap(sizes),
            ..wanted
        };
        let qp = create(&mut attr)?;
        let qp = ScopeGuard::new_with_data((qp, attr), |(qp, _)| destroy(qp));
        range.check_granted(sizes, &attr.cap)?;
        Ok(qp)
    })?
    .dismiss();
    *attr = granted;
    Ok(qp)
}

fn offer(pd: &Pd, min: &ib_qp_cap, attr: &ib_qp_init_attr) -> Result<Offer> {
    let sends_per_context = match attr.cap.max_rdma_ctxs {
        0 => 0,
        _ => pd
            .sends_per_rdma_context(attr.port_num, attr.create_flags)
            .ok_or_else(|| log::refuse(EINVAL, "max_rdma_ctxs needs a valid port_num"))?,
    };
    let attrs = pd.device().attrs();
    let mut limits = ib_qp_cap {
        max_send_wr: limit(attrs.max_qp_wr),
        max_recv_wr: limit(attrs.max_qp_wr),
        max_send_sge: limit(attrs.max_send_sge),
        max_recv_sge: limit(attrs.max_recv_sge),
        max_inline_data: MOST_INLINE_DATA.max(min.max_inline_data),
        max_rdma_ctxs: 0,
    };
    let is_exact = pd.correct_qp_cap(attr, &mut limits);
    Ok(Offer {
        limits,
        is_exact,
        sends_per_context,
    })
}
