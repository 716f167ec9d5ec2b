// SPDX-License-Identifier: GPL-2.0

//! The core's PDs and MRs, on any device, as the verbs use them.

use crate::{bindings, extension, memory::MappedList, signature};
use core::{marker::PhantomData, mem::ManuallyDrop, ptr::NonNull};
use kernel::{
    error::{from_err_ptr, to_result},
    page::PAGE_SIZE,
    prelude::*,
    types::Opaque,
};

/// The kinds of MR that are registered by a work request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MrKind {
    /// Its list must be contiguous in units of pages.
    Plain,
    /// Its list may have gaps.
    Gaps,
    /// It has a data list and a protection list, both with any gaps.
    Signature,
}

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

    /// Returns what its device advertises.
    pub fn device_attrs(&self) -> &bindings::ib_device_attr {
        // SAFETY: A PD keeps its device registered, and the attributes are constant meanwhile.
        unsafe { &(*(*self.0.get()).device).attrs }
    }

    fn device_ops(&self) -> &bindings::ib_device_ops {
        // SAFETY: A PD keeps its device registered, and the operations are constant meanwhile.
        unsafe { &(*(*self.0.get()).device).ops }
    }

    /// Lets the device correct `most`, the advertised limits, for a QP like `attr`. Returns whether
    /// it has a hook for that, and so whether they are now exact.
    pub fn correct_qp_cap(
        &self,
        attr: &bindings::ib_qp_init_attr,
        most: &mut bindings::ib_qp_cap,
    ) -> bool {
        // SAFETY: A PD keeps its device registered. The hook follows none of the pointers in `attr`.
        unsafe {
            let device = (*self.0.get()).device;
            let hook = extension::of(device).and_then(|ops| ops.query_qp_cap);
            hook.map(|hook| hook(device, attr, most)).is_some()
        }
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

    /// Returns the longest list that the device takes in an MR of `kind`, if it has that kind.
    pub fn max_descriptors(&self, kind: MrKind) -> Option<u32> {
        let (attrs, ops) = (self.device_attrs(), self.device_ops());
        let has =
            |flag: bindings::ib_kernel_cap_flags| attrs.kernel_cap_flags & u64::from(flag) != 0;
        let fast = ops.alloc_mr.is_some() && ops.map_mr_sg.is_some();
        match kind {
            MrKind::Plain => fast.then_some(attrs.max_fast_reg_page_list_len),
            MrKind::Gaps => {
                (fast && has(bindings::IBK_SG_GAPS_REG)).then_some(attrs.max_fast_reg_page_list_len)
            }
            MrKind::Signature => (has(bindings::IBK_INTEGRITY_HANDOVER)
                && ops.check_mr_status.is_some())
            .then_some(attrs.max_pi_fast_reg_page_list_len),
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
        unsafe { bindings::ib_dereg_mr_user(self.0.as_ptr(), core::ptr::null_mut()) };
    }
}

/// The exclusive use of an MR of kind [`MrKind::Signature`].
///
/// # Invariants
///
/// `raw` is an allocated integrity MR that nothing else maps or registers during `'a`.
pub struct SignatureMrMut<'a> {
    raw: *mut bindings::ib_mr,
    _mr: PhantomData<&'a mut bindings::ib_mr>,
}

impl SignatureMrMut<'_> {
    /// Borrows a C MR, if it is a signature MR.
    ///
    /// # Safety
    ///
    /// `raw` must be an allocated MR that nothing else maps or registers while the result lives.
    pub unsafe fn from_raw(raw: *mut bindings::ib_mr) -> Option<Self> {
        // SAFETY: By the safety requirements.
        let is_signature = unsafe { (*raw).type_ } == bindings::IB_MR_TYPE_INTEGRITY;
        // INVARIANT: By the safety requirements and that check.
        is_signature.then_some(Self {
            raw,
            _mr: PhantomData,
        })
    }

    /// Sets the lists and attributes for the next registration. Does not sleep.
    pub fn map(&mut self, attrs: &pi::Attrs, data: MappedList<'_>, prot: MappedList<'_>) -> Result {
        let ((data, data_count), (prot, prot_count)) = (data.as_raw(), prot.as_raw());
        let no_offset = core::ptr::null_mut();
        // SAFETY: The MR is ours by the type invariant, and both lists are valid.
        let status = unsafe {
            bindings::ib_map_mr_sg_pi(
                self.raw,
                data,
                data_count,
                no_offset,
                prot,
                prot_count,
                no_offset,
                PAGE_SIZE as u32,
            )
        };
        if status != 0 {
            return to_result(status).and(Err(ENOMEM));
        }
        // SAFETY: The core gives each integrity MR its `sig_attrs`, and the MR is ours.
        let staged = unsafe { &mut *(*self.raw).sig_attrs };
        *staged = bindings::ib_sig_attrs {
            // The provider has just set this.
            meta_length: staged.meta_length,
            ..signature::attrs_to_raw(attrs)
        };
        Ok(())
    }

    /// Advances the consumer's part of the key, and returns the new key.
    pub fn next_key(&mut self) -> u32 {
        // SAFETY: The MR is ours by the type invariant.
        unsafe {
            bindings::shim_ib_update_fast_reg_key(self.raw);
            (*self.raw).rkey
        }
    }

    /// Returns the address that the provider gave the first byte of the last mapping.
    pub fn iova(&self) -> u64 {
        // SAFETY: The MR is ours by the type invariant.
        unsafe { (*self.raw).iova }
    }
}
