// SPDX-License-Identifier: GPL-2.0

//! Counters of the peers' accesses to MRs. [`roce::Ledger`] decides when an access counts.

use super::Mr;
use crate::{counters::Counter, cq::Cq, device::Device, port::Port};
use kernel::{
    prelude::*,
    sync::{new_mutex, Arc, Mutex},
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rdma::{
    access::Access,
    compat::{new_spinlock_irq, SpinLockIrq},
    completion::{Completion, Opcode, Status},
    log,
    provider::mr_counter::{self, Counts},
    workqueue::QueueRef,
};

#[derive(Default)]
struct State {
    counts: Counts,
    /// The threshold, and the identifier of its completion.
    armed: Option<(Counts, u64)>,
    destroyed: bool,
}

impl State {
    /// Returns how the threshold completes, if it is time for that.
    fn outcome(&self) -> Option<Status> {
        let (counts, (threshold, _)) = (self.counts, self.armed?);
        if counts.operations >= threshold.operations && counts.bytes >= threshold.bytes {
            Some(Status::Success)
        } else if (1..=counts.errors).contains(&threshold.errors) {
            Some(Status::RemoteAccess)
        } else {
            self.destroyed.then_some(Status::Flushed)
        }
    }
}

/// MRs and QPs keep this alive after the counter is destroyed, and drop it in any context. So
/// whatever refers to the device is in `outlet`, which is emptied first.
#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    /// Locked from taking a threshold until its completion is in the CQ.
    #[pin]
    outlet: Mutex<Option<(Cq, Arc<Port>)>>,
    /// Delivers completions, since arming is allowed where a CQ's handler may not be called.
    #[pin]
    work: Work<Self>,
    workqueue: QueueRef,
    counted: Access,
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

    fn take_completion(&self) -> Option<Completion> {
        let mut state = self.state.lock();
        let status = state.outcome()?;
        let (_, id) = state.armed.take()?;
        Some(Completion {
            id,
            status,
            opcode: if self.counted.contains(Access::REMOTE_READ) {
                Opcode::Read
            } else {
                Opcode::Write
            },
            ..Completion::default()
        })
    }

    fn deliver(&self) {
        let outlet = self.outlet.lock();
        if let (Some((cq, port)), Some(completion)) = (&*outlet, self.take_completion()) {
            match cq.push(completion, true) {
                Ok(Some(notification)) => cq.notify(notification),
                Ok(None) => {}
                Err(_) => port.counters.count(Counter::CqOverflows),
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

/// A counter, as its consumer sees it.
pub(crate) struct MrCounter(Arc<Shared>);

impl MrCounter {
    pub(crate) fn new(
        port: &Arc<Port>,
        cq: &Cq,
        workqueue: QueueRef,
        counted: Access,
    ) -> Result<Self> {
        let outlet = Some((cq.clone(), port.clone()));
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(State::default()),
            outlet <- new_mutex!(outlet),
            work <- new_work!("rsig::MrCounter::work"),
            workqueue,
            counted,
        });
        Ok(Self(Arc::pin_init(shared, GFP_KERNEL)?))
    }
}

impl mr_counter::MrCounter<Device> for MrCounter {
    fn bind(&self, mr: &Mr) -> Result {
        let binding = mr.region.binding();
        let binding = binding.ok_or_else(|| log::refuse(EINVAL, "mr is a DMA MR"))?;
        let mut bound = binding.counter.lock();
        if bound.as_ref().is_some_and(|counter| counter.is_live()) {
            return Err(log::refuse(EBUSY, "mr has a counter already"));
        }
        *bound = Some(self.0.clone());
        Ok(())
    }

    fn unbind(&self, mr: &Mr) -> Result {
        let is_ours = |counter: &mut Arc<Shared>| Arc::ptr_eq(counter, &self.0);
        let binding = mr.region.binding();
        binding
            .and_then(|binding| binding.counter.lock().take_if(is_ours))
            .map(drop)
            .ok_or_else(|| log::refuse(EINVAL, "mr is not bound to the counter"))
    }

    fn read(&self) -> Counts {
        self.0.state.lock().counts
    }

    fn arm(&self, threshold: Counts, id: u64) -> Result {
        Shared::update(&self.0, |state| {
            if state.armed.is_some() {
                return Err(log::refuse(EBUSY, "the last threshold has not completed"));
            }
            state.armed = Some((threshold, id));
            Ok(())
        })
    }
}

impl Drop for MrCounter {
    fn drop(&mut self) {
        self.0.state.lock().destroyed = true;
        self.0.deliver();
        let outlet = self.0.outlet.lock().take();
        drop(outlet);
    }
}

/// An MR's place for its counter. One that has been destroyed stands for none.
#[pin_data]
pub(super) struct Binding {
    #[pin]
    counter: SpinLockIrq<Option<Arc<Shared>>>,
}

impl Binding {
    pub(super) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            counter <- new_spinlock_irq!(None),
        })
    }

    /// Returns where to count an access that needs the right `access`, if anywhere.
    pub(super) fn tally(&self, access: Access) -> Option<Tally> {
        let counter = self.counter.lock().clone()?;
        (counter.counted.contains(access) && counter.is_live()).then_some(Tally(counter))
    }
}

/// The counter of one access.
pub(crate) struct Tally(Arc<Shared>);

impl roce::Tally for Tally {
    fn count(self, bytes: u32) {
        Shared::update(&self.0, |State { counts, .. }| {
            counts.operations = counts.operations.saturating_add(1);
            counts.bytes = counts.bytes.saturating_add(bytes.into());
        });
    }

    fn count_error(self) {
        Shared::update(&self.0, |State { counts, .. }| {
            counts.errors = counts.errors.saturating_add(1);
        });
    }
}
