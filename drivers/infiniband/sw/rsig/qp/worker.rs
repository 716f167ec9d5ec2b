// SPDX-License-Identifier: GPL-2.0

//! The one place where a QP runs. Posts, packets, the timer and freed packets only wake it.

use super::context::{Context, Next};
use crate::port::Port;
use kernel::{
    impl_has_hr_timer,
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        new_mutex, Arc, ArcBorrow, Mutex, MutexGuard,
    },
    time::{
        hrtimer::{
            HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerPointer, HrTimerRestart,
            RelativeMode,
        },
        Delta, Instant, Monotonic,
    },
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rdma::{
    errno::ENOBUFS,
    net::{Packet, PacketOwner, PacketPool, PacketQueue, SendSocket},
    workqueue::{cond_resched, QueueRef},
};
use roce::Nanos;

/// The most received packets that may wait. More are dropped, and the peer sends them again.
const MAX_BACKLOG: u32 = 1024;
/// The most packets that the network stack may hold for one QP. `sch_fq` takes 100 of a flow.
const MAX_IN_FLIGHT: u32 = 96;
/// The number of packets in flight at which a QP that had too many goes on.
const RESUME_IN_FLIGHT: u32 = MAX_IN_FLIGHT / 2;
/// The most runs that one work item adds to its own, for QPs that get its looped-back packets.
const MAX_PEER_RUNS: u32 = 8;

/// Packets and RCU readers keep this alive after the QP is destroyed, and drop it in any context.
/// So whatever is large or refers to the device is in `running`, which is emptied first.
#[pin_data]
pub(crate) struct Worker {
    #[pin]
    work: Work<Self>,
    #[pin]
    timer: HrTimer<Self>,
    #[pin]
    pub(super) backlog: PacketQueue,
    #[pin]
    running: Mutex<Option<Running>>,
    /// Nonzero if a run is sure to call [`Self::heed_wakes`], so that waking has nothing to do.
    awake: Atomic<u32>,
    in_flight: Atomic<u32>,
    socket: Arc<SendSocket>,
    workqueue: QueueRef,
}

struct Running {
    context: KBox<Context>,
    /// The zero of the protocol's clock.
    epoch: Instant<Monotonic>,
    /// When the timer is due, and the handle whose drop cancels it.
    alarm: Option<(Nanos, <Arc<Worker> as HrTimerPointer>::TimerHandle)>,
}

impl Worker {
    pub(super) fn new(workqueue: QueueRef, socket: Arc<SendSocket>) -> Result<Arc<Self>> {
        let worker = pin_init!(Self {
            work <- new_work!("rsig::Worker::work"),
            timer <- HrTimer::new(),
            backlog <- PacketQueue::new(),
            running <- new_mutex!(None),
            awake: Atomic::new(0),
            in_flight: Atomic::new(0),
            socket,
            workqueue,
        });
        Arc::pin_init(worker, GFP_KERNEL)
    }

    pub(super) fn attach(&self, context: KBox<Context>) {
        *self.running.lock() = Some(Running {
            context,
            epoch: Instant::now(),
            alarm: None,
        });
    }

    /// Waits for a run in progress. Later ones find nothing to do.
    pub(super) fn detach(&self) {
        let running = self.running.lock().take();
        drop(running);
    }

    /// Calls `f` between two runs.
    pub(super) fn with_context<T>(&self, f: impl FnOnce(&mut Context) -> T) -> Result<T> {
        match &mut *self.running.lock() {
            Some(running) => Ok(f(&mut running.context)),
            None => Err(EINVAL),
        }
    }

    /// Fails a connected QP, and has begun to flush it on return.
    pub(crate) fn cut_off(this: Arc<Self>) {
        if this.with_context(Context::cut_off).is_ok() {
            Self::run_once(&this, this.running.lock());
        }
    }

    /// Makes sure that a run looks for work after this call. Callable in any context.
    pub(crate) fn wake(this: &Arc<Self>) {
        if this.awake.xchg(1, Full) == 0 {
            // It fails if a run is already queued.
            let _ = this.workqueue.enqueue(this.clone());
        }
    }

    /// Each run calls this, and then looks at everything that it could have been woken for.
    pub(super) fn heed_wakes(&self) {
        // An exchange, to see what was written before the wakes that did nothing.
        self.awake.xchg(0, Full);
    }

