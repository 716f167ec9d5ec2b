// SPDX-License-Identifier: GPL-2.0

//! Counters of the peers' accesses to MRs.

mod slot;

use crate::{
    device::Device,
    managed::Managed,
    objects::{
        cq::{Cq, Share},
        mr::{Access, SignatureMr},
    },
    registry::{Handle, Resource, Stage},
};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
    time::Delta,
};
use rdma::{
    errno::{ECANCELED, ECONNRESET},
    extension::Counts,
};
use rdma_bindings as bindings;
use slot::Slot;

/// # Invariants
///
/// The counter is allocated, and is dropped before its CQ.
struct RawCounter {
    counter: Handle<bindings::ib_mr_counter>,
    /// The last threshold. All earlier ones have left the CQ.
    last: Pin<KBox<Mutex<Option<Arc<Slot>>>>>,
}

impl Resource for RawCounter {
    const STAGE: Stage = Stage::MrCounter;
}

impl Drop for RawCounter {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_destroy_mr_counter(self.counter.0) };
        if let Some(slot) = &*self.last.lock() {
            slot.wait_forever();
        }
    }
}

/// Counts the peers' READs or WRITEs of some MRs, and so tells when they are done with them.
///
/// An access is counted once, when it no longer needs its MR. After that the owner may
/// [`check`](crate::Registered::check) the registration and reuse the buffers. While the
/// connection lasts, the peer gets the original data even if responses were lost.
/// `include/rdma/ib_mr_counter.h` has the details.
///
/// ```ignore
/// let counter = MrCounter::new(&cq, Access::RemoteRead)?;
/// counter.bind(&mr)?;
/// let registered = connection.register(mr, &attrs, data.into(), Access::RemoteRead)?;
/// let bytes = registered.remote().len.into();
/// let threshold = counter.arm(Counts { bytes, errors: 1, ..Counts::default() })?;
/// // Send registered.remote() to the peer.
/// threshold.wait(TIMEOUT)?;
/// let (mr, verdict) = registered.check(TIMEOUT)?;
/// ```
pub struct MrCounter {
    // Destroyed before the CQ.
    raw: Managed<RawCounter>,
    _cq: Share,
}

impl MrCounter {
    /// Creates a counter of the accesses that `counted` allows. It takes 1 of the depth of `cq`,
    /// which may be any CQ of the device.
    ///
    /// Fails with `EOPNOTSUPP` if the device has no counters, with `EINVAL` for [`Access::Local`],
    /// and with `ENOSPC` if the CQ has no depth left.
    pub fn new(cq: &Cq, counted: Access) -> Result<Self> {
        let (reads, writes) = (bindings::IB_MR_COUNT_READS, bindings::IB_MR_COUNT_WRITES);
        let flags = match counted {
            Access::Local => 0,
            Access::RemoteRead => reads,
            Access::RemoteWrite => writes,
            Access::RemoteReadWrite => reads | writes,
        };
        let (device, share) = (cq.raw().device(), cq.reserve(1)?);
        let raw = Managed::new(device, || {
            let last = KBox::pin_init(new_mutex!(None), GFP_KERNEL)?;
            let cq = cq.raw().get()?.as_raw();
            let attr = bindings::ib_mr_counter_init_attr { cq, flags };
            // SAFETY: The device is present, and the CQ outlives the counter.
            let counter = unsafe { bindings::ib_create_mr_counter(device.as_raw(), &attr) };
            // INVARIANT: By the order of our fields and of the stages.
            let counter = Handle(from_err_ptr(counter)?);
            Ok(RawCounter { counter, last })
        })?;
        Ok(Self { raw, _cq: share })
    }

    /// Counts `mr` from now on, through all its registrations, until either is dropped.
    ///
    /// Fails with `EBUSY` if it has a counter, and with `EXDEV` if it is of another device.
    pub fn bind(&self, mr: &SignatureMr) -> Result {
        self.call_with(mr, bindings::ib_bind_mr_counter)
    }

    /// Stops counting `mr`. Fails with `EINVAL` if it is not bound to this counter.
    pub fn unbind(&self, mr: &SignatureMr) -> Result {
        self.call_with(mr, bindings::ib_unbind_mr_counter)
    }

    fn call_with(
        &self,
        mr: &SignatureMr,
        verb: unsafe extern "C" fn(*mut bindings::ib_mr_counter, *mut bindings::ib_mr) -> c_int,
    ) -> Result {
        if mr.raw().device() != self.raw.device() {
            return Err(EXDEV);
        }
        let (raw, mr) = (self.raw.get()?, mr.raw().get()?);
        // SAFETY: Both are borrowed, which is all that either verb needs.
        to_result(unsafe { verb(raw.counter.0, mr.as_raw()) })
    }

    /// Returns the totals since the counter was created. This call does not sleep.
    pub fn read(&self) -> Result<Counts> {
        let (raw, mut counts) = (self.raw.get()?, Counts::default().to_raw());
        // SAFETY: The counter is borrowed.
        unsafe { bindings::ib_read_mr_counter(raw.counter.0, &mut counts) };
        Ok(Counts::from_raw(&counts))
    }

    /// Sets a threshold, which is reached when both its `operations` and its `bytes` are. If its
    /// `errors` is not 0, that many errors make it fail.
    ///
    /// Fails with `EBUSY` until the last threshold has ended, even if that has been dropped.
    pub fn arm(&self, threshold: Counts) -> Result<Threshold> {
        let raw = self.raw.get()?;
        let mut last = raw.last.lock();
        if (*last)
            .as_ref()
            .is_some_and(|last| last.wait(Delta::ZERO).is_err())
        {
            return Err(EBUSY);
        }
        let slot = Slot::new()?;
        Slot::post(&slot, |cqe| {
            // SAFETY: The counter is borrowed, and `cqe` is valid until its completion, for which
            // our share of the CQ has room.
            to_result(unsafe {
                bindings::ib_arm_mr_counter(raw.counter.0, &threshold.to_raw(), cqe)
            })
        })?;
        *last = Some(slot.clone());
        let device = self.raw.device().clone();
        Ok(Threshold { slot, device })
    }
}

/// A threshold of an [`MrCounter`].
#[must_use = "only `wait` tells that it was reached"]
pub struct Threshold {
    slot: Arc<Slot>,
    device: Device,
}

impl Threshold {
    /// Waits until it is reached. No failure ends a connection:
    ///
    /// - `ETIMEDOUT`, `EINTR`: time ran out, or the task was killed. It is still set.
    /// - `EACCES`: its `errors` was reached first.
    /// - `ECANCELED`, `ENODEV`: the counter or the device has gone.
    pub fn wait(&self, timeout: Delta) -> Result {
        self.slot.wait(timeout)?;
        match self.slot.check(&self.device) {
            // It was flushed.
            Err(ECONNRESET) => Err(ECANCELED),
            result => result.map(drop),
        }
    }
}
