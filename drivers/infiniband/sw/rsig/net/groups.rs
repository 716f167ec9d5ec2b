// SPDX-License-Identifier: GPL-2.0

//! Which QPs get the packets of each multicast group.

use super::mailbox::Mailbox;
use core::net::IpAddr;
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNode},
    sync::Arc,
};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
};

/// Each costs the softirq of every packet a clone and a wake-up.
pub(crate) const MOST_GROUP_QPS: u32 = 64;

/// By group and QP number.
type Members = RBTree<(IpAddr, u32), Arc<Mailbox>>;

pub(crate) struct Groups(Pin<KBox<SpinLockIrq<Members>>>);

/// Returns the member of `group` with the lowest QP number from `number` on.
fn next(members: &Members, group: IpAddr, number: u32) -> Option<(u32, Arc<Mailbox>)> {
    let cursor = members.cursor_lower_bound(&(group, number))?;
    let (&(its_group, number), mailbox) = cursor.current();
    (its_group == group).then(|| (number, mailbox.clone()))
}

fn each(
    mut next: impl FnMut(u32) -> Option<(u32, Arc<Mailbox>)>,
) -> impl Iterator<Item = Arc<Mailbox>> {
    let mut from = 0;
    core::iter::from_fn(move || {
        let (number, mailbox) = next(from)?;
        from = number + 1;
        Some(mailbox)
    })
}

impl Groups {
    pub(super) fn new() -> Result<Self> {
        KBox::pin_init(new_spinlock_irq!(RBTree::new()), GFP_KERNEL).map(Self)
    }

    pub(crate) fn add(&self, group: IpAddr, number: u32, mailbox: Arc<Mailbox>) -> Result {
        let node = RBTreeNode::new((group, number), mailbox, GFP_KERNEL)?;
        let mut members = self.0.lock();
        if each(|from| next(&members, group, from)).count() >= MOST_GROUP_QPS as usize {
            return Err(log::refuse(
                ENOMEM,
                "the group has reached max_mcast_qp_attach",
            ));
        }
        members.insert(node);
        Ok(())
    }

    pub(crate) fn remove(&self, group: IpAddr, number: u32) {
        self.0.lock().remove(&(group, number));
    }

    /// Yields the mailboxes of a group, and holds no lock in between.
    pub(super) fn members(&self, group: IpAddr) -> impl Iterator<Item = Arc<Mailbox>> + '_ {
        each(move |from| next(&self.0.lock(), group, from)).take(MOST_GROUP_QPS as usize)
    }
}
