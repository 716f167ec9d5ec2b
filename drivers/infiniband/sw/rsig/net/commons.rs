// SPDX-License-Identifier: GPL-2.0

//! What the QPs of one kind of owner share. Programs have their own, and so cannot take what
//! modules need.

use kernel::{prelude::*, sync::Arc};
use rdma::{budget::Budget, owner::Owner, workqueue::QueueRef};

/// What they may keep of packets that have overtaken a lost one.
const MOST_EARLY_BYTES: u32 = 32 << 20;
/// No cgroup pays for the packets that wait for programs.
const MOST_PACKETS: u32 = 16 << 10;
/// A module's QP waits behind at most this many of theirs for a softirq.
const MOST_SOFTIRQ_WORK: u32 = 64;

pub(crate) struct Commons {
    pub(crate) workqueue: QueueRef,
    pub(crate) early_bytes: Arc<Budget>,
    /// For programs.
    pub(super) rations: Option<Rations>,
}

pub(super) struct Rations {
    /// For all backlogs together.
    pub(super) packets: Arc<Budget>,
    pub(super) softirq_work: Budget,
}

impl Commons {
    pub(crate) fn new(owner: Owner, workqueue: QueueRef) -> Result<Arc<Self>> {
        let commons = Self {
            workqueue,
            early_bytes: Arc::new(Budget::new(MOST_EARLY_BYTES), GFP_KERNEL)?,
            rations: match owner {
                Owner::Kernel => None,
                Owner::User => Some(Rations {
                    packets: Arc::new(Budget::new(MOST_PACKETS), GFP_KERNEL)?,
                    softirq_work: Budget::new(MOST_SOFTIRQ_WORK),
                }),
            },
        };
        Ok(Arc::new(commons, GFP_KERNEL)?)
    }
}
