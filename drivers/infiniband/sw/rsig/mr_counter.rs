// SPDX-License-Identifier: GPL-2.0

//! Counters of the peers' accesses to MRs. [`roce::Ledger`] decides when an access counts,
//! and finds the counter once, as the request is accepted.

use crate::diag::{Counter, Diagnostics};
use kernel::{
    prelude::*,
    sync::{
        atomic::{AtomicFlag, Relaxed},
        new_mutex, Arc, Mutex,
    },
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    extension::Counts,
    log,
    memory::Attachment,
    owner::Owner,
    queue::Promise,
    workqueue::QueueRef,
};
use verbs::{Access, Status};

#[derive(Default)]
struct State {
    counts: Counts,
    /// The threshold, and its completion.
    armed: Option<(Counts, Promise)>,
    destroyed: bool,
}

impl State {
    /// Returns how the threshold completes, if it is time for that.
    fn outcome(&self) -> Option<Status> {
        let (counts, (threshold, _)) = (self.counts, self.armed.as_ref()?);
        if counts.operations >= threshold.operations && counts.bytes >= threshold.bytes {
            Some(Status::Success)
        } else if (1..=counts.errors).contains(&threshold.errors) {
            Some(Status::RemoteAccess)
        } else {
            self.destroyed.then_some(Status::Flushed)
        }
    }
}

/// MRs and QPs keep this alive after the counter is destroyed, and drop it in any context.
#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    /// Locked from taking a threshold until its completion is in the CQ.
    #[pin]
    delivery: Mutex<()>,
    /// Delivers completions, since arming is allowed where a CQ's handler may not be called.
    #[pin]
    work: Work<Self>,
    workqueue: QueueRef,
    counted: Access,
    diag: Arc<Diagnostics>,
}

impl Shared {
    /// Changes the state, and has the threshold delivered if that makes it due.
    fn update<T>(this: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = this.state.lock();
        let result = change(&mut state);
        if state.outcome().is_some() {
            // It fails if a run is already queued.
            let _ = this.workqueue.enqueue(this.clone());
        }
        result
    }

    fn take_due(&self) -> Option<(Promise, Status)> {
        let mut state = self.state.lock();
        let status = state.outcome()?;
        let (_, promise) = state.armed.take()?;
        Some((promise, status))
    }

    fn deliver(&self) {
        let _delivery = self.delivery.lock();
        if let Some((promise, status)) = self.take_due() {
            if promise.keep(status).is_err() {
                self.diag.count(Counter::CqOverflows);
            }
        }
    }

    fn is_live(&self) -> bool {
        !self.state.lock().destroyed
    }
}

impl_has_work! {
    impl HasWork<Self> for Shared { self.work }
}

impl WorkItem for Shared {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        this.deliver();
    }
}

/// A counter, as its consumer holds it. Creating and dropping it may sleep; nothing else does.
pub(crate) struct MrCounter(Arc<Shared>);

impl MrCounter {
    pub(crate) fn new(
        diag: Arc<Diagnostics>,
        workqueue: QueueRef,
        owner: Owner,
        counted: Access,
    ) -> Result<Self> {
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(State::default()),
            delivery <- new_mutex!(()),
            work <- new_work!("rsig::MrCounter::work"),
            workqueue,
            counted,
            diag,
        });
        Ok(Self(Arc::pin_init(shared, owner.flags())?))
    }

    pub(crate) fn counts(&self) -> Counts {
        self.0.state.lock().counts
    }

    /// Gives the promise back if the last threshold has not completed.
    pub(crate) fn set_threshold(&self, threshold: Counts, promise: Promise) -> Result<(), Promise> {
        Shared::update(&self.0, |state| {
            if state.armed.is_some() {
                return Err(promise);
            }
            state.armed = Some((threshold, promise));
            Ok(())
        })
    }
}

impl Drop for MrCounter {
    fn drop(&mut self) {
        self.0.state.lock().destroyed = true;
        self.0.deliver();
    }
}

/// An MR's place for its counter. One that has been destroyed stands for none.
#[pin_data]
pub(crate) struct Binding {
    #[pin]
    counter: SpinLockIrq<Option<Arc<Shared>>>,
    /// Spares the accesses to most MRs the lock.
    was_bound: AtomicFlag,
}

impl Attachment for Binding {
    fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            counter <- new_spinlock_irq!(None),
            was_bound: AtomicFlag::new(false),
        })
    }
}

impl Binding {
    pub(crate) fn bind(&self, counter: &MrCounter) -> Result {
        let mut bound = self.counter.lock();
        if bound.as_ref().is_some_and(|counter| counter.is_live()) {
            return Err(log::refuse(EBUSY, "mr has a counter already"));
        }
        *bound = Some(counter.0.clone());
        self.was_bound.store(true, Relaxed);
        Ok(())
    }

    pub(crate) fn unbind(&self, counter: &MrCounter) -> Result {
        let bound = self
            .counter
            .lock()
            .take_if(|bound| Arc::ptr_eq(bound, &counter.0));
        bound
            .map(drop)
            .ok_or_else(|| log::refuse(EINVAL, "mr is not bound to the counter"))
    }

    /// Returns where to count an access that needs the right `access`, if anywhere.
    #[inline]
    pub(crate) fn tally(&self, access: Access) -> Option<Tally> {
        self.was_bound.load(Relaxed).then_some(())?;
        let counter = self.counter.lock().clone()?;
        (counter.counted.contains(access) && counter.is_live()).then_some(Tally(counter))
    }
}

/// The counter of one access.
#[derive(Clone)]
pub(crate) struct Tally(Arc<Shared>);

impl roce::Tally for Tally {
    fn count(self, bytes: u32, part: bool) {
        Shared::update(&self.0, |State { counts, .. }| {
            counts.operations = counts.operations.saturating_add((!part).into());
            counts.bytes = counts.bytes.saturating_add(bytes.into());
        });
    }

    fn count_error(self) {
        Shared::update(&self.0, |State { counts, .. }| {
            counts.errors = counts.errors.saturating_add(1);
        });
    }
}
