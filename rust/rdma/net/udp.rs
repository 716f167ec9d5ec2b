// SPDX-License-Identifier: GPL-2.0

//! Receiving UDP packets.

use super::{arrival::Arrival, device::NetDevice, skb::Skb};
use crate::{
    bindings,
    errno::{EAFNOSUPPORT, EPFNOSUPPORT},
    log,
};
use kernel::{
    container_of,
    error::{from_err_ptr, to_result},
    prelude::*,
    sync::{aref::ARef, new_mutex, Arc, Mutex},
    types::Opaque,
};

/// Takes the packets that arrive at a [`UdpListener`].
pub trait Receiver: Send + Sync + 'static {
    /// Called in softirq context, on several CPUs at once.
    fn receive(&self, arrival: Arrival);
}

/// An owned tunnel socket.
struct Socket {
    raw: *mut bindings::sock,
    /// Its place in the netfilter hooks of its namespace, or null.
    hooked: *mut bindings::shim_hooked_socket,
}

// SAFETY: The socket is only ever released, which any thread may do.
unsafe impl Send for Socket {}
// SAFETY: A shared reference gives no access.
unsafe impl Sync for Socket {}

impl Drop for Socket {
    fn drop(&mut self) {
        // SAFETY: We own both. The grace period lets calls to the receiver and the hooks end.
        unsafe {
            bindings::shim_unhook_socket(self.hooked);
            bindings::shim_udp_tunnel_close(self.raw);
            bindings::synchronize_net();
            bindings::shim_free_hooked_socket(self.hooked);
        }
    }
}

/// The sockets that are bound to one interface.
struct Binding {
    /// The interface's address, as its index may be reused before its last event.
    interface: usize,
    _ipv4: Socket,
    _ipv6: Option<Socket>,
}

#[derive(Default)]
struct Sockets {
    bindings: KVec<Binding>,
    /// The last failure to open some. The notifier cannot return it: that would keep other
    /// notifiers from hearing of an interface that is changing its namespace.
    failure: Option<Error>,
    /// The notifier follows the device to another namespace, but the sockets must not.
    device_left: bool,
}

/// Listens on one UDP port of one network device and of its VLANs, for IPv4 and IPv6. Making and
/// dropping it take the RTNL lock.
///
/// A kernel socket must be closed before its namespace is torn down. That waits for nothing but the
/// devices to leave, so each socket closes, at the latest, when its interface does.
///
/// # Invariants
///
/// `notifier` is registered for `device`, with `follower`.
#[pin_data(PinnedDrop)]
pub struct UdpListener<T> {
    #[pin]
    notifier: Opaque<bindings::notifier_block>,
    #[pin]
    follower: Opaque<bindings::netdev_net_notifier>,
    // Dropped before the receiver, at which they point.
    #[pin]
    sockets: Mutex<Sockets>,
    receiver: Arc<T>,
    port: u16,
    device: ARef<NetDevice>,
}

// SAFETY: The notifier may be unregistered from any thread, and the other fields are `Send`.
unsafe impl<T: Receiver> Send for UdpListener<T> {}
// SAFETY: Only the notifier uses a shared reference, and it takes the mutex.
unsafe impl<T: Receiver> Sync for UdpListener<T> {}

#[pinned_drop]
impl<T> PinnedDrop for UdpListener<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: By the type invariant. This also tells the notifier that each interface is
        // leaving.
        unsafe {
            bindings::unregister_netdevice_notifier_dev_net(
                self.device.as_raw(),
                self.notifier.get(),
                self.follower.get(),
            )
        };
    }
}

impl<T: Receiver> UdpListener<T> {
    /// Starts listening. Fails with `EADDRINUSE` if something else has the port.
    pub fn new(device: &NetDevice, port: u16, receiver: Arc<T>) -> Result<Pin<KBox<Self>>> {
        let listener = try_pin_init!(Self {
            notifier: Opaque::new(bindings::notifier_block {
                notifier_call: Some(Self::device_event),
                ..Default::default()
            }),
            follower: Opaque::zeroed(),
            sockets <- new_mutex!(Sockets::default()),
            receiver,
            port,
            device: device.into(),
            _: {
                // SAFETY: All fields are initialised and pinned, so the notifier may run. It does
                // at once, for each interface that exists.
                // INVARIANT: The listener only comes to exist if this succeeds.
                to_result(unsafe {
                    bindings::register_netdevice_notifier_dev_net(device.as_raw(), notifier.get(), follower.get())
                })?
            },
        });
        let listener = KBox::pin_init(listener, GFP_KERNEL)?;
        let failure = listener.sockets.lock().failure;
        failure.map_or(Ok(listener), Err)
    }

