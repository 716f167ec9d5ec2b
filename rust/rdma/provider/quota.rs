// SPDX-License-Identifier: GPL-2.0

//! Holds a device to the numbers of objects that it advertises.

use super::limits::Limits;
use crate::{budget::Budget, log, owner::Owner};
use kernel::prelude::*;

/// Returns how much of a `limit` on objects `owner` may use.
pub(super) fn share(limit: u32, owner: Owner) -> u32 {
    match owner {
        Owner::Kernel => limit,
        Owner::User => limit / 2,
    }
}

/// How many more objects of one kind a device may have. Usable in any context.
pub(super) struct Quota {
    left: Budget,
    left_for_programs: Budget,
    attribute: &'static str,
}

impl Quota {
    fn new(limit: u32, attribute: &'static str) -> Self {
        Self {
            left: Budget::new(limit),
            left_for_programs: Budget::new(share(limit, Owner::User)),
            attribute,
        }
    }

    /// Calls `create` and counts its object, unless there are too many.
    pub(super) fn admit<T>(&self, owner: Owner, create: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.take(owner).is_none() {
            log::debug(fmt!("the device has reached its {}", self.attribute));
            return Err(match owner {
                Owner::Kernel => EINVAL,
                Owner::User => ENOMEM,
            });
        }
        create().inspect_err(|_| self.release(owner))
    }

    fn take(&self, owner: Owner) -> Option<()> {
        let programs = u32::from(owner == Owner::User);
        self.left_for_programs.take(programs).then_some(())?;
        let is_taken = self.left.take(1);
        if !is_taken {
            self.left_for_programs.give_back(programs);
        }
        is_taken.then_some(())
    }

    /// Forgets an object that was admitted.
    pub(super) fn release(&self, owner: Owner) {
        self.left.give_back(1);
        (self.left_for_programs).give_back((owner == Owner::User).into());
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
    pub(super) attachments: Quota,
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
            attachments: Quota::new(limits.max_attachments, "max_total_mcast_qp_attach"),
        }
    }
}
