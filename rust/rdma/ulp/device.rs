// SPDX-License-Identifier: GPL-2.0

//! RDMA devices.

use crate::registry::{Handle, Registry};
use core::ops::Deref;
use kernel::{
    error::to_result,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use pi::Caps;
use rdma::compat::limit;
use rdma_bindings as bindings;

/// What makes and checks the tuples of a signature MR.
///
/// The software path works on any device and has every format. Each of its MRs keeps a buffer of
/// the wire's bytes, which the CPU fills at the post or empties at the check. So a registration's
/// bytes go only one way, and there is no pipelining. `include/rdma/ib_sig.h` has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SignaturePath {
    /// The device.
    Device,
    /// The device if it has signatures, and otherwise the software path.
    Fallback,
    /// The software path, as for a format that the device lacks.
    Software,
}

impl SignaturePath {
    pub(crate) fn mr_flags(self) -> u32 {
        bindings::IB_MR_SIGNATURE_EN
            | match self {
                Self::Device => 0,
                Self::Fallback => bindings::IB_MR_SIGNATURE_FALLBACK,
                Self::Software => bindings::IB_MR_SIGNATURE_SOFTWARE,
            }
    }
}

/// What a device's signature MRs can do. It dereferences to their formats and features.
#[derive(Clone, Copy, Debug)]
pub struct SignatureCaps {
    caps: Caps,
    /// The limit of [`Config::segments`](crate::Config::segments) and of its integrity segments.
    pub max_reg_descriptors: u32,
    /// The longest registration, in bytes on the wire.
    pub max_wire_length: u32,
}

impl Deref for SignatureCaps {
    type Target = Caps;

    fn deref(&self) -> &Caps {
        &self.caps
    }
}

/// The limits of a device, which stay readable after its removal.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) signatures: bool,
    pub(crate) immediate_data: bool,
    pub(crate) reads_as_responder: u8,
    pub(crate) reads_as_initiator: u8,
    pub(crate) plain_pages: u32,
    pub(crate) vectors: u32,
}

#[pin_data]
struct Inner {
    raw: Handle<bindings::ib_device>,
    limits: Limits,
    has_stuck_mr: Atomic<bool>,
    #[pin]
    registry: Registry,
}

/// An RDMA device. Holding one does not delay its removal.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

impl Device {
    /// # Safety
    ///
    /// `raw` must stay registered until the result's registry has been closed.
    pub(crate) unsafe fn new(raw: *mut bindings::ib_device) -> Result<Self> {
        // SAFETY: The device is registered, and its attributes are constant meanwhile.
        let attrs = unsafe { &(*raw).attrs };
        let limits = Limits {
            signatures: attrs.kernel_cap_flags & u64::from(bindings::IBK_INTEGRITY_HANDOVER) != 0,
            // SAFETY: The device is registered.
            immediate_data: unsafe { bindings::shim_all_ports_have_imm_data(raw) },
            reads_as_responder: attrs.max_qp_rd_atom.try_into().unwrap_or(u8::MAX),
            reads_as_initiator: attrs.max_qp_init_rd_atom.try_into().unwrap_or(u8::MAX),
            plain_pages: attrs.max_fast_reg_page_list_len,
            // SAFETY: As for the attributes.
            vectors: limit(unsafe { (*raw).num_comp_vectors }),
        };
        let inner = try_pin_init!(Inner {
            raw: Handle(raw),
            limits,
            has_stuck_mr: Atomic::new(false),
            registry <- Registry::new(),
        });
        Arc::pin_init(inner, GFP_KERNEL).map(Self)
    }

    /// Returns whether the device has signature MRs.
    pub fn has_signatures(&self) -> bool {
        self.0.limits.signatures
    }

    /// Returns whether immediate data works on all its ports, with any peer (`rdma_cap_imm_data`).
    pub fn has_immediate_data(&self) -> bool {
        self.0.limits.immediate_data
    }

    /// Returns the most pages in a plain MR.
    pub fn max_plain_pages(&self) -> u32 {
        self.0.limits.plain_pages
    }

    /// Returns how many completion vectors it has.
    pub fn completion_vectors(&self) -> u32 {
        self.0.limits.vectors
    }

    /// Returns the formats, block sizes and features of its signature MRs on that path
    /// (`ib_query_sig_caps`). Fails with `EOPNOTSUPP` if there are none. This call does not sleep.
    pub fn signature_caps(&self, path: SignaturePath) -> Result<SignatureCaps> {
        let raw = self.raw_caps(path)?;
        Ok(SignatureCaps {
            caps: rdma::signature::caps_from_raw(&raw),
            max_reg_descriptors: raw.max_reg_descriptors,
            max_wire_length: raw.max_wire_length,
        })
    }

    pub(crate) fn raw_caps(&self, path: SignaturePath) -> Result<bindings::ib_sig_caps> {
        let (_present, mut caps) = (self.registry().enter()?, pin_init::zeroed());
        // SAFETY: The device is present.
        to_result(unsafe {
            bindings::ib_query_sig_caps(self.as_raw(), path.mr_flags(), &mut caps)
        })?;
        Ok(caps)
    }

    pub(crate) fn takes_software_path(&self, path: SignaturePath) -> bool {
        path == SignaturePath::Software
            || (path == SignaturePath::Fallback && !self.has_signatures())
    }

    /// Returns a pointer that is valid while the registry is entered or has resources.
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_device {
        self.0.raw.0
    }

    pub(crate) fn limits(&self) -> Limits {
        self.0.limits
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// Records that the device failed to destroy an MR, and so may still reach its buffers.
    pub(crate) fn report_stuck_mr(&self) {
        self.0.has_stuck_mr.store(true, Relaxed);
    }

    pub(crate) fn has_stuck_mr(&self) -> bool {
        self.0.has_stuck_mr.load(Relaxed)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}
