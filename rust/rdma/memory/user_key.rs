// SPDX-License-Identifier: GPL-2.0

//! A program's signature key, which a work request configures over its user MRs.

use super::{
    grant::Denial,
    offload::{Handover, Posted, QueueSpace, SignatureMr},
    registrable::{Contents, Grant, Registrable},
    scatterlist::Mapped,
    segment::Segment,
    user::Hold,
};
use crate::{
    log,
    owner::Owner,
    signature::{Finding, Formats},
};
use abi::Configure;
use kernel::{
    prelude::*,
    sync::{new_mutex, Mutex},
};
use verbs::{Access, QpState, Sge};

/// The post that a handover is part of.
#[derive(Clone, Copy)]
pub(crate) struct Post {
    pub(crate) qpn: u32,
    pub(crate) state: QpState,
    /// The most bytes in both lists.
    pub(crate) max_size: u32,
}

struct Control {
    signature: KBox<dyn SignatureMr>,
    /// The first error of earlier handovers. A program need not check between two.
    unchecked: Option<Finding>,
}

/// The half that verbs reach. A work request names its key, so unlike a module's it is kept with the
/// region. All methods may sleep.
#[pin_data]
pub(super) struct UserKey {
    /// Emptied when the key is destroyed, so that no hold can be staged after that.
    #[pin]
    control: Mutex<Option<Control>>,
}

impl UserKey {
    pub(super) fn new(signature: KBox<dyn SignatureMr>) -> Result<Pin<KBox<Self>>> {
        let control = Control {
            signature,
            unchecked: None,
        };
        let key = pin_init!(Self {
            control <- new_mutex!(Some(control)),
        });
        KBox::pin_init(key, Owner::User.flags())
    }

    /// Stages a handover in the key's `mr`. Returns its grant, and whether it needs a fence.
    pub(super) fn configure(
        &self,
        mr: &Registrable,
        request: &Configure<'_>,
        post: Post,
        hold_of: impl Fn(&Sge) -> Result<Hold, Denial>,
    ) -> Result<(Grant, bool)> {
        let mut control = self.control.lock();
        let (control, key) = (Option::as_mut(&mut control).ok_or(EINVAL)?, request.key);
        if mr.is_pending() {
            return Err(log::refuse(
                EBUSY,
                "the key's last configuration has not run",
            ));
        }
        control.unchecked = control.unchecked.or(control.signature.check(key));
        let handover = Handover {
            formats: &match request.formats {
                abi::Formats::T10(attrs) => Formats::T10(attrs),
                abi::Formats::Any(signature) => Formats::Any(signature),
            },
            access: request.access,
            key,
            mr_key: key,
            qpn: post.qpn,
            state: post.state,
            queue: QueueSpace::AMPLE,
        };
        let staged = mr.stage(|contents| fill(contents, request, post.max_size, hold_of));
        let posted = staged.map_err(|cause| log::refuse(EINVAL, cause));
        let posted = posted.and_then(|[data, prot]| {
            control.signature.map(data, prot)?;
            control.signature.post(&handover)
        });
        let Posted { fence, .. } = posted.inspect_err(|_| {
            mr.unstage();
            control.signature.unmap();
        })?;
        Ok((mr.post(key, request.access, 0, u64::MAX), fence))
    }

    /// Returns and forgets the first error since the last call.
    pub(super) fn check(&self, key: u32) -> Option<Finding> {
        let mut control = self.control.lock();
        let control = Option::as_mut(&mut control)?;
        control.unchecked.take().or(control.signature.check(key))
    }

    pub(super) fn retire(&self) {
        let control = self.control.lock().take();
        drop(control);
    }
}

/// Each segment is held, and is writable if the key's rights include any to write.
fn fill<'a>(
    contents: &mut Contents,
    request: &Configure<'a>,
    mut room: u32,
    hold_of: impl Fn(&Sge) -> Result<Hold, Denial>,
) -> Result<[Mapped<'a>; 2], Denial> {
    let mut mapped = request.lists.map(|sges| Mapped::of_sges(sges, 0));
    for ((list, sges), mapped) in contents
        .lists
        .iter_mut()
        .zip(request.lists)
        .zip(&mut mapped)
    {
        if sges.iter().len() > list.capacity() {
            return Err("a list has more entries than the key");
        }
        for sge in sges.iter() {
            let hold = hold_of(&sge)?;
            if request.access.contains(Access::LOCAL_WRITE)
                && !hold.access().contains(Access::LOCAL_WRITE)
            {
                return Err("the key is writable, and an MR of its lists is not");
            }
            let segment = Segment::at(hold.start(), sge.length as usize)?;
            (contents.holds.push_within_capacity(hold)).map_err(|_| "the lists are too long")?;
            list.push(segment, room).ok_or("the lists are too long")?;
        }
        *mapped = Mapped::of_sges(sges, list.size());
        room -= list.size();
    }
    Ok(mapped)
}
