// SPDX-License-Identifier: GPL-2.0

//! Received packets that wait.

use super::{arrival::Arrival, skb::Skb};
use crate::{bindings, budget::Budget};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
    types::Opaque,
};

/// A first-in, first-out queue of arrivals, with its own lock. Usable in any context.
///
/// # Invariants
///
/// Each buffer on the list is that of an [`Arrival`].
#[pin_data(PinnedDrop)]
pub struct Backlog {
    #[pin]
    list: Opaque<bindings::sk_buff_head>,
    packets: Atomic<u32>,
    shared_room: Option<Arc<Budget>>,
}

// SAFETY: The list has its own IRQ-safe lock, and arrivals are `Send`.
unsafe impl Send for Backlog {}
// SAFETY: As for `Send`.
unsafe impl Sync for Backlog {}

impl Backlog {
    /// Creates an empty queue, whose packets may have to fit into room that it shares with others.
    pub fn new(shared_room: Option<Arc<Budget>>) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `slot` is valid for writes and pinned.
            list <- Opaque::ffi_init(|slot| unsafe { bindings::shim_skb_queue_head_init(slot) }),
            packets: Atomic::new(0),
            shared_room,
        })
    }

    /// Returns the weight of what was queued a moment ago.
    #[inline]
    pub fn packets(&self) -> u32 {
        self.packets.load(Relaxed)
    }

    /// Adds an arrival at the end, or else drops it. Returns whether there was room.
    #[inline]
    pub fn push(&self, arrival: Arrival) -> bool {
        if (self.shared_room.as_ref()).is_some_and(|room| !room.take(arrival.weight())) {
            return false;
        }
        // First, so that it is never less than what is queued.
        self.packets.add(arrival.weight(), Relaxed);
        // SAFETY: The list is initialised, and takes over a buffer that is on no other.
        unsafe { bindings::skb_queue_tail(self.list.get(), arrival.into_skb().into_raw()) };
        true
    }

    /// Removes the first arrival. It takes no lock if there was none a moment ago.
    #[inline]
    pub fn pop(&self) -> Option<Arrival> {
        if self.packets() == 0 {
            return None;
        }
        // SAFETY: The list is initialised, and gives up its reference.
        let skb = unsafe { Skb::from_raw(bindings::skb_dequeue(self.list.get())) }?;
        // SAFETY: By the type invariant.
        let arrival = unsafe { Arrival::from_skb(skb) };
        self.packets.fetch_sub(arrival.weight(), Relaxed);
        if let Some(room) = &self.shared_room {
            room.give_back(arrival.weight());
        }
        Some(arrival)
    }
}

#[pinned_drop]
impl PinnedDrop for Backlog {
    fn drop(self: Pin<&mut Self>) {
        while self.pop().is_some() {}
    }
}
