// SPDX-License-Identifier: GPL-2.0

//! A spinning lock that readers share. The `kernel` crate has none.

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    types::{Opaque, ScopeGuard},
};

/// It is taken from softirqs, so bottom halves must be off.
#[pin_data]
pub(super) struct RwLock<T> {
    #[pin]
    lock: Opaque<bindings::rwlock_t>,
    /// In a softirq, the kernel lets readers pass a writer that waits. A stream of packets could
    /// starve it, so readers do not share while this is nonzero.
    urgent_writers: Atomic<u32>,
    value: UnsafeCell<T>,
}

// SAFETY: The lock may be used from any thread.
unsafe impl<T: Send> Send for RwLock<T> {}
// SAFETY: It lends the value to one thread, or shared to several.
unsafe impl<T: Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    pub(super) fn new(value: T) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is valid for writes and pinned.
            lock <- Opaque::ffi_init(|slot| unsafe { bindings::shim_rwlock_init(slot) }),
            urgent_writers: Atomic::new(0),
            value: UnsafeCell::new(value),
        })
    }

    #[inline(always)]
    pub(super) fn read<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        let (lock, is_shared) = (self.lock.get(), self.urgent_writers.load(Relaxed) == 0);
        // SAFETY: The lock is initialised, and is released as it was taken. No writer runs
        // meanwhile.
        unsafe {
            match is_shared {
                true => bindings::shim_read_lock(lock),
                false => bindings::shim_write_lock(lock),
            }
            let _unlock = ScopeGuard::new(|| match is_shared {
                true => bindings::shim_read_unlock(lock),
                false => bindings::shim_write_unlock(lock),
            });
            f(&*self.value.get())
        }
    }

    /// Readers can starve this.
    #[inline(always)]
    pub(super) fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let lock = self.lock.get();
        // SAFETY: The lock is initialised, and is released as it was taken. Nobody else runs
        // meanwhile.
        unsafe {
            bindings::shim_write_lock(lock);
            let _unlock = ScopeGuard::new(|| bindings::shim_write_unlock(lock));
            f(&mut *self.value.get())
        }
    }

    /// Waits only for the readers that have begun.
    pub(super) fn write_urgently<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        self.urgent_writers.add(1, Relaxed);
        let result = self.write(f);
        self.urgent_writers.fetch_sub(1, Relaxed);
        result
    }
}
