// SPDX-License-Identifier: GPL-2.0

//! A memory region as its consumer sees it: it is mapped, and then registered by a work request.

use super::{
    grant::PdId,
    keys::KeyTable,
    offload::{Entries, Offload, SignatureMr},
    pinned::Pinned,
    region::{Attachment, Backing, Region},
    registrable::{Contents, Grant, Registrable},
    scatterlist::{Mapped, VirtualList},
    user::UserMemory,
    user_key::UserKey,
    window::{Window, WindowKind},
};
use crate::{id_table::Entry, log, owner::Owner, random::random_u32, signature::Finding};
use kernel::{prelude::*, sync::Arc};
use verbs::{same_mr, Access};

/// What an MR is created as.
pub(crate) enum Kind {
    /// The MR behind a PD's local DMA key and its unsafe global key.
    Dma(Access),
    /// A fast-registration MR, whose list may have gaps or not.
    Fast {
        entries: u32,
        gaps: bool,
    },
    Signature(Entries, KBox<dyn Offload>),
    /// A program's memory, whose first byte has the address `iova`.
    User {
        pinned: Pinned,
        access: Access,
        iova: u64,
    },
    /// A program's signature key.
    UserKey(Entries, KBox<dyn Offload>, KBox<dyn SignatureMr>),
    Window(WindowKind),
}

impl Kind {
    /// Returns who may make one. So no key of a program's PD can lead to the kernel's memory.
    fn owner(&self) -> Owner {
        match self {
            Self::Dma(_) | Self::Fast { .. } | Self::Signature(..) => Owner::Kernel,
            Self::User { .. } | Self::UserKey(..) | Self::Window(_) => Owner::User,
        }
    }
}

/// How much of a list a fast-registration MR has taken.
pub(crate) struct Mapping {
    pub(crate) entries: usize,
    pub(crate) start: u64,
    pub(crate) length: u32,
}

/// Creating and dropping it may sleep; nothing else does unless it says so.
pub(crate) struct Mr<A> {
    entry: Entry<Region<A>>,
    region: Arc<Region<A>>,
    first_tag: u8,
    allows_gaps: bool,
}

impl<A: Attachment> Mr<A> {
    pub(crate) fn new(table: &KeyTable<A>, pd: PdId, owner: Owner, kind: Kind) -> Result<Self> {
        if owner != kind.owner() {
            return Err(log::refuse(EINVAL, "the PD cannot have such an MR"));
        }
        let tag = random_u32() as u8;
        let allows_gaps = matches!(kind, Kind::Fast { gaps: true, .. });
        let backing = match kind {
            Kind::Dma(access) => {
                access
                    .check_for_kernel_mr()
                    .map_err(|cause| log::refuse(EINVAL, cause))?;
                Backing::Dma { access, tag }
            }
            Kind::Fast { entries: data, .. } => {
                let most = Entries { data, prot: 0 };
                Backing::Registrable(Registrable::new(most, None, owner)?, None)
            }
            Kind::Signature(most, offload) => {
                Backing::Registrable(Registrable::new(most, Some(offload), owner)?, None)
            }
            Kind::User {
                pinned,
                access,
                iova,
            } => Backing::User(UserMemory::new(pinned, tag, access, iova)?),
            Kind::UserKey(most, offload, signature) => Backing::Registrable(
                Registrable::new(most, Some(offload), owner)?,
                Some(UserKey::new(signature)?),
            ),
            Kind::Window(kind) => Backing::Window(Window::new(kind, tag)?),
        };
        let region = Region::new(pd, backing, owner)?;
        Ok(Self {
            entry: table.0.insert(region.clone())?,
            region,
            first_tag: tag,
            allows_gaps,
        })
    }

    /// Returns the first key. Consumers choose its low eight bits from then on.
    pub(crate) fn key(&self) -> u32 {
        (self.entry.id() << 8) | u32::from(self.first_tag)
    }

    pub(crate) fn attachment(&self) -> Option<&A> {
        self.region.attachment()
    }

