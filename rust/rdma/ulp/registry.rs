// SPDX-License-Identifier: GPL-2.0

//! What a device's removal must wait for, and then destroy.
//!
//! A device's [`Registry`] owns its resources, and their handles only name them. So removal can
//! destroy them all without the help of those handles, even of the ones that were forgotten.

use crate::gate::{Gate, Pass};
use core::ptr::NonNull;
use kernel::{
    prelude::*,
    rbtree::{RBTree, RBTreeNodeReservation},
    sync::{
        atomic::{Atomic, Relaxed},
        new_mutex, Completion, Mutex,
    },
};

/// A pointer to an object of the RDMA core, whose verbs any thread may call.
pub(crate) struct Handle<T: ?Sized>(pub(crate) *mut T);

// SAFETY: The core's objects are not tied to a thread.
unsafe impl<T: ?Sized> Send for Handle<T> {}
// SAFETY: Sharing only gives out the pointer, and each use of that is unsafe.
unsafe impl<T: ?Sized> Sync for Handle<T> {}

/// The order in which removal destroys resources: each kind before those that it uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Queue,
    CmId,
    Qp,
    Srq,
    Mr,
    MrCounter,
    Mapping,
    Cq,
    Pd,
}

/// Something to destroy before the device goes away.
///
/// It is dropped under the registry's lock, so it must neither own another resource nor wait for a
/// callback that makes or drops one.
pub(crate) trait Resource: Send + Sync + 'static {
    const STAGE: Stage;
}

type Key = (Stage, u64);

/// The only means to destroy one resource before its registry closes.
pub(crate) struct Ticket(Key);

#[pin_data]
pub(crate) struct Registry {
    #[pin]
    gate: Gate,
    #[pin]
    emptied: Completion,
    next_serial: Atomic<u64>,
    #[pin]
    resources: Mutex<RBTree<Key, KBox<dyn Send + Sync>>>,
}

impl Registry {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            gate <- Gate::new(),
            emptied <- Completion::new(),
            next_serial: Atomic::new(0),
            resources <- new_mutex!(RBTree::new()),
        })
    }

    /// Holds off the device's removal. Nothing waits for a peer meanwhile.
    pub(crate) fn enter(&self) -> Result<Pass<'_>> {
        self.gate.enter().ok_or(ENODEV)
    }

    /// Calls `create` while the device is sure to stay, and takes charge of the result. The pointer
    /// is valid until [`Self::destroy`] gets the ticket, or [`Self::close`] empties the registry.
    pub(crate) fn adopt<T: Resource>(
        &self,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<(Ticket, NonNull<T>)> {
        let _present = self.enter()?;
        // Allocating first means that a new resource is never dropped out of its order.
        let node = RBTreeNodeReservation::new(GFP_KERNEL)?;
        let boxed = KBox::write(KBox::<T>::new_uninit(GFP_KERNEL)?, create()?);
        let resource = NonNull::from(&*boxed);
        // Keys are unique, so this replaces no other resource.
        let key = (T::STAGE, self.next_serial.fetch_add(1, Relaxed));
        let node = node.into_node(key, boxed as KBox<dyn Send + Sync>);
        self.resources.lock().insert(node);
        Ok((Ticket(key), resource))
    }

    /// Destroys the resource for which this registry gave out `ticket`, if it still exists.
    pub(crate) fn destroy(&self, ticket: &Ticket) {
        // Destroying under the lock means that, whichever of us and `close` comes first, the
        // resource is gone before the other proceeds.
        let mut resources = self.resources.lock();
        drop(resources.remove(&ticket.0));
    }

    /// Waits for the calls in progress, refuses later ones, and destroys every resource.
    pub(crate) fn close(&self) {
        self.gate.close();
        let mut resources = self.resources.lock();
        while let Some(first) = resources.cursor_front_mut() {
            drop(first.remove_current());
        }
        self.emptied.complete_all();
    }

    /// Waits for [`Self::close`] to end, if it has begun. The caller must not have entered.
    pub(crate) fn wait_if_closing(&self) {
        if self.gate.is_closed() {
            self.emptied.wait_for_completion();
        }
    }
}
