// SPDX-License-Identifier: GPL-2.0

//! The events of an identifier that makes a connection.

use super::id::Context;
use crate::event::Event;
use core::ptr::from_ref;
use kernel::{
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Relaxed, Release},
        Arc, SetOnce,
    },
    time::Delta,
};
use rdma::errno::{ECONNABORTED, ECONNREFUSED, ECONNRESET, EHOSTUNREACH};
use rdma_bindings as bindings;

/// The steps towards a connection, in order.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Address = 1,
    Route,
    Established,
}

/// How far a connection has come.
#[pin_data]
pub(crate) struct Progress {
    /// Signalled once per step, and closed by a failure.
    #[pin]
    changed: Event,
    reached: Atomic<u32>,
    failure: Atomic<c_int>,
    /// What the peer's request, acceptance or refusal carried.
    private_data: SetOnce<KVec<u8>>,
}

impl Progress {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let progress = pin_init!(Self {
            changed <- Event::new(),
            reached: Atomic::new(0),
            failure: Atomic::new(0),
            private_data: SetOnce::new(),
        });
        Arc::pin_init(progress, GFP_KERNEL)
    }

    pub(crate) fn private_data(&self) -> &[u8] {
        self.private_data.as_ref().map_or(&[], |data| data)
    }

    /// Keeps the private data of `event`, unless an earlier one had some.
    ///
    /// # Safety
    ///
    /// The event must be a request, an acceptance or a refusal that is being handled.
    pub(crate) unsafe fn keep_private_data(&self, event: &bindings::rdma_cm_event) -> Result {
        // SAFETY: Those use this member.
        let param = unsafe { &event.param.conn };
        let (start, len) = (param.private_data.cast::<u8>(), param.private_data_len);
        if !start.is_null() && len != 0 {
            let mut data = KVec::new();
            // SAFETY: The bytes last as long as the event.
            let bytes = unsafe { core::slice::from_raw_parts(start, len.into()) };
            data.extend_from_slice(bytes, GFP_KERNEL)?;
            self.private_data.populate(data);
        }
        Ok(())
    }

    pub(crate) fn has_reached(&self, step: Step) -> bool {
        self.reached.load(Acquire) >= step as u32
    }

    /// Waits for `step`, which must be the next one.
    pub(crate) fn wait(&self, step: Step, timeout: Delta) -> Result {
        self.changed.wait(timeout)?;
        if self.has_reached(step) {
            return Ok(());
        }
        Err(Error::from_errno(self.failure.load(Relaxed)))
    }

    fn reach(&self, step: Step) {
        self.reached.store(step as u32, Release);
        self.changed.signal();
    }

    fn fail(&self, error: Error) {
        if self.failure.cmpxchg(0, error.to_errno(), Relaxed).is_ok() {
            self.changed.close();
        }
    }
}

impl Context for Progress {
    unsafe fn handle(
        &self,
        id: *mut bindings::rdma_cm_id,
        event: &bindings::rdma_cm_event,
    ) -> Result {
        match event.event {
            bindings::RDMA_CM_EVENT_ADDR_RESOLVED => self.reach(Step::Address),
            bindings::RDMA_CM_EVENT_ROUTE_RESOLVED => self.reach(Step::Route),
            // SAFETY: This is an acceptance.
            bindings::RDMA_CM_EVENT_ESTABLISHED => match unsafe { self.keep_private_data(event) } {
                Ok(()) => self.reach(Step::Established),
                Err(error) => self.fail(error),
            },
            bindings::RDMA_CM_EVENT_ADDR_ERROR
            | bindings::RDMA_CM_EVENT_ROUTE_ERROR
            | bindings::RDMA_CM_EVENT_UNREACHABLE => self.fail(EHOSTUNREACH),
            bindings::RDMA_CM_EVENT_REJECTED => {
                // SAFETY: This is a refusal, and the identifier is alive in its handler.
                unsafe {
                    // Only a ULP's refusal has data. Without memory, it is a refusal all the same.
                    if !bindings::rdma_consumer_reject_data(id, from_ref(event).cast_mut(), &mut 0)
                        .is_null()
                    {
                        let _ = self.keep_private_data(event);
                    }
                }
                self.fail(ECONNREFUSED);
            }
            bindings::RDMA_CM_EVENT_CONNECT_ERROR => self.fail(ECONNABORTED),
            bindings::RDMA_CM_EVENT_DEVICE_REMOVAL => self.fail(ENODEV),
            bindings::RDMA_CM_EVENT_DISCONNECTED => {
                // SAFETY: The identifier is alive in its handler, and outlived by its QP. This
                // answers the peer and flushes our requests.
                unsafe { bindings::rdma_disconnect(id) };
                self.fail(ECONNRESET);
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&self) {
        self.fail(ENODEV);
    }
}
