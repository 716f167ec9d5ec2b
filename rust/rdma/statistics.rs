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
