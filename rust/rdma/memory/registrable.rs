// SPDX-License-Identifier: GPL-2.0

//! The MRs that work requests register: fast-registration MRs and signature MRs.

use super::{
    grant::{Denial, Request, Rights},
    list::{List, Lists, SegmentList},
    offload::{Entries, Offload},
    rwlock::RwLock,
    segment::Segment,
    user::Hold,
};
use crate::{
    compat::{new_spinlock_irq, SpinLockIrq},
    context::BottomHalvesOff,
    log,
    owner::Owner,
};
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use verbs::Access;

/// What a registration allows.
#[derive(Clone, Copy)]
pub(crate) struct Grant {
    pub(crate) key: u32,
    access: Access,
    iova: u64,
    length: u64,
    /// Which of the MR's mappings it lends.
    mapping: u64,
    /// Which of the MR's posts it is.
    post: u64,
}

impl Grant {
    #[inline(always)]
    fn admit(&self, request: &Request) -> Result<usize, Denial> {
        let rights = Rights {
            access: self.access,
            iova: self.iova,
            length: self.length,
        };
        rights.admit(self.key, request)
    }
}

/// Where an allowed request finds its bytes.
pub(super) enum Target<'a> {
    /// At its address.
    Dma,
    /// In pinned pages, which are writable if it writes.
    Pinned(Segment),
    /// At this offset of the list.
    Plain(List<'a>, usize),
    /// At this offset of the wire stream.
    Signature(&'a mut dyn Offload, Lists<'a>, usize),
}

/// What is mapped into an MR.
pub(super) struct Contents {
    /// The data list and the protection list.
    pub(super) lists: [SegmentList; 2],
    /// For a program, one for each SGE that the lists were made of.
    pub(super) holds: KVec<Hold>,
}

impl Contents {
    fn new(most: Entries, owner: Owner) -> Result<Self> {
        let holds = match owner {
            Owner::Kernel => 0,
            Owner::User => most.data as usize + most.prot as usize,
        };
        let list = |entries| SegmentList::new(entries, owner.flags());
        Ok(Self {
            lists: [list(most.data)?, list(most.prot)?],
            holds: KVec::with_capacity(holds, owner.flags())?,
        })
    }

    #[inline]
    fn clear(&mut self) {
        self.lists.iter_mut().for_each(SegmentList::clear);
        self.holds.clear();
    }

    /// Lets a program destroy the MRs that it had mapped. A module may register its lists again.
    fn release(&mut self) {
        if !self.holds.is_empty() {
            self.clear();
        }
    }
}

/// The lists of an MR's next registration. They change places with the live ones, so that neither
/// is copied, and a registration without a new mapping keeps the lists that it has.
struct Staged {
    contents: Contents,
    fresh: bool,
}

/// # Invariants
///
/// While there is a grant, the lists are lent to the device with its rights.
struct Live {
    grant: Option<Grant>,
    /// The key and the post of the last grant, which may have ended.
    last: Option<(u32, u64)>,
    contents: Contents,
    offload: Option<KBox<dyn Offload>>,
}

impl Live {
    fn invalidate(&mut self) {
        if let (Some(_), Some(offload)) = (self.grant.take(), &mut self.offload) {
            offload.invalidate();
        }
        self.contents.release();
    }

    #[inline]
    fn open(&self, request: &Request) -> Result<Target<'_>, Denial> {
        let offset = self.grant.as_ref().ok_or(UNREGISTERED)?.admit(request)?;
        // SAFETY: The grant has the right, and cannot be taken while `self` is borrowed.
        let data = unsafe { List::new(&self.contents.lists[0], request.writes()) };
        Ok(Target::Plain(data, offset))
    }

    #[inline]
    fn open_signature(&mut self, request: &Request) -> Result<Target<'_>, Denial> {
        let offset = self.grant.as_ref().ok_or(UNREGISTERED)?.admit(request)?;
        let ([data, prot], writable) = (&self.contents.lists, request.writes());
        // SAFETY: As in `open`.
        let (data, prot) = unsafe { (List::new(data, writable), List::new(prot, writable)) };
        let offload = self.offload.as_deref_mut().ok_or(UNREGISTERED)?;
        Ok(Target::Signature(offload, Lists { data, prot }, offset))
    }
}

const REUSED: Denial = "the MR was reused before its handover had run";
const UNREGISTERED: Denial = "the MR is not registered";

/// An MR that work requests register.
#[pin_data]
pub(super) struct Registrable {
    #[pin]
    staged: SpinLockIrq<Staged>,
    /// The number of the last mapping. It changes only while `staged` is locked.
    mapping: Atomic<u64>,
    /// The number of the last post.
    post: Atomic<u64>,
    /// Locked for each copy, so none is still running when an invalidation completes. It is emptied
    /// when the MR is destroyed, because the region itself is dropped from an RCU callback.
    #[pin]
    live: RwLock<Option<Live>>,
    /// Its offload has state, so its copies take turns. Those of any other MR run side by side.
    is_signature: bool,
    owner: Owner,
}

impl Registrable {
    pub(super) fn new(
        most: Entries,
        offload: Option<KBox<dyn Offload>>,
        owner: Owner,
    ) -> Result<Pin<KBox<Self>>> {
        // A key may come to name another MR while its registration waits.
        static FIRST_MAPPING: Atomic<u64> = Atomic::new(0);

        let staged = Staged {
            contents: Contents::new(most, owner)?,
            fresh: false,
        };
        let is_signature = offload.is_some();
        let live = Live {
            grant: None,
            last: None,
            contents: Contents::new(most, owner)?,
            offload,
        };
        let this = pin_init!(Self {
            staged <- new_spinlock_irq!(staged),
            mapping: Atomic::new(FIRST_MAPPING.fetch_add(1 << 32, Relaxed)),
            post: Atomic::new(0),
            live <- RwLock::new(Some(live)),
            is_signature,
            owner,
        });
        KBox::pin_init(this, owner.flags())
    }

