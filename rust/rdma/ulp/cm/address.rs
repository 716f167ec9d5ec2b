// SPDX-License-Identifier: GPL-2.0

//! Socket addresses.

use core::net::{Ipv4Addr, SocketAddr, SocketAddrV6};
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

/// Reads an address of rdma_cm's. InfiniBand's own family, which we never bind, reads as `[::]:0`.
pub(crate) fn from_raw(raw: &bindings::__kernel_sockaddr_storage) -> SocketAddr {
    let (mut octets, mut port, mut scope) = ([0; 16], 0, 0);
    // SAFETY: The address has 16 bytes, and the others are references.
    match unsafe { bindings::shim_sockaddr_read(raw, octets.as_mut_ptr(), &mut port, &mut scope) } {
        true => {
            let [a, b, c, d, ..] = octets;
            (Ipv4Addr::new(a, b, c, d), port).into()
        }
        false => SocketAddrV6::new(octets.into(), port, 0, scope).into(),
    }
}
