// SPDX-License-Identifier: GPL-2.0

//! Socket addresses.

use core::net::SocketAddr;
use rdma_bindings as bindings;

/// An address as rdma_cm takes it.
pub(crate) struct Address(bindings::__kernel_sockaddr_storage);

impl Address {
    pub(crate) fn new(address: SocketAddr) -> Self {
        let mut raw = pin_init::zeroed();
        match address {
            // SAFETY: `raw` is valid for writes.
            SocketAddr::V4(v4) => unsafe {
                bindings::shim_sockaddr_v4(&mut raw, v4.ip().to_bits(), v4.port())
            },
            // SAFETY: `raw` is valid for writes, and the address has 16 bytes.
            SocketAddr::V6(v6) => unsafe {
                let octets = v6.ip().octets();
                bindings::shim_sockaddr_v6(&mut raw, octets.as_ptr(), v6.port(), v6.scope_id())
            },
        }
        Self(raw)
    }

    pub(crate) fn as_raw(&mut self) -> *mut bindings::sockaddr {
        core::ptr::from_mut(&mut self.0).cast()
    }
}
