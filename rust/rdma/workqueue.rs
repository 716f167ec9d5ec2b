// SPDX-License-Identifier: GPL-2.0

//! A workqueue of one's own.

use crate::{bindings, compat, owner::Owner};
use core::ptr::NonNull;
use kernel::{
    prelude::*,
    sync::{Arc, Completion},
    workqueue::{Queue, RawWorkItem},
};

/// Owns an unbound workqueue.
///
/// Dropping it sleeps until every [`QueueRef`] is gone and all work has run. Objects that timers,
/// packets or RCU callbacks keep alive can therefore hold one to delay the module's removal.
pub struct OwnedQueue {
    // Fields drop in order: give up our reference, then wait for the others.
    shared: QueueRef,
    _destroyer: Destroyer,
}

impl OwnedQueue {
    /// Creates one for the work of modules, which keeps running while the system reclaims memory,
    /// or for that of programs. Only a few items of those are active at once, since both kinds
    /// wait for the same threads.
    pub fn new(name: &CStr, owner: Owner) -> Result<Self> {
        let max_active = match owner {
            Owner::Kernel => 0,
            Owner::User => 4 * kernel::cpu::nr_cpu_ids().min(256) as c_int,
        };
        let released = Arc::pin_init(Completion::new(), GFP_KERNEL)?;
        let uninit = kernel::sync::UniqueArc::new_uninit(GFP_KERNEL)?;
        // SAFETY: `name` is a C string, which the call copies.
        let queue = unsafe {
            bindings::shim_alloc_workqueue(name.as_char_ptr(), owner.may_use_reserves(), max_active)
        };
        let queue = RawQueue(NonNull::new(queue).ok_or(ENOMEM)?);
        // INVARIANT: The destroyer waits for `released`, which the shared part completes last.
        let shared = uninit.write(Shared {
            queue,
            released: released.clone(),
        });
        Ok(Self {
            shared: QueueRef(shared.into()),
            _destroyer: Destroyer { queue, released },
        })
    }

    /// Returns a reference that may be dropped in any context, the queue's own work included.
    pub fn share(&self) -> QueueRef {
        self.shared.clone()
    }
}

#[derive(Clone, Copy)]
struct RawQueue(NonNull<bindings::workqueue_struct>);

// SAFETY: The workqueue functions may be called from any thread.
unsafe impl Send for RawQueue {}
// SAFETY: As for `Send`.
unsafe impl Sync for RawQueue {}

/// # Invariants
///
/// `queue` is valid until `released` is completed.
struct Shared {
    queue: RawQueue,
    released: Arc<Completion>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.released.complete_all();
    }
}

struct Destroyer {
    queue: RawQueue,
    released: Arc<Completion>,
}

impl Drop for Destroyer {
    fn drop(&mut self) {
        self.released.wait_for_completion();
        // Whoever dropped the last reference may still be returning through this module's code.
        compat::drain_rcu();
        // SAFETY: The queue is valid, and with no `QueueRef` left nothing can add work to it.
        unsafe { bindings::destroy_workqueue(self.queue.0.as_ptr()) };
    }
}

/// A counted reference to an [`OwnedQueue`].
#[derive(Clone)]
pub struct QueueRef(Arc<Shared>);

impl QueueRef {
    /// As [`Queue::enqueue`]. There is no delayed work, whose timer could outlive the queue.
    pub fn enqueue<W, const ID: u64>(&self, work: W) -> W::EnqueueOutput
    where
        W: RawWorkItem<ID> + Send + 'static,
    {
        // SAFETY: By `Shared`'s invariant the queue is valid while `self` is.
        unsafe { Queue::from_raw(self.0.queue.0.as_ptr().cast()) }.enqueue(work)
    }
}
