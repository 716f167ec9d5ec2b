// SPDX-License-Identifier: GPL-2.0

//! Where a QP is told of work, and which context then runs it.
//!
//! Whoever finds the QP idle runs it at once, as far as their context allows. What is left goes to
//! a softirq. A worker thread gets what exceeds a softirq's budget, and work that is to share a
//! batch. Until that has caught up, posts and packets are only queued, so a busy QP takes its turn
//! like any task. Two QPs of one device run one after the other, with no queue in between.

use super::{bursts::Bursts, commons::Commons, farewell::Farewell};
use crate::diag::{Counter, Diagnostics};
use kernel::{
    alloc::Flags,
    impl_has_hr_timer,
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        Arc, ArcBorrow,
    },
    time::{
        hrtimer::{HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerRestart, RelativeMode},
        Monotonic,
    },
    workqueue::{self, impl_has_work, new_work, Work, WorkItem},
};
use rdma::{
    context::{cond_resched, receive_round, try_without_bottom_halves, without_bottom_halves},
    net::{Arrival, Backlog, Sender},
};

/// The most received packets that may wait. More are dropped, and the peer sends them again.
const MAX_BACKLOG: u32 = 1024;
/// The most runs in a row in a softirq.
const SOFTIRQ_RUNS: u32 = 3;
/// Likewise in a work item. One that queues itself again wakes a second worker, in vain.
const THREAD_RUNS: u32 = 8;
/// The most runs that follow one directly, as two QPs of one device answer each other.
const PEER_RUNS: u32 = 4;
/// How many wakes go straight to the worker, once the QP is known to be busy.
const WAKES_TO_DEFER: u32 = 64;

const SOFTIRQ_WORK: u64 = 0;
const THREAD_WORK: u64 = 1;

const IDLE: u32 = 0;
/// A context has the QP's turn, and is yet to look for work or has heard of none since.
const TAKEN: u32 = 1;
/// Likewise, but it must look again.
const WOKEN: u32 = 2;

/// Where a QP runs. It never sleeps under its lock, and interrupts are on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Within a consumer's verb, whose locks a handler might take. So only the core's are called.
    Verb,
    /// In a softirq, for a post that had interrupts or bottom halves off.
    AfterVerb,
    Softirq,
    Thread,
}

/// What a run has left undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Left {
    Nothing,
    Work,
    WorkForThread,
}

/// What is taken away from under a QP.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Going {
    Netdev,
    /// Consumers can still disconnect, unless their quirks say otherwise.
    Device,
}

/// What a mailbox runs. Each method does nothing if the QP is not yet made or is destroyed. It may
/// be dropped in any context.
pub(crate) trait Job: Send + Sync {
    /// Does a bounded amount of whatever there is to do. It takes `arrival`, which is not in the
    /// mailbox, if the QP can run. It may return the turn of a QP that it has sent packets to.
    fn run(&self, place: Place, arrival: &mut Option<Arrival>) -> (Left, Turn);

    /// Fails the QP if it is connected, and must not be while that is going. Returns whether
    /// that concerns the QP, which must then be woken.
    fn cut_off(&self, going: Going) -> bool;
}

/// Packets and RCU readers keep this alive after the QP is destroyed, and drop it in any context.
#[pin_data]
pub(crate) struct Mailbox {
    #[pin]
    softirq_work: Work<Self, SOFTIRQ_WORK>,
    #[pin]
    thread_work: Work<Self, THREAD_WORK>,
    #[pin]
    timer: HrTimer<Self>,
    #[pin]
    backlog: Backlog,
    #[pin]
    pub(crate) farewell: Farewell,
    bursts: Bursts,
    job: KBox<dyn Job>,
    turn: Atomic<u32>,
    /// Whether `softirq_work` is queued for a post. It belongs to the holder of the turn.
    is_for_post: Atomic<bool>,
    /// What is left of [`WAKES_TO_DEFER`]. It is only a guess, so CPUs may race.
    to_defer: Atomic<u32>,
    pub(crate) commons: Arc<Commons>,
}

