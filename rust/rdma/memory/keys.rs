// SPDX-License-Identifier: GPL-2.0

//! Memory access by key. Every byte that a QP moves passes through here.

use super::{
    grant::{Denial, PdId, QpSerial, Request},
    list::List,
    offload::Blocks,
    plain::{fill, store, Copier},
    region::{Attachment, Backing, Region},
    registrable::{Grant, Target},
    segment::{read_ram, Segment},
    user::{Hold, UserMemory},
};
use crate::{id_table::IdTable, log, workqueue::QueueRef};
use core::cell::{Cell, RefCell};
use kernel::{prelude::*, sync::Arc};
use verbs::{Access, Atomic, Bind, Data, Denied, Remote, Room};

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

/// What the last access has found, so that a message looks its key up once. Each access still
/// checks what that key grants.
pub(crate) struct RecentKeys<A> {
    /// The last DMA MR and the last other one.
    regions: RefCell<[Option<Found<A>>; 2]>,
    /// The last page that a DMA key has named, and that is RAM.
    page: Cell<Option<usize>>,
    /// Whose they are. Windows are bound to that.
    qp: QpSerial,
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
            qp: QpSerial::default(),
        }
    }
}

impl<A> RecentKeys<A> {
    pub(crate) fn of_new_qp() -> Self {
        Self {
            qp: QpSerial::new(),
            ..Self::default()
        }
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

/// The keys of one PD. All methods but `peek`, `hold`, `abandon` and `attachment` need bottom
/// halves off.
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
            let place = if region.is_dma() { dma } else { other };
            let region = region.clone();
            *place = Some(Found { id, region });
        }
        Some(region)
    }

    #[inline(always)]
    fn with_region<T>(
        &self,
        key: u32,
        f: impl FnOnce(&Region<A>) -> Result<T, Denial>,
    ) -> Result<T, Denied> {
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
        self.with_region(key, |region| {
            region.with(&request, self.recent.qp, |_| Some(()))
        })
    }

    /// Checks that a user MR has `access` as a whole.
    pub(crate) fn check_rights(&self, key: u32, access: Access) -> Result<(), Denied> {
        self.with_region(key, |region| match &region.backing {
            Backing::User(memory) => memory.check_rights(key, access),
            _ => Err("the key is not a user MR's"),
        })
    }

    /// Fills `room`. A `replay` has been sent before.
    ///
    /// # Safety
    ///
    /// Unless the peer reads, a work request that cannot complete meanwhile must name the bytes.
    pub(crate) unsafe fn read(
        &self,
        at: Use,
        room: &mut Room<'_, '_>,
        replay: bool,
        copier: impl Copier,
    ) -> Result<Blocks, Denied> {
        let request = at.request(Access::LOCAL_READ, Access::REMOTE_READ, room.len());
        self.with_region(
            at.key,
            #[inline(always)]
            |region| {
                region.with(
                    &request,
                    self.recent.qp,
                    #[inline(always)]
                    |target| match target {
                        Target::Signature(offload, mut lists, offset) => {
                            offload.send(&mut lists, offset, room, replay).ok()
                        }
                        // SAFETY: By the safety requirements.
                        plain => fill(room, unsafe { self.open(plain, &request) }?, copier),
                    },
                )
            },
        )
    }

    /// Returns plain memory, and the offset of `request` in it.
    ///
    /// # Safety
    ///
    /// `target` must be that of `request`. Unless that is a peer's, a work request must lend the
    /// bytes for as long as `target` lives.
    #[inline(always)]
    unsafe fn open<'t>(&self, target: Target<'t>, request: &Request) -> Option<(List<'t>, usize)> {
        let segment = match target {
            Target::Dma => Segment::of_ram(request.address, request.length, &self.recent.page)?,
            Target::Pinned(segment) => segment,
            Target::Plain(list, offset) => return Some((list, offset)),
            Target::Signature(..) => return None,
        };
        // SAFETY: Pinned bytes stay so. Under a DMA key the work request lends them, or else the
        // key's remote right does.
        Some((unsafe { List::of_one(segment, request.writes()) }, 0))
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
            unsafe { read_ram(at.address, bytes) }
        };
        self.find(at.key, |region| {
            region.is_dma().then_some(())?;
            region.with(&request, self.recent.qp, copy).ok()
        })
        .ok()?
    }

    /// Stores `data`. It is the `last` if its message has no more for this key.
    ///
    /// # Safety
    ///
    /// Unless the peer writes, a READ or a receive that cannot complete meanwhile must name the
    /// bytes.
    pub(crate) unsafe fn write(
        &self,
        at: Use,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Blocks, Denied> {
        let request = at.request(Access::LOCAL_WRITE, Access::REMOTE_WRITE, data.len());
        self.with_region(
            at.key,
            #[inline(always)]
            |region| {
                region.with(
                    &request,
                    self.recent.qp,
                    #[inline(always)]
                    |target| match target {
                        Target::Signature(offload, mut lists, offset) => {
                            offload.receive(&mut lists, offset, data, last).ok()
                        }
                        // SAFETY: By the safety requirements.
                        plain => store(data, unsafe { self.open(plain, &request) }?),
                    },
                )
            },
        )
    }

    /// Carries out a peer's atomic operation, and returns what was there. A signature MR has none.
    pub(crate) fn atomic(&self, at: Remote, operation: Atomic) -> Result<u64, Denied> {
        let request = Request {
            key: at.rkey,
            access: operation.right(),
            address: at.address,
            length: size_of::<u64>(),
        };
        self.with_region(at.rkey, |region| {
            region.with(&request, self.recent.qp, |target| {
                // SAFETY: The request is a peer's.
                let (mut list, offset) = unsafe { self.open(target, &request) }?;
                list.atomic(offset, operation)
            })
        })
    }

    /// Returns a hold on some bytes of the user MR with `key`.
    pub(super) fn hold(&self, key: u32, address: u64, length: u64) -> Result<Hold, Denial> {
        self.find(key, |region| match &region.backing {
            Backing::User(memory) => UserMemory::hold(memory, key, address, length),
            _ => Err("the key is not a user MR's"),
        })?
    }

    /// As [`Registrable::abandon`](super::registrable::Registrable::abandon).
    #[inline(never)]
    pub(crate) fn abandon(&self, grant: &Grant) {
        // Its key may have been destroyed.
        let _ = self.find(grant.key, |region| {
            region.registrable().map(|mr| mr.abandon(grant))
        });
    }

    /// Binds the window that is to have `key`.
    pub(crate) fn bind(&self, key: u32, bind: &Bind) -> Result<(), Denied> {
        self.with_region(key, |region| match &region.backing {
            Backing::Window(window) => {
                window.bind(key, bind, self.recent.qp, |key, address, length| {
                    self.hold(key, address, length)
                })
            }
            _ => Err("the key is not a window's"),
        })
    }

    /// # Safety
    ///
    /// As for [`Registrable::register`](super::registrable::Registrable::register).
    pub(crate) unsafe fn register(&self, grant: Grant) -> Result<(), Denied> {
        // SAFETY: By the safety requirements.
        self.with_region(grant.key, |region| unsafe {
            region.registrable()?.register(grant)
        })
    }

    pub(crate) fn invalidate(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, |region| match &region.backing {
            Backing::Window(window) => window.invalidate(key, None),
            _ => region.registrable().map(|mr| mr.invalidate()),
        })
    }

    pub(crate) fn invalidate_for_peer(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, |region| match &region.backing {
            Backing::Window(window) => window.invalidate(key, Some(self.recent.qp)),
            _ => region.registrable()?.invalidate_for_peer(key),
        })
    }
}

#[cold]
fn refuse(key: u32, denial: Denial) -> Denied {
    log::debug(fmt!("key {key:#x} refused: {denial}"));
    Denied
}
