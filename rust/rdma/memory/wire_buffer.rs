// SPDX-License-Identifier: GPL-2.0

//! Pages that the CPU and any RDMA device both reach.

use super::{
    list::{List, SegmentList},
    segment::Segment,
};
use crate::bindings;
use kernel::{
    error::to_result,
    page::{Page, PAGE_SIZE},
    prelude::*,
};

/// # Invariants
///
/// `device` outlives it, and has mapped each of `pages` at the DMA address of the same entry of
/// `entries`. `segments` are those pages.
pub(crate) struct WireBuffer {
    device: *mut bindings::ib_device,
    pages: KVVec<Page>,
    entries: KVVec<bindings::scatterlist>,
    segments: SegmentList,
}

impl WireBuffer {
    /// Allocates at least `size` bytes. May sleep.
    ///
    /// # Safety
    ///
    /// `device` must stay registered until the result is dropped.
    pub(crate) unsafe fn new(device: *mut bindings::ib_device, size: u32) -> Result<Self> {
        let count = (size as usize).div_ceil(PAGE_SIZE);
        // INVARIANT: There is no page yet, and each is added once it is mapped.
        let mut this = Self {
            device,
            pages: KVVec::with_capacity(count, GFP_KERNEL)?,
            entries: KVVec::with_capacity(count, GFP_KERNEL)?,
            segments: SegmentList::new(count as u32, GFP_KERNEL)?,
        };
        for _ in 0..count {
            let page = Page::alloc_page(GFP_KERNEL | __GFP_ZERO)?;
            let (raw, mut entry) = (page.as_ptr().cast(), pin_init::zeroed());
            // SAFETY: The device, the page and the entry are valid, and the page is in the entry
            // after the first call.
            let address = unsafe {
                to_result(bindings::shim_wire_page_map(device, raw, &mut entry))?;
                bindings::shim_sg_virt(&mut entry)
            };
            this.pages.push_within_capacity(page)?;
            this.entries.push_within_capacity(entry)?;
            let segment = Segment::at(address as usize, PAGE_SIZE).map_err(|_| EINVAL)?;
            this.segments.push(segment, u32::MAX).ok_or(EINVAL)?;
        }
        Ok(this)
    }

    /// Makes its first `len` bytes, at addresses from 0, the next registration of `mr`.
    ///
    /// # Safety
    ///
    /// `mr` must be a plain MR of the device that nothing else maps, and be destroyed before this.
    pub(crate) unsafe fn map_into(&mut self, mr: *mut bindings::ib_mr, len: usize) -> Result {
        let entries = self.entries.get_mut(..len.div_ceil(PAGE_SIZE));
        let entries = entries
            .filter(|entries| !entries.is_empty())
            .ok_or(ENOMEM)?;
        let (first, count) = (entries.as_mut_ptr(), entries.len() as c_int);
        // SAFETY: By the safety requirements and the type invariant.
        to_result(unsafe { bindings::shim_wire_pages_register(mr, first, count, len as u32) })
    }

    /// Gives its first `len` bytes to the CPU during `f`, and then to the device.
    pub(crate) fn with<T>(&mut self, len: usize, f: impl FnOnce(&mut List<'_>) -> T) -> T {
        let count = len.div_ceil(PAGE_SIZE).min(self.entries.len()) as c_int;
        let (device, first) = (self.device, self.entries.as_mut_ptr());
        // SAFETY: By the type invariant. The pages are ours, and only ever copied.
        unsafe {
            bindings::shim_wire_pages_sync(device, first, count, false);
            let result = f(&mut List::new(&self.segments, true));
            bindings::shim_wire_pages_sync(device, first, count, true);
            result
        }
    }
}

impl Drop for WireBuffer {
    fn drop(&mut self) {
        for entry in self.entries.iter_mut() {
            // SAFETY: By the type invariant.
            unsafe { bindings::shim_wire_page_unmap(self.device, entry) };
        }
    }
}
