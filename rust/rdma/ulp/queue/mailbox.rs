// SPDX-License-Identifier: GPL-2.0

//! The buffer of a slot's messages.

use crate::{
    device::Device,
    objects::{buffer::Buffer, pd::Pd},
};
use kernel::prelude::*;
use rdma_bindings as bindings;

/// A buffer that is used without entering its device's registry, which all CPUs share.
pub(super) struct Mailbox {
    buffer: Buffer,
    list: *mut bindings::scatterlist,
    sge: bindings::ib_sge,
}

impl Mailbox {
    pub(super) fn new(pd: &Pd, size: u32) -> Result<Self> {
        let mut buffer = Buffer::new(pd.device(), size.max(1) as usize)?;
        let list = buffer.lend(pd.device())?.list();
        let sge = buffer.lend_entry(pd, size as usize)?;
        Ok(Self { buffer, list, sge })
    }

    /// Names its first `len` bytes, if it has that many.
    pub(super) fn entry(&self, len: u32) -> Option<bindings::ib_sge> {
        (len <= self.sge.length).then_some(bindings::ib_sge {
            length: len,
            ..self.sge
        })
    }

    /// Names all its bytes.
    pub(super) fn whole(&self) -> bindings::ib_sge {
        self.sge
    }

    /// Lends the CPU its first `len` bytes, and then gives them back to the device.
    ///
    /// # Safety
    ///
    /// `device` must be its own, be present, and not be using it.
    pub(super) unsafe fn open(&mut self, device: &Device, len: usize, f: impl FnOnce(&mut [u8])) {
        // SAFETY: By the safety requirements. The mapping lasts as long as the device and the
        // buffer.
        unsafe { bindings::shim_buffer_sync_for_cpu(device.as_raw(), self.list) };
        f(self.buffer.get_mut(..len).unwrap_or_default());
        // SAFETY: As above.
        unsafe { bindings::shim_buffer_sync_for_device(device.as_raw(), self.list) };
    }
}
