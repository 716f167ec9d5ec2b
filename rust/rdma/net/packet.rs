// SPDX-License-Identifier: GPL-2.0

//! Socket buffers that hold one IP packet.

use super::{Interface, NetDevice, SendSocket};
use crate::bindings;
use core::{mem::ManuallyDrop, ptr::NonNull};
use kernel::{
    prelude::*,
    sync::{rcu, Arc},
    types::{ForeignOwnable, Opaque},
};

/// Is told when the network stack has let go of a packet.
pub trait PacketOwner: Send + Sync + Sized + 'static {
    /// Returns the socket that its packets belong to.
    fn socket(&self) -> &SendSocket;

    /// Called once per packet, in any context.
    fn packet_released(this: Arc<Self>);
}

/// A `struct sk_buff` that starts at the IP header. Outside `rdma::net` it is linear.
///
/// # Invariants
///
/// `skb` is an owned reference to a buffer that is on no list and whose bytes are initialised.
/// If `exclusive`, no clone touches those bytes.
pub struct Packet {
    skb: NonNull<bindings::sk_buff>,
    exclusive: bool,
}

// SAFETY: An owned buffer may be used and freed on any thread.
unsafe impl Send for Packet {}

impl Packet {
    /// Allocates `len` zero bytes, with room for `device`'s link header. Does not sleep.
    pub(super) fn new(device: &NetDevice, len: usize) -> Result<Self> {
        let size = u16::try_from(len)?;
        // SAFETY: The device is alive.
        let skb = unsafe { bindings::shim_alloc_skb(device.as_raw(), size.into()) };
        let packet = Self {
            skb: NonNull::new(skb).ok_or(ENOMEM)?,
            exclusive: true,
        };
        let (data, len) = packet.raw_parts();
        // SAFETY: The buffer is new and has `len` bytes at `data`.
        // INVARIANT: This initialises them.
        unsafe { data.write_bytes(0, len) };
        Ok(packet)
    }

    /// # Safety
    ///
    /// The caller must give up an owned reference to a received packet that is on no list, and
    /// whose network header is set and not after its data. It must have arrived at `sock`,
    /// in the current RCU section.
    pub(super) unsafe fn from_received(
        skb: NonNull<bindings::sk_buff>,
        sock: *mut bindings::sock,
    ) -> Option<Self> {
        // INVARIANT: By the safety requirements.
        let packet = Self {
            skb,
            exclusive: false,
        };
        // SAFETY: By the safety requirements.
        (unsafe { bindings::shim_skb_detach_received(skb.as_ptr(), sock) } == 0).then_some(packet)
    }

    /// # Safety
    ///
    /// The caller must give up an owned reference to a buffer that is on no list, and whose bytes
    /// are initialised and touched by no clone.
    pub(super) unsafe fn from_exclusive(skb: NonNull<bindings::sk_buff>) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            skb,
            exclusive: true,
        }
    }

    pub(super) fn as_raw(&self) -> *mut bindings::sk_buff {
        self.skb.as_ptr()
    }

    pub(super) fn into_raw(self) -> *mut bindings::sk_buff {
        ManuallyDrop::new(self).skb.as_ptr()
    }

    #[inline]
    fn raw_parts(&self) -> (*mut u8, usize) {
        let mut len = 0;
        // SAFETY: The buffer is alive by the type invariant.
        let data = unsafe { bindings::shim_skb_data(self.skb.as_ptr(), &mut len) };
        (data, len as usize)
    }

    /// Returns the packet's bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        let (data, len) = self.raw_parts();
        // SAFETY: The bytes are initialised, and holders of clones copy before they write.
        unsafe { core::slice::from_raw_parts(data, len) }
    }

    /// Returns the bytes of a packet fresh from a pool for writing, and nothing of any other.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if !self.exclusive {
            return &mut [];
        }
        let (data, len) = self.raw_parts();
        // SAFETY: The bytes are initialised and, by the type invariant, ours alone.
        unsafe { core::slice::from_raw_parts_mut(data, len) }
    }

    /// Returns the interface that the packet arrived on.
    #[inline]
    pub fn interface(&self) -> Interface {
        let skb = self.skb.as_ptr();
        // SAFETY: The buffer is alive by the type invariant.
        let (index, vlan) = unsafe {
            (
                bindings::shim_skb_ifindex(skb),
                bindings::shim_skb_vlan_id(skb),
            )
        };
        Interface {
            index,
            vlan: vlan.try_into().ok(),
        }
    }

    /// Sets the interface of a packet that is looped back instead of sent.
    #[inline]
    pub fn set_interface(&mut self, interface: Interface) {
        let vlan = interface.vlan.map_or(-1, i32::from);
        // SAFETY: We own the buffer, and clones do not share these fields.
        unsafe { bindings::shim_skb_set_interface(self.skb.as_ptr(), interface.index, vlan) };
    }

    /// Tells `owner` when the packet is freed or orphaned.
    ///
    /// # Safety
    ///
    /// Nothing else may use the buffer's shared info while it lives.
    pub(super) unsafe fn with_owner<T: PacketOwner>(self, owner: Arc<T>) -> Self {
        let (skb, socket) = (self.skb.as_ptr(), owner.socket().as_raw());
        // SAFETY: The shared info is ours, and the stack calls a destructor exactly once, as
        // `release` requires. Until then the owner is shared, so what it has lent stays alive.
        unsafe {
            bindings::shim_skb_set_owner(skb, socket, Some(release::<T>), owner.into_foreign())
        };
        self
    }
}

