// SPDX-License-Identifier: GPL-2.0

//! A spinning lock that readers share. The `kernel` crate has none.

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
    types::Opaque,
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

struct Held<'a> {
    lock: &'a Opaque<bindings::rwlock_t>,
    is_shared: bool,
}

impl<'a> Held<'a> {
    /// Takes the lock of an [`RwLock`].
    #[inline(always)]
    fn new(lock: &'a Opaque<bindings::rwlock_t>, is_shared: bool) -> Self {
        // SAFETY: The lock is initialised.
        unsafe {
            match is_shared {
                true => bindings::shim_read_lock(lock.get()),
                false => bindings::shim_write_lock(lock.get()),
            }
        }
        Self { lock, is_shared }
    }
}

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: The lock is released as it was taken.
        unsafe {
            match self.is_shared {
                true => bindings::shim_read_unlock(self.lock.get()),
                false => bindings::shim_write_unlock(self.lock.get()),
            }
        }
    }
}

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
        let _held = Held::new(&self.lock, self.urgent_writers.load(Relaxed) == 0);
        // SAFETY: No writer runs while the lock is held.
        f(unsafe { &*self.value.get() })
    }

    /// Readers can starve this.
    #[inline(always)]
    pub(super) fn write<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        let _held = Held::new(&self.lock, false);
        // SAFETY: Nobody else runs while the lock is held.
        f(unsafe { &mut *self.value.get() })
    }

    /// Waits only for the readers that have begun.
    pub(super) fn write_urgently<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        self.urgent_writers.add(1, Relaxed);
        let result = self.write(f);
        self.urgent_writers.fetch_sub(1, Relaxed);
        result
    }
}
