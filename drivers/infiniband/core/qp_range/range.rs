// SPDX-License-Identifier: GPL-2.0

//! What a caller wants of a QP, cut to what the device advertises.

#![forbid(unsafe_code)]

use kernel::prelude::*;
use rdma::log;
use rdma_bindings::{ib_qp_cap, ib_qp_init_attr};

macro_rules! sizes {
    ($($field:ident),*) => {
        const NAMES: &[&str] = &[$(stringify!($field)),*];

        /// The fields of an `ib_qp_cap`, in the order in which they are served.
        pub(super) type Sizes = [u32; NAMES.len()];

        fn to_sizes(cap: &ib_qp_cap) -> Sizes {
            [$(cap.$field),*]
        }

        pub(super) fn to_cap(&[$($field),*]: &Sizes) -> ib_qp_cap {
            ib_qp_cap { $($field),* }
        }
    };
}

sizes!(
    max_send_wr,
    max_recv_wr,
    max_send_sge,
    max_recv_sge,
    max_inline_data,
    max_rdma_ctxs
);

/// What is known of a device before it is asked for a QP.
pub(super) struct Offer {
    /// Its limits, of which `max_rdma_ctxs` means nothing.
    pub(super) limits: ib_qp_cap,
    /// Whether the device stands by them.
    pub(super) is_exact: bool,
    /// What the core adds to the send queue for each of `max_rdma_ctxs`, or 0 if none are wanted.
    pub(super) sends_per_context: u32,
}

/// The QPs that are worth asking for. `least` is nowhere above `most`.
pub(super) struct Range {
    pub(super) least: Sizes,
    pub(super) most: Sizes,
    /// Whether a refusal of `most` may mean that the device has overstated a limit.
    pub(super) is_doubtful: bool,
    sends_per_context: u32,
}

impl Range {
    pub(super) fn new(min: &ib_qp_cap, attr: &ib_qp_init_attr, offer: &Offer) -> Result<Self> {
        let (mut min, mut preferred) = (*min, attr.cap);
        if !attr.srq.is_null() {
            for cap in [&mut min, &mut preferred] {
                (cap.max_recv_wr, cap.max_recv_sge) = (0, 0);
            }
        }
        reach(&min, &preferred, "the preferred value")?;

        // The core would add the contexts' requests, and cut the sum without a word.
        let (limits, per_context) = (&offer.limits, offer.sends_per_context);
        let reserved = min.max_rdma_ctxs.saturating_mul(per_context);
        let max_send_wr = preferred
            .max_send_wr
            .min(limits.max_send_wr.saturating_sub(reserved));
        let contexts = (limits.max_send_wr - max_send_wr).checked_div(per_context);
        let most = ib_qp_cap {
            max_send_wr,
            max_recv_wr: preferred.max_recv_wr.min(limits.max_recv_wr),
            max_send_sge: preferred.max_send_sge.min(limits.max_send_sge),
            max_recv_sge: preferred.max_recv_sge.min(limits.max_recv_sge),
            max_inline_data: preferred.max_inline_data.min(limits.max_inline_data),
            max_rdma_ctxs: preferred.max_rdma_ctxs.min(contexts.unwrap_or(0)),
        };
        reach(&min, &most, "the device's limit")?;
        Ok(Self {
            least: to_sizes(&min),
            most: to_sizes(&most),
            is_doubtful: !offer.is_exact,
            sends_per_context: per_context,
        })
    }

    /// Checks the QP that came of `asked`, since a driver may cut a request instead of refusing it.
    pub(super) fn check_granted(&self, asked: &Sizes, granted: &ib_qp_cap) -> Result {
        let mut needed = to_cap(&self.least);
        // `new` has kept this sum within the device's limit.
        needed.max_send_wr += to_cap(asked).max_rdma_ctxs * self.sends_per_context;
        reach(&needed, granted, "what the device granted")
    }
}

/// Fails, and names the field, unless `cap` is at least `min` throughout.
fn reach(min: &ib_qp_cap, cap: &ib_qp_cap, what: &str) -> Result {
    for ((name, min), value) in NAMES.iter().zip(to_sizes(min)).zip(to_sizes(cap)) {
        if min > value {
            log::debug(fmt!("the least {name}, {min}, is above {what}, {value}"));
            return Err(EINVAL);
        }
    }
    Ok(())
}
