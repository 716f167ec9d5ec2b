// SPDX-License-Identifier: GPL-2.0

//! Protection domains, and the making of MRs.

use super::{
    device::{Device, MrKind},
    mr::destroy,
    software,
};
use crate::bindings;
use core::{marker::PhantomData, mem::ManuallyDrop, ptr::NonNull};
use kernel::{error::from_err_ptr, page::PAGE_SIZE, prelude::*, types::Opaque};

/// A protection domain (`struct ib_pd`).
#[repr(transparent)]
pub struct Pd(Opaque<bindings::ib_pd>);

impl Pd {
    /// Borrows a C PD.
    ///
    /// # Safety
    ///
    /// `raw` must be an allocated PD for `'a`.
    pub unsafe fn from_raw<'a>(raw: *mut bindings::ib_pd) -> &'a Self {
        // SAFETY: By the safety requirements; `Self` is transparent.
        unsafe { &*raw.cast() }
    }

    /// Returns its device.
    pub fn device(&self) -> &Device {
        // SAFETY: A PD keeps its device registered.
        unsafe { Device::from_raw((*self.0.get()).device) }
    }

    /// Lets the device correct `most`, the advertised limits, for a QP like `attr`. Returns whether
    /// it has a hook for that, and so whether they are now exact.
    pub fn correct_qp_cap(
        &self,
        attr: &bindings::ib_qp_init_attr,
        most: &mut bindings::ib_qp_cap,
    ) -> bool {
        let device = self.device();
        let hook = device.hooks().and_then(|hooks| hooks.query_qp_cap);
        // SAFETY: The hook is the device's, and follows none of the pointers in `attr`.
        hook.map(|hook| unsafe { hook(device.as_raw(), attr, most) })
            .is_some()
    }

    /// Returns what the core adds to a send queue for each of `max_rdma_ctxs`, if `port` exists.
    pub fn sends_per_rdma_context(&self, port: u32, create_flags: u32) -> Option<u32> {
        // SAFETY: A PD keeps its device registered, and the port is checked before it is used.
        unsafe {
            let device = (*self.0.get()).device;
            bindings::shim_rdma_is_port_valid(device, port)
                .then(|| bindings::rdma_rw_max_send_wr(device, port, 1, create_flags))
        }
    }

    /// Allocates an MR for lists of up to `descriptors` entries. May sleep.
    pub fn alloc_mr(&self, kind: MrKind, descriptors: u32) -> Result<OwnedMr<'_>> {
        let pd = self.0.get();
        // SAFETY: The PD is allocated.
        let mr = from_err_ptr(unsafe {
            match kind {
                MrKind::Plain => {
                    bindings::ib_alloc_mr(pd, bindings::IB_MR_TYPE_MEM_REG, descriptors)
                }
                MrKind::Gaps => {
                    bindings::ib_alloc_mr(pd, bindings::IB_MR_TYPE_SG_GAPS, descriptors)
                }
                MrKind::Signature => bindings::ib_alloc_mr_integrity(pd, descriptors, descriptors),
            }
        })?;
        // INVARIANT: The MR is new.
        Ok(OwnedMr(NonNull::new(mr).ok_or(ENOMEM)?, PhantomData))
    }

    /// Allocates a signature MR on the software path, for lists of up to `descriptors` entries and
    /// up to `wire_length` bytes on the wire. May sleep.
    pub fn alloc_software_mr(&self, descriptors: u32, wire_length: u32) -> Result<OwnedMr<'_>> {
        let mr = self.alloc_mr(MrKind::Plain, wire_length.div_ceil(PAGE_SIZE as u32))?;
        // SAFETY: The MR is new and plain, and only `destroy` will free it.
        unsafe { software::attach(mr.0.as_ptr(), descriptors, wire_length) }?;
        Ok(mr)
    }
}

/// An MR that is freed when dropped, which may sleep.
///
/// # Invariants
///
/// The pointer is to an allocated MR that nothing else frees, in a PD that outlives `'a`.
pub struct OwnedMr<'a>(NonNull<bindings::ib_mr>, PhantomData<&'a Pd>);

impl OwnedMr<'_> {
    /// Gives the MR to C code.
    pub fn into_raw(self) -> *mut bindings::ib_mr {
        ManuallyDrop::new(self).0.as_ptr()
    }
}

impl Drop for OwnedMr<'_> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        let _ = unsafe { destroy(self.0.as_ptr()) };
    }
}
