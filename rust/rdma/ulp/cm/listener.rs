// SPDX-License-Identifier: GPL-2.0

//! Waiting for peers to connect.

use super::{
    address::Address,
    id::{Context, Id},
    peer::{Peer, Role},
    progress::Progress,
};
use crate::{device::Device, event::Event, managed::Managed};
use core::net::SocketAddr;
use kernel::{
    error::to_result,
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
    time::Delta,
};
use rdma::errno::EADDRNOTAVAIL;
use rdma_bindings as bindings;

const BACKLOG: usize = 128;

/// The requests that nobody has taken yet.
#[pin_data]
struct Backlog {
    /// Signalled once per request.
    #[pin]
    arrived: Event,
    #[pin]
    requests: Mutex<KVec<(Id<Progress>, Role)>>,
}

impl Context for Backlog {
    unsafe fn handle(
        &self,
        id: *mut bindings::rdma_cm_id,
        event: &bindings::rdma_cm_event,
    ) -> Result {
        if event.event != bindings::RDMA_CM_EVENT_CONNECT_REQUEST {
            return Ok(());
        }
        // SAFETY: Requests for a connected QP use this member.
        let asked = unsafe { &event.param.conn };
        let role = Role::Passive {
            reads_as_responder: asked.responder_resources,
            reads_as_initiator: asked.initiator_depth,
        };
        let progress = Progress::new()?;
        let mut requests = self.requests.lock();
        if requests.len() >= BACKLOG {
            return Err(EBUSY);
        }
        requests.reserve(1, GFP_KERNEL)?;
        // SAFETY: This is the request's handler. With room reserved, nothing can fail any more.
        let id = unsafe { Id::adopt(id, progress) };
        requests.push_within_capacity((id, role))?;
        self.arrived.signal();
        Ok(())
    }

    fn close(&self) {
        let refused = core::mem::take(&mut *self.requests.lock());
        drop(refused);
        self.arrived.close();
    }
}

/// A port that peers can connect to. Dropping it refuses those that are still waiting.
///
/// It keeps 128 waiting peers, and refuses more.
pub struct Listener {
    id: Managed<Id<Backlog>>,
    backlog: Arc<Backlog>,
}

impl Listener {
    /// Listens on `address`, in the initial network namespace.
    ///
    /// Fails with `EADDRNOTAVAIL` for an address that names no one device, such as a wildcard.
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let backlog = pin_init!(Backlog {
            arrived <- Event::new(),
            requests <- new_mutex!(KVec::new()),
        });
        let backlog = Arc::pin_init(backlog, GFP_KERNEL)?;
        let id = Id::new(backlog.clone())?;
        let mut address = Address::new(address);
        // SAFETY: The identifier is alive, and the address is copied.
        to_result(unsafe { bindings::rdma_bind_addr(id.as_raw(), address.as_raw()) })?;

        // SAFETY: A listener resolves nothing.
        let device = unsafe { id.device() }.ok_or(EADDRNOTAVAIL)?;
        let id = Managed::new(&device, || {
            // SAFETY: The identifier is alive and bound.
            to_result(unsafe { bindings::rdma_listen(id.as_raw(), BACKLOG as c_int) })?;
            Ok(id)
        })?;
        Ok(Self { id, backlog })
    }

    /// Returns the device that has the address.
    pub fn device(&self) -> &Device {
        self.id.device()
    }

    /// Waits for the next peer that asks to connect. Fails with `ETIMEDOUT` if none does.
    pub fn next(&self, timeout: Delta) -> Result<Peer> {
        self.backlog.arrived.wait(timeout)?;
        // Removal must find the request either in the backlog or in the registry.
        let _present = self.id.get()?;
        let (id, role) = self.backlog.requests.lock().remove(0)?;
        Peer::new(self.device(), id, role)
    }
}
