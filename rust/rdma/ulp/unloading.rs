// SPDX-License-Identifier: GPL-2.0

//! Ends what a module has forgotten, and what would otherwise call it once it has gone.

use crate::{client, queue::lifetime};
use kernel::{error::to_result, prelude::*};
use rdma_bindings as bindings;

/// The watch on modules.
pub(crate) struct Watch(());

impl Watch {
    /// # Safety
    ///
    /// Must be called once, when the lists of clients and of queues have been initialised.
    pub(crate) unsafe fn new() -> Result<Self> {
        // SAFETY: By the safety requirements.
        to_result(unsafe { bindings::shim_watch_modules(Some(on_module_going)) })?;
        Ok(Self(()))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: `new` succeeded.
        unsafe { bindings::shim_unwatch_modules() };
    }
}

/// # Safety
///
/// `module` must be valid.
unsafe extern "C" fn on_module_going(module: *mut bindings::module) {
    // SAFETY: By the safety requirements.
    let is_going = |address| unsafe { bindings::shim_within_module(address, module) };
    // A client's `remove` may still make a queue.
    client::unregister_forgotten(is_going);
    lifetime::stop_forgotten(is_going);
}
