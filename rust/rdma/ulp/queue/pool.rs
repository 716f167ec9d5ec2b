// SPDX-License-Identifier: GPL-2.0

//! One buffer, lent out in parts.

use core::{cell::UnsafeCell, slice};
use kernel::{bindings::scatterlist, prelude::*, sync::Arc};
use loan::{Direction, Pages, Payload};
use rdma::compat::{new_spinlock_irq, SpinLockIrq};
use rdma_bindings as bindings;

/// No two parts share a cache line, which DMA needs on some CPUs.
const ALIGNMENT: usize = 128;

#[pin_data]
struct Shared {
    bytes: KVec<UnsafeCell<u8>>,
    part_size: usize,
    /// The offsets of the parts that nobody has. It has room for all.
    #[pin]
    free: SpinLockIrq<KVec<usize>>,
}

// SAFETY: Bytes are only reached through the one `Part` that has them.
unsafe impl Sync for Shared {}

/// Memory for requests that have no pages of their own. It belongs to no device.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

impl Pool {
    /// Allocates zeroed memory for `parts` parts, with one `kmalloc`: at most 4 MiB on x86-64.
    ///
    /// Fails with `EINVAL` if either number is 0.
    pub fn new(parts: usize, part_size: usize) -> Result<Self> {
        let stride = part_size.checked_next_multiple_of(ALIGNMENT);
        let Some((stride, len @ 1..)) = stride.and_then(|n| Some((n, n.checked_mul(parts)?)))
        else {
            return Err(EINVAL);
        };
        let mut bytes = KVec::with_capacity(len, GFP_KERNEL | __GFP_NOWARN)?;
        for _ in 0..len {
            bytes.push_within_capacity(UnsafeCell::new(0))?;
        }
        let mut free = KVec::with_capacity(parts, GFP_KERNEL)?;
        for index in 0..parts {
            free.push_within_capacity(index * stride)?;
        }
        let shared = pin_init!(Shared {
            bytes,
            part_size,
            free <- new_spinlock_irq!(free),
        });
        Arc::pin_init(shared, GFP_KERNEL).map(Self)
    }

    /// Takes a part for that much data and integrity payload, in any context. It holds what its
    /// last user left there.
    ///
    /// Fails with `EAGAIN` if all are taken, and with `EINVAL` if the two do not fit in one.
    pub fn take(&self, data_len: usize, integrity_len: usize) -> Result<Part> {
        if data_len.saturating_add(integrity_len) > self.0.part_size {
            return Err(EINVAL);
        }
        let offset = self.0.free.lock().pop().ok_or(EAGAIN)?;
        // INVARIANT: By that check, and the offset has left the free ones.
        Ok(Part {
            pool: self.0.clone(),
            offset,
            data_len,
            integrity_len,
        })
    }
}

/// A part of a [`Pool`], to which it returns when it is dropped. That may be in any context.
///
/// # Invariants
///
/// The data starts at `offset`, and the integrity payload follows it. Nothing else has those bytes.
pub struct Part {
    pool: Arc<Shared>,
    offset: usize,
    data_len: usize,
    integrity_len: usize,
}

impl Part {
    fn locate(&self, payload: Payload) -> (*mut u8, usize) {
        let (offset, len) = match payload {
            Payload::Data => (self.offset, self.data_len),
            Payload::Integrity => (self.offset + self.data_len, self.integrity_len),
        };
        let start = UnsafeCell::raw_get(self.pool.bytes.as_ptr());
        (start.wrapping_add(offset), len)
    }

    fn bytes(&self, payload: Payload) -> &[u8] {
        let (start, len) = self.locate(payload);
        // SAFETY: By the type invariant.
        unsafe { slice::from_raw_parts(start, len) }
    }

    fn bytes_mut(&mut self, payload: Payload) -> &mut [u8] {
        let (start, len) = self.locate(payload);
        // SAFETY: By the type invariant.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }

    /// Returns the blocks.
    pub fn data(&self) -> &[u8] {
        self.bytes(Payload::Data)
    }

    /// Returns the blocks, to change them.
    pub fn data_mut(&mut self) -> &mut [u8] {
        self.bytes_mut(Payload::Data)
    }

    /// Returns their metadata.
    pub fn integrity(&self) -> &[u8] {
        self.bytes(Payload::Integrity)
    }

    /// Returns their metadata, to change it.
    pub fn integrity_mut(&mut self) -> &mut [u8] {
        self.bytes_mut(Payload::Integrity)
    }
}

// SAFETY: The bytes come from `kmalloc`, are held by `pool`, and are only borrowed through `self`.
unsafe impl Pages for Part {
    type Failed = Self;

    fn allows(&self, _: Direction) -> bool {
        true
    }

    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize> {
        let (start, len @ 1..) = self.locate(payload) else {
            return Ok(0);
        };
        let entry = core::ptr::from_mut(list.first_mut().ok_or(EMSGSIZE)?);
        // SAFETY: The entry is initialised, and the linear map covers the bytes.
        unsafe { bindings::shim_sg_set_buf(entry.cast(), start.cast(), len.try_into()?) };
        Ok(1)
    }

    fn fail(self, _: Error) -> Self {
        self
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // There is room for every part.
        let _ = self.pool.free.lock().push_within_capacity(self.offset);
    }
}