impl Mailbox {
    pub(super) fn new(
        job: KBox<dyn Job>,
        commons: Arc<Commons>,
        flags: Flags,
    ) -> Result<Arc<Self>> {
        let shared_room = commons
            .rations
            .as_ref()
            .map(|rations| rations.packets.clone());
        let mailbox = pin_init!(Self {
            softirq_work <- new_work!("rsig::Mailbox::softirq_work"),
            thread_work <- new_work!("rsig::Mailbox::thread_work"),
            timer <- HrTimer::new(),
            backlog <- Backlog::new(shared_room),
            farewell <- Farewell::new(),
            bursts: Bursts::new(),
            job,
            turn: Atomic::new(IDLE),
            is_for_post: Atomic::new(false),
            to_defer: Atomic::new(0),
            commons,
        });
        Arc::pin_init(mailbox, flags)
    }

    /// Returns whether the caller now has the turn. If not, whoever has it will look for work.
    fn take_turn(&self) -> bool {
        self.turn.xchg(WOKEN, Full) == IDLE
    }

    /// The same, but the turn of a busy QP goes to its worker.
    #[inline]
    fn take_turn_unless_busy(this: &Arc<Self>) -> bool {
        if !this.take_turn() {
            return false;
        }
        let Some(left) = this.to_defer.load(Relaxed).checked_sub(1) else {
            return true;
        };
        this.to_defer.store(left, Relaxed);
        Self::pass_to_thread(this);
        false
    }

    /// Runs the QP, whose turn the caller has. That ends if nothing is left.
    fn run_alone(&self, place: Place, arrival: &mut Option<Arrival>) -> (Left, Turn) {
        // An exchange, to see what was written before the wakes that did nothing.
        self.turn.xchg(TAKEN, Full);
        let (left, peer) = self.job.run(place, arrival);
        match left {
            Left::Nothing if self.turn.cmpxchg(TAKEN, IDLE, Full).is_err() => (Left::Work, peer),
            _ => (left, peer),
        }
    }

    /// The same, and then runs the peer that this has woken.
    #[inline]
    fn run_once(&self, place: Place, arrival: &mut Option<Arrival>) -> Left {
        let (left, peer) = self.run_alone(place, arrival);
        if peer.is_held() {
            // A softirq that a thread raises with them on waits for ksoftirqd.
            without_bottom_halves(|| peer.run());
        }
        left
    }

    /// Runs the QP once, and queues what is left.
    #[inline]
    fn run_and_pass_on(this: &Arc<Self>, place: Place) -> Turn {
        let (left, peer) = this.run_alone(place, &mut None);
        match left {
            Left::Nothing => {}
            Left::Work => Self::pass_to_softirq(this.clone()),
            Left::WorkForThread => Self::pass_to_thread(this),
        }
        peer
    }

    // Only the holder of the turn queues work, so none is queued yet.
    fn pass_to_softirq(this: Arc<Self>) {
        if (this.commons.rations.as_ref()).is_some_and(|rations| !rations.softirq_work.take(1)) {
            return Self::pass_to_thread(&this);
        }
        let _ = workqueue::system_bh().enqueue::<_, SOFTIRQ_WORK>(this);
    }

    fn pass_to_thread(this: &Arc<Self>) {
        let _ = this
            .commons
            .workqueue
            .enqueue::<_, THREAD_WORK>(this.clone());
    }

    /// Goes on in a softirq, whose first run has `left` something or not.
    #[inline]
    fn finish_in_softirq(this: &Arc<Self>, mut left: Left) {
        for _ in 1..SOFTIRQ_RUNS {
            if left != Left::Work {
                break;
            }
            left = this.run_once(Place::Softirq, &mut None);
        }
        if left != Left::Nothing {
            Self::pass_to_thread(this);
        }
    }

    /// Makes sure that a run looks for work after this call. Callable in any context.
    pub(crate) fn wake(this: &Arc<Self>) {
        if Self::take_turn_unless_busy(this) {
            Self::pass_to_softirq(this.clone());
        }
    }

    /// The same from within a verb, which may send by itself. It does not under a lock that masks
    /// softirqs: whoever waits for ib_iser's as its connection drops has their I/O failed.
    pub(crate) fn wake_from_verb(this: Arc<Self>) {
        let ran = try_without_bottom_halves(|| {
            if this.take_turn() {
                Self::run_and_pass_on(&this, Place::Verb);
            }
        });
        if ran.is_none() && Self::take_turn_unless_busy(&this) {
            this.is_for_post.store(true, Relaxed);
            Self::pass_to_softirq(this);
        }
    }

    /// As [`Self::wake`], but a module's QP waits for the result to be used or dropped.
    #[inline]
    pub(super) fn wake_later(this: Arc<Self>) -> Turn {
        if this.commons.rations.is_some() {
            Self::wake(&this);
            return Turn::default();
        }
        Turn(Self::take_turn_unless_busy(&this).then_some(this))
    }

