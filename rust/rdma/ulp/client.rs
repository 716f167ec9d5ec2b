// SPDX-License-Identifier: GPL-2.0

//! The arrival and removal of devices.
//!
//! The core's `add` callback has no context, so all ULPs share one `struct ib_client`. It is
//! registered after rdma_cm's, and is therefore told of a removal first.

use crate::{device::Device, name::NAME};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    sync::{global_lock, Arc},
    types::Opaque,
};
use rdma_bindings as bindings;

global_lock! {
    // Held across callbacks and every change of `DEVICES`.
    // SAFETY: `CoreClient::register` initialises it.
    unsafe(uninit) static CLIENTS: Mutex<KVec<Arc<dyn Client>>> = KVec::new();
}

global_lock! {
    // Never held across a callback, which may look up a device.
    // SAFETY: `CoreClient::register` initialises it.
    unsafe(uninit) static DEVICES: Mutex<KVec<Device>> = KVec::new();
}

/// A ULP that follows devices as they come and go (`struct ib_client`).
///
/// The calls never overlap. They must not make or drop a [`Registration`], or wait for a peer.
pub trait Client: Send + Sync + 'static {
    /// Called for each present device at registration, and for each that arrives later.
    fn add(&self, device: &Device);

    /// Called once for each added device, when it or the registration goes away. The device still
    /// works during the call.
    fn remove(&self, device: &Device);
}

/// Keeps a [`Client`] informed. Like any registration, it must be dropped before its module is
/// unloaded.
#[must_use = "dropping it unregisters the client"]
pub struct Registration(Arc<dyn Client>);

impl Registration {
    /// Registers `client`.
    pub fn new(client: Arc<dyn Client>) -> Result<Self> {
        let mut clients = CLIENTS.lock();
        clients.push(client.clone(), GFP_KERNEL)?;
        devices().for_each(|device| client.add(&device));
        Ok(Self(client))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut clients = CLIENTS.lock();
        if let Some(index) = clients.iter().position(|other| Arc::ptr_eq(other, &self.0)) {
            drop(clients.remove(index));
        }
        devices().for_each(|device| self.0.remove(&device));
    }
}

/// Lists the devices. The caller holds `CLIENTS`, so the list does not change.
fn devices() -> impl Iterator<Item = Device> {
    (0..usize::MAX).map_while(|index| DEVICES.lock().get(index).cloned())
}

pub(crate) fn find_device(raw: *mut bindings::ib_device) -> Option<Device> {
    let devices = DEVICES.lock();
    devices
        .iter()
        .find(|device| device.as_raw() == raw)
        .cloned()
}

/// # Invariants
///
/// The client is registered.
pub(crate) struct CoreClient(Pin<KBox<Opaque<bindings::ib_client>>>);

// SAFETY: Any thread may unregister the client.
unsafe impl Send for CoreClient {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl Sync for CoreClient {}

impl CoreClient {
    /// # Safety
    ///
    /// Must be called once, before anything else in this crate.
    pub(crate) unsafe fn register() -> Result<Self> {
        // SAFETY: By the safety requirements.
        unsafe {
            CLIENTS.init();
            DEVICES.init();
        }
        let client = bindings::ib_client {
            name: NAME.as_char_ptr(),
            add: Some(add),
            remove: Some(remove),
            ..pin_init::zeroed()
        };
        let client = KBox::pin(Opaque::new(client), GFP_KERNEL)?;
        // SAFETY: The client is pinned, and is unregistered before it is freed.
        to_result(unsafe { bindings::ib_register_client(client.get()) })?;
        // INVARIANT: That succeeded.
        Ok(Self(client))
    }
}

impl Drop for CoreClient {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::ib_unregister_client(self.0.get()) };
        // Statics are never dropped.
        *CLIENTS.lock() = KVec::new();
        *DEVICES.lock() = KVec::new();
    }
}

/// # Safety
///
/// Only for `ib_client::add`.
unsafe extern "C" fn add(raw: *mut bindings::ib_device) -> c_int {
    from_result(|| {
        // SAFETY: The device stays until `remove`, which closes the registry. If we fail, nothing
        // has seen the result.
        let device = unsafe { Device::new(raw) }?;
        let clients = CLIENTS.lock();
        DEVICES.lock().push(device.clone(), GFP_KERNEL)?;
        clients.iter().for_each(|client| client.add(&device));
        Ok(0)
    })
}

extern "C" fn remove(raw: *mut bindings::ib_device, _data: *mut c_void) {
    let Some(device) = find_device(raw) else {
        return;
    };
    let clients = CLIENTS.lock();
    clients
        .iter()
        .rev()
        .for_each(|client| client.remove(&device));
    DEVICES.lock().retain(|other| *other != device);
    drop(clients);
    device.registry().close();
}
