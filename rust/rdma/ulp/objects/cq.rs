// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::{
    device::Device,
    managed::Managed,
    name::NAME,
    registry::{Handle, Resource, Stage},
    sizing::COMPLETIONS_PER_DEPTH,
};
use core::{ops::RangeInclusive, ptr::null_mut};
use kernel::{error::from_err_ptr, prelude::*, sync::Arc};
use rdma::budget::Budget;
use rdma_bindings as bindings;

/// # Invariants
///
/// The CQ is allocated, and is dropped after its QPs.
pub(crate) struct RawCq(Handle<bindings::ib_cq>);

impl RawCq {
    pub(crate) fn as_raw(&self) -> *mut bindings::ib_cq {
        self.0 .0
    }
}

impl Resource for RawCq {
    const STAGE: Stage = Stage::Cq;
}

impl Drop for RawCq {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_free_cq(self.as_raw()) };
    }
}

struct Inner {
    raw: Managed<RawCq>,
    unused_depth: Budget,
}

/// A completion queue, which the core polls in softirq context.
#[derive(Clone)]
pub struct Cq(Arc<Inner>);

impl Cq {
    /// Allocates a CQ for QPs and SRQs whose depths add up to at most `depth`. An MR counter takes
    /// 1 of that.
    ///
    /// Fails with `EINVAL` if that is 0 or too much for the device.
    pub fn new(device: &Device, depth: u32) -> Result<Self> {
        let entries = depth.checked_mul(COMPLETIONS_PER_DEPTH).ok_or(EINVAL)?;
        Self::allocate(device, entries, None, depth)
    }

    /// Allocates a CQ that is not shared out.
    pub(crate) fn for_queue(device: &Device, entries: u32, vector: u32) -> Result<Self> {
        let vector = vector.checked_rem(device.completion_vectors()).unwrap_or(0);
        Self::allocate(device, entries, Some(vector.try_into()?), 0)
    }

    fn allocate(device: &Device, entries: u32, vector: Option<c_int>, depth: u32) -> Result<Self> {
        let Ok(entries @ 1..) = c_int::try_from(entries) else {
            return Err(EINVAL);
        };
        let raw = Managed::new(device, || {
            let (device, none) = (device.as_raw(), null_mut());
            let (context, name) = (bindings::IB_POLL_SOFTIRQ, NAME.as_char_ptr());
            // SAFETY: The device is present, and the name is static.
            let cq = unsafe {
                match vector {
                    Some(at) => bindings::__ib_alloc_cq(device, none, entries, at, context, name),
                    None => bindings::__ib_alloc_cq_any(device, none, entries, context, name),
                }
            };
            // INVARIANT: Its users hold a `Cq`, and have an earlier stage.
            Ok(RawCq(Handle(from_err_ptr(cq)?)))
        })?;
        let unused_depth = Budget::new(depth);
        Ok(Self(Arc::new(Inner { raw, unused_depth }, GFP_KERNEL)?))
    }

    pub(crate) fn raw(&self) -> &Managed<RawCq> {
        &self.0.raw
    }

    pub(crate) fn reserve(&self, depth: u32) -> Result<Share> {
        self.reserve_most(depth..=depth)
    }

    /// Reserves the largest of `depths` that is left.
    pub(crate) fn reserve_most(&self, depths: RangeInclusive<u32>) -> Result<Share> {
        let depth = self.0.unused_depth.take_most(depths).ok_or(ENOSPC)?;
        let cq = self.clone();
        Ok(Share { cq, depth })
    }
}

/// The part of a CQ that one QP, SRQ or MR counter has.
pub(crate) struct Share {
    pub(crate) cq: Cq,
    depth: u32,
}

impl Share {
    pub(crate) fn depth(&self) -> u32 {
        self.depth
    }

    /// Gives back whatever is above `depth`.
    pub(crate) fn limit(&mut self, depth: u32) {
        let excess = self.depth.saturating_sub(depth);
        self.cq.0.unused_depth.give_back(excess);
        self.depth -= excess;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.limit(0);
    }
}
