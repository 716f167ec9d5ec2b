// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use super::{
    completion::{Completion, QpId},
    ring::Ring,
    upcall::{Target, Upcall},
};
use crate::{
    bindings,
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
};
use kernel::{prelude::*, sync::Arc};
use verbs::Status;

/// Which completion a consumer wants to be told of. The later variant includes the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Arm {
    /// The next one that is solicited or failed.
    Solicited,
    Any,
}

struct State {
    entries: Ring<Completion>,
    armed: Option<Arm>,
    overflowed: bool,
}

#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    consumer: Upcall<bindings::ib_cq>,
}

/// A completion queue. The last clone must be dropped where sleeping is allowed.
#[derive(Clone)]
pub(crate) struct Cq(Arc<Shared>);

/// A completion was lost because the CQ was full.
pub struct Overflow;

/// The consumer has asked to hear of a completion, which is now in the CQ.
#[must_use = "the CQ is no longer armed, so its consumer would wait for ever"]
pub(super) struct Notification;

impl Cq {
    pub(crate) fn new(entries: u32, consumer: &Target<bindings::ib_cq>) -> Result<Self> {
        let state = State {
            entries: Ring::new(entries)?,
            armed: None,
            overflowed: false,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            consumer: consumer.upcall(),
        });
        Ok(Self(Arc::pin_init(shared, GFP_KERNEL)?))
    }

    /// Adds a completion. The caller may add more before it passes a notification on.
    pub(super) fn push(
        &self,
        completion: Completion,
        solicited: bool,
    ) -> Result<Option<Notification>, Overflow> {
        let urgent = solicited || completion.status != Status::Success;
        let mut state = self.0.state.lock();
        if state.entries.push(completion).is_err() {
            let first = !core::mem::replace(&mut state.overflowed, true);
            drop(state);
            if first {
                log::warn(fmt!("a CQ has overflowed, and completions are lost"));
                self.0.consumer.raise(bindings::IB_EVENT_CQ_ERR);
            }
            return Err(Overflow);
        }
        let armed = state.armed.take_if(|arm| urgent || *arm == Arm::Any);
        Ok(armed.map(|_| Notification))
    }

    /// Calls the consumer's handler.
    pub(super) fn notify(&self, _: Notification) {
        self.0.consumer.completion();
    }

    /// Drops the completions of a QP that is reset or destroyed, since they point at it.
    pub(super) fn forget(&self, qp: QpId) {
        self.0.state.lock().entries.retain(|entry| entry.qp != qp);
    }

    /// Removes up to `max` completions, oldest first, and gives each to `each`. Does not sleep.
    pub(crate) fn poll(&self, max: usize, each: impl FnMut(bindings::ib_wc)) {
        let mut state = self.0.state.lock();
        core::iter::from_fn(|| state.entries.pop())
            .take(max)
            .map(Completion::into_raw)
            .for_each(each);
    }

    /// Asks for one notification. Returns whether completions are already waiting. Does not sleep.
    pub(crate) fn arm(&self, arm: Arm) -> bool {
        let mut state = self.0.state.lock();
        state.armed = state.armed.max(Some(arm));
        !state.entries.is_empty()
    }
}
