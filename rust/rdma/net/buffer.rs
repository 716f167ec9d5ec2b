// SPDX-License-Identifier: GPL-2.0

//! The memory that packets are built in, one behind another.

use crate::{bindings, owner::Owner};
use core::ptr::NonNull;
use kernel::{page::PAGE_SIZE, prelude::*};

/// The largest block that the page allocator does not think costly.
pub(super) const USUAL_SIZE: usize = 32 << 10;
/// What remains when memory is fragmented. A full RoCE packet is just over 4 KiB.
const SMALL_SIZE: usize = 8 << 10;

/// # Invariants
///
/// It is an owned reference to a block of pages whose bytes are initialised.
pub(super) struct Pages(NonNull<bindings::page>);

// SAFETY: Any thread may use and drop the reference.
unsafe impl Send for Pages {}

impl Pages {
    #[inline]
    pub(super) fn as_raw(&self) -> *mut bindings::page {
        self.0.as_ptr()
    }
}

impl Drop for Pages {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: We own this reference.
        unsafe { bindings::shim_put_page(self.as_raw()) };
    }
}

/// Bytes that their [`Buffer`] no longer writes.
///
/// # Invariants
///
/// The range is within `pages`, and below the `used` of their buffer.
pub(super) struct Part {
    pub(super) pages: Pages,
    pub(super) offset: u32,
    pub(super) len: u32,
}

/// Pages that are filled from the front. They may hold the bytes of earlier packets, so their user
/// must overwrite all that it sends.
///
/// # Invariants
///
/// `pages` are the `size` bytes at `start`. Other references to them reach only the first `used`,
/// which are no more than `size`.
pub struct Buffer {
    pages: Pages,
    start: *mut u8,
    size: u32,
    used: u32,
}

// SAFETY: The pointer is only the address of the pages.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Allocates one. Does not sleep.
    pub(super) fn new(owner: Owner) -> Result<Self> {
        let allocate = |size: usize, essential| {
            let size = size.max(PAGE_SIZE);
            let order = (size / PAGE_SIZE).ilog2();
            // SAFETY: It has no precondition.
            let page = unsafe { bindings::shim_alloc_packet_pages(order, essential) };
            // INVARIANT: The pages are new, and have been cleared.
            Some(Self {
                pages: Pages(NonNull::new(page)?),
                // SAFETY: The page is alive.
                start: unsafe { bindings::shim_page_address(page) },
                size: size as u32,
                used: 0,
            })
        };
        allocate(USUAL_SIZE, false)
            .or_else(|| allocate(SMALL_SIZE, owner.may_use_reserves()))
            .ok_or(ENOMEM)
    }

    /// Memory from the emergency reserves must go back there.
    #[inline]
    pub(super) fn is_worth_keeping(&self) -> bool {
        // SAFETY: The page is alive.
        let is_reserve = unsafe { bindings::shim_page_is_pfmemalloc(self.pages.as_raw()) };
        self.size as usize >= USUAL_SIZE && !is_reserve
    }

    /// Starts again at the front, if all its packets have gone.
    #[inline]
    pub(super) fn rewind(&mut self) {
        // SAFETY: The page is alive.
        if unsafe { bindings::shim_page_has_one_owner(self.pages.as_raw()) } {
            // INVARIANT: There is no other reference.
            self.used = 0;
        }
    }

    /// Returns how many bytes are unused.
    #[inline]
    pub fn room(&self) -> usize {
        (self.size - self.used) as usize
    }

    /// Returns the first `len` unused bytes.
    #[inline]
    pub fn unused(&mut self, len: usize) -> Option<&mut [u8]> {
        (len <= self.room()).then(|| {
            // SAFETY: By the type invariant the bytes are initialised, and ours alone.
            unsafe { core::slice::from_raw_parts_mut(self.start.add(self.used as usize), len) }
        })
    }

    /// Returns an empty part at the first unused byte.
    #[inline]
    pub(super) fn start_part(&self) -> Part {
        // SAFETY: The page is alive.
        unsafe { bindings::shim_get_page(self.pages.as_raw()) };
        // INVARIANT: That reference is the part's.
        Part {
            pages: Pages(self.pages.0),
            offset: self.used,
            len: 0,
        }
    }

    /// Adds the first `len` unused bytes to `part`, if that ends where they start.
    #[inline]
    pub(super) fn extend(&mut self, part: &mut Part, len: usize) -> Option<()> {
        let is_adjacent = part.pages.0 == self.pages.0 && part.offset + part.len == self.used;
        // INVARIANT: Both move by as much, within the pages.
        (is_adjacent && len <= self.room()).then(|| {
            part.len += len as u32;
            self.used += len as u32;
        })
    }
}
