// SPDX-License-Identifier: GPL-2.0

//! The socket that sent packets belong to.

use crate::bindings;
use kernel::{error::from_err_ptr, prelude::*};

/// A socket that is never bound, and sends nothing itself. It may be dropped in any context.
///
/// `sch_fq` orphans a packet that has no socket as it queues it. Its owner would take it for
/// gone, and go on until the queue overflows.
///
/// # Invariants
///
/// The pointer is an owned reference to a closed UDP socket.
pub struct SendSocket(*mut bindings::sock);

// SAFETY: Any thread may drop the reference.
unsafe impl Send for SendSocket {}
// SAFETY: A shared reference only names it in packets, as any number of threads may.
unsafe impl Sync for SendSocket {}

impl SendSocket {
    /// Creates a socket. May sleep.
    pub fn new() -> Result<Self> {
        // SAFETY: No precondition besides a context that may sleep.
        // INVARIANT: It returns such a reference.
        from_err_ptr(unsafe { bindings::shim_closed_udp_sock() }).map(Self)
    }

    pub(super) fn as_raw(&self) -> *mut bindings::sock {
        self.0
    }
}

impl Drop for SendSocket {
    fn drop(&mut self) {
        // SAFETY: We own this reference. The socket is destroyed by an RCU callback.
        unsafe { bindings::shim_sock_put(self.0) };
    }
}
