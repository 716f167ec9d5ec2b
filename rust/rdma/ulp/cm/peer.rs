// SPDX-License-Identifier: GPL-2.0

//! The other end of a connection that is yet to be made.

use super::{
    address::Address,
    id::{Id, Namespace},
    progress::{Progress, Step},
};
use crate::{device::Device, event::millis, managed::Managed};
use core::{net::SocketAddr, ptr::null_mut};
use kernel::{error::to_result, fmt, prelude::*, sync::Arc, time::Delta};
use rdma::errno::ECONNREFUSED;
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
    local_address: SocketAddr,
    address: SocketAddr,
}

/// A connection that was not made. `?` keeps only the error.
#[non_exhaustive]
pub struct ConnectError {
    /// Why not.
    pub error: Error,
    /// What the peer gave to [`Peer::reject`], padded with zeros. It is empty for any other
    /// failure.
    pub reject_data: KVec<u8>,
}

impl fmt::Debug for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl From<ConnectError> for Error {
    fn from(failure: ConnectError) -> Self {
        failure.error
    }
}

impl Peer {
    /// Finds the device and the route that lead to `address`, in the initial network namespace.
    ///
    /// Fails with `ENETUNREACH`, `EHOSTUNREACH` or `ENODEV` if there are none, and with
    /// `ETIMEDOUT` if either search takes longer than `timeout`.
    pub fn resolve(address: SocketAddr, timeout: Delta) -> Result<Self> {
        Self::resolve_in(Namespace::Initial, address, timeout)
    }

    /// Does that in the network namespace of the calling task, which the result keeps alive.
    pub fn resolve_in_callers_namespace(address: SocketAddr, timeout: Delta) -> Result<Self> {
        Self::resolve_in(Namespace::Callers, address, timeout)
    }

    fn resolve_in(namespace: Namespace, address: SocketAddr, timeout: Delta) -> Result<Self> {
        let limit = millis(timeout).max(1) as c_ulong;
        let id = Id::new(Progress::new()?, namespace)?;
        let mut address = Address::new(address);
        // SAFETY: The identifier is alive, and the address is copied.
        to_result(unsafe {
            bindings::rdma_resolve_addr(id.as_raw(), null_mut(), address.as_raw(), limit)
        })?;
        id.context().wait(Step::Address, timeout)?;

        // SAFETY: The address has been resolved.
        let device = unsafe { id.device() }.ok_or(ENODEV)?;
        // SAFETY: As above.
        let peer = unsafe { Self::new(&device, id, Role::Active) }?;
        // SAFETY: The identifier is borrowed until the end of the statement.
        to_result(unsafe { bindings::rdma_resolve_route(peer.id.get()?.as_raw(), limit) })?;
        peer.progress.wait(Step::Route, timeout)?;
        Ok(peer)
    }

    /// Returns the device that reaches the peer.
    pub fn device(&self) -> &Device {
        self.id.device()
    }

    /// Returns its address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns our address towards it.
    pub fn local_address(&self) -> SocketAddr {
        self.local_address
    }

    /// Returns what it sent with its request to connect or, once it has, with its acceptance of
    /// ours. The wire pads that with zeros, and does not keep its length.
    pub fn private_data(&self) -> &[u8] {
        self.progress.private_data()
    }

    /// Refuses a peer that asked to connect, and tells it why in up to 148 bytes.
    ///
    /// Fails with `EINVAL` for more, or for a resolved peer. It is refused all the same.
    pub fn reject(self, data: &[u8]) -> Result {
        let len = u8::try_from(data.len())?;
        let (Role::Passive { .. }, id) = (self.role, self.id.get()?) else {
            return Err(EINVAL);
        };
        // SAFETY: The identifier is borrowed, and the data is copied.
        to_result(unsafe { bindings::shim_rdma_reject(id.as_raw(), data.as_ptr().cast(), len) })
    }

    /// # Safety
    ///
    /// The identifier's address must not be in the course of resolution.
    pub(crate) unsafe fn new(device: &Device, id: Id<Progress>, role: Role) -> Result<Self> {
        // SAFETY: By the safety requirements.
        let (local_address, address) = unsafe { id.addresses() };
        let progress = id.context().clone();
        let id = Managed::new(device, || Ok(id))?;
        Ok(Self {
            id,
            progress,
            role,
            local_address,
            address,
        })
    }

    /// Sends the request to connect, or accepts the peer's.
    pub(crate) fn connect(&self, private_data: &[u8]) -> Result {
        let limits = self.device().limits();
        let mut param = bindings::rdma_conn_param {
            responder_resources: limits.reads_as_responder,
            initiator_depth: limits.reads_as_initiator,
            private_data: private_data.as_ptr().cast(),
            private_data_len: private_data.len().try_into()?,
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

    /// Waits for the outcome of [`Self::connect`].
    pub(crate) fn await_connection(&self, timeout: Delta) -> Result<(), ConnectError> {
        self.progress
            .wait(Step::Established, timeout)
            .map_err(|error| {
                let mut reject_data = KVec::new();
                if let (ECONNREFUSED, Role::Active) = (error, self.role) {
                    // Without memory, it is a refusal all the same.
                    let _ = reject_data.extend_from_slice(self.private_data(), GFP_KERNEL);
                }
                ConnectError { error, reject_data }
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
