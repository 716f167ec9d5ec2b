// SPDX-License-Identifier: GPL-2.0

//! Which network devices have a link. The core knows of one only while it is registered, but its
//! sockets open before that and close after it.

use kernel::{
    prelude::*,
    sync::{aref::ARef, new_mutex, Arc, Mutex},
};
use rdma::net::NetDevice;

/// The network devices that have a [`Claim`].
#[pin_data]
pub(super) struct Claims {
    #[pin]
    netdevs: Mutex<KVec<ARef<NetDevice>>>,
}

impl Claims {
    pub(super) fn new() -> Result<Arc<Self>> {
        let claims = pin_init!(Self { netdevs <- new_mutex!(KVec::new()) });
        Arc::pin_init(claims, GFP_KERNEL)
    }
}

/// The right to open a link's sockets on one network device.
pub(super) struct Claim {
    claims: Arc<Claims>,
    netdev: ARef<NetDevice>,
}

impl Claim {
    /// Fails with `EEXIST` if there is one already.
    pub(super) fn new(claims: &Arc<Claims>, netdev: &NetDevice) -> Result<Self> {
        let mut netdevs = claims.netdevs.lock();
        if netdevs.iter().any(|other| **other == *netdev) {
            return Err(EEXIST);
        }
        netdevs.push(netdev.into(), GFP_KERNEL)?;
        Ok(Self {
            claims: claims.clone(),
            netdev: netdev.into(),
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut netdevs = self.claims.netdevs.lock();
        netdevs.retain(|other| **other != *self.netdev);
        // Without a link the module holds only what it had when loaded, so any leak stands out.
        if netdevs.is_empty() {
            *netdevs = KVec::new();
        }
    }
}