    fn run_once(this: &Arc<Self>, mut guard: MutexGuard<'_, Option<Running>>) -> Option<Unwoken> {
        let Some(running) = &mut *guard else {
            // A packet can find a QP before its context is attached.
            this.heed_wakes();
            return None;
        };
        let now = running.now();
        let (next, peer) = running.context.run(this, now);
        match next {
            Next::Wait => {}
            Next::WaitUntil(deadline) => running.wake_by(this, deadline),
            Next::Again => {
                drop(guard);
                cond_resched();
                Self::wake(this);
            }
        }
        peer
    }

    /// Queues a received packet, unless too many wait.
    pub(crate) fn offer(&self, packet: Packet) -> Result {
        if self.backlog.depth() >= MAX_BACKLOG {
            return Err(ENOBUFS);
        }
        self.backlog.push(packet);
        Ok(())
    }

    /// Allocates a packet for the network. Fails with `EAGAIN` if too many are there already; the
    /// worker is then woken when some have left.
    pub(super) fn new_packet(this: &Arc<Self>, pool: &PacketPool, len: usize) -> Result<Packet> {
        if this.in_flight.load(Relaxed) >= MAX_IN_FLIGHT {
            return Err(EAGAIN);
        }
        let packet = pool.lend(len, this.clone())?;
        this.in_flight.add(1, Relaxed);
        Ok(packet)
    }
}

/// A worker that has got packets. Dropping this wakes it.
pub(super) struct Unwoken(Option<Arc<Worker>>);

impl Unwoken {
    pub(super) fn new(worker: Arc<Worker>) -> Self {
        Self(Some(worker))
    }

    pub(super) fn deliver(&self, port: &Port, packet: Packet) {
        if let Some(worker) = &self.0 {
            port.deliver(worker, packet);
        }
    }

    /// Runs the worker in this thread, unless it is busy or about to be. That saves two task
    /// switches, which cost more than a few packets do. The caller must hold no worker's lock.
    fn run_here(mut self) -> Option<Self> {
        let worker = self.0.take()?;
        let is_idle = worker.awake.load(Relaxed) == 0;
        let Some(guard) = is_idle.then(|| worker.running.try_lock()).flatten() else {
            Worker::wake(&worker);
            return None;
        };
        // This run will heed any wake, so none need queue another.
        worker.awake.store(1, Relaxed);
        Worker::run_once(&worker, guard)
    }
}

impl Drop for Unwoken {
    fn drop(&mut self) {
        if let Some(worker) = &self.0 {
            Worker::wake(worker);
        }
    }
}

impl Running {
    fn now(&self) -> Nanos {
        self.epoch.elapsed().as_nanos() as Nanos
    }

    /// Deadlines move later with nearly every packet, and waking early is harmless. So the timer is
    /// only set again when it has expired, or would be late.
    fn wake_by(&mut self, worker: &Arc<Worker>, deadline: Nanos) {
        let now = self.now();
        if self
            .alarm
            .as_ref()
            .is_some_and(|&(due, _)| now < due && due <= deadline)
        {
            return;
        }
        self.alarm = None;
        let delay = Delta::from_nanos(deadline.saturating_sub(now) as i64);
        self.alarm = Some((deadline, worker.clone().start(delay)));
    }
}

impl_has_work! {
    impl HasWork<Self> for Worker { self.work }
}

impl WorkItem for Worker {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        let mut peer = Self::run_once(&this, this.running.lock());
        for _ in 0..MAX_PEER_RUNS {
            peer = peer.and_then(Unwoken::run_here);
        }
    }
}

impl_has_hr_timer! {
    impl HasHrTimer<Self> for Worker {
        mode: RelativeMode<Monotonic>,
        field: self.timer,
    }
}

impl HrTimerCallback for Worker {
    type Pointer<'a> = Arc<Self>;

    fn run(this: ArcBorrow<'_, Self>, _: HrTimerCallbackContext<'_, Self>) -> HrTimerRestart {
        Self::wake(&this.into());
        HrTimerRestart::NoRestart
    }
}

impl PacketOwner for Worker {
    fn socket(&self) -> &SendSocket {
        &self.socket
    }

    fn packet_released(this: Arc<Self>) {
        if this.in_flight.fetch_sub(1, Full) == RESUME_IN_FLIGHT + 1 {
            Self::wake(&this);
        }
    }
}
