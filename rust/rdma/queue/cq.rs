// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use super::{
    completion::{Completion, QpId},
    ring::Ring,
    upcall::{Target, Upcall},
    user_ring::UserRing,
};
use crate::{
    bindings,
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
    owner::Owner,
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

enum Entries {
    Kernel(Ring<Completion>),
    User(UserRing),
}

struct State {
    entries: Entries,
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
    owner: Owner,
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
    pub(crate) fn of_module(entries: u32, consumer: &Target<bindings::ib_cq>) -> Result<Self> {
        let entries = Entries::Kernel(Ring::new(entries, GFP_KERNEL)?);
        Self::new(entries, Owner::Kernel, consumer)
    }

    pub(crate) fn of_program(ring: UserRing, consumer: &Target<bindings::ib_cq>) -> Result<Self> {
        Self::new(Entries::User(ring), Owner::User, consumer)
    }

    fn new(entries: Entries, owner: Owner, consumer: &Target<bindings::ib_cq>) -> Result<Self> {
        let state = State {
            entries,
            armed: None,
            notified: 0,
            overflowed: false,
            told_of_overflow: false,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            consumer: consumer.upcall(),
            owner,
        });
        Ok(Self(Arc::pin_init(shared, owner.flags())?))
    }

    pub(crate) fn owner(&self) -> Owner {
        self.0.owner
    }

    /// Returns whether its handler only schedules the core's polling.
    #[inline]
    pub(super) fn is_cores(&self) -> bool {
        self.0.consumer.is_cores
    }

    /// Has a program's completions go on in `ring`. May sleep.
    pub(crate) fn resize(&self, mut ring: UserRing) -> Result {
        let switched = match &mut self.0.state.lock().entries {
            Entries::User(present) => present.switch_to(&mut ring),
            Entries::Kernel(_) => None,
        };
        switched.ok_or_else(|| log::refuse(EINVAL, "the CQ holds more completions than cqe"))
    }

    /// Adds a completion. It calls no handler: the caller passes a notification or an overflow on.
    #[inline(always)]
    pub(super) fn push(
        &self,
        completion: Completion,
        solicited: bool,
    ) -> Result<Option<Notification>, Overflow> {
        let urgent = solicited || completion.status != Status::Success;
        let mut state = self.0.state.lock();
        let pushed = match &mut state.entries {
            Entries::Kernel(ring) => ring.push(completion).ok(),
            Entries::User(ring) => ring.push(completion),
        };
        if pushed.is_none() {
            state.overflowed = true;
            return Err(Overflow);
        }
        let is_wanted = state.armed.is_some_and(|arm| urgent || arm == Arm::Any);
        Ok(is_wanted.then_some(Notification(state.notified)))
    }

    /// Calls the consumer's handler, unless that has happened since the completion.
    #[inline(always)]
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
            log::complain(
                self.0.owner,
                fmt!("a CQ has overflowed, and completions are lost"),
            );
            self.0.consumer.raise(bindings::IB_EVENT_CQ_ERR);
        }
    }

    /// Drops the completions of a QP that is reset or destroyed, if they point at it.
    pub(super) fn forget(&self, qp: QpId) {
        if let Entries::Kernel(ring) = &mut self.0.state.lock().entries {
            ring.retain(|entry| entry.qp != qp);
        }
    }

    /// Removes up to `max` completions, oldest first, and gives each to `each`. Does not sleep.
    pub(crate) fn poll(&self, max: usize, each: impl FnMut(bindings::ib_wc)) {
        if let Entries::Kernel(ring) = &mut self.0.state.lock().entries {
            core::iter::from_fn(|| ring.pop())
                .take(max)
                .map(Completion::into_raw)
                .for_each(each);
        }
    }

    /// Asks for one notification. Returns whether a module has completions waiting. Does not
    /// sleep.
    pub(crate) fn arm(&self, arm: Arm) -> bool {
        let mut state = self.0.state.lock();
        state.armed = state.armed.max(Some(arm));
        matches!(&state.entries, Entries::Kernel(ring) if !ring.is_empty())
    }
}
