// SPDX-License-Identifier: GPL-2.0

//! The scatterlist of a request's pages.

use crate::device::Device;
use kernel::{bindings::scatterlist, prelude::*};
use rdma_bindings as bindings;

/// # Invariants
///
/// `entries` is as `sg_init_table` leaves it, but for the pages and addresses. If `mapped` is
/// some, that many entries are mapped in that direction.
pub(super) struct List {
    entries: KVVec<scatterlist>,
    mapped: Option<(c_int, bindings::dma_data_direction)>,
}

impl List {
    pub(super) fn new(capacity: u32) -> Result<Self> {
        let mut entries = KVVec::from_elem(scatterlist::default(), capacity as usize, GFP_KERNEL)?;
        if capacity != 0 {
            // SAFETY: There are that many entries.
            unsafe { kernel::bindings::sg_init_table(entries.as_mut_ptr(), capacity) };
        }
        let mapped = None;
        Ok(Self { entries, mapped })
    }

    pub(super) fn as_raw(&mut self) -> *mut bindings::scatterlist {
        self.entries.as_mut_ptr().cast()
    }

    /// Calls `fill`, and maps the result if there is a `direction`. Returns the count for an MR.
    ///
    /// # Safety
    ///
    /// The list must not be mapped, and `device` must be present. `fill` must keep the promises of
    /// [`loan::Pages::fill`], for an owner that stays until [`Self::unmap`].
    pub(super) unsafe fn map(
        &mut self,
        device: &Device,
        direction: Option<bindings::dma_data_direction>,
        fill: impl FnOnce(&mut [scatterlist]) -> Result<usize>,
    ) -> Result<c_int> {
        let filled = fill(&mut self.entries)?;
        if filled == 0 {
            return Ok(0);
        }
        if filled < self.entries.len() {
            // SAFETY: That entry exists.
            // INVARIANT: No other can have been marked.
            unsafe { bindings::shim_sg_unmark_end(self.as_raw().add(filled - 1)) };
        }
        let filled = c_int::try_from(filled)?;
        let Some(direction) = direction else {
            return Ok(filled);
        };
        // SAFETY: By the safety requirements.
        match unsafe { bindings::shim_list_map(device.as_raw(), self.as_raw(), filled, direction) }
        {
            ..=0 => Err(ENOMEM),
            count => {
                self.mapped = Some((filled, direction));
                Ok(count)
            }
        }
    }

    /// # Safety
    ///
    /// `device` must be present, be the one that mapped it, and no longer use the pages.
    pub(super) unsafe fn unmap(&mut self, device: &Device) {
        if let Some((count, direction)) = self.mapped.take() {
            // SAFETY: By the safety requirements and the type invariant.
            unsafe { bindings::shim_list_unmap(device.as_raw(), self.as_raw(), count, direction) };
            // An IOMMU leaves a flag in a list that it has bounced, and would heed it next time.
            let used = self.entries.iter_mut().take(count as usize);
            used.for_each(|entry| {
                *entry = scatterlist {
                    page_link: entry.page_link,
                    ..Default::default()
                }
            });
        }
    }
}
