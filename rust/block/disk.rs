// SPDX-License-Identifier: GPL-2.0

//! A disk with its tag set, and the calls into its driver.

use crate::{
    ffi,
    limits::Config,
    request::{status_of, Request},
};
use core::ptr::{self, NonNull};
use kernel::{
    bindings,
    error::{from_err_ptr, to_result},
    fmt,
    prelude::*,
    str::CString,
    sync::Arc,
    time::msecs_to_jiffies,
    types::{Opaque, ScopeGuard},
};

/// The driver of a [`Disk`](crate::Disk).
pub trait Operations: Send + Sync + 'static {
    /// Takes a request, which it must end sooner or later. It must not sleep.
    fn queue_rq(&self, request: Request);

    /// Called when a request of this queue is overdue, and again after each further timeout.
    ///
    /// It is not given the request, whose pages a device may still be using. It should make the
    /// device give them up, after which the owner ends the request as usual. It may sleep, but
    /// memory reclaim may be waiting for it.
    fn timeout(&self, queue: usize);
}

/// What the queue's `queuedata` points to.
struct Shared {
    tag_set: Opaque<bindings::blk_mq_tag_set>,
    driver: Arc<dyn Operations>,
}

/// # Invariants
///
/// The tag set is allocated.
struct TagSet(Pin<KBox<Shared>>);

impl TagSet {
    const OPERATIONS: &bindings::blk_mq_ops = &bindings::blk_mq_ops {
        queue_rq: Some(queue_rq),
        timeout: Some(timeout),
        ..pin_init::zeroed()
    };

    fn new(config: &Config, driver: Arc<dyn Operations>) -> Result<Self> {
        let tag_set = Opaque::new(bindings::blk_mq_tag_set {
            ops: Self::OPERATIONS,
            nr_hw_queues: config.queues,
            queue_depth: config.depth,
            numa_node: bindings::NUMA_NO_NODE,
            timeout: msecs_to_jiffies(config.timeout.as_millis().try_into()?).try_into()?,
            ..pin_init::zeroed()
        });
        let shared = KBox::pin(Shared { tag_set, driver }, GFP_KERNEL)?;
        // SAFETY: The set is pinned, and is freed before its memory is.
        to_result(unsafe { bindings::blk_mq_alloc_tag_set(shared.tag_set.get()) })?;
        // INVARIANT: That succeeded.
        Ok(Self(shared))
    }
}

impl Drop for TagSet {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. Its disk has been deleted, or was never added.
        unsafe { bindings::blk_mq_free_tag_set(self.0.tag_set.get()) };
    }
}

/// A disk that has been added. Dropping it deletes it.
///
/// # Invariants
///
/// `raw` has been added, and we hold a reference to it. Its queue uses `tag_set`.
pub(crate) struct Added {
    raw: *mut bindings::gendisk,
    tag_set: TagSet,
}

// SAFETY: Any thread may delete a disk, and the driver is `Send` and `Sync`.
unsafe impl Send for Added {}

impl Added {
    pub(crate) fn new(
        name: fmt::Arguments<'_>,
        config: &Config,
        driver: Arc<dyn Operations>,
    ) -> Result<Self> {
        let name = CString::try_from_fmt(name)?;
        let name = name.to_bytes_with_nul();
        if !(2..=bindings::DISK_NAME_LEN as usize).contains(&name.len()) {
            return Err(EINVAL);
        }
        let (mut limits, sectors) = (config.limits()?, config.sectors()?);
        let tag_set = TagSet::new(config, driver)?;
        let (set, shared) = (tag_set.0.tag_set.get(), ptr::from_ref(&*tag_set.0));

        // SAFETY: The set is allocated, and outlives all requests, as does `shared`.
        let raw = unsafe { ffi::rust_blk_alloc_disk(set, &mut limits, shared.cast_mut().cast()) };
        let raw = from_err_ptr(raw)?;
        // SAFETY: We hold its only reference.
        let unadded = ScopeGuard::new(move || unsafe { bindings::put_disk(raw) });
        // SAFETY: Nothing else knows the disk until it is added, and the name fits.
        to_result(unsafe {
            (*raw).fops = &raw const ffi::rust_blk_fops;
            (&mut (*raw).disk_name)[..name.len()].copy_from_slice(name);
            bindings::set_capacity(raw, sectors);
            bindings::device_add_disk(ptr::null_mut(), raw, ptr::null_mut())
        })?;
        unadded.dismiss();
        // INVARIANT: That succeeded.
        Ok(Self { raw, tag_set })
    }
}

impl Drop for Added {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. The deletion waits until each request has ended. A
        // `queue_rq` that has ended its request may still be running, which quiescing waits for.
        unsafe {
            bindings::del_gendisk(self.raw);
            bindings::blk_mq_wait_quiesce_done(self.tag_set.0.tag_set.get());
            bindings::put_disk(self.raw);
        }
    }
}

/// # Safety
///
/// Only for `blk_mq_ops::queue_rq` of a [`TagSet`].
unsafe extern "C" fn queue_rq(
    hctx: *mut bindings::blk_mq_hw_ctx,
    data: *const bindings::blk_mq_queue_data,
) -> bindings::blk_status_t {
    // SAFETY: `Added::new` has set `queuedata`, and the disk's drop waits for this call.
    let shared = unsafe { &*(*(*hctx).queue).queuedata.cast::<Shared>() };
    // SAFETY: We have just been given a request.
    match unsafe { Request::start(NonNull::new_unchecked((*data).rq)) } {
        Ok(request) => {
            shared.driver.queue_rq(request);
            0
        }
        Err(error) => status_of(error),
    }
}

/// # Safety
///
/// Only for `blk_mq_ops::timeout` of a [`TagSet`].
unsafe extern "C" fn timeout(rq: *mut bindings::request) -> bindings::blk_eh_timer_return {
    // SAFETY: The caller keeps the request from being reused, and the queue from being drained.
    let (shared, queue) = unsafe {
        let shared = &*(*(*rq).q).queuedata.cast::<Shared>();
        (shared, (*(*rq).mq_hctx).queue_num)
    };
    shared.driver.timeout(queue as usize);
    bindings::blk_eh_timer_return_BLK_EH_RESET_TIMER
}
