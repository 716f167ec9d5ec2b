// SPDX-License-Identifier: GPL-2.0

//! Holds a device to the numbers of objects that it advertises.

use super::limits::Limits;
use crate::{budget::Budget, log};
use kernel::prelude::*;

/// How many more objects of one kind a device may have. Usable in any context.
pub(super) struct Quota {
    left: Budget,
    attribute: &'static str,
}

impl Quota {
    fn new(limit: u32, attribute: &'static str) -> Self {
        Self {
            left: Budget::new(limit),
            attribute,
        }
    }

    /// Calls `create` and counts its object, unless there are too many.
    pub(super) fn admit<T>(&self, create: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.left.take(1) {
            log::debug(fmt!("the device has reached its {}", self.attribute));
            return Err(EINVAL);
        }
        create().inspect_err(|_| self.release())
    }

    /// Forgets an object that was admitted.
    pub(super) fn release(&self) {
        self.left.give_back(1);
    }
}

/// The counts of a device's objects.
pub(super) struct Quotas {
    pub(super) pds: Quota,
    pub(super) ahs: Quota,
    pub(super) cqs: Quota,
    pub(super) qps: Quota,
    pub(super) srqs: Quota,
    pub(super) mrs: Quota,
}

impl Quotas {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            pds: Quota::new(limits.max_pd, "max_pd"),
            ahs: Quota::new(limits.max_ah, "max_ah"),
            cqs: Quota::new(limits.max_cq, "max_cq"),
            qps: Quota::new(limits.max_qp, "max_qp"),
            srqs: Quota::new(limits.max_srq, "max_srq"),
            mrs: Quota::new(limits.max_mr, "max_mr"),
        }
    }
}
