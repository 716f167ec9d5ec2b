// SPDX-License-Identifier: GPL-2.0

//! Memory access by key. Every byte that a QP moves passes through here.

use super::{
    region::{Attachment, Denial, Grant, PdId, Region, Request, Target},
    segment::Segment,
};
use crate::{id_table::IdTable, log, workqueue::QueueRef};
use core::cell::{Cell, RefCell};
use kernel::{prelude::*, sync::Arc};
use pi::{
    vector::{Span, Spans},
    Memory,
};
use verbs::{Access, Denied};

/// A device's MRs, by the upper 24 bits of their keys.
pub(crate) struct KeyTable<A>(pub(super) Arc<IdTable<Region<A>>>);

impl<A: Attachment> KeyTable<A> {
    pub(crate) fn new(workqueue: QueueRef) -> Result<Self> {
        IdTable::new(workqueue).map(Self)
    }

    pub(crate) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    #[inline]
    pub(crate) fn of<'a>(&'a self, pd: PdId, recent: &'a RecentKeys<A>) -> Keys<'a, A> {
        Keys {
            table: self,
            recent,
            pd,
        }
    }
}

/// What the last packet has found, so that a message looks its key up once. Each packet still
/// checks what that key grants.
pub(crate) struct RecentKeys<A> {
    /// The last DMA MR and the last other one.
    regions: RefCell<[Option<Found<A>>; 2]>,
    /// The last page that a DMA key has named, and that is RAM.
    page: Cell<Option<usize>>,
}

struct Found<A> {
    id: u32,
    region: Arc<Region<A>>,
}

impl<A> Default for RecentKeys<A> {
    fn default() -> Self {
        Self {
            regions: RefCell::new([None, None]),
            page: Cell::new(None),
        }
    }
}

/// A way to fill a payload from plain memory that does more than copy. It gets the bytes up to the
/// next gap, and returns false to leave the copy to its caller.
///
/// Being `Send`, it cannot reach the queues, and end the loan of what it copies.
pub trait Copier: FnMut(&mut [u8], &Span<'_>) -> bool + Send {}

impl<T: FnMut(&mut [u8], &Span<'_>) -> bool + Send> Copier for T {}

/// An address under a key, and who uses it.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub(crate) key: u32,
    pub(crate) address: u64,
    pub(crate) by_peer: bool,
}

impl Use {
    #[inline]
    fn request(self, local: Access, remote: Access, length: usize) -> Request {
        Request {
            key: self.key,
            access: if self.by_peer { remote } else { local },
            address: self.address,
            length,
        }
    }
}

/// The keys of one PD. All methods but `peek` and `attachment` need bottom halves off.
///
/// A DMA key names all memory, and lends it only if it has remote rights. So a local use needs a
/// work request that names the bytes.
pub(crate) struct Keys<'a, A> {
    table: &'a KeyTable<A>,
    recent: &'a RecentKeys<A>,
    pd: PdId,
}