/// # Safety
///
/// Must be called once, for a buffer from `Packet::with_owner::<T>`.
unsafe extern "C" fn release<T: PacketOwner>(skb: *mut bindings::sk_buff) {
    // The owner may be what keeps the module loaded; its removal waits for a grace period.
    let _rcu = rcu::read_lock();
    // SAFETY: By the safety requirements the argument is from `into_foreign` and still owned.
    T::packet_released(unsafe { Arc::from_foreign(bindings::shim_skb_destructor_arg(skb)) });
}

impl Drop for Packet {
    fn drop(&mut self) {
        // SAFETY: We own this reference.
        unsafe { bindings::shim_consume_skb(self.skb.as_ptr()) };
    }
}

/// A first-in, first-out queue of packets, with its own lock.
///
/// # Invariants
///
/// Each buffer on the list came from `Packet::into_raw`.
#[pin_data(PinnedDrop)]
pub struct PacketQueue {
    #[pin]
    list: Opaque<bindings::sk_buff_head>,
}

// SAFETY: The list has its own IRQ-safe lock, and packets are `Send`.
unsafe impl Send for PacketQueue {}
// SAFETY: As for `Send`.
unsafe impl Sync for PacketQueue {}

impl PacketQueue {
    /// Creates an empty queue.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is valid for writes and pinned.
            list <- Opaque::ffi_init(|slot| unsafe { bindings::shim_skb_queue_head_init(slot) }),
        })
    }

    /// Returns how many packets were queued a moment ago.
    #[inline]
    pub fn depth(&self) -> u32 {
        // SAFETY: The list is initialised.
        unsafe { bindings::shim_skb_queue_len_lockless(self.list.get()) }
    }

    /// Adds a packet at the end.
    #[inline]
    pub fn push(&self, packet: Packet) {
        // SAFETY: The list is initialised, and takes over a buffer that is on no other.
        unsafe { bindings::skb_queue_tail(self.list.get(), packet.into_raw()) };
    }

    #[inline]
    pub(super) fn push_front(&self, packet: Packet) {
        // SAFETY: As for `push`.
        unsafe { bindings::skb_queue_head(self.list.get(), packet.into_raw()) };
    }

    /// Removes the first packet. It takes no lock if there was none a moment ago.
    #[inline]
    pub fn pop(&self) -> Option<Packet> {
        if self.depth() == 0 {
            return None;
        }
        // SAFETY: The list is initialised.
        let skb = NonNull::new(unsafe { bindings::skb_dequeue(self.list.get()) })?;
        // INVARIANT: It was a `Packet`, and is off the list again.
        Some(Packet {
            skb,
            exclusive: false,
        })
    }
}

#[pinned_drop]
impl PinnedDrop for PacketQueue {
    fn drop(self: Pin<&mut Self>) {
        while self.pop().is_some() {}
    }
}
