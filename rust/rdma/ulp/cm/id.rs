// SPDX-License-Identifier: GPL-2.0

//! rdma_cm identifiers.

use super::address;
use crate::{
    client,
    device::Device,
    registry::{Handle, Resource, Stage},
};
use core::net::SocketAddr;
use kernel::{error::from_err_ptr, prelude::*, sync::Arc};
use rdma_bindings as bindings;

/// A network namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Namespace {
    Initial,
    Callers,
}

/// An identifier and the context of its event handler.
///
/// # Invariants
///
/// Nothing else destroys `raw`, so its handler returns 0 for it. Its context points to `context`.
pub(crate) struct Id<C: Context> {
    raw: Handle<bindings::rdma_cm_id>,
    context: Arc<C>,
}

pub(crate) trait Context: Send + Sync + 'static {
    /// Handles an event. An error, which only a connection request may cause, destroys `id`.
    ///
    /// # Safety
    ///
    /// Must be called from the handler of `id`, with its event.
    unsafe fn handle(
        &self,
        id: *mut bindings::rdma_cm_id,
        event: &bindings::rdma_cm_event,
    ) -> Result;

    /// Called after the last event.
    fn close(&self);
}

/// # Safety
///
/// Only for the handler of an [`Id<C>`], or of a request to one.
unsafe extern "C" fn handler<C: Context>(
    id: *mut bindings::rdma_cm_id,
    event: *mut bindings::rdma_cm_event,
) -> c_int {
    // SAFETY: The context outlives the identifier, whose destruction waits for this call. A request
    // comes with its listener's context, and holds off the listener's destruction likewise.
    let result = unsafe { (*(*id).context.cast::<C>()).handle(id, &*event) };
    result.map_or_else(Error::to_errno, |()| 0)
}

impl<C: Context> Id<C> {
    pub(crate) fn new(context: Arc<C>, namespace: Namespace) -> Result<Self> {
        let pointer = Arc::as_ptr(&context).cast_mut().cast();
        let is_callers = namespace == Namespace::Callers;
        // SAFETY: The handler matches the context, which outlives the identifier.
        let raw = unsafe { bindings::shim_rdma_create_id(Some(handler::<C>), pointer, is_callers) };
        // INVARIANT: The identifier is new.
        let raw = Handle(from_err_ptr(raw)?);
        Ok(Self { raw, context })
    }

    /// Takes over the new identifier of a connection request.
    ///
    /// # Safety
    ///
    /// Must be called from the handler of that request, which must return 0 and not drop the
    /// result.
    pub(crate) unsafe fn adopt(raw: *mut bindings::rdma_cm_id, context: Arc<C>) -> Self {
        // SAFETY: The running handler excludes all other users of these fields.
        unsafe {
            (*raw).context = Arc::as_ptr(&context).cast_mut().cast();
            (*raw).event_handler = Some(handler::<C>);
        }
        // INVARIANT: By the safety requirements.
        let raw = Handle(raw);
        Self { raw, context }
    }

    pub(crate) fn as_raw(&self) -> *mut bindings::rdma_cm_id {
        self.raw.0
    }

    pub(crate) fn context(&self) -> &Arc<C> {
        &self.context
    }

    /// Returns its own address and the peer's.
    ///
    /// # Safety
    ///
    /// As for [`Self::device`].
    pub(crate) unsafe fn addresses(&self) -> (SocketAddr, SocketAddr) {
        // SAFETY: The identifier is alive, and only binding and resolution write these fields.
        let (local, peer) = unsafe {
            let both = &raw const (*self.as_raw()).route.addr;
            (&(*both).src_addr, &(*both).dst_addr)
        };
        (address::from_raw(local), address::from_raw(peer))
    }

    /// Returns the device that the identifier is bound to.
    ///
    /// # Safety
    ///
    /// Its address must not be in the course of resolution.
    pub(crate) unsafe fn device(&self) -> Option<Device> {
        // SAFETY: The identifier is alive, and only binding and resolution write the field.
        client::find_device(unsafe { (*self.as_raw()).device })
    }
}

impl<C: Context> Resource for Id<C> {
    const STAGE: Stage = Stage::CmId;
}

impl<C: Context> Drop for Id<C> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. No handler drops an `Id`.
        unsafe { bindings::rdma_destroy_id(self.as_raw()) };
        self.context.close();
    }
}