    /// Has the worker do what the QP's next wakes would have left to a softirq, unless the QP is a
    /// program's. That may poll on the worker's CPU.
    #[inline]
    pub(crate) fn note_busy(&self) {
        if self.commons.rations.is_none() {
            self.to_defer.store(WAKES_TO_DEFER, Relaxed);
        }
    }

    /// Runs the QP for received packets, or else queues them and wakes it. The caller is a softirq
    /// that holds no QP's lock.
    pub(super) fn receive(this: &Arc<Self>, arrival: Arrival, diag: &Diagnostics) {
        let waits = this.bursts.note(receive_round()) || this.to_defer.load(Relaxed) > 0;
        if waits || !this.take_turn() {
            this.deliver(arrival, diag);
            return Self::wake(this);
        }
        let mut arrival = Some(arrival);
        let left = this.run_once(Place::Softirq, &mut arrival);
        if let Some(arrival) = arrival {
            this.deliver(arrival, diag);
        }
        Self::finish_in_softirq(this, left);
    }

    /// As [`Job::cut_off`], and has begun to flush the QP on return.
    pub(super) fn cut_off(this: Arc<Self>, going: Going) {
        if this.job.cut_off(going) {
            Self::wake(&this);
        }
    }

    /// Queues received packets, unless too many wait. The caller must wake the QP.
    pub(crate) fn deliver(&self, arrival: Arrival, diag: &Diagnostics) {
        let count = arrival.unread().len() as u64;
        if self.backlog.packets() + arrival.weight() > MAX_BACKLOG || !self.backlog.push(arrival) {
            diag.counters.add(Counter::BacklogDrops, count);
        }
    }

    /// Returns whether packets were waiting a moment ago.
    #[inline]
    pub(crate) fn has_packets(&self) -> bool {
        self.backlog.packets() > 0
    }

    /// Removes the packets that have waited longest.
    #[inline]
    pub(crate) fn take_packets(&self) -> Option<Arrival> {
        self.backlog.pop()
    }

    /// Drops the packets that wait.
    pub(crate) fn discard_backlog(&self) {
        for _ in 0..self.backlog.packets() {
            self.take_packets();
        }
    }
}

/// The turn of a QP that has been woken, if any. Dropping it leaves the run to a softirq.
#[derive(Default)]
pub(crate) struct Turn(Option<Arc<Mailbox>>);

impl Turn {
    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.0.is_some()
    }

    /// Runs that QP, and any that it wakes in its turn.
    #[inline(never)]
    fn run(mut self) {
        for _ in 0..PEER_RUNS {
            let Some(mailbox) = self.0.take() else {
                return;
            };
            self = Mailbox::run_and_pass_on(&mailbox, Place::Softirq);
        }
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        if let Some(mailbox) = self.0.take() {
            Mailbox::pass_to_softirq(mailbox);
        }
    }
}

impl_has_work! {
    impl HasWork<Self, SOFTIRQ_WORK> for Mailbox { self.softirq_work }
    impl HasWork<Self, THREAD_WORK> for Mailbox { self.thread_work }
}

impl WorkItem<SOFTIRQ_WORK> for Mailbox {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        if let Some(rations) = &this.commons.rations {
            rations.softirq_work.give_back(1);
        }
        let place = match this.is_for_post.xchg(false, Relaxed) {
            true => Place::AfterVerb,
            false => Place::Softirq,
        };
        Self::finish_in_softirq(&this, this.run_once(place, &mut None));
    }
}

impl WorkItem<THREAD_WORK> for Mailbox {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        for _ in 0..THREAD_RUNS {
            if this.run_once(Place::Thread, &mut None) == Left::Nothing {
                return;
            }
            cond_resched();
        }
        Self::pass_to_thread(&this);
    }
}

impl_has_hr_timer! {
    impl HasHrTimer<Self> for Mailbox {
        mode: RelativeMode<Monotonic>,
        field: self.timer,
    }
}

impl HrTimerCallback for Mailbox {
    type Pointer<'a> = Arc<Self>;

    fn run(this: ArcBorrow<'_, Self>, _: HrTimerCallbackContext<'_, Self>) -> HrTimerRestart {
        Self::wake(&this.into());
        HrTimerRestart::NoRestart
    }
}

impl Sender for Mailbox {
    fn resume(this: &Arc<Self>) {
        Self::wake(this);
    }
}
