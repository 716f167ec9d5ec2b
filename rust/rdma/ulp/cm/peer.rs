// SPDX-License-Identifier: GPL-2.0

//! The other end of a connection that is yet to be made.

use super::{
    address::Address,
    id::Id,
    progress::{Progress, Step},
};
use crate::{device::Device, event::millis, managed::Managed};
use core::{net::SocketAddr, ptr::null_mut};
use kernel::{error::to_result, prelude::*, sync::Arc, time::Delta};
use rdma_bindings as bindings;

/// The most that InfiniBand's retry fields hold. For a missing receive it means "for ever".
const RETRIES: u8 = 7;

#[derive(Clone, Copy)]
pub(crate) enum Role {
    Active,
    /// The peer asked to connect, and for at most this many RDMA READs at a time.
    Passive {
        reads_as_responder: u8,
        reads_as_initiator: u8,
    },
}

/// Someone to connect to, from [`Peer::resolve`] or [`Listener::next`](crate::Listener::next).
///
/// Dropping one that asked to connect refuses it.
pub struct Peer {
    pub(crate) id: Managed<Id<Progress>>,
    pub(crate) progress: Arc<Progress>,
    role: Role,
}

impl Peer {
    /// Finds the device and the route that lead to `address`, in the initial network namespace.
    ///
    /// Fails with `ENETUNREACH`, `EHOSTUNREACH` or `ENODEV` if there are none, and with
    /// `ETIMEDOUT` if either search takes longer than `timeout`.
    pub fn resolve(address: SocketAddr, timeout: Delta) -> Result<Self> {
        let limit = millis(timeout).max(1) as c_ulong;
        let id = Id::new(Progress::new()?)?;
        let mut address = Address::new(address);
        // SAFETY: The identifier is alive, and the address is copied.
        to_result(unsafe {
            bindings::rdma_resolve_addr(id.as_raw(), null_mut(), address.as_raw(), limit)
        })?;
        id.context().wait(Step::Address, timeout)?;

        // SAFETY: The address has been resolved.
        let device = unsafe { id.device() }.ok_or(ENODEV)?;
        let peer = Self::new(&device, id, Role::Active)?;
        // SAFETY: The identifier is borrowed until the end of the statement.
        to_result(unsafe { bindings::rdma_resolve_route(peer.id.get()?.as_raw(), limit) })?;
        peer.progress.wait(Step::Route, timeout)?;
        Ok(peer)
    }

    /// Returns the device that reaches the peer.
    pub fn device(&self) -> &Device {
        self.id.device()
    }

    pub(crate) fn new(device: &Device, id: Id<Progress>, role: Role) -> Result<Self> {
        let progress = id.context().clone();
        let id = Managed::new(device, || Ok(id))?;
        Ok(Self { id, progress, role })
    }

    /// Sends the request to connect, or accepts the peer's.
    pub(crate) fn connect(&self) -> Result {
        let limits = self.device().limits();
        let mut param = bindings::rdma_conn_param {
            responder_resources: limits.reads_as_responder,
            initiator_depth: limits.reads_as_initiator,
            retry_count: RETRIES,
            rnr_retry_count: RETRIES,
            ..pin_init::zeroed()
        };
        let id = self.id.get()?;
        let Role::Passive {
            reads_as_responder,
            reads_as_initiator,
        } = self.role
        else {
            // SAFETY: The identifier is borrowed, and the parameters are copied.
            return to_result(unsafe { bindings::rdma_connect(id.as_raw(), &mut param) });
        };
        param.responder_resources = param.responder_resources.min(reads_as_responder);
        param.initiator_depth = param.initiator_depth.min(reads_as_initiator);
        // SAFETY: As above. Outside the handler, accepting needs the handler's lock.
        to_result(unsafe {
            bindings::rdma_lock_handler(id.as_raw());
            let status = bindings::rdma_accept(id.as_raw(), &mut param);
            bindings::rdma_unlock_handler(id.as_raw());
            status
        })
    }

    /// Tells the peer that the connection is over, if there was one.
    pub(crate) fn disconnect(&self) {
        if let (true, Ok(id)) = (self.progress.has_reached(Step::Established), self.id.get()) {
            // SAFETY: The identifier is borrowed, and has connected. A second call does nothing.
            unsafe { bindings::rdma_disconnect(id.as_raw()) };
        }
    }
}
