// SPDX-License-Identifier: GPL-2.0

//! A memory region as the packet path sees it: what its key grants just now.

use super::{
    grant::{Denial, PdId, QpSerial, Request, Rights},
    registrable::{Registrable, Target},
    user::UserMemory,
    user_key::UserKey,
    window::Window,
};
use crate::owner::Owner;
use kernel::{
    prelude::*,
    sync::{
        atomic::{AtomicFlag, Relaxed},
        Arc,
    },
};
use verbs::Access;

/// What a provider keeps with each MR and finds by its key. It is dropped from an RCU callback.
pub trait Attachment: Send + Sync + Sized + 'static {
    /// Creates that of a new MR.
    fn new() -> impl PinInit<Self>;
}

pub(super) enum Backing {
    /// It never changes, so all QPs of a PD use it without a lock.
    Dma {
        access: Access,
        tag: u8,
    },
    /// With a second part if it is a program's signature key.
    Registrable(Pin<KBox<Registrable>>, Option<Pin<KBox<UserKey>>>),
    User(Arc<UserMemory>),
    Window(Pin<KBox<Window>>),
}

#[pin_data]
pub(super) struct Region<A> {
    pub(super) pd: PdId,
    pub(super) backing: Backing,
    /// Its MR is destroyed, so its key may come to name another.
    retired: AtomicFlag,
    #[pin]
    attachment: A,
}

impl<A: Attachment> Region<A> {
    pub(super) fn new(pd: PdId, backing: Backing, owner: Owner) -> Result<Arc<Self>> {
        let region = pin_init!(Self {
            pd,
            backing,
            retired: AtomicFlag::new(false),
            attachment <- A::new(),
        });
        Arc::pin_init(region, owner.flags())
    }
}

impl<A> Region<A> {
    /// Ends it with its MR. May sleep.
    pub(super) fn retire(&self) {
        self.retired.store(true, Relaxed);
        match &self.backing {
            Backing::Dma { .. } => {}
            Backing::Registrable(registrable, key) => {
                if let Some(key) = key {
                    key.retire();
                }
                registrable.retire();
            }
            Backing::User(memory) => memory.retire(),
            Backing::Window(window) => window.retire(),
        }
    }

    #[inline]
    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Relaxed)
    }

    #[inline]
    pub(super) fn is_dma(&self) -> bool {
        matches!(self.backing, Backing::Dma { .. })
    }

    pub(super) fn registrable(&self) -> Result<&Registrable, Denial> {
        match &self.backing {
            Backing::Registrable(registrable, _) => Ok(registrable),
            _ => Err("the key is not one that work requests register"),
        }
    }

    pub(super) fn user_key(&self) -> Result<(&Registrable, &UserKey), Denial> {
        match &self.backing {
            Backing::Registrable(registrable, Some(key)) => Ok((registrable, key)),
            _ => Err("the key is not a signature key"),
        }
    }

    /// A DMA MR shows none, so that using it needs no lock. Nor does a window.
    pub(super) fn attachment(&self) -> Option<&A> {
        matches!(self.backing, Backing::Registrable(..) | Backing::User(_))
            .then_some(&self.attachment)
    }

    /// Runs `copy` if `request`, which has reached `qp`, is allowed. The key cannot be revoked
    /// meanwhile. Bottom halves must be off, unless this is a DMA MR.
    #[inline(always)]
    pub(super) fn with<T>(
        &self,
        request: &Request,
        qp: QpSerial,
        copy: impl FnOnce(Target<'_>) -> Option<T>,
    ) -> Result<T, Denial> {
        let done = match &self.backing {
            &Backing::Dma { access, tag } => {
                let everything = Rights {
                    access,
                    iova: 0,
                    length: u64::MAX,
                };
                everything.admit(tag.into(), request)?;
                copy(Target::Dma)
            }
            Backing::Registrable(mr, _) => mr.with(request, copy)?,
            Backing::User(memory) => memory.with(request, |bytes| copy(Target::Pinned(bytes)))?,
            Backing::Window(window) => {
                window.with(request, qp, |bytes| copy(Target::Pinned(bytes)))?
            }
        };
        done.ok_or("the memory does not allow that")
    }
}
