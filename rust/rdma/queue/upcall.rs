// SPDX-License-Identifier: GPL-2.0

//! Calls to consumers' handlers. Make them with interrupts on, and with no lock that posting or
//! polling takes.

use crate::{bindings, context::BottomHalvesOff};
use core::ptr::NonNull;
use kernel::{
    prelude::*,
    sync::{new_spinlock, Arc, SpinLock},
};

/// # Invariants
///
/// The pointer, while there is one, is to a verbs object whose handlers may be called.
struct Slot<C>(Option<NonNull<C>>);

// SAFETY: Consumers' handlers may be called from any thread.
unsafe impl<C> Send for Slot<C> {}

/// A verbs object whose handlers can be called until this is revoked or dropped.
pub(crate) struct Target<C>(Upcall<C>);

impl<C> Target<C> {
    /// # Safety
    ///
    /// `raw` must stay valid until the result is revoked or dropped.
    pub(crate) unsafe fn new(raw: *mut C) -> Result<Self> {
        // INVARIANT: By the safety requirements; `revoke` clears the pointer.
        Self::behind(new_spinlock!(Slot(NonNull::new(raw))), false)
    }

    /// The same for a CQ whose handlers are the core's. They post nothing, so their lock can be
    /// taken within any other handler, and has a class of its own.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(crate) unsafe fn of_core(raw: *mut C) -> Result<Self> {
        // INVARIANT: As there.
        Self::behind(new_spinlock!(Slot(NonNull::new(raw))), true)
    }

    fn behind(lock: impl PinInit<SpinLock<Slot<C>>>, is_cores: bool) -> Result<Self> {
        let slot = Arc::pin_init(lock, GFP_KERNEL)?;
        Ok(Self(Upcall { slot, is_cores }))
    }

    pub(super) fn upcall(&self) -> Upcall<C> {
        Upcall {
            slot: self.0.slot.clone(),
            is_cores: self.0.is_cores,
        }
    }

    /// Waits for a handler that is running. None is called from then on.
    pub(crate) fn revoke(&self) {
        let _bh = BottomHalvesOff::new();
        let mut slot = self.0.slot.lock();
        slot.0 = None;
    }
}

impl<C> Drop for Target<C> {
    fn drop(&mut self) {
        self.revoke();
    }
}

/// The way to a [`Target`]. Its lock also gives consumers their guarantee that one CQ's handler
/// never runs twice at once.
pub(super) struct Upcall<C> {
    slot: Arc<SpinLock<Slot<C>>>,
    /// Its handlers take none of the consumer's locks.
    pub(super) is_cores: bool,
}

impl<C> Upcall<C> {
    fn call(&self, handler: impl FnOnce(*mut C)) {
        let _bh = BottomHalvesOff::new();
        let slot = self.slot.lock();
        if let Some(raw) = slot.0 {
            handler(raw.as_ptr());
        }
    }
}

impl Upcall<bindings::ib_cq> {
    /// Reports that the armed CQ has a completion.
    pub(super) fn completion(&self) {
        // SAFETY: `call` passes a live CQ, and this is how its handler is meant to be called.
        self.call(|cq| unsafe {
            if let Some(handler) = (*cq).comp_handler {
                handler(cq, (*cq).cq_context);
            }
        });
    }
}

macro_rules! raises_events {
    ($($object:ident: $element:ident, $context:ident;)*) => {$(
        impl Upcall<bindings::$object> {
            pub(super) fn raise(&self, event: bindings::ib_event_type) {
                // SAFETY: `call` passes a live object, and this is how its handler is meant to be
                // called.
                self.call(|raw| unsafe {
                    let mut event = bindings::ib_event {
                        device: (*raw).device,
                        event,
                        ..pin_init::zeroed()
                    };
                    event.element.$element = raw;
                    if let Some(handler) = (*raw).event_handler {
                        handler(&mut event, (*raw).$context);
                    }
                });
            }
        }
    )*};
}

raises_events! {
    ib_cq: cq, cq_context;
    ib_qp: qp, qp_context;
    ib_srq: srq, srq_context;
}
