// SPDX-License-Identifier: GPL-2.0

//! Waiting for peers to connect.

use super::{backlog::Backlog, id::Id, peer::Peer};
use crate::{device::Device, managed::Managed};
use core::net::SocketAddr;
use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma::errno::EADDRNOTAVAIL;

/// A port that peers can connect to. Dropping it refuses those that are still waiting.
///
/// It keeps 128 waiting peers, and refuses more.
pub struct Listener {
    id: Managed<Id<Backlog>>,
    backlog: Arc<Backlog>,
    address: SocketAddr,
}

impl Listener {
    /// Listens on `address`, in the initial network namespace.
    ///
    /// Fails with `EADDRNOTAVAIL` for an address that names no one device. A wildcard needs a
    /// [`WildcardListener`](crate::WildcardListener).
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let id = Backlog::bind(address)?;
        let backlog = id.context().clone();
        // SAFETY: A listener resolves nothing.
        let (device, (address, _)) = unsafe { (id.device().ok_or(EADDRNOTAVAIL)?, id.addresses()) };
        backlog.admit(&device)?;
        let id = Managed::new(&device, || Backlog::listen(&id).map(|()| id))?;
        Ok(Self {
            id,
            backlog,
            address,
        })
    }

    /// Returns its address, with the port that was chosen if that was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the device that has the address.
    pub fn device(&self) -> &Device {
        self.id.device()
    }

    /// Waits for the next peer that asks to connect. Fails with `ETIMEDOUT` if none does.
    pub fn next(&self, timeout: Delta) -> Result<Peer> {
        self.backlog.next(timeout)
    }
}
