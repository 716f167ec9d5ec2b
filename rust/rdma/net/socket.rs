// SPDX-License-Identifier: GPL-2.0

//! The socket that sent packets belong to.

use crate::{bindings, workqueue::QueueRef};
use kernel::{error::from_err_ptr, prelude::*};

/// A socket that is never bound, and sends nothing itself. It may be dropped in any context.
///
/// `sch_fq` orphans a packet that has no socket as it queues it. Its owner would take it for
/// gone, and go on until the queue overflows.
///
/// # Invariants
///
/// `raw` is an owned reference to a closed UDP socket.
pub struct SendSocket {
    raw: *mut bindings::sock,
    _workqueue: QueueRef,
}

// SAFETY: Any thread may drop the reference.
unsafe impl Send for SendSocket {}
// SAFETY: A shared reference only names it in packets, as any number of threads may.
unsafe impl Sync for SendSocket {}

impl SendSocket {
    /// Creates a socket. The owner of `workqueue` will wait for its packets, whose destructors are
    /// the module's code. May sleep.
    pub fn new(workqueue: QueueRef) -> Result<Self> {
        // SAFETY: No precondition besides a context that may sleep.
        let raw = from_err_ptr(unsafe { bindings::shim_closed_udp_sock() })?;
        // INVARIANT: It returns such a reference.
        Ok(Self {
            raw,
            _workqueue: workqueue,
        })
    }

    pub(super) fn as_raw(&self) -> *mut bindings::sock {
        self.raw
    }
}

impl Drop for SendSocket {
    fn drop(&mut self) {
        // SAFETY: We own this reference. The socket is destroyed by an RCU callback.
        unsafe { bindings::shim_sock_put(self.raw) };
    }
}