    /// Prepares to drop it. Fails with `EBUSY` while a window or a signature key holds it.
    pub(crate) fn close(&self) -> Result {
        match &self.region.backing {
            Backing::User(memory) if !memory.close() => Err(log::refuse(
                EBUSY,
                "a window or a signature key holds the MR",
            )),
            _ => Ok(()),
        }
    }

    /// Returns and forgets the first error of a program's signature key. May sleep.
    pub(crate) fn check_user_key(&self) -> Result<Option<Finding>> {
        let (_, key) = (self.region.user_key()).map_err(|cause| log::refuse(EINVAL, cause))?;
        Ok(key.check(self.key()))
    }

    fn registrable(&self) -> Result<&Registrable> {
        let registrable = self.region.registrable();
        registrable.map_err(|_| log::refuse_request(EINVAL, "mr cannot be registered"))
    }

    /// Stages the longest start of `list` that fits.
    ///
    /// Any gap would work here. An MR that does not allow them stops at one all the same, so that
    /// its consumer sees what it would on hardware.
    pub(crate) fn map(
        &self,
        list: VirtualList<'_>,
        page_size: u32,
        max_size: u32,
    ) -> Result<Mapping> {
        let aligned = |address: usize| address.checked_rem(page_size as usize) == Some(0);
        let start = list.segments().next().ok_or(EINVAL)?.address as u64;
        let (entries, length) = self.registrable()?.stage(
            |Contents {
                 lists: [staged, _], ..
             }| {
                let mut previous_end = None;
                let taken = list.segments().map_while(|segment| {
                    let start = segment.address;
                    let gap = previous_end
                        .replace(start.wrapping_add(segment.len as usize))
                        .is_some_and(|end| end != start && !(aligned(end) && aligned(start)));
                    (!gap || self.allows_gaps).then(|| staged.push(segment, max_size))?
                });
                (taken.count(), staged.size())
            },
        );
        if entries == 0 {
            return Err(log::refuse_request(
                EINVAL,
                "the first entry is longer than max_mr_size",
            ));
        }
        Ok(Mapping {
            entries,
            start,
            length,
        })
    }

    /// Stages the data list and the protection list, whole or not at all.
    pub(crate) fn map_protected<'a>(
        &self,
        lists: [VirtualList<'a>; 2],
        max_size: u32,
    ) -> Result<[Mapped<'a>; 2]> {
        let mut mapped = lists.map(|list| Mapped::of_list(list, 0));
        let result = self.registrable()?.stage(|contents| {
            let mut room = max_size;
            for ((staged, list), mapped) in contents.lists.iter_mut().zip(lists).zip(&mut mapped) {
                if list.count() > staged.capacity() {
                    return Err((ENOMEM, "a list has more entries than the MR"));
                }
                list.segments()
                    .try_for_each(|segment| staged.push(segment, room))
                    .ok_or((EINVAL, "the lists are longer than max_mr_size"))?;
                *mapped = Mapped::of_list(list, staged.size());
                room -= staged.size();
            }
            Ok(())
        });
        result.map_err(|(error, cause)| log::refuse_request(error, cause))?;
        Ok(mapped)
    }

    /// Stages empty lists.
    pub(crate) fn unmap(&self) {
        if let Ok(registrable) = self.region.registrable() {
            registrable.stage(|_| ());
        }
    }

    /// Checks a registration that is being posted to a QP of `pd`: its key, and the one in the MR.
    pub(crate) fn check(&self, pd: PdId, keys: [u32; 2]) -> Result {
        let refuse = |cause| log::refuse_request(EINVAL, cause);
        if self.region.pd != pd {
            return Err(refuse("mr is not of the QP's PD"));
        }
        if !keys.into_iter().all(|key| same_mr(key, self.key())) {
            return Err(refuse("key differs from the MR's above the low byte"));
        }
        Ok(())
    }

    /// Returns what a checked registration will grant. Its post must not fail after this.
    pub(crate) fn grant(&self, key: u32, access: Access, iova: u64, length: u64) -> Result<Grant> {
        Ok(self.registrable()?.post(key, access, iova, length))
    }
}

impl<A> Drop for Mr<A> {
    fn drop(&mut self) {
        self.region.retire();
    }
}
