// SPDX-License-Identifier: GPL-2.0

//! Memory access by key. Every byte that a QP moves passes through here.

use super::{
    region::{Attachment, Denial, Grant, PdId, Region, Request, Target},
    segment::Segment,
};
use crate::{id_table::IdTable, log, workqueue::QueueRef};
use core::cell::Cell;
use kernel::{prelude::*, sync::Arc};
use pi::Memory;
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

/// The last DMA MR and the last other MR that were used, each with its place in the table. So a
/// message looks its key up once. Each packet still checks what that key grants.
pub(crate) struct RecentKeys<A>([(Cell<u32>, Kept<A>); 2]);

type Kept<A> = Cell<Option<Arc<Region<A>>>>;

impl<A> Default for RecentKeys<A> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<A> RecentKeys<A> {
    #[inline]
    fn take(&self, id: u32) -> Option<Arc<Region<A>>> {
        let (_, region) = self.0.iter().find(|(kept, _)| kept.get() == id)?;
        region.take().filter(|region| !region.is_retired())
    }

    #[inline]
    fn keep(&self, id: u32, region: Arc<Region<A>>) {
        let [dma, other] = &self.0;
        let (kept, place) = region.registrable().map_or(dma, |_| other);
        kept.set(id);
        place.set(Some(region));
    }
}

/// An address under a key, and who uses it.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub(crate) key: u32,
    pub(crate) address: u64,
    pub(crate) by_peer: bool,
}

impl Use {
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
    #[inline]
    fn find<T>(&self, key: u32, f: impl FnOnce(&Region<A>) -> T) -> Result<T, Denial> {
        let id = key >> 8;
        let region = self.recent.take(id).or_else(|| self.table.0.get(id));
        let region = region.ok_or("no MR has the key")?;
        if region.pd != self.pd {
            return Err("the key is of another PD");
        }
        let result = f(&region);
        self.recent.keep(id, region);
        Ok(result)
    }

    #[inline]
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
    ) -> Result<(), Denied> {
        let request = at.request(Access::LOCAL_READ, Access::REMOTE_READ, payload.len());
        self.with_region(at.key, |region| {
            region.with(&request, |target| match target {
                // SAFETY: The work request lends the bytes, or else the key's remote right does.
                Target::Dma => unsafe {
                    Segment::of_ram(at.address, payload.len())?.read(0, payload)
                },
                Target::Plain(mut list, offset) => list.read(offset, payload).ok(),
                Target::Signature(offload, mut lists, offset) => {
                    offload.send(&mut lists, offset, payload, replay).ok()
                }
            })
        })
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
            unsafe { Segment::of_ram(at.address, bytes.len())?.read(0, bytes) }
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
        self.with_region(at.key, |region| {
            region.with(&request, |target| match target {
                // SAFETY: The work request lends the bytes, or else the key's remote right does.
                Target::Dma => unsafe {
                    Segment::of_ram(at.address, payload.len())?.write(0, payload)
                },
                Target::Plain(mut list, offset) => list.write(offset, payload).ok(),
                Target::Signature(offload, mut lists, offset) => {
                    offload.receive(&mut lists, offset, payload, last).ok()
                }
            })
        })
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
