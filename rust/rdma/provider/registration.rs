// SPDX-License-Identifier: GPL-2.0

//! A link type for `rdma link add`, and the life of its devices.

use super::{
    device::{driver_id, extensions, set_operations},
    object::{Device, DeviceObject},
    quota::Quotas,
    traits::Provider,
    user_context,
};
use crate::{
    bindings, errno::EOPNOTSUPP, extension, log, memory::KeyTable, name::Name, net::NetDevice,
    queue::PORT,
};
use core::ptr::null_mut;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    sync::atomic::{Acquire, Atomic, Relaxed, Release},
    types::{Opaque, ScopeGuard},
};

/// The module's `Shared`, since `newlink` and a client have no argument that could lead to it. It is
/// set for as long as either is registered.
static REGISTERED: Atomic<*mut c_void> = Atomic::new(null_mut());

struct Shared<P: Provider> {
    link_ops: Opaque<bindings::rdma_link_ops>,
    notifier: Opaque<bindings::notifier_block>,
    /// Only a client hears that a device is renamed, or is about to be removed.
    client: Opaque<bindings::ib_client>,
    module: &'static ThisModule,
    driver: P::Driver,
}

/// Offers `P`'s link type. Dropping it removes all of `P`'s devices, and then the driver's state.
///
/// # Invariants
///
/// `REGISTERED` points to the box, whose link type, notifier and client are registered.
pub struct Registration<P: Provider>(Pin<KBox<Shared<P>>>);

// SAFETY: The C structures may be unregistered from any thread, and the driver is `Send`.
unsafe impl<P: Provider> Send for Registration<P> {}
// SAFETY: A shared reference gives no access.
unsafe impl<P: Provider> Sync for Registration<P> {}

impl<P: Provider> Registration<P> {
    /// Registers the link type. A module can have only one, and no two the same name.
    pub fn new(module: &'static ThisModule, driver: P::Driver) -> Result<Self> {
        // Consumers divide by these.
        const { assert!(P::LIMITS.max_sge > 0 && P::LIMITS.max_list_entries > 0) };
        // These do not notice that their name is taken, and would unregister what they never had.
        const { assert!(!matches!(P::LINK_TYPE.to_bytes(), b"rxe" | b"siw")) };
        let shared = Shared::<P> {
            link_ops: Opaque::new(bindings::rdma_link_ops {
                type_: P::LINK_TYPE.as_char_ptr(),
                newlink: Some(newlink::<P>),
                ..Default::default()
            }),
            notifier: Opaque::new(bindings::notifier_block {
                notifier_call: Some(netdev_event::<P>),
                ..Default::default()
            }),
            client: Opaque::new(bindings::ib_client {
                name: P::LINK_TYPE.as_char_ptr(),
                add: Some(device_added::<P>),
                remove: Some(device_removed::<P>),
                rename: Some(device_named::<P>),
                ..Default::default()
            }),
            module,
            driver,
        };
        let shared = KBox::pin(shared, GFP_KERNEL)?;
        let pointer = core::ptr::from_ref(&*shared).cast_mut().cast();
        REGISTERED
            .cmpxchg(null_mut(), pointer, Release)
            .map_err(|_| EBUSY)?;
        let registered = ScopeGuard::new(|| REGISTERED.store(null_mut(), Relaxed));
        // SAFETY: All three are pinned, and unregistered before they are freed.
        unsafe {
            to_result(bindings::ib_register_client(shared.client.get()))?;
            let client = ScopeGuard::new(|| bindings::ib_unregister_client(shared.client.get()));
            to_result(bindings::register_netdevice_notifier(shared.notifier.get()))?;
            if !bindings::shim_rdma_link_register(shared.link_ops.get()) {
                bindings::unregister_netdevice_notifier(shared.notifier.get());
                return Err(EEXIST);
            }
            client.dismiss();
        }
        registered.dismiss();
        // INVARIANT: Established above.
        Ok(Self(shared))
    }
}

impl<P: Provider> Drop for Registration<P> {
    fn drop(&mut self) {
        // SAFETY: All are registered by the type invariant. The first call waits for `newlink`,
        // and the second for devices that are already on their way out.
        unsafe {
            bindings::rdma_link_unregister(self.0.link_ops.get());
            bindings::ib_unregister_driver(driver_id::<P>());
            bindings::unregister_netdevice_notifier(self.0.notifier.get());
            bindings::ib_unregister_client(self.0.client.get());
        }
        REGISTERED.store(null_mut(), Relaxed);
    }
}

