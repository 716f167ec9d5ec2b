// SPDX-License-Identifier: GPL-2.0

//! Packets that are used again.
//!
//! A full RoCE packet is just over a page, so a new one takes two, which most kernels clear. That
//! costs more than copying the payload. Commands and ACKs are small, but the most numerous.

use super::{NetDevice, Packet, PacketOwner, PacketQueue};
use crate::bindings;
use core::{ops::RangeInclusive, ptr::NonNull};
use kernel::{
    cpu::{nr_cpu_ids, CpuId},
    prelude::*,
    sync::{aref::ARef, Arc},
};

/// The lengths of an ACK or a storage command, with its headers.
const SMALL: RangeInclusive<usize> = 0..=256;
/// Up to the largest RoCE payload and its headers. A packet below this range fits one page.
const LARGE: RangeInclusive<usize> = 3072..=4096 + 128;
/// The lengths that the pool serves. A buffer has room for the longest of its class.
const CLASSES: [RangeInclusive<usize>; 2] = [SMALL, LARGE];
/// The most spare packets of each class, which the CPUs share evenly.
const MAX_SPARES: u32 = 1024;

/// The free packets come first, then those that were lent, oldest first.
#[pin_data]
#[repr(align(64))]
struct Spares {
    #[pin]
    queue: PacketQueue,
}

/// Spare packets for one device, kept by the CPU that allocated them. Usable in any context.
///
/// A packet may hold the bytes of an earlier one, so its user must overwrite all of it.
///
/// # Invariants
///
/// `homes` has a queue for each class, for one CPU after another. A buffer that has a home was made
/// by `Packet::new` with the longest length of that class, and its data pointer has not moved. Only
/// [`Self::lend`] clones it.
pub struct PacketPool {
    homes: Pin<KBox<[Spares]>>,
    most_per_cpu: u32,
    device: ARef<NetDevice>,
}

impl PacketPool {
    /// Creates an empty pool.
    pub fn new(device: &NetDevice) -> Result<Self> {
        let spares = |_| try_pin_init!(Spares { queue <- PacketQueue::new() });
        Ok(Self {
            homes: KBox::pin_slice(spares, nr_cpu_ids() as usize * CLASSES.len(), GFP_KERNEL)?,
            most_per_cpu: MAX_SPARES / nr_cpu_ids().max(1),
            device: device.into(),
        })
    }

    /// Provides a packet of `len` bytes that stays on this machine, for [`Self::put`].
    pub fn get(&self, len: usize) -> Result<Packet> {
        let mut classes = CLASSES.iter().enumerate();
        let Some((class, lengths)) = classes.find(|(_, lengths)| lengths.contains(&len)) else {
            return Packet::new(&self.device, len);
        };
        let home = CpuId::current().as_u32() as usize * CLASSES.len() + class;
        let packet = match self.take_spare(home) {
            Some(packet) => packet,
            None => Packet::new(&self.device, *lengths.end())?,
        };
        let skb = packet.into_raw();
        // SAFETY: We own the buffer, which has at least `len` initialised bytes and no clone.
        // INVARIANT: It is new, or had this home already.
        unsafe {
            bindings::shim_skb_reuse(skb, len as u32, home as u32);
            Ok(Packet::from_exclusive(NonNull::new_unchecked(skb)))
        }
    }

    fn take_spare(&self, home: usize) -> Option<Packet> {
        let queue = &self.homes.get(home)?.queue;
        let packet = queue.pop()?;
        // SAFETY: The buffer is alive.
        if unsafe { bindings::shim_skb_cloned_acquire(packet.as_raw()) } {
            queue.push(packet);
            return None;
        }
        Some(packet)
    }

    /// Returns the queue that `packet` belongs in, if there is one and it has room.
    fn home(&self, packet: &Packet) -> Option<&PacketQueue> {
        // SAFETY: The buffer is alive.
        let home = unsafe { bindings::shim_skb_home(packet.as_raw()) };
        let queue = &self.homes.get(usize::try_from(home).ok()?)?.queue;
        (queue.depth() < self.most_per_cpu).then_some(queue)
    }

    /// Keeps or frees any packet.
    pub fn put(&self, packet: Packet) {
        if let Some(queue) = self.home(&packet) {
            queue.push_front(packet);
        }
    }

    /// Provides a packet for the network, and tells `owner` when it is freed or orphaned.
    pub fn lend<T: PacketOwner>(&self, len: usize, owner: Arc<T>) -> Result<Packet> {
        // Anything smaller is as cheap to allocate as to clone.
        let packet = if LARGE.contains(&len) {
            self.keep_and_clone(self.get(len)?)?
        } else {
            Packet::new(&self.device, len)?
        };
        // SAFETY: The packet is new, or the only user of its shared info.
        Ok(unsafe { packet.with_owner(owner) })
    }

    /// The stack frees what it is given, so it gets a clone, as it does from TCP.
    fn keep_and_clone(&self, original: Packet) -> Result<Packet> {
        // SAFETY: We own the buffer, which is from `get` and so has no clone.
        let clone = unsafe { bindings::shim_skb_lend(original.as_raw()) };
        let clone = NonNull::new(clone).ok_or(ENOMEM)?;
        if let Some(queue) = self.home(&original) {
            queue.push(original);
        }
        // SAFETY: We own the clone. `take_spare` lets nobody at the bytes until it is gone.
        Ok(unsafe { Packet::from_exclusive(clone) })
    }

    /// Returns a received packet with all its bytes in one piece.
    pub(super) fn linearize(&self, packet: Packet) -> Result<Packet> {
        // SAFETY: The buffer is alive.
        let len = unsafe { bindings::shim_skb_len(packet.as_raw()) } as usize;
        if len == packet.bytes().len() {
            return Ok(packet);
        }
        let mut copy = self.get(len)?;
        copy.set_interface(packet.interface());
        let bytes = copy.bytes_mut();
        // SAFETY: The buffer is alive, and `bytes` is valid for writes of its length.
        kernel::error::to_result(unsafe {
            bindings::skb_copy_bits(
                packet.as_raw(),
                0,
                bytes.as_mut_ptr().cast(),
                bytes.len() as c_int,
            )
        })?;
        Ok(copy)
    }
}
