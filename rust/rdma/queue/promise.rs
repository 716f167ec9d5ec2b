// SPDX-License-Identifier: GPL-2.0

//! Completions that a consumer asks for without a work request.

use super::{
    completion::{Completion, Opcode, QpId, Ticket},
    cq::{Cq, Overflow},
};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
};
use verbs::Status;

type Outlet = Arc<Mutex<Option<(Cq, Opcode)>>>;

/// Makes the promises of one verbs object. Dropping it, which may sleep, voids those that are left.
pub(crate) struct Promiser(Outlet);

impl Promiser {
    pub(crate) fn new(cq: &Cq, opcode: Opcode) -> Result<Self> {
        let outlet = new_mutex!(Some((cq.clone(), opcode)));
        Ok(Self(Arc::pin_init(outlet, cq.owner().flags())?))
    }

    /// Gives `take` the promise of `ticket`. That refuses only by giving it back, or else one that
    /// is just like it: otherwise the completion may yet come.
    pub(crate) fn offer(
        &self,
        ticket: Ticket,
        take: impl FnOnce(Promise) -> Result<(), (Error, Promise)>,
    ) -> Result {
        let (id, outlet) = (ticket.id(), self.0.clone());
        match take(Promise { outlet, ticket }) {
            Err((error, back)) if Arc::ptr_eq(&back.outlet, &self.0) && back.ticket.id() == id => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Promiser {
    fn drop(&mut self) {
        let outlet = self.0.lock().take();
        drop(outlet);
    }
}

/// The means to make one completion. It may be dropped in any context.
pub struct Promise {
    outlet: Outlet,
    ticket: Ticket,
}

impl Promise {
    /// Adds the completion and tells the consumer, unless its object is destroyed. May sleep.
    pub fn keep(self, status: Status) -> Result<(), Overflow> {
        if let Some((cq, opcode)) = &*self.outlet.lock() {
            let completion = Completion::new(self.ticket, QpId::NONE, status, *opcode);
            let pushed = cq.push(completion, true);
            if let Some(notification) = pushed.inspect_err(|_| cq.report_overflow())? {
                cq.notify(notification);
            }
        }
        Ok(())
    }
}
