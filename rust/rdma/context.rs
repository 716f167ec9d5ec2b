// SPDX-License-Identifier: GPL-2.0

//! What the current thread allows to happen while it runs.

use crate::bindings;
use kernel::types::NotThreadSafe;

/// Keeps bottom halves off. Softirqs raised meanwhile run when it is dropped, instead of waiting
/// for `ksoftirqd`.
///
/// It leaves them alone if they are off already, so it must not outlive the scope that it is in.
pub(crate) struct BottomHalvesOff {
    were_on: bool,
    _thread: NotThreadSafe,
}

impl BottomHalvesOff {
    /// Disables bottom halves. Interrupts must be on.
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            // SAFETY: Balanced in `drop`, on the same thread.
            were_on: unsafe { bindings::shim_local_bh_disable_once() },
            _thread: NotThreadSafe,
        }
    }
}

impl Drop for BottomHalvesOff {
    #[inline]
    fn drop(&mut self) {
        if self.were_on {
            // SAFETY: Balances `new`.
            unsafe { bindings::shim_local_bh_enable() };
        }
    }
}

/// Runs `f`, which must not sleep, with bottom halves off. Interrupts must be on.
#[inline]
pub fn without_bottom_halves<T>(f: impl FnOnce() -> T) -> T {
    let _bh = BottomHalvesOff::new();
    f()
}

/// Runs `f` with bottom halves off, unless this is a hard interrupt or the caller has turned either
/// off. The softirqs that it raises run as soon as they may.
#[inline]
pub fn try_without_bottom_halves<T>(f: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: It only reads this CPU's state.
    unsafe { bindings::shim_nothing_is_masked() }.then(|| {
        let _bh = BottomHalvesOff::new();
        f()
    })
}

/// Returns a number that changes with each of this CPU's softirqs for received packets.
#[inline]
pub fn receive_round() -> u32 {
    // SAFETY: It only reads this CPU's state.
    unsafe { bindings::shim_receive_round() }
}

/// Lets other tasks run, between two batches of long-running work. May sleep.
pub fn cond_resched() {
    // SAFETY: No precondition besides a context that may sleep.
    unsafe { bindings::shim_cond_resched() };
}

/// Runs `f` so that its allocations start no I/O, which might wait for the calling work item.
pub fn without_io<T>(f: impl FnOnce() -> T) -> T {
    // SAFETY: It only sets a flag of the current task.
    let saved = unsafe { bindings::shim_memalloc_noio_save() };
    let result = f();
    // SAFETY: This ends the scope that began above.
    unsafe { bindings::shim_memalloc_noio_restore(saved) };
    result
}