    /// Starts a new mapping, whose empty lists `fill` gets. Does not sleep.
    pub(super) fn stage<T>(&self, fill: impl FnOnce(&mut Contents) -> T) -> T {
        let mut staged = self.staged.lock();
        self.mapping.add(1, Relaxed);
        staged.fresh = true;
        staged.contents.clear();
        fill(&mut staged.contents)
    }

    /// Returns whether a mapping waits for its registration. Does not sleep.
    pub(super) fn is_pending(&self) -> bool {
        self.staged.lock().fresh
    }

    /// Forgets the last mapping, for which no registration will be posted. Does not sleep.
    pub(super) fn unstage(&self) {
        self.stage(|_| ());
        self.staged.lock().fresh = false;
    }

    /// Releases what a program has mapped for `grant`, unless that has run. Does not sleep.
    pub(super) fn abandon(&self, grant: &Grant) {
        let mut staged = self.staged.lock();
        if self.mapping.load(Relaxed) == grant.mapping {
            staged.contents.release();
            staged.fresh = false;
        }
    }

    /// Returns the grant of a registration that is being posted. Does not sleep.
    #[inline]
    pub(super) fn post(&self, key: u32, access: Access, iova: u64, length: u64) -> Grant {
        Grant {
            key,
            access,
            iova,
            length,
            mapping: self.mapping.load(Relaxed),
            post: self.post.fetch_add(1, Relaxed).wrapping_add(1),
        }
    }

    /// Runs a registration. The grant is cut to the length of what was mapped. If the MR has been
    /// mapped again since the post, nothing is granted.
    ///
    /// # Safety
    ///
    /// The consumer must have posted `grant` and not yet been told of its end. Nothing that it has
    /// posted later to the same queue may have run, and all earlier local work must have.
    pub(super) unsafe fn register(&self, grant: Grant) -> Result<(), Denial> {
        self.live.write_urgently(|live| {
            let live = live.as_mut().ok_or("the MR is destroyed")?;
            // SAFETY: By the safety requirements.
            unsafe { self.take_over(live, grant) }
        })
    }

    /// # Safety
    ///
    /// As for [`Self::register`].
    unsafe fn take_over(&self, live: &mut Live, mut grant: Grant) -> Result<(), Denial> {
        // As with mlx5dv, a program need not invalidate its key first.
        if self.owner == Owner::User {
            live.invalidate();
        }
        if !self.take_lists(&mut live.contents, grant.mapping) {
            live.invalidate();
            // ib_srp gives a registration up like this, if it cannot map the rest of a command.
            if live.offload.is_none() {
                return Ok(());
            }
            log::refuse_request_of(self.owner, EBUSY, REUSED);
            return Err(REUSED);
        }
        let [data, _] = &live.contents.lists;
        let mapped = match &mut live.offload {
            Some(offload) => offload.activate(grant.key),
            None => Ok(data.size() as usize),
        };
        let Ok(mapped) = mapped else {
            // The old key leads to the new buffers by now, which the consumer will free.
            live.invalidate();
            return Err("the engine refuses the registration");
        };
        grant.length = grant.length.min(mapped as u64);
        // INVARIANT: The lists are those that the consumer had mapped as it posted this grant.
        (live.grant, live.last) = (Some(grant), Some((grant.key, grant.post)));
        Ok(())
    }

    /// Puts the lists of `mapping` into `live`, unless there has been a later one.
    fn take_lists(&self, live: &mut Contents, mapping: u64) -> bool {
        let mut staged = self.staged.lock();
        let is_last = self.mapping.load(Relaxed) == mapping;
        if is_last && core::mem::take(&mut staged.fresh) {
            core::mem::swap(&mut staged.contents, live);
        }
        is_last
    }

    /// Revokes the key for the MR's owner, whatever its low byte: consumers advance that before
    /// they know that their post has succeeded.
    pub(super) fn invalidate(&self) {
        self.live
            .write_urgently(|live| live.as_mut().map(Live::invalidate));
    }

    /// Revokes `key` for the peer, which must have been given it. That is refused while a
    /// registration waits, or the consumer might take for revoked what is about to become live.
    pub(super) fn invalidate_for_peer(&self, key: u32) -> Result<(), Denial> {
        self.live.write_urgently(|live| {
            let last = Some((key, self.post.load(Relaxed)));
            let live = live.as_mut().filter(|live| live.last == last);
            let live = live.ok_or("the key is stale")?;
            if live.grant.is_some_and(|grant| !grant.access.is_remote()) {
                return Err("the key has no remote right");
            }
            live.invalidate();
            Ok(())
        })
    }

    /// Runs `copy` if `request` is allowed. The key cannot be revoked meanwhile. Bottom halves must
    /// be off.
    #[inline(always)]
    pub(super) fn with<T>(
        &self,
        request: &Request,
        copy: impl FnOnce(Target<'_>) -> T,
    ) -> Result<T, Denial> {
        match self.is_signature {
            true => self.live.write(|live| {
                let live = live.as_mut().ok_or(UNREGISTERED)?;
                live.open_signature(request).map(copy)
            }),
            false => {
                (self.live).read(|live| live.as_ref().ok_or(UNREGISTERED)?.open(request).map(copy))
            }
        }
    }

    /// Waits for the copies in progress, and refuses all later ones. May sleep.
    pub(super) fn retire(&self) {
        self.stage(|_| ());
        let bh = BottomHalvesOff::new();
        let live = self.live.write_urgently(Option::take);
        drop(bh);
        drop(live);
    }
}
