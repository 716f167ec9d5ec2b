// SPDX-License-Identifier: GPL-2.0

//! The multicast groups of UD QPs.

use super::{
    object::{Attachment, Device, DeviceObject, Qp, QpObject},
    traits::{Provider, QueuePair},
};
use crate::{bindings, log, net::Membership};
use core::net::Ipv6Addr;
use kernel::{error::from_result, prelude::*, rbtree::RBTreeNodeReservation};

/// # Safety
///
/// The arguments must be those of an operation of a `P` device that lasts for `'a`.
unsafe fn arguments<'a, P: Provider>(
    qp: *mut bindings::ib_qp,
    gid: *mut bindings::ib_gid,
) -> (&'a Device<P>, &'a Qp<P>, Ipv6Addr) {
    // SAFETY: By the safety requirements. Any bytes are a GID, which may be unaligned.
    unsafe {
        (
            DeviceObject::<P>::get((*qp).device),
            QpObject::<P>::get(qp),
            gid.cast::<[u8; 16]>().read().into(),
        )
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn attach_mcast<P: Provider>(
    qp: *mut bindings::ib_qp,
    gid: *mut bindings::ib_gid,
    _: u16,
) -> c_int {
    // SAFETY: By the safety requirements.
    let (device, qp, group) = unsafe { arguments::<P>(qp, gid) };
    from_result(|| {
        let owner = qp.posting.caps.owner;
        let mut groups = qp.groups.as_ref().ok_or(EINVAL)?.lock();
        // Each call costs memory in ib_uverbs, so each takes quota.
        device.quotas.attachments.admit(owner, || {
            if let Some(attachment) = groups.get_mut(&group) {
                attachment.times += 1;
                return Ok(0);
            }
            let node = RBTreeNodeReservation::new(owner.flags())?;
            let attachment = Attachment {
                _membership: Membership::new(&device.netdev, group)?,
                times: 1,
            };
            qp.value.attach(group.to_canonical())?;
            groups.insert(node.into_node(group, attachment));
            Ok(0)
        })
    })
}

/// The core destroys no QP that is still attached.
///
/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn detach_mcast<P: Provider>(
    qp: *mut bindings::ib_qp,
    gid: *mut bindings::ib_gid,
    _: u16,
) -> c_int {
    // SAFETY: By the safety requirements.
    let (device, qp, group) = unsafe { arguments::<P>(qp, gid) };
    from_result(|| {
        let mut groups = qp.groups.as_ref().ok_or(EINVAL)?.lock();
        let attachment = groups.get_mut(&group);
        let attachment =
            attachment.ok_or_else(|| log::refuse(EINVAL, "the QP is not in the group"))?;
        attachment.times -= 1;
        if attachment.times == 0 {
            qp.value.detach(group.to_canonical());
            groups.remove(&group);
        }
        device.quotas.attachments.release(qp.posting.caps.owner);
        Ok(0)
    })
}
