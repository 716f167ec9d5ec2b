// SPDX-License-Identifier: GPL-2.0

//! The requests to connect that nobody has taken yet.

use super::{
    address::Address,
    id::{Context, Id, Namespace},
    peer::{Peer, Role},
    progress::Progress,
};
use crate::{client::Client, device::Device, event::Event};
use core::net::SocketAddr;
use kernel::{
    error::to_result,
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
    time::Delta,
};
use rdma_bindings as bindings;

const BACKLOG: usize = 128;

struct Waiting {
    id: Id<Progress>,
    role: Role,
    device: Device,
}

#[derive(Default)]
struct State {
    /// Those whose requests it takes. A device's removal waits for all its identifiers.
    devices: KVec<Device>,
    requests: KVec<Waiting>,
    is_closed: bool,
}

#[pin_data]
pub(super) struct Backlog {
    /// Signalled once per request.
    #[pin]
    arrived: Event,
    #[pin]
    state: Mutex<State>,
}

impl Backlog {
    /// Returns an identifier that is bound to `address`, and has a new backlog.
    pub(super) fn bind(address: SocketAddr) -> Result<Id<Self>> {
        let backlog = pin_init!(Self {
            arrived <- Event::new(),
            state <- new_mutex!(State::default()),
        });
        let id = Id::new(Arc::pin_init(backlog, GFP_KERNEL)?, Namespace::Initial)?;
        let mut address = Address::new(address);
        // SAFETY: The identifier is alive, and the address is copied.
        to_result(unsafe { bindings::rdma_bind_addr(id.as_raw(), address.as_raw()) })?;
        Ok(id)
    }

    pub(super) fn listen(id: &Id<Self>) -> Result {
        // SAFETY: The identifier is alive.
        to_result(unsafe { bindings::rdma_listen(id.as_raw(), BACKLOG as c_int) })
    }

    pub(super) fn admit(&self, device: &Device) -> Result {
        Ok(self.state.lock().devices.push(device.clone(), GFP_KERNEL)?)
    }

    pub(super) fn next(&self, timeout: Delta) -> Result<Peer> {
        loop {
            self.arrived.wait(timeout)?;
            let mut state = self.state.lock();
            if state.is_closed {
                return Err(ENODEV);
            }
            // Otherwise it has gone with its device.
            if let Ok(Waiting { id, role, device }) = state.requests.remove(0) {
                drop(state);
                // SAFETY: A request comes with its addresses.
                match unsafe { Peer::new(&device, id, role) } {
                    Err(ENODEV) => {}
                    result => return result,
                }
            }
        }
    }

    /// Refuses the requests that `matches`. It must not hold the lock meanwhile, since that waits
    /// for their handlers.
    fn refuse(&self, matches: impl Fn(&Waiting) -> bool) {
        let take = || {
            let requests = &mut self.state.lock().requests;
            let index = requests.iter().position(&matches)?;
            requests.remove(index).ok()
        };
        core::iter::from_fn(take).for_each(drop);
    }
}

impl Client for Backlog {
    fn add(&self, device: &Device) {
        if self.admit(device).is_err() {
            pr_warn!("out of memory; a listener refuses the peers of a new device\n");
        }
    }

    fn remove(&self, device: &Device) {
        self.state.lock().devices.retain(|other| other != device);
        self.refuse(|waiting| waiting.device == *device);
    }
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
        // SAFETY: Requests for a connected QP use this member. Their identifier has its device.
        let (asked, raw_device) = unsafe { (&event.param.conn, (*id).device) };
        let role = Role::Passive {
            reads_as_responder: asked.responder_resources,
            reads_as_initiator: asked.initiator_depth,
        };
        let progress = Progress::new()?;
        // SAFETY: This is a request.
        unsafe { progress.keep_private_data(event) }?;

        let mut state = self.state.lock();
        let device = state
            .devices
            .iter()
            .find(|device| device.as_raw() == raw_device);
        let device = device.ok_or(ENODEV)?.clone();
        if state.requests.len() >= BACKLOG {
            return Err(EBUSY);
        }
        state.requests.reserve(1, GFP_KERNEL)?;
        // SAFETY: This is the request's handler. With room reserved, nothing can fail any more.
        let id = unsafe { Id::adopt(id, progress) };
        state
            .requests
            .push_within_capacity(Waiting { id, role, device })?;
        self.arrived.signal();
        Ok(())
    }

    fn close(&self) {
        self.state.lock().is_closed = true;
        self.refuse(|_| true);
        self.arrived.close();
    }
}
