// SPDX-License-Identifier: GPL-2.0

//! The counters in `rdma statistic`.

use crate::bindings;
use kernel::prelude::*;

/// The name of a counter.
#[repr(transparent)]
pub struct CounterName(bindings::rdma_stat_desc);

impl CounterName {
    /// Names a counter that is always on.
    pub const fn new(name: &'static CStr) -> Self {
        Self(bindings::rdma_stat_desc {
            name: kernel::str::as_char_ptr_in_const_context(name),
            flags: 0,
            priv_: core::ptr::null(),
        })
    }
}

/// `N` counters, of which each CPU has its own part. Usable in any context.
///
/// # Invariants
///
/// It owns a per-CPU allocation of `N` counters.
pub struct PerCpuCounters<const N: usize>(c_ulong);

impl<const N: usize> PerCpuCounters<N> {
    /// Creates them at zero. May sleep.
    pub fn new() -> Result<Self> {
        const { assert!(N > 0 && N <= 1024) };
        // SAFETY: The allocator takes that size.
        match unsafe { bindings::shim_alloc_percpu_counters(N) } {
            0 => Err(ENOMEM),
            // INVARIANT: It has succeeded.
            counters => Ok(Self(counters)),
        }
    }

    /// Adds to counter `index`, if there is one.
    #[inline]
    pub fn add(&self, index: usize, amount: u64) {
        if index < N {
            // SAFETY: By the type invariant.
            unsafe { bindings::shim_percpu_counter_add(self.0, index, amount) };
        }
    }

    /// Returns the sum of counter `index`, if there is one.
    pub fn read(&self, index: usize) -> Option<u64> {
        // SAFETY: By the type invariant.
        (index < N).then(|| unsafe { bindings::shim_percpu_counter_sum(self.0, index) })
    }
}

impl<const N: usize> Drop for PerCpuCounters<N> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::shim_free_percpu_counters(self.0) };
    }
}
