// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use crate::{
    device::Device,
    managed::Managed,
    name::NAME,
    registry::{Handle, Resource, Stage},
};
use core::ptr::null_mut;
use kernel::{error::from_err_ptr, prelude::*, sync::Arc};
use rdma_bindings as bindings;

/// # Invariants
///
/// The PD is allocated, and is dropped after its QPs and MRs.
pub(crate) struct RawPd(Handle<bindings::ib_pd>);

impl RawPd {
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_pd {
        self.0 .0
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
/// Its QPs may have different CQs. A verdict covers the blocks that moved over the connection that
/// registered them, since mlx5 reports a bad block through the CQ of whichever QP the peer used.
#[derive(Clone)]
pub struct Pd(pub(crate) Arc<Managed<RawPd>>);

impl Pd {
    /// Allocates a PD.
    pub fn new(device: &Device) -> Result<Self> {
        let raw = Managed::new(device, || {
            // SAFETY: The device is present, and the name is static.
            let pd = unsafe { bindings::__ib_alloc_pd(device.as_raw(), 0, NAME.as_char_ptr()) };
            // INVARIANT: QPs and MRs hold a `Pd`, and have an earlier stage.
            Ok(RawPd(Handle(from_err_ptr(pd)?)))
        })?;
        Ok(Self(Arc::new(raw, GFP_KERNEL)?))
    }

    /// Returns its device.
    pub fn device(&self) -> &Device {
        self.0.device()
    }
}
