// SPDX-License-Identifier: GPL-2.0

//! The arrival and removal of devices.
//!
//! The core's `add` callback has no context, so all ULPs share one `struct ib_client`. It is
//! registered after rdma_cm's, and is therefore told of a removal first.

use crate::{device::Device, name::NAME};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    sync::{global_lock, Arc, Completion},
    types::Opaque,
};
use rdma::errno::EOPNOTSUPP;
use rdma_bindings as bindings;

global_lock! {
    // With the last ID. Held across callbacks and every change of `DEVICES`.
    // SAFETY: `CoreClient::register` initialises it.
    unsafe(uninit) static CLIENTS: Mutex<(u64, KVec<Entry>)> = (0, KVec::new());
}

global_lock! {
    // Never held across a callback, which may look up a device.
    // SAFETY: `CoreClient::register` initialises it.
    unsafe(uninit) static DEVICES: Mutex<KVec<Device>> = KVec::new();
}

/// A ULP that follows devices as they come and go (`struct ib_client`).
///
/// The calls never overlap. They must not make or drop a [`Registration`], or wait for a peer or
/// for a module to load.
pub trait Client: Send + Sync + 'static {
    /// Called for each present device at registration, and for each that arrives later.
    fn add(&self, device: &Device);

    /// Called once for each added device, when it or the registration goes away. The device still
    /// works during the call.
    fn remove(&self, device: &Device);
}

struct Entry {
    id: u64,
    /// That of the client and that of its vtable, in either order.
    addresses: [usize; 2],
    /// The entry outlasts it, so that its module can wait until it is dropped.
    client: Option<Arc<dyn Client>>,
    dropped: Arc<Completion>,
}

/// Keeps a [`Client`] informed. If it is forgotten, it ends as the client's module is unloaded.
#[must_use = "dropping it unregisters the client"]
pub struct Registration(u64);

impl Registration {
    /// Registers `client`.
    pub fn new(client: Arc<dyn Client>) -> Result<Self> {
        let mut clients = CLIENTS.lock();
        clients.0 += 1;
        let id = clients.0;
        let entry = Entry {
            id,
            // SAFETY: The sizes are checked, and both halves of a wide pointer are initialised.
            addresses: unsafe { core::mem::transmute::<&dyn Client, [usize; 2]>(&*client) },
            client: Some(client.clone()),
            dropped: Arc::pin_init(Completion::new(), GFP_KERNEL)?,
        };
        clients.1.push(entry, GFP_KERNEL)?;
        devices().for_each(|device| client.add(&device));
        Ok(Self(id))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // Waiting could be for ourselves, if the client owns its registration.
        unregister(|entry| entry.id == self.0);
    }
}

/// Unregisters the first client that is wanted, unless that has begun. Returns what tells of its
/// end.
fn unregister(is_wanted: impl Fn(&Entry) -> bool) -> Option<Arc<Completion>> {
    let mut clients = CLIENTS.lock();
    let entry = clients.1.iter_mut().find(|entry| is_wanted(entry))?;
    let (id, dropped) = (entry.id, entry.dropped.clone());
    if let Some(client) = entry.client.take() {
        devices().for_each(|device| client.remove(&device));
        // It may own a registration.
        drop(clients);
        drop(client);
        CLIENTS.lock().1.retain(|entry| entry.id != id);
        dropped.complete_all();
    }
    Some(dropped)
}

/// Unregisters the clients that a module has forgotten, while its code is still there.
pub(crate) fn unregister_forgotten(is_going: impl Fn(usize) -> bool) {
    while let Some(dropped) = unregister(|entry| entry.addresses.into_iter().any(&is_going)) {
        dropped.wait_for_completion();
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
        CLIENTS.lock().1 = KVec::new();
        *DEVICES.lock() = KVec::new();
    }
}

/// # Safety
///
/// Only for `ib_client::add`.
unsafe extern "C" fn add(raw: *mut bindings::ib_device) -> c_int {
    from_result(|| {
        // SAFETY: The device exists for this call.
        if !unsafe { bindings::shim_is_ib_or_roce(raw) } {
            return Err(EOPNOTSUPP);
        }
        // SAFETY: The device stays until `remove`, which closes the registry. If we fail, nothing
        // has seen the result.
        let device = unsafe { Device::new(raw) }?;
        let clients = CLIENTS.lock();
        DEVICES.lock().push(device.clone(), GFP_KERNEL)?;
        for client in clients.1.iter().flat_map(|entry| &entry.client) {
            client.add(&device);
        }
        Ok(0)
    })
}

extern "C" fn remove(raw: *mut bindings::ib_device, _data: *mut c_void) {
    let Some(device) = find_device(raw) else {
        return;
    };
    let clients = CLIENTS.lock();
    for client in clients.1.iter().rev().flat_map(|entry| &entry.client) {
        client.remove(&device);
    }
    DEVICES.lock().retain(|other| *other != device);
    drop(clients);
    device.registry().close();
}
