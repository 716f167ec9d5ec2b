// SPDX-License-Identifier: GPL-2.0

//! Memory that is mapped for a device.

use super::pd::Pd;
use crate::{
    device::Device,
    managed::{Borrowed, Managed},
    registry::{Resource, Stage},
};
use core::{
    mem,
    ops::{Deref, DerefMut},
};
use kernel::{error::to_result, prelude::*, types::Opaque};
use rdma_bindings as bindings;

/// # Invariants
///
/// `list` has one entry, which is mapped for `device` in both directions.
pub(crate) struct Mapping {
    device: Device,
    list: Opaque<bindings::scatterlist>,
}

// SAFETY: A mapping is not tied to a thread.
unsafe impl Send for Mapping {}
// SAFETY: The list is only read while it is mapped.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn list(&self) -> *mut bindings::scatterlist {
        self.list.get()
    }

    pub(crate) fn address(&self) -> u64 {
        // SAFETY: By the type invariant.
        unsafe { bindings::shim_buffer_address(self.list()) }
    }
}

impl Resource for Mapping {
    const STAGE: Stage = Stage::Mapping;
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // Unmapping would free a bounce buffer or an I/O address that the MR still names.
        if self.device.has_stuck_mr() {
            return;
        }
        // SAFETY: By the type invariant. This leaves the bytes alone, which matters because they
        // may be borrowed when the device is removed.
        unsafe { bindings::shim_buffer_unmap(self.device.as_raw(), self.list()) };
    }
}

/// Contiguous bytes that one device can reach. It dereferences to `[u8]`.
///
/// Requests take it by value, so nothing can touch or free it while the device may.
pub struct Buffer {
    // Unmapped before the bytes are freed.
    mapping: Managed<Mapping>,
    bytes: KVec<u8>,
}

impl Buffer {
    /// Allocates `len` zeroed bytes with `kmalloc`, and maps them. Fails with `EINVAL` for none.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let Ok(size @ 1..) = u32::try_from(len) else {
            return Err(EINVAL);
        };
        let mut bytes = KVec::from_elem(0, len, GFP_KERNEL | __GFP_NOWARN)?;
        let mapping = Managed::new(device, || {
            let list = Opaque::zeroed();
            let start = bytes.as_mut_ptr().cast();
            // SAFETY: The device is present, and the bytes come from `kmalloc` and outlive the
            // mapping. A list of one entry may move.
            to_result(unsafe {
                bindings::shim_buffer_map(device.as_raw(), list.get(), start, size)
            })?;
            // INVARIANT: That succeeded.
            let device = device.clone();
            Ok(Mapping { device, list })
        })?;
        let mut buffer = Self { mapping, bytes };
        buffer.reclaim()?;
        Ok(buffer)
    }

    /// Shows the CPU's writes to `device`. Fails with `EXDEV` if the buffer is for another one.
    pub(crate) fn lend(&mut self, device: &Device) -> Result<Borrowed<'_, Mapping>> {
        if self.mapping.device() != device {
            return Err(EXDEV);
        }
        let mapping = self.mapping.get()?;
        // SAFETY: The list is mapped for that device, and the bytes are not borrowed.
        unsafe { bindings::shim_buffer_sync_for_device(device.as_raw(), mapping.list()) };
        Ok(mapping)
    }

    /// Lends the buffer to the device of `pd`, and names its first `len` bytes.
    pub(crate) fn lend_entry(&mut self, pd: &Pd, len: usize) -> Result<bindings::ib_sge> {
        if len > self.len() {
            return Err(EINVAL);
        }
        Ok(bindings::ib_sge {
            addr: self.lend(pd.device())?.address(),
            length: len.try_into()?,
            lkey: pd.0.get()?.local_key(),
        })
    }

    /// Shows the device's writes to the CPU.
    pub(crate) fn reclaim(&mut self) -> Result {
        let mapping = self.mapping.get()?;
        // SAFETY: The list is mapped for that device, and the bytes are not borrowed.
        unsafe { bindings::shim_buffer_sync_for_cpu(mapping.device.as_raw(), mapping.list()) };
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.mapping.device().has_stuck_mr() {
            mem::forget(mem::take(&mut self.bytes));
        }
    }
}
