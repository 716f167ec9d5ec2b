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
    /// How often the consumer's handler has been called.
    notified: u32,
    overflowed: bool,
    told_of_overflow: bool,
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

/// The consumer has asked to hear of a completion, which is now in the CQ. That stays armed until
/// it has heard, so a QP that is destroyed before then takes no call from the others.
#[derive(Clone, Copy)]
#[must_use = "the consumer would wait for ever"]
pub(super) struct Notification(u32);

impl Cq {
    pub(crate) fn new(entries: u32, consumer: &Target<bindings::ib_cq>) -> Result<Self> {
        let state = State {
            entries: Ring::new(entries)?,
            armed: None,
            notified: 0,
            overflowed: false,
            told_of_overflow: false,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            consumer: consumer.upcall(),
        });
        Ok(Self(Arc::pin_init(shared, GFP_KERNEL)?))
    }

    /// Adds a completion. It calls no handler: the caller passes a notification or an overflow on.
    pub(super) fn push(
        &self,
        completion: Completion,
        solicited: bool,
    ) -> Result<Option<Notification>, Overflow> {
        let urgent = solicited || completion.status != Status::Success;
        let mut state = self.0.state.lock();
        if state.entries.push(completion).is_err() {
            state.overflowed = true;
            return Err(Overflow);
        }
        let is_wanted = state.armed.is_some_and(|arm| urgent || arm == Arm::Any);
        Ok(is_wanted.then_some(Notification(state.notified)))
    }

    /// Calls the consumer's handler, unless that has happened since the completion.
    pub(super) fn notify(&self, Notification(notified): Notification) {
        let mut state = self.0.state.lock();
        if state.notified == notified {
            (state.armed, state.notified) = (None, notified.wrapping_add(1));
            drop(state);
            self.0.consumer.completion();
        }
    }

    /// Tells the consumer, once, if the CQ has overflowed.
    pub(super) fn report_overflow(&self) {
        let mut state = self.0.state.lock();
        if state.overflowed && !core::mem::replace(&mut state.told_of_overflow, true) {
            drop(state);
            log::warn(fmt!("a CQ has overflowed, and completions are lost"));
            self.0.consumer.raise(bindings::IB_EVENT_CQ_ERR);
        }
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
