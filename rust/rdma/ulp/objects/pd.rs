// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::cq::Cq;
use crate::{
    device::Device,
    managed::Managed,
    name::NAME,
    registry::{Handle, Resource, Stage},
};
use core::ptr::null_mut;
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rdma_bindings as bindings;

/// # Invariants
///
/// The PD is allocated, and is dropped after its QPs and MRs.
pub(crate) struct RawPd {
    handle: Handle<bindings::ib_pd>,
    /// The identity of the CQ that all its QPs use, or 0 before the first.
    cq: Atomic<u64>,
}

impl RawPd {
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_pd {
        self.handle.0
    }

    /// Refuses any CQ but the first. mlx5 reports a bad block through the CQ of whichever QP the
    /// peer used. Only within one CQ is that report sure to be seen before the key's invalidation.
    pub(crate) fn claim_for(&self, cq: &Cq) -> Result {
        match self.cq.cmpxchg(0, cq.identity(), Relaxed) {
            Err(other) if other != cq.identity() => Err(EXDEV),
            _ => Ok(()),
        }
    }

    /// Returns the key for any address that is mapped for the device.
    pub(crate) fn local_key(&self) -> u32 {
        // SAFETY: The PD is allocated, and the field is constant.
        unsafe { (*self.as_raw()).local_dma_lkey }
    }
}

impl Resource for RawPd {
    const STAGE: Stage = Stage::Pd;
}

impl Drop for RawPd {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_dealloc_pd_user(self.as_raw(), null_mut()) };
    }
}

/// A protection domain. The peer of any of its QPs can use any of its keys, so give peers that
/// distrust each other their own.
///
/// All QPs that it ever has must use the same [`Cq`].
#[derive(Clone)]
pub struct Pd(pub(crate) Arc<Managed<RawPd>>);

impl Pd {
    /// Allocates a PD.
    pub fn new(device: &Device) -> Result<Self> {
        let raw = Managed::new(device, || {
            // SAFETY: The device is present, and the name is static.
            let pd = unsafe { bindings::__ib_alloc_pd(device.as_raw(), 0, NAME.as_char_ptr()) };
            // INVARIANT: QPs and MRs hold a `Pd`, and have an earlier stage.
            Ok(RawPd {
                handle: Handle(from_err_ptr(pd)?),
                cq: Atomic::new(0),
            })
        })?;
        Ok(Self(Arc::new(raw, GFP_KERNEL)?))
    }

    /// Returns its device.
    pub fn device(&self) -> &Device {
        self.0.device()
    }
}
