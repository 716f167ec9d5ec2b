// SPDX-License-Identifier: GPL-2.0

//! The kinds of QP. Each feeds its part of `roce` with the QP's packets and work requests.

mod endpoint;

mod rc;
mod ud;

pub(crate) use endpoint::{Endpoint, Next, Queues};

use crate::net::Unwoken;
use kernel::prelude::*;
use rc::Rc;
use rdma::queue::{QpAttrs, QpKind};
use roce::Nanos;
use verbs::QpState;

pub(crate) enum Transport {
    Rc(KBox<Rc>),
    Ud,
}

impl Transport {
    pub(crate) fn new(kind: QpKind) -> Result<Self> {
        Ok(match kind {
            QpKind::Rc => Self::Rc(KBox::new(Rc::new(), GFP_KERNEL)?),
            QpKind::Gsi => Self::Ud,
        })
    }

    pub(crate) fn is_connected(&self, queues: &Queues) -> bool {
        matches!(self, Self::Rc(_)) && queues.state().is_receiving()
    }

    /// Prepares for a valid transition of the QP.
    pub(crate) fn enter(&mut self, queues: &Queues, state: QpState, attrs: &QpAttrs) -> Result {
        match self {
            Self::Rc(rc) => rc.enter(queues, state, attrs),
            Self::Ud => Ok(()),
        }
    }

    /// Does a bounded amount of whatever there is to do, and heeds the QP's wakes.
    pub(crate) fn run(
        &mut self,
        endpoint: &Endpoint,
        queues: &Queues,
        now: Nanos,
    ) -> (Next, Option<Unwoken>) {
        match self {
            Self::Rc(rc) => rc.run(endpoint, queues, now),
            Self::Ud => (ud::run(endpoint, queues, now), None),
        }
    }
}
