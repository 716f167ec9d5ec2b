// SPDX-License-Identifier: GPL-2.0

//! Resources that cannot outlive their device.

use crate::{
    device::Device,
    gate::Pass,
    registry::{Resource, Ticket},
};
use core::{ops::Deref, ptr::NonNull};
use kernel::prelude::*;

/// A resource that is destroyed when this is dropped or the device is removed.
///
/// # Invariants
///
/// `ticket` and `resource` come from one adoption by the device's registry. Only the drop uses
/// `ticket`.
pub(crate) struct Managed<T> {
    device: Device,
    ticket: Ticket,
    resource: NonNull<T>,
}

// SAFETY: This shares the resource, and may drop it on another thread.
unsafe impl<T: Send + Sync> Send for Managed<T> {}
// SAFETY: This only gives out shared references.
unsafe impl<T: Send + Sync> Sync for Managed<T> {}

impl<T: Resource> Managed<T> {
    /// Calls `create` while the device is sure to stay, and takes charge of the result.
    pub(crate) fn new(device: &Device, create: impl FnOnce() -> Result<T>) -> Result<Self> {
        let (ticket, resource) = device.registry().adopt(create)?;
        // INVARIANT: Both are from that call.
        Ok(Self {
            device: device.clone(),
            ticket,
            resource,
        })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Borrows the resource, and holds off the device's removal meanwhile.
    pub(crate) fn get(&self) -> Result<Borrowed<'_, T>> {
        let _present = self.device.registry().enter()?;
        let resource = self.resource;
        Ok(Borrowed { resource, _present })
    }
}

impl<T> Drop for Managed<T> {
    fn drop(&mut self) {
        self.device.registry().destroy(&self.ticket);
    }
}

pub(crate) struct Borrowed<'a, T> {
    resource: NonNull<T>,
    _present: Pass<'a>,
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: `get` made this from a `Managed` that it still borrows, and `close` waits for
        // `_present`.
        unsafe { self.resource.as_ref() }
    }
}