impl<A: Attachment> Keys<'_, A> {
    #[inline(always)]
    fn find<T>(&self, key: u32, f: impl FnOnce(&Region<A>) -> T) -> Result<T, Denial> {
        let recent = self.recent.regions.try_borrow().ok();
        let is_it = |found: &&Found<A>| found.id == key >> 8 && !found.region.is_retired();
        let found = recent.as_deref().and_then(|[dma, other]| {
            (other.as_ref().filter(is_it)).or_else(|| dma.as_ref().filter(is_it))
        });
        let looked_up;
        let region = match found {
            Some(found) => &found.region,
            None => {
                drop(recent);
                looked_up = self.look_up(key >> 8).ok_or("no MR has the key")?;
                &looked_up
            }
        };
        if region.pd != self.pd {
            return Err("the key is of another PD");
        }
        Ok(f(region))
    }

    #[inline(never)]
    fn look_up(&self, id: u32) -> Option<Arc<Region<A>>> {
        let region = self.table.0.get(id)?;
        if let Ok(mut recent) = self.recent.regions.try_borrow_mut() {
            let [dma, other] = &mut *recent;
            let place = region.registrable().map_or(dma, |_| other);
            let region = region.clone();
            *place = Some(Found { id, region });
        }
        Some(region)
    }

    #[inline(always)]
    fn with_region(
        &self,
        key: u32,
        f: impl FnOnce(&Region<A>) -> Result<(), Denial>,
    ) -> Result<(), Denied> {
        let result = self.find(key, f).and_then(|result| result);
        result.map_err(|denial| refuse(key, denial))
    }

    /// Calls `f` for the MR of `key`, whether or not that is registered.
    pub(crate) fn attachment<T>(&self, key: u32, f: impl FnOnce(&A) -> T) -> Option<T> {
        self.find(key, |region| region.attachment().map(f)).ok()?
    }

    pub(crate) fn check(
        &self,
        key: u32,
        access: Access,
        address: u64,
        length: u32,
    ) -> Result<(), Denied> {
        let request = Request {
            key,
            access,
            address,
            length: length as usize,
        };
        self.with_region(key, |region| region.with(&request, |_| Some(())))
    }

    /// Fills a payload. A `replay` has been sent before.
    ///
    /// # Safety
    ///
    /// Unless the peer reads, a work request that cannot complete meanwhile must name the bytes.
    pub(crate) unsafe fn read(
        &self,
        at: Use,
        payload: &mut [u8],
        replay: bool,
        mut copier: impl Copier,
    ) -> Result<(), Denied> {
        let request = at.request(Access::LOCAL_READ, Access::REMOTE_READ, payload.len());
        self.with_region(
            at.key,
            #[inline(always)]
            |region| {
                region.with(
                    &request,
                    #[inline(always)]
                    |target| match target {
                        // SAFETY: The work request lends the bytes, or else the key's remote right
                        // does.
                        Target::Dma => unsafe {
                            let segment =
                                Segment::of_ram(at.address, payload.len(), &self.recent.page)?;
                            match copier(payload, &segment.span(0, false)?) {
                                true => Some(()),
                                false => segment.read(0, payload),
                            }
                        },
                        Target::Plain(mut list, offset) => {
                            match list.span(offset).is_ok_and(|span| copier(payload, &span)) {
                                true => Some(()),
                                false => list.read(offset, payload).ok(),
                            }
                        }
                        Target::Signature(offload, mut lists, offset) => {
                            offload.send(&mut lists, offset, payload, replay).ok()
                        }
                    },
                )
            },
        )
    }

    /// Like [`Self::read`], but fails for all but a DMA key, and so takes no lock.
    ///
    /// # Safety
    ///
    /// As for [`Self::read`].
    pub(crate) unsafe fn peek(&self, at: Use, bytes: &mut [u8]) -> Option<()> {
        let request = at.request(Access::LOCAL_READ, Access::REMOTE_READ, bytes.len());
        let copy = |_: Target<'_>| {
            // SAFETY: As in `read`.
            unsafe { Segment::of_ram(at.address, bytes.len(), &self.recent.page)?.read(0, bytes) }
        };
        self.find(at.key, |region| {
            region.registrable().err()?;
            region.with(&request, copy).ok()
        })
        .ok()?
    }

    /// Stores a payload. It is the `last` if its message has no more for this key.
    ///
    /// # Safety
    ///
    /// Unless the peer writes, a READ or a receive that cannot complete meanwhile must name the
    /// bytes.
    pub(crate) unsafe fn write(&self, at: Use, payload: &[u8], last: bool) -> Result<(), Denied> {
        let request = at.request(Access::LOCAL_WRITE, Access::REMOTE_WRITE, payload.len());
        self.with_region(
            at.key,
            #[inline(always)]
            |region| {
                region.with(
                    &request,
                    #[inline(always)]
                    |target| match target {
                        // SAFETY: The work request lends the bytes, or else the key's remote right
                        // does.
                        Target::Dma => unsafe {
                            Segment::of_ram(at.address, payload.len(), &self.recent.page)?
                                .write(0, payload)
                        },
                        Target::Plain(mut list, offset) => list.write(offset, payload).ok(),
                        Target::Signature(offload, mut lists, offset) => {
                            offload.receive(&mut lists, offset, payload, last).ok()
                        }
                    },
                )
            },
        )
    }

    /// # Safety
    ///
    /// As for [`Registrable::register`](super::region::Registrable::register).
    pub(crate) unsafe fn register(&self, grant: Grant) -> Result<(), Denied> {
        // SAFETY: By the safety requirements.
        self.with_region(grant.key, |region| unsafe {
            region.registrable()?.register(grant)
        })
    }

    pub(crate) fn invalidate(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, |region| {
            region.registrable()?.invalidate();
            Ok(())
        })
    }

    pub(crate) fn invalidate_for_peer(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, |region| region.registrable()?.invalidate_for_peer(key))
    }
}

#[cold]
fn refuse(key: u32, denial: Denial) -> Denied {
    log::debug(fmt!("key {key:#x} refused: {denial}"));
    Denied
}
