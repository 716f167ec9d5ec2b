// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.
//!
//! Messages on different QPs overlap, and end in any order. So a QP moves a receive into a queue
//! of its own when a message needs one, and from there on treats it like any other.

use super::{
    upcall::{Target, Upcall},
    work_queue::{Posted, WorkQueue},
};
use crate::{
    bindings,
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
    memory::PdId,
    owner::Owner,
};
use kernel::{prelude::*, sync::Arc};

/// Both ends of a queue.
pub(super) type Receives = (WorkQueue<()>, Posted<()>);

struct State {
    receives: Receives,
    /// While it grows: the larger queue, with the oldest receives.
    larger: Option<Receives>,
    /// 0 unless it is armed.
    limit: u32,
}

impl State {
    fn len(&self) -> u32 {
        let moved = self.larger.as_ref().map_or(0, |(_, older)| older.len());
        self.receives.1.len() + moved
    }

    fn capacity(&self) -> u32 {
        self.receives.0.capacity()
    }

    fn move_oldest(&mut self, to: &mut WorkQueue<()>) -> Option<()> {
        let (queue, posted) = &mut self.receives;
        match &mut self.larger {
            Some((_, older)) if older.len() > 0 => {
                older.move_oldest(to)?;
                queue.withhold(older.len());
                Some(())
            }
            _ => posted.move_oldest(to),
        }
    }

    /// Moves some receives to the larger queue. After the last, returns the smaller one.
    fn grow(&mut self) -> Option<Receives> {
        let ((queue, posted), (larger, older)) = (&mut self.receives, self.larger.as_mut()?);
        let is_done = (0..64).any(|_| posted.move_oldest(larger).is_none());
        queue.withhold(older.len());
        let larger = self.larger.take_if(|_| is_done)?;
        Some(core::mem::replace(&mut self.receives, larger))
    }
}

#[pin_data]
struct Shared {
    #[pin]
    state: SpinLockIrq<State>,
    pd: PdId,
    owner: Owner,
    max_sges: u32,
    consumer: Upcall<bindings::ib_srq>,
}

/// A shared receive queue. The last clone must be dropped where sleeping is allowed.
#[derive(Clone)]
pub(crate) struct Srq(Arc<Shared>);

impl Srq {
    pub(crate) fn new(
        pd: PdId,
        owner: Owner,
        depth: u32,
        max_sges: u32,
        consumer: &Target<bindings::ib_srq>,
    ) -> Result<Self> {
        let state = State {
            receives: WorkQueue::new(pd, [depth, max_sges, 0], owner.flags())?,
            larger: None,
            limit: 0,
        };
        let shared = pin_init!(Shared {
            state <- new_spinlock_irq!(state),
            pd,
            owner,
            max_sges,
            consumer: consumer.upcall(),
        });
        Ok(Self(Arc::pin_init(shared, owner.flags())?))
    }

    pub(crate) fn owner(&self) -> Owner {
        self.0.owner
    }

    pub(crate) fn max_sges(&self) -> u32 {
        self.0.max_sges
    }

    pub(crate) fn attrs(&self) -> bindings::ib_srq_attr {
        let state = self.0.state.lock();
        bindings::ib_srq_attr {
            max_wr: state.capacity(),
            max_sge: self.0.max_sges,
            srq_limit: state.limit,
        }
    }

    /// Gives it room for at least `depth` receives. It stays in use meanwhile. May sleep.
    pub(crate) fn resize(&self, depth: u32) -> Result {
        if depth < self.0.state.lock().len() {
            return Err(log::refuse(
                EINVAL,
                "the SRQ holds more receives than max_wr",
            ));
        }
        if depth <= self.attrs().max_wr {
            return Ok(());
        }
        let larger = self.queue(depth)?;
        let mut state = self.0.state.lock();
        if state.larger.is_some() {
            return Err(EBUSY);
        }
        if depth <= state.capacity() {
            return Ok(());
        }
        state.larger = Some(larger);
        drop(state);
        loop {
            // Interrupts are on between the steps, and as the smaller queue is freed.
            let smaller = self.0.state.lock().grow();
            if smaller.is_some() {
                return Ok(());
            }
        }
    }

    fn queue(&self, depth: u32) -> Result<Receives> {
        WorkQueue::new(self.0.pd, [depth, self.0.max_sges, 0], self.0.owner.flags())
    }

    /// Asks for one event, when a QP takes a receive and leaves fewer than `limit`.
    pub(crate) fn set_limit(&self, limit: u32) {
        self.0.state.lock().limit = limit;
    }

    /// Calls `post` with the queue locked.
    pub(crate) fn posting<T>(&self, post: impl FnOnce(&mut WorkQueue<()>) -> T) -> T {
        let (queue, _) = &mut self.0.state.lock().receives;
        let result = post(queue);
        queue.publish();
        result
    }

    /// Makes the queue that a QP passes to [`Self::give_receive`].
    pub(super) fn queue_for_one(&self) -> Result<Receives> {
        self.queue(1)
    }

    /// Moves the oldest receive, if there is one, to a QP that holds none. May call the consumer.
    pub(super) fn give_receive(&self, to: &SpinLockIrq<WorkQueue<()>>) {
        let mut to = to.lock();
        let mut state = self.0.state.lock();
        if state.move_oldest(&mut to).is_some() && state.len() < state.limit {
            state.limit = 0;
            drop(state);
            drop(to);
            self.0.consumer.raise(bindings::IB_EVENT_SRQ_LIMIT_REACHED);
        }
    }
}
