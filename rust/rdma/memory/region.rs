// SPDX-License-Identifier: GPL-2.0

//! A memory region as the packet path sees it: what its key grants just now.

use super::{
    list::{List, Lists, SegmentList},
    offload::{Entries, Offload},
    rwlock::RwLock,
};
use crate::{
    compat::{new_spinlock_irq, SpinLockIrq},
    context::BottomHalvesOff,
    log,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, AtomicFlag, Relaxed},
        Arc,
    },
};
use verbs::Access;

/// Why a key does not allow something, for the log.
pub(super) type Denial = &'static str;

/// What a provider keeps with each MR and finds by its key. It is dropped from an RCU callback.
pub trait Attachment: Send + Sync + Sized + 'static {
    /// Creates that of a new MR.
    fn new() -> impl PinInit<Self>;
}

/// The identity of a protection domain, which no other has had on any device.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PdId(u64);

impl PdId {
    pub(crate) fn new() -> Self {
        static NEXT: Atomic<u64> = Atomic::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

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

/// A use of a key.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) key: u32,
    pub(super) access: Access,
    pub(super) address: u64,
    pub(super) length: usize,
}

impl Request {
    #[inline]
    fn writes(&self) -> bool {
        self.access == Access::LOCAL_WRITE || self.access == Access::REMOTE_WRITE
    }
}

impl Grant {
    /// Returns the offset of a request that is allowed.
    #[inline(always)]
    fn admit(&self, request: &Request) -> Result<usize, Denial> {
        if request.key != self.key {
            return Err("the key is stale");
        }
        if !self.access.contains(request.access) {
            return Err("the key lacks the right");
        }
        let fits = |offset: &u64| {
            offset
                .checked_add(request.length as u64)
                .is_some_and(|end| end <= self.length)
        };
        let offset = request.address.checked_sub(self.iova).filter(fits);
        Ok(offset.ok_or("the range is out of bounds")? as usize)
    }
}

/// Where an allowed request finds its bytes.
pub(super) enum Target<'a> {
    /// At its address.
    Dma,
    /// At this offset of the list.
    Plain(List<'a>, usize),
    /// At this offset of the wire stream.
    Signature(&'a mut dyn Offload, Lists<'a>, usize),
}

/// The data list and the protection list.
pub(super) type ListPair = [SegmentList; 2];

/// The lists of an MR's next registration. They change places with the live ones, so that neither
/// is copied, and a registration without a new mapping keeps the lists that it has.
struct Staged {
    lists: ListPair,
    fresh: bool,
}

/// # Invariants
///
/// While there is a grant, `lists` are lent to the device with its rights.
struct Live {
    grant: Option<Grant>,
    /// The key and the post of the last grant, which may have ended.
    last: Option<(u32, u64)>,
    lists: ListPair,
    offload: Option<KBox<dyn Offload>>,
}

impl Live {
    fn invalidate(&mut self) {
        if let (Some(_), Some(offload)) = (self.grant.take(), &mut self.offload) {
            offload.invalidate();
        }
    }

    #[inline]
    fn open(&self, request: &Request) -> Result<Target<'_>, Denial> {
        let offset = self.grant.as_ref().ok_or(UNREGISTERED)?.admit(request)?;
        // SAFETY: The grant has the right, and cannot be taken while `self` is borrowed.
        let data = unsafe { List::new(&self.lists[0], request.writes()) };
        Ok(Target::Plain(data, offset))
    }

    #[inline]
    fn open_signature(&mut self, request: &Request) -> Result<Target<'_>, Denial> {
        let offset = self.grant.as_ref().ok_or(UNREGISTERED)?.admit(request)?;
        let ([data, prot], writable) = (&self.lists, request.writes());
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
}

impl Registrable {
    pub(super) fn new(
        most: Entries,
        offload: Option<KBox<dyn Offload>>,
    ) -> Result<Pin<KBox<Self>>> {
        // A key may come to name another MR while its registration waits.
        static FIRST_MAPPING: Atomic<u64> = Atomic::new(0);

        let lists =
            || -> Result<_> { Ok([SegmentList::new(most.data)?, SegmentList::new(most.prot)?]) };
        let staged = Staged {
            lists: lists()?,
            fresh: false,
        };
        let is_signature = offload.is_some();
        let live = Live {
            grant: None,
            last: None,
            lists: lists()?,
            offload,
        };
        let this = pin_init!(Self {
            staged <- new_spinlock_irq!(staged),
            mapping: Atomic::new(FIRST_MAPPING.fetch_add(1 << 32, Relaxed)),
            post: Atomic::new(0),
            live <- RwLock::new(Some(live)),
            is_signature,
        });
        KBox::pin_init(this, GFP_KERNEL)
    }