/// Returns whether `device` is a `P` device. Another module may have chosen the same driver ID, but
/// this one has only one provider at a time.
///
/// # Safety
///
/// `device` must be valid, and a `Registration<P>` be in the middle of a callback.
unsafe fn is_ours<P: Provider>(device: *mut bindings::ib_device) -> bool {
    // SAFETY: By the safety requirements `REGISTERED` is its `Shared<P>`. Both fields are constant.
    unsafe {
        let shared = &*REGISTERED.load(Acquire).cast::<Shared<P>>();
        let ops = &raw const (*device).ops;
        (*ops).driver_id == driver_id::<P>() && (*ops).owner == shared.module.as_ptr().cast()
    }
}

/// Calls `f` with `P`'s device on `netdev`, which stays registered meanwhile, if there is one.
///
/// # Safety
///
/// A `Registration<P>` must be in the middle of a callback.
unsafe fn with_device<P: Provider>(netdev: &NetDevice, f: impl FnOnce(*mut bindings::ib_device)) {
    // SAFETY: The network device is alive.
    let device = unsafe { bindings::ib_device_get_by_netdev(netdev.as_raw(), driver_id::<P>()) };
    if !device.is_null() {
        // SAFETY: The lookup holds the device.
        if unsafe { is_ours::<P>(device) } {
            f(device);
        }
        // SAFETY: The lookup took this reference.
        unsafe { bindings::ib_device_put(device) };
    }
}