    fn bind(&self, interface: &NetDevice) -> Result<Binding> {
        let open = |ipv6| {
            let data = Arc::as_ptr(&self.receiver).cast_mut().cast();
            // SAFETY: The device is alive. `data` points to a `T` that outlives the socket, as
            // `receive` requires.
            from_err_ptr(unsafe {
                bindings::shim_udp_tunnel_open(
                    interface.as_raw(),
                    ipv6,
                    self.port,
                    Some(Self::receive),
                    data,
                )
            })
            .map(|raw| Socket {
                raw,
                hooked: core::ptr::null_mut(),
            })
        };
        let mut ipv4 = open(false)?;
        // SAFETY: The socket is alive, and undoes this as it is dropped.
        ipv4.hooked = from_err_ptr(unsafe { bindings::shim_hook_socket(ipv4.raw) })?;
        Ok(Binding {
            interface: interface.as_raw().addr(),
            _ipv4: ipv4,
            _ipv6: match open(true) {
                Err(EAFNOSUPPORT | EPFNOSUPPORT) => None,
                result => Some(result?),
            },
        })
    }

    fn interface_arrived(&self, interface: &NetDevice) {
        let mut sockets = self.sockets.lock();
        if sockets.device_left || !self.device.carries(interface) {
            return;
        }
        let added = self
            .bind(interface)
            .and_then(|binding| Ok(sockets.bindings.push(binding, GFP_KERNEL)?));
        if let Err(error) = added {
            sockets.failure = Some(error);
            if let Some(id) = interface.interface().vlan {
                log::warn(fmt!("cannot listen on VLAN {id}: {error:?}"));
            }
        }
    }

    fn interface_left(&self, interface: &NetDevice) {
        let mut sockets = self.sockets.lock();
        sockets.device_left |= interface.as_raw() == self.device.as_raw();
        let address = interface.as_raw().addr();
        sockets
            .bindings
            .retain(|binding| binding.interface != address);
    }

    /// # Safety
    ///
    /// Must be called as the network device notifier of a listener.
    unsafe extern "C" fn device_event(
        notifier: *mut bindings::notifier_block,
        event: c_ulong,
        info: *mut c_void,
    ) -> c_int {
        // SAFETY: By the safety requirements. The interface is alive during the call.
        let (this, interface) = unsafe {
            (
                &*container_of!(Opaque::cast_from(notifier), Self, notifier),
                NetDevice::from_raw(bindings::shim_netdev_notifier_info_to_dev(info)),
            )
        };
        if event == bindings::NETDEV_UNREGISTER as c_ulong {
            this.interface_left(interface);
        } else if event == bindings::NETDEV_REGISTER as c_ulong {
            this.interface_arrived(interface);
        }
        bindings::NOTIFY_DONE as c_int
    }

    /// # Safety
    ///
    /// Must be called as the `encap_rcv` of a socket whose user data is null or a `T` that lives
    /// until the current RCU section ends.
    unsafe extern "C" fn receive(sock: *mut bindings::sock, skb: *mut bindings::sk_buff) -> c_int {
        // SAFETY: `encap_rcv` is given a packet to keep, with its data at the UDP header, and
        // runs under RCU.
        let arrival = unsafe { Skb::from_raw(skb).and_then(|skb| Arrival::from_socket(skb, sock)) };
        // SAFETY: By the safety requirements.
        let receiver = unsafe {
            bindings::shim_rcu_dereference_sk_user_data(sock)
                .cast::<T>()
                .as_ref()
        };
        if let (Some(receiver), Some(arrival)) = (receiver, arrival) {
            receiver.receive(arrival);
        }
        0
    }
}
