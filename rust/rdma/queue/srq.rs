// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.
//!
//! Messages on different QPs overlap, and end in any order. So a QP moves a receive into a queue
//! of its own when a message needs one, and from there on treats it like any other.

use super::{
    upcall::{Target, Upcall},
    work_queue::WorkQueue,
};
use crate::{
    bindings,
    compat::{new_spinlock_irq, SpinLockIrq},
    memory::PdId,
};
use kernel::{prelude::*, sync::Arc};

struct State {
    receives: WorkQueue<()>,
    /// 0 unless it is armed.
    limit: u32,
}

#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    pd: PdId,
    depth: u32,
    max_sges: u32,
    consumer: Upcall<bindings::ib_srq>,
}

/// A shared receive queue. The last clone must be dropped where sleeping is allowed.
#[derive(Clone)]
pub(crate) struct Srq(Arc<Shared>);

impl Srq {
    pub(crate) fn new(
        pd: PdId,
        depth: u32,
        max_sges: u32,
        consumer: &Target<bindings::ib_srq>,
    ) -> Result<Self> {
        let state = State {
            receives: WorkQueue::new(pd, depth, max_sges)?,
            limit: 0,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            pd,
            depth,
            max_sges,
            consumer: consumer.upcall(),
        });
        Ok(Self(Arc::pin_init(shared, GFP_KERNEL)?))
    }

    pub(crate) fn attrs(&self) -> bindings::ib_srq_attr {
        bindings::ib_srq_attr {
            max_wr: self.0.depth,
            max_sge: self.0.max_sges,
            srq_limit: self.0.state.lock().limit,
        }
    }

    /// Asks for one event, when a QP takes a receive and leaves fewer than `limit`.
    pub(crate) fn set_limit(&self, limit: u32) {
        self.0.state.lock().limit = limit;
    }

    /// Calls `post` with the queue locked.
    pub(crate) fn posting<T>(&self, post: impl FnOnce(&mut WorkQueue<()>) -> T) -> T {
        post(&mut self.0.state.lock().receives)
    }

    /// Makes the queue that a QP passes to [`Self::give_receive`].
    pub(super) fn queue_for_one(&self) -> Result<WorkQueue<()>> {
        WorkQueue::new(self.0.pd, 1, self.0.max_sges)
    }

    /// Moves the oldest receive, if there is one, to a QP that holds none. May call the consumer.
    pub(super) fn give_receive(&self, to: &SpinLockIrq<WorkQueue<()>>) {
        let mut to = to.lock();
        let mut state = self.0.state.lock();
        if state.receives.move_oldest(&mut to).is_some() && state.receives.len() < state.limit {
            state.limit = 0;
            drop(state);
            drop(to);
            self.0.consumer.raise(bindings::IB_EVENT_SRQ_LIMIT_REACHED);
        }
    }
}