/// A card takes RoCE packets before the network stack sees them, and rdma_cm picks the first
/// device that has an address. Whether either happens here cannot be told, so this only warns.
fn warn_of_rival<P: Provider>(name: &CStr, netdev: &NetDevice) {
    // SAFETY: The network device is alive, and the call writes at most `size` bytes.
    let rival = Name::filled_by(|rival, size| unsafe {
        bindings::shim_find_other_rdma_device(netdev.as_raw(), driver_id::<P>(), rival, size)
    });
    if !rival.is_empty() {
        log::warn(fmt!(
            "{name}: {} already has the RDMA device {rival}, which takes UDP port 4791 and \
             rdma_cm's connections unless devlink's enable_roce is off",
            netdev.name()
        ));
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `Registration<P>`.
unsafe extern "C" fn newlink<P: Provider>(
    name: *const c_char,
    netdev: *mut bindings::net_device,
) -> c_int {
    // SAFETY: The link type is registered during this call, so `REGISTERED` is its `Shared<P>`. The
    // core passes a C string and holds the network device.
    let (shared, name, netdev) = unsafe {
        (
            &*REGISTERED.load(Acquire).cast::<Shared<P>>(),
            CStr::from_char_ptr(name),
            NetDevice::from_raw(netdev),
        )
    };
    // Netlink gives `newlink` no way to explain a refusal but the log.
    let refuse = |error: Error, cause: &str| {
        log::warn(fmt!("cannot add {name}: {cause}"));
        error
    };
    from_result(|| {
        if !netdev.is_ethernet() {
            return Err(refuse(EINVAL, "the network device is not Ethernet"));
        }
        if netdev.interface().vlan.is_some() {
            return Err(refuse(
                EOPNOTSUPP,
                "a VLAN uses the link of the device below",
            ));
        }
        let provider = P::new(&shared.driver, name, netdev)?;
        let value = Device {
            keys: KeyTable::new(provider.workqueue())?,
            provider,
            netdev: netdev.into(),
            quotas: Quotas::new(&P::LIMITS),
        };
        warn_of_rival::<P>(name, netdev);
        add_device(shared, name, netdev, value).map_err(|error| match error {
            ENFILE => refuse(EEXIST, "the name is taken"),
            _ => error,
        })?;
        Ok(0)
    })
}

fn add_device<P: Provider>(
    shared: &Shared<P>,
    name: &CStr,
    netdev: &NetDevice,
    value: Device<P>,
) -> Result {
    // SAFETY: The size covers an `ib_device`, and the network device is alive.
    let device = unsafe {
        bindings::_ib_alloc_device(
            DeviceObject::<P>::SIZE,
            bindings::shim_dev_net(netdev.as_raw()),
        )
    };
    if device.is_null() {
        return Err(ENOMEM);
    }
    let [a, b, c, d, e, f] = netdev.mac();
    // Network devices can share a MAC address, as a bond and its ports do.
    let [x, y] = (u16::from_be_bytes(P::TAG) ^ netdev.interface().index as u16).to_be_bytes();
    // SAFETY: The device is new, of our size, and not yet visible to anyone else.
    unsafe {
        DeviceObject::<P>::init(device, value);
        set_operations::<P>(&mut (*device).ops);
        user_context::offer::<P>(&mut *device);
        (*device).ops.owner = shared.module.as_ptr().cast();
        (*device).node_type = bindings::RDMA_NODE_IB_CA as u8;
        (*device).node_guid = u64::from_ne_bytes([a ^ 2, b, c, x, y, d, e, f]);
        (*device).phys_port_cnt = 1;
        (*device).num_comp_vectors = kernel::cpu::nr_cpu_ids() as c_int;
        for (to, from) in (*device).node_desc.iter_mut().zip(P::LINK_TYPE.to_bytes()) {
            *to = *from;
        }
    }
    // SAFETY: Until it is registered the device is ours to free. That also drops the value.
    let dealloc = ScopeGuard::new(|| unsafe { bindings::ib_dealloc_device(device) });
    // SAFETY: The device is set up and the hooks are for it. `name` is a C string, and no DMA
    // device means virtual DMA.
    unsafe {
        extension::set(device, extensions::<P>())?;
        to_result(bindings::ib_device_set_netdev(
            device,
            netdev.as_raw(),
            PORT,
        ))?;
        to_result(bindings::ib_register_device(
            device,
            name.as_char_ptr(),
            null_mut(),
        ))?;
    }
    dealloc.dismiss();
    Ok(())
}

/// # Safety
///
/// Must be called by the core as this operation of a `Registration<P>`'s client.
unsafe extern "C" fn device_added<P: Provider>(device: *mut bindings::ib_device) -> c_int {
    // SAFETY: The device exists for this call.
    if !unsafe { is_ours::<P>(device) } {
        return EOPNOTSUPP.to_errno();
    }
    // SAFETY: It is a `P` device, and the core holds off renames while it adds clients.
    unsafe {
        device_named::<P>(device, null_mut());
        DeviceObject::<P>::get(device).provider.joining();
    }
    0
}

/// # Safety
///
/// Must be called by the core as this operation of a `Registration<P>`'s client.
unsafe extern "C" fn device_removed<P: Provider>(device: *mut bindings::ib_device, _: *mut c_void) {
    // SAFETY: The core removes only what `device_added` has accepted, and frees it later.
    unsafe { DeviceObject::<P>::get(device) }.provider.leaving();
}

/// # Safety
///
/// A `Registration<P>`'s client must be registered, and `device` be a `P` device whose name does
/// not change during the call.
unsafe extern "C" fn device_named<P: Provider>(device: *mut bindings::ib_device, _: *mut c_void) {
    // SAFETY: By the safety requirements. The name is a C string.
    unsafe {
        let shared = &*REGISTERED.load(Acquire).cast::<Shared<P>>();
        let name = CStr::from_char_ptr((&raw const (*device).name).cast());
        DeviceObject::<P>::get(device)
            .provider
            .named(&shared.driver, name, (*device).index);
    }
}

/// # Safety
///
/// Must be called as the network device notifier of a `Registration<P>`.
unsafe extern "C" fn netdev_event<P: Provider>(
    _: *mut bindings::notifier_block,
    event: c_ulong,
    info: *mut c_void,
) -> c_int {
    // SAFETY: `info` names a network device that is alive during the call.
    let netdev = unsafe { NetDevice::from_raw(bindings::shim_netdev_notifier_info_to_dev(info)) };
    match event as bindings::netdev_cmd {
        // SAFETY: `with_device` passes a registered `P` device, which has `dealloc_driver`.
        bindings::NETDEV_UNREGISTER => unsafe {
            with_device::<P>(netdev, |device| {
                DeviceObject::<P>::get(device).provider.netdev_lost();
                // Consumers take the RTNL lock, which is held here, so they must be removed later.
                bindings::ib_unregister_device_queued(device);
            })
        },
        // The core leaves a bond's events to the driver, and drops those that change nothing.
        // SAFETY: Both devices are alive.
        bindings::NETDEV_UP | bindings::NETDEV_DOWN | bindings::NETDEV_CHANGE => unsafe {
            with_device::<P>(netdev, |device| {
                bindings::ib_dispatch_port_state_event(device, netdev.as_raw())
            })
        },
        _ => {}
    }
    bindings::NOTIFY_DONE as c_int
}
