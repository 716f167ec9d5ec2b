// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::ring::Ring;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    completion::{Completion, QpId, Status},
    log,
    provider::{Arm, CompletionQueue, CqEvents},
};

struct State {
    entries: Ring<Completion>,
    armed: Option<Arm>,
    overflowed: bool,
}

#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    events: CqEvents,
}

/// A completion queue. The last clone must be dropped where sleeping is allowed.
#[derive(Clone)]
pub(crate) struct Cq(Arc<Shared>);

/// A completion was lost because the CQ was full.
pub(crate) struct Overflow;

/// The consumer has asked to hear of a completion, which is now in the CQ.
#[must_use = "the CQ is no longer armed, so its consumer would wait for ever"]
pub(crate) struct Notification;

impl Cq {
    pub(crate) fn new(entries: u32, events: CqEvents) -> Result<Self> {
        let state = State {
            entries: Ring::new(entries)?,
            armed: None,
            overflowed: false,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            events,
        });
        Ok(Self(Arc::pin_init(shared, GFP_KERNEL)?))
    }

    /// Adds a completion. The caller may add more before it passes a notification on.
    pub(crate) fn push(
        &self,
        completion: Completion,
        solicited: bool,
    ) -> Result<Option<Notification>, Overflow> {
        let mut state = self.0.state.lock();
        if state.entries.push(completion).is_err() {
            let first = !core::mem::replace(&mut state.overflowed, true);
            drop(state);
            if first {
                log::warn(fmt!("a CQ has overflowed, and completions are lost"));
                self.0.events.overflow();
            }
            return Err(Overflow);
        }
        let urgent = solicited || completion.status != Status::Success;
        let armed = state.armed.take_if(|arm| urgent || *arm == Arm::Any);
        Ok(armed.map(|_| Notification))
    }

    /// Calls the consumer's handler.
    pub(crate) fn notify(&self, _: Notification) {
        self.0.events.completion();
    }

    /// Drops the completions of a QP that is reset or destroyed, since they point at it.
    pub(crate) fn forget(&self, qp: QpId) {
        self.0.state.lock().entries.retain(|entry| entry.qp != qp);
    }
}

impl CompletionQueue for Cq {
    fn poll(&self, max: usize, each: impl FnMut(Completion)) {
        let mut state = self.0.state.lock();
        core::iter::from_fn(|| state.entries.pop())
            .take(max)
            .for_each(each);
    }

    fn arm(&self, arm: Arm) -> bool {
        let mut state = self.0.state.lock();
        state.armed = state.armed.max(Some(arm));
        !state.entries.is_empty()
    }
}
