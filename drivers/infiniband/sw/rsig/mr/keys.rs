// SPDX-License-Identifier: GPL-2.0

//! Memory access by key. Every byte that a QP moves passes through here.

use super::{
    region::{Denial, Request, Target},
    Grant, Pd, Region, Tally,
};
use crate::port::Port;
use kernel::{prelude::*, sync::Arc};
use rdma::{access::Access, dma::Segment, log};

/// Returns whether two keys differ at most in the byte that the consumer chooses.
pub(crate) fn same_mr(a: u32, b: u32) -> bool {
    a >> 8 == b >> 8
}

/// Returns the key of the same MR as `mr_key` that has the low byte of `key`.
pub(crate) fn with_tag(mr_key: u32, key: u32) -> u32 {
    (mr_key & !0xff) | (key & 0xff)
}

/// A key was refused, and a debug message has said why.
pub(crate) struct Denied;

/// The keys of one PD. All methods but `unregistered` may sleep.
#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    pub(crate) port: &'a Port,
    pub(crate) pd: Pd,
}

impl Keys<'_> {
    fn region(&self, key: u32) -> Result<Arc<Region>, Denial> {
        match self.port.regions.get(key >> 8) {
            None => Err("no MR has the key"),
            Some(region) if region.pd != self.pd => Err("the key is of another PD"),
            Some(region) => Ok(region),
        }
    }

    fn with_region<T>(
        &self,
        key: u32,
        f: impl FnOnce(&Region) -> Result<T, Denial>,
    ) -> Result<T, Denied> {
        let result = self.region(key).and_then(|region| f(&region));
        result.map_err(|denial| {
            log::debug(fmt!("key {key:#x} refused: {denial}"));
            Denied
        })
    }

    /// Returns where a peer's `access` by `key` is counted, whether or not the key allows it.
    pub(crate) fn tally(&self, key: u32, access: Access) -> Option<Tally> {
        let region = self.region(key).ok()?;
        region.binding()?.tally(access)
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
        self.with_region(key, |region| region.with(&request, |_| Ok(())))
    }

    /// Returns the memory that a DMA key allows `access` to, and `None` for any other key.
    pub(crate) fn unregistered(
        &self,
        key: u32,
        access: Access,
        address: u64,
        length: usize,
    ) -> Option<Segment> {
        let request = Request {
            key,
            access,
            address,
            length,
        };
        let region = self.region(key).ok().filter(|region| region.is_dma())?;
        let segment = region.with(&request, |target| match target {
            Target::Dma(memory) => memory.segment(address, length),
            Target::Registered(_) => Err(EINVAL),
        });
        segment.ok()
    }

    /// Fills a payload. A `replay` has been sent before.
    pub(crate) fn read(
        &self,
        key: u32,
        access: Access,
        address: u64,
        payload: &mut [u8],
        replay: bool,
    ) -> Result<(), Denied> {
        let request = Request {
            key,
            access,
            address,
            length: payload.len(),
        };
        self.with_region(key, |region| {
            region.with(&request, |target| match target {
                Target::Dma(memory) => memory.segment(address, payload.len())?.read(0, payload),
                Target::Registered(transfer) => transfer.send(self.port, payload, replay),
            })
        })
    }

    /// Stores a payload. It is the `last` if its message has no more for this key.
    pub(crate) fn write(
        &self,
        key: u32,
        access: Access,
        address: u64,
        payload: &[u8],
        last: bool,
    ) -> Result<(), Denied> {
        let request = Request {
            key,
            access,
            address,
            length: payload.len(),
        };
        self.with_region(key, |region| {
            region.with(&request, |target| match target {
                Target::Dma(memory) => memory.segment(address, payload.len())?.write(0, payload),
                Target::Registered(transfer) => transfer.receive(self.port, payload, last),
            })
        })
    }

    pub(crate) fn register(&self, grant: Grant) -> Result<(), Denied> {
        self.with_region(grant.key, |region| region.register(grant))
    }

    pub(crate) fn invalidate(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, Region::invalidate)
    }

    pub(crate) fn invalidate_for_peer(&self, key: u32) -> Result<(), Denied> {
        self.with_region(key, |region| region.invalidate_for_peer(key))
    }
}
