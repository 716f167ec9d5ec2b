// SPDX-License-Identifier: GPL-2.0

//! A memory region as the packet path sees it: what its key grants just now.

use super::{
    counter::Binding,
    transfer::{History, Transfer},
    with_tag, Pd,
};
use crate::engine::Datapath;
use core::num::NonZeroU16;
use kernel::{
    prelude::*,
    sync::{atomic::Atomic, new_mutex, Arc, Mutex},
};
use rdma::{access::Access, dma::AllMemory};

/// Why a key does not allow something, for the log.
pub(crate) type Denial = &'static str;

/// What a key allows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Grant {
    pub(crate) key: u32,
    pub(crate) access: Access,
    pub(crate) iova: u64,
    pub(crate) length: u64,
    /// The block size, if the wire has tuples.
    pub(crate) wire_interval: Option<NonZeroU16>,
}

/// A use of a key.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) key: u32,
    pub(super) access: Access,
    pub(super) address: u64,
    pub(super) length: usize,
}

impl Grant {
    /// Returns the offset of a request that is allowed.
    fn admit(&self, request: &Request) -> Result<u64, Denial> {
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
        let offset = request.address.checked_sub(self.iova);
        offset.filter(fits).ok_or("the range is out of bounds")
    }
}

/// Where an allowed request finds its bytes.
pub(super) enum Target<'a> {
    Dma(&'a AllMemory),
    Registered(Transfer<'a>),
}

struct Registration {
    grant: Option<Grant>,
    /// Taken when the MR is destroyed, because the region itself is dropped from an RCU callback.
    datapath: Option<KBox<dyn Datapath>>,
    history: History,
}

impl Registration {
    fn invalidate(&mut self) {
        if let (Some(_), Some(datapath)) = (self.grant.take(), &mut self.datapath) {
            datapath.invalidate();
        }
    }
}

enum Backing {
    /// It never changes, so all QPs of a PD use it without a lock.
    Dma {
        memory: AllMemory,
        access: Access,
        tag: u8,
    },
    /// The lock is held for each copy, so none is still running when an invalidation completes.
    Registrable(Pin<KBox<Mutex<Registration>>>),
}

#[pin_data]
pub(crate) struct Region {
    pub(super) pd: Pd,
    /// Whether its last bad block was in outgoing data. It is set before that transfer completes.
    pub(super) sent_bad_block: Atomic<bool>,
    backing: Backing,
    #[pin]
    binding: Binding,
}

impl Region {
    fn new(pd: Pd, backing: Backing) -> Result<Arc<Self>> {
        let region = pin_init!(Self {
            pd,
            sent_bad_block: Atomic::new(false),
            backing,
            binding <- Binding::new(),
        });
        Arc::pin_init(region, GFP_KERNEL)
    }

    pub(super) fn for_dma(pd: Pd, memory: AllMemory, access: Access, tag: u8) -> Result<Arc<Self>> {
        let backing = Backing::Dma {
            memory,
            access,
            tag,
        };
        Self::new(pd, backing)
    }

    pub(super) fn unregistered(pd: Pd, datapath: KBox<dyn Datapath>) -> Result<Arc<Self>> {
        let registration = new_mutex!(Registration {
            grant: None,
            datapath: Some(datapath),
            history: History::default(),
        });
        let registration = KBox::pin_init(registration, GFP_KERNEL)?;
        Self::new(pd, Backing::Registrable(registration))
    }

    /// A DMA MR cannot have a counter, so that it needs no lock.
    pub(super) fn binding(&self) -> Option<&Binding> {
        self.registration().ok().map(|_| &self.binding)
    }

    pub(super) fn is_dma(&self) -> bool {
        matches!(self.backing, Backing::Dma { .. })
    }

    /// Runs `access` if `request` is allowed. The key cannot be revoked meanwhile.
    pub(super) fn with<T>(
        &self,
        request: &Request,
        access: impl FnOnce(Target<'_>) -> Result<T>,
    ) -> Result<T, Denial> {
        match &self.backing {
            Backing::Dma {
                memory,
                access: rights,
                tag,
            } => {
                let everything = Grant {
                    key: with_tag(request.key, u32::from(*tag)),
                    access: *rights,
                    iova: 0,
                    length: u64::MAX,
                    wire_interval: None,
                };
                everything.admit(request)?;
                access(Target::Dma(memory))
            }
            Backing::Registrable(registration) => {
                let mut registration = registration.lock();
                let Registration {
                    grant: Some(grant),
                    datapath: Some(datapath),
                    history,
                } = &mut *registration
                else {
                    return Err("the MR is not registered");
                };
                access(Target::Registered(Transfer {
                    datapath: &mut **datapath,
                    key: grant.key,
                    offset: grant.admit(request)? as usize,
                    wire_interval: grant.wire_interval,
                    history,
                    sent_bad_block: &self.sent_bad_block,
                }))
            }
        }
        .map_err(|_| "the address is not memory")
    }

    fn registration(&self) -> Result<&Mutex<Registration>, Denial> {
        match &self.backing {
            Backing::Registrable(registration) => Ok(registration),
            Backing::Dma { .. } => Err("the key is a DMA key"),
        }
    }

    /// Runs a registration. The grant is cut to the length of what was mapped.
    pub(super) fn register(&self, mut grant: Grant) -> Result<(), Denial> {
        let mut registration = self.registration()?.lock();
        let datapath = registration
            .datapath
            .as_mut()
            .ok_or("the MR is destroyed")?;
        let Ok(mapped) = datapath.activate(grant.key) else {
            // The old key may lead to the new buffers by now, which the consumer will free.
            registration.invalidate();
            return Err("the engine refuses the registration");
        };
        grant.length = grant.length.min(mapped as u64);
        registration.grant = Some(grant);
        registration.history = History::default();
        Ok(())
    }

    /// Revokes the key for the MR's owner, whatever its low byte: consumers advance that before they
    /// know that their post has succeeded.
    pub(super) fn invalidate(&self) -> Result<(), Denial> {
        self.registration()?.lock().invalidate();
        Ok(())
    }

    /// Revokes `key` for the peer, which must have been given it.
    pub(super) fn invalidate_for_peer(&self, key: u32) -> Result<(), Denial> {
        let mut registration = self.registration()?.lock();
        match registration.grant {
            Some(grant) if grant.key != key => Err("the key is stale"),
            Some(grant) if !grant.access.is_remote() => Err("the key has no remote right"),
            _ => {
                registration.invalidate();
                Ok(())
            }
        }
    }

    /// Waits for a copy in progress, and refuses all later ones.
    pub(super) fn retire(&self) {
        if let Ok(registration) = self.registration() {
            let datapath = registration.lock().datapath.take();
            drop(datapath);
        }
    }
}
