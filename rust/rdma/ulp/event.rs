// SPDX-License-Identifier: GPL-2.0

//! Counted wake-ups with a timeout, which the `kernel` crate's `Completion` lacks.

use kernel::{
    bindings,
    prelude::*,
    time::{msecs_to_jiffies, Delta, Msecs},
    types::Opaque,
};

/// Rounds a timeout up to milliseconds.
pub(crate) fn millis(timeout: Delta) -> Msecs {
    (timeout.as_nanos().saturating_add(999_999) / 1_000_000).clamp(0, i32::MAX.into()) as Msecs
}

/// A `struct completion`: each signal ends one wait.
#[pin_data]
pub(crate) struct Event {
    #[pin]
    raw: Opaque<bindings::completion>,
}

// SAFETY: A completion is not tied to a thread.
unsafe impl Send for Event {}
// SAFETY: A completion has its own lock.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is valid for writes, and pinned.
            raw <- Opaque::ffi_init(|slot| unsafe { bindings::init_completion(slot) }),
        })
    }

    /// For initialisers that can fail.
    pub(crate) fn try_new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // SAFETY: `slot` is valid for writes, and pinned.
            raw <- Opaque::ffi_init(|slot| unsafe { bindings::init_completion(slot) }),
        })
    }

    /// Ends one wait. Callable in any context.
    pub(crate) fn signal(&self) {
        // SAFETY: The completion is initialised.
        unsafe { bindings::complete(self.raw.get()) };
    }

    /// Ends every wait, now and later.
    pub(crate) fn close(&self) {
        // SAFETY: The completion is initialised.
        unsafe { bindings::complete_all(self.raw.get()) };
    }

    /// Fails with `ETIMEDOUT`, or with `EINTR` if the task is killed.
    pub(crate) fn wait(&self, timeout: Delta) -> Result {
        let jiffies = msecs_to_jiffies(millis(timeout));
        // SAFETY: The completion is initialised.
        match unsafe { bindings::wait_for_completion_killable_timeout(self.raw.get(), jiffies) } {
            0 => Err(ETIMEDOUT),
            1.. => Ok(()),
            _ => Err(EINTR),
        }
    }

    /// Waits out `timeout` even if the task is killed. Returns whether there was a signal.
    pub(crate) fn wait_unkillable(&self, timeout: Delta) -> bool {
        let jiffies = msecs_to_jiffies(millis(timeout));
        // SAFETY: The completion is initialised.
        unsafe { bindings::wait_for_completion_timeout(self.raw.get(), jiffies) != 0 }
    }

    pub(crate) fn wait_forever(&self) {
        // SAFETY: The completion is initialised.
        unsafe { bindings::wait_for_completion(self.raw.get()) };
    }
}
