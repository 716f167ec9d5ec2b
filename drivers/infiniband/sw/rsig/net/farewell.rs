// SPDX-License-Identifier: GPL-2.0

//! Where a QP keeps its peer's request to disconnect from QP 1, until its consumer is ready.

use super::reader::Offer;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    net::{Arrival, Interface},
    queue::AddressVector,
};

enum State {
    Unwanted,
    AwaitedFrom(AddressVector),
    /// Its first unread packet is the request.
    Kept(Arrival),
}

/// It keeps one request for each connection. Any repetition gets through.
#[pin_data]
pub(crate) struct Farewell {
    #[pin]
    state: SpinLockIrq<State>,
    /// Spares each run the lock. Whoever sets it wakes the QP.
    is_kept: Atomic<bool>,
}

impl Farewell {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            state <- new_spinlock_irq!(State::Unwanted),
            is_kept: Atomic::new(false),
        })
    }

    /// Waits for one from `peer`, unless it has one.
    pub(crate) fn await_from(&self, peer: &AddressVector) {
        let mut state = self.state.lock();
        if let State::Unwanted = *state {
            *state = State::AwaitedFrom(*peer);
        }
    }

    pub(crate) fn awaits(&self, offer: &Offer<'_>, interface: Interface) -> bool {
        matches!(&*self.state.lock(), State::AwaitedFrom(peer) if offer.is_from(peer, interface))
    }

    /// Returns `request` if it is no longer awaited.
    pub(crate) fn keep(&self, request: Arrival) -> Result<(), Arrival> {
        let mut state = self.state.lock();
        let State::AwaitedFrom(_) = *state else {
            return Err(request);
        };
        *state = State::Kept(request);
        self.is_kept.store(true, Relaxed);
        Ok(())
    }

    #[inline]
    pub(crate) fn is_kept(&self) -> bool {
        self.is_kept.load(Relaxed)
    }

    /// Stops awaiting one, and returns any that it has.
    pub(crate) fn take(&self) -> Option<Arrival> {
        let mut state = self.state.lock();
        self.is_kept.store(false, Relaxed);
        match core::mem::replace(&mut *state, State::Unwanted) {
            State::Kept(request) => Some(request),
            _ => None,
        }
    }
}
