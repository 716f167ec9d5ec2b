// SPDX-License-Identifier: GPL-2.0

//! RDMA devices.

use crate::registry::{Handle, Registry};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use rdma_bindings as bindings;

/// The limits of a device, which stay readable after its removal.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) signatures: bool,
    pub(crate) immediate_data: bool,
    pub(crate) reads_as_responder: u8,
    pub(crate) reads_as_initiator: u8,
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
