// SPDX-License-Identifier: GPL-2.0

//! What a device offers.

use crate::{bindings, extension, name::Name, signature};
use kernel::{page::PAGE_SIZE, types::Opaque};
use pi::Caps;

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

/// An RDMA device (`struct ib_device`).
#[repr(transparent)]
pub struct Device(Opaque<bindings::ib_device>);

impl Device {
    /// Borrows a C device.
    ///
    /// # Safety
    ///
    /// `raw` must be a registered device for `'a`.
    pub unsafe fn from_raw<'a>(raw: *mut bindings::ib_device) -> &'a Self {
        // SAFETY: By the safety requirements; `Self` is transparent.
        unsafe { &*raw.cast() }
    }

    pub(super) fn as_raw(&self) -> *mut bindings::ib_device {
        self.0.get()
    }

    pub(super) fn name(&self) -> Name {
        // SAFETY: The device is alive, and the call writes at most `size` bytes.
        Name::filled_by(|to, size| unsafe {
            bindings::shim_ib_device_name(self.as_raw(), to, size)
        })
    }

    /// Returns what it advertises.
    pub fn attrs(&self) -> &bindings::ib_device_attr {
        // SAFETY: They are constant while it is registered.
        unsafe { &(*self.as_raw()).attrs }
    }

    fn ops(&self) -> &bindings::ib_device_ops {
        // SAFETY: They are constant while it is registered.
        unsafe { &(*self.as_raw()).ops }
    }

    /// Returns its extension hooks, if it has any.
    pub fn hooks(&self) -> Option<&bindings::ib_ext_ops> {
        // SAFETY: It is registered.
        unsafe { extension::of(self.as_raw()) }
    }

    /// Returns whether it advertises signature MRs.
    pub fn has_signatures(&self) -> bool {
        self.attrs().kernel_cap_flags & u64::from(bindings::IBK_INTEGRITY_HANDOVER) != 0
    }

    /// Returns the longest list that the device takes in an MR of `kind`, if it has that kind.
    pub fn max_descriptors(&self, kind: MrKind) -> Option<u32> {
        let (attrs, ops) = (self.attrs(), self.ops());
        let has_gaps = attrs.kernel_cap_flags & u64::from(bindings::IBK_SG_GAPS_REG) != 0;
        let fast = ops.alloc_mr.is_some() && ops.map_mr_sg.is_some();
        match kind {
            MrKind::Plain => fast.then_some(attrs.max_fast_reg_page_list_len),
            MrKind::Gaps => (fast && has_gaps).then_some(attrs.max_fast_reg_page_list_len),
            MrKind::Signature => (self.has_signatures() && ops.check_mr_status.is_some())
                .then_some(attrs.max_pi_fast_reg_page_list_len),
        }
    }

    /// Returns what its own signature MRs can do, if it has them.
    pub fn signature_caps(&self) -> Option<bindings::ib_sig_caps> {
        let limits = bindings::ib_sig_caps {
            max_reg_descriptors: self.max_descriptors(MrKind::Signature)?,
            max_wire_length: i32::MAX as u32,
            qp_create_flags: bindings::IB_QP_CREATE_INTEGRITY_EN as u32,
            ..pin_init::zeroed()
        };
        let mut caps = signature::caps_to_raw(Caps::T10, limits);
        if let Some(hook) = self.hooks().and_then(|hooks| hooks.query_sig_caps) {
            // SAFETY: The hook is the device's, and `caps` is initialised.
            unsafe { hook(self.as_raw(), &mut caps) };
        }
        Some(caps)
    }

    /// Returns the longest run of whole pages that a plain MR can have, if it can have any.
    pub fn max_plain_length(&self) -> Option<u64> {
        let (attrs, page) = (self.attrs(), PAGE_SIZE as u64);
        let pages = u64::from(self.max_descriptors(MrKind::Plain)?);
        let length = (pages * page).min(attrs.max_mr_size / page * page);
        (length > 0 && attrs.page_size_cap & page != 0).then_some(length)
    }
}