    /// Starts a new mapping, whose empty lists `fill` gets. Does not sleep.
    pub(super) fn stage<T>(&self, fill: impl FnOnce(&mut ListPair) -> T) -> T {
        let mut staged = self.staged.lock();
        self.mapping.add(1, Relaxed);
        staged.fresh = true;
        staged.lists.iter_mut().for_each(SegmentList::clear);
        fill(&mut staged.lists)
    }

    /// Returns the grant of a registration that is being posted. Does not sleep.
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
        if !self.take_lists(&mut live.lists, grant.mapping) {
            live.invalidate();
            // ib_srp gives a registration up like this, if it cannot map the rest of a command.
            if live.offload.is_none() {
                return Ok(());
            }
            log::refuse_request(EBUSY, REUSED);
            return Err(REUSED);
        }
        let [data, _] = &live.lists;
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
    fn take_lists(&self, live: &mut ListPair, mapping: u64) -> bool {
        let mut staged = self.staged.lock();
        let is_last = self.mapping.load(Relaxed) == mapping;
        if is_last && core::mem::take(&mut staged.fresh) {
            core::mem::swap(&mut staged.lists, live);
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

    /// Waits for the copies in progress, and refuses all later ones. May sleep.
    fn retire(&self) {
        let bh = BottomHalvesOff::new();
        let live = self.live.write_urgently(Option::take);
        drop(bh);
        drop(live);
    }
}

pub(super) enum Backing {
    /// It never changes, so all QPs of a PD use it without a lock.
    Dma {
        access: Access,
        tag: u8,
    },
    Registrable(Pin<KBox<Registrable>>),
}

#[pin_data]
pub(super) struct Region<A> {
    pub(super) pd: PdId,
    backing: Backing,
    /// Its MR is destroyed, so its key may come to name another.
    retired: AtomicFlag,
    #[pin]
    attachment: A,
}

impl<A: Attachment> Region<A> {
    pub(super) fn new(pd: PdId, backing: Backing) -> Result<Arc<Self>> {
        let region = pin_init!(Self {
            pd,
            backing,
            retired: AtomicFlag::new(false),
            attachment <- A::new(),
        });
        Arc::pin_init(region, GFP_KERNEL)
    }
}

impl<A> Region<A> {
    /// Ends it with its MR. May sleep.
    pub(super) fn retire(&self) {
        self.retired.store(true, Relaxed);
        if let Ok(registrable) = self.registrable() {
            registrable.retire();
        }
    }

    #[inline]
    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Relaxed)
    }

    pub(super) fn registrable(&self) -> Result<&Registrable, Denial> {
        match &self.backing {
            Backing::Registrable(registrable) => Ok(registrable),
            Backing::Dma { .. } => Err("the key is a DMA key"),
        }
    }

    /// A DMA MR shows none, so that using it needs no lock.
    pub(super) fn attachment(&self) -> Option<&A> {
        self.registrable().ok().map(|_| &self.attachment)
    }

    /// Runs `copy` if `request` is allowed. The key cannot be revoked meanwhile. Bottom halves must
    /// be off, unless this is a DMA MR.
    #[inline(always)]
    pub(super) fn with(
        &self,
        request: &Request,
        copy: impl FnOnce(Target<'_>) -> Option<()>,
    ) -> Result<(), Denial> {
        let done = match self.backing {
            Backing::Dma { access, tag } => {
                let everything = Grant {
                    key: verbs::with_tag(request.key, tag.into()),
                    access,
                    iova: 0,
                    length: u64::MAX,
                    mapping: 0,
                    post: 0,
                };
                everything.admit(request)?;
                copy(Target::Dma)
            }
            Backing::Registrable(ref mr) if mr.is_signature => mr.live.write(|live| {
                let live = live.as_mut().ok_or(UNREGISTERED)?;
                live.open_signature(request).map(copy)
            })?,
            Backing::Registrable(ref mr) => mr
                .live
                .read(|live| live.as_ref().ok_or(UNREGISTERED)?.open(request).map(copy))?,
        };
        done.ok_or("the address is not memory")
    }
}
