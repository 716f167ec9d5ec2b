// SPDX-License-Identifier: GPL-2.0

//! Waiting for peers on all devices.

use super::{backlog::Backlog, id::Id, peer::Peer};
use crate::client::Registration;
use core::net::SocketAddr;
use kernel::{
    prelude::*,
    sync::{global_lock, Arc},
    time::Delta,
};

global_lock! {
    // These belong to no device, so this is where the forgotten ones are found.
    // SAFETY: `Wildcards::new` initialises it.
    unsafe(uninit) static LISTENING: Mutex<KVec<Id<Backlog>>> = KVec::new();
}

/// Destroys the listeners that are left when it is dropped.
pub(crate) struct Wildcards(());

impl Wildcards {
    /// # Safety
    ///
    /// Must be called once, before any listener is made.
    pub(crate) unsafe fn new() -> Self {
        // SAFETY: By the safety requirements.
        unsafe { LISTENING.init() };
        Self(())
    }
}

impl Drop for Wildcards {
    fn drop(&mut self) {
        *LISTENING.lock() = KVec::new();
    }
}

/// Like a [`Listener`](crate::Listener), for all devices that there are or will be.
///
/// It holds a [`Registration`], so no [`Client`](crate::Client)'s call may make or drop one.
pub struct WildcardListener {
    backlog: Arc<Backlog>,
    address: SocketAddr,
    _devices: Registration,
}

impl WildcardListener {
    /// Listens on a port of `0.0.0.0` or `[::]`, in the initial network namespace.
    ///
    /// Fails with `EINVAL` for any other address, and with `EADDRNOTAVAIL` if the port is taken.
    pub fn bind(address: SocketAddr) -> Result<Self> {
        if !address.ip().is_unspecified() {
            return Err(EINVAL);
        }
        let id = Backlog::bind(address)?;
        let listener = Self {
            backlog: id.context().clone(),
            // SAFETY: A listener resolves nothing.
            address: unsafe { id.addresses() }.0,
            _devices: Registration::new(id.context().clone())?,
        };
        Backlog::listen(&id)?;
        LISTENING.lock().push(id, GFP_KERNEL)?;
        Ok(listener)
    }

    /// Returns its address, with the port that was chosen if that was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits for the next peer that asks to connect. Fails with `ETIMEDOUT` if none does.
    pub fn next(&self, timeout: Delta) -> Result<Peer> {
        self.backlog.next(timeout)
    }
}

impl Drop for WildcardListener {
    fn drop(&mut self) {
        (LISTENING.lock()).retain(|id| !Arc::ptr_eq(id.context(), &self.backlog));
    }
}
