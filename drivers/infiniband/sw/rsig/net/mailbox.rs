// SPDX-License-Identifier: GPL-2.0

//! Where a QP is woken. Posts, packets, the timer and freed packets do no more than that.

use crate::diag::{Counter, Diagnostics};
use kernel::{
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
    workqueue::{impl_has_work, new_work, Work, WorkItem},
};
use rdma::{
    context::cond_resched,
    net::{Packet, PacketOwner, PacketPool, PacketQueue, SendSocket},
    workqueue::QueueRef,
};

/// The most received packets that may wait. More are dropped, and the peer sends them again.
const MAX_BACKLOG: u32 = 1024;
/// The most packets that the network stack may hold for one QP. `sch_fq` takes 100 of a flow.
const MAX_IN_FLIGHT: u32 = 96;
/// The number of packets in flight at which a QP that had too many goes on.
const RESUME_IN_FLIGHT: u32 = MAX_IN_FLIGHT / 2;
/// The most runs that one work item adds to its own, for QPs that get its looped-back packets.
const MAX_PEER_RUNS: u32 = 8;

/// What a mailbox runs. Each method may sleep, and does nothing if the QP is not yet made or is
/// destroyed. It may be dropped in any context.
pub(crate) trait Job: Send + Sync {
    /// Does a bounded amount of whatever there is to do.
    fn run(&self) -> Option<Turn>;

    /// The same, unless another thread is at it.
    fn try_run(&self) -> Option<Turn>;

    /// Fails the QP if it is connected, because its network device has gone.
    fn cut_off(&self);
}

/// What is left of a run.
pub(crate) struct Turn {
    /// Whether the budget ran out.
    pub(crate) again: bool,
    pub(crate) peer: Option<Unwoken>,
}

/// Packets and RCU readers keep this alive after the QP is destroyed, and drop it in any context.
#[pin_data]
pub(crate) struct Mailbox {
    #[pin]
    work: Work<Self>,
    #[pin]
    timer: HrTimer<Self>,
    #[pin]
    pub(crate) backlog: PacketQueue,
    job: KBox<dyn Job>,
    /// Nonzero if a run is sure to call [`Self::heed_wakes`], so that waking has nothing to do.
    awake: Atomic<u32>,
    in_flight: Atomic<u32>,
    socket: Arc<SendSocket>,
    workqueue: QueueRef,
}

impl Mailbox {
    pub(super) fn new(
        job: KBox<dyn Job>,
        workqueue: QueueRef,
        socket: Arc<SendSocket>,
    ) -> Result<Arc<Self>> {
        let mailbox = pin_init!(Self {
            work <- new_work!("rsig::Mailbox::work"),
            timer <- HrTimer::new(),
            backlog <- PacketQueue::new(),
            job,
            awake: Atomic::new(0),
            in_flight: Atomic::new(0),
            socket,
            workqueue,
        });
        Arc::pin_init(mailbox, GFP_KERNEL)
    }

    /// Makes sure that a run looks for work after this call. Callable in any context.
    pub(crate) fn wake(this: &Arc<Self>) {
        if this.awake.xchg(1, Full) == 0 {
            // It fails if a run is already queued.
            let _ = this.workqueue.enqueue(this.clone());
        }
    }

    /// Each run starts with this. It will heed any wake, so none need queue another.
    pub(crate) fn hold_wakes(&self) {
        self.awake.store(1, Relaxed);
    }

    /// Each run calls this, and then looks at everything that it could have been woken for.
    pub(crate) fn heed_wakes(&self) {
        // An exchange, to see what was written before the wakes that did nothing.
        self.awake.xchg(0, Full);
    }

    fn run_once(this: &Arc<Self>) -> Option<Unwoken> {
        let turn = this.job.run().or_else(|| {
            // A packet can find a QP before that is made. It may be by now, and have been woken.
            this.heed_wakes();
            this.job.run()
        })?;
        Self::finish(this, turn)
    }

    fn finish(this: &Arc<Self>, turn: Turn) -> Option<Unwoken> {
        if turn.again {
            cond_resched();
            Self::wake(this);
        }
        turn.peer
    }

    /// Fails a connected QP, and has begun to flush it on return.
    pub(super) fn cut_off(this: Arc<Self>) {
        this.job.cut_off();
        Self::run_once(&this);
    }

    /// Queues a received packet, unless too many wait. The caller must wake the QP.
    pub(super) fn deliver(&self, packet: Packet, diag: &Diagnostics) {
        if self.backlog.depth() >= MAX_BACKLOG {
            return diag.count(Counter::BacklogDrops);
        }
        self.backlog.push(packet);
        diag.count(Counter::ReceivedPackets);
    }

    /// Allocates a packet for the network. Fails with `EAGAIN` if too many are there already; the
    /// QP is then woken when some have left.
    pub(super) fn new_packet(this: &Arc<Self>, pool: &PacketPool, len: usize) -> Result<Packet> {
        if this.in_flight.load(Relaxed) >= MAX_IN_FLIGHT {
            return Err(EAGAIN);
        }
        let packet = pool.lend(len, this.clone())?;
        this.in_flight.add(1, Relaxed);
        Ok(packet)
    }
}

/// A mailbox that has got packets. Dropping this wakes it.
pub(crate) struct Unwoken(Option<Arc<Mailbox>>);

impl Unwoken {
    pub(super) fn new(mailbox: Arc<Mailbox>) -> Self {
        Self(Some(mailbox))
    }

    pub(super) fn deliver(&self, packet: Packet, diag: &Diagnostics) {
        if let Some(mailbox) = &self.0 {
            mailbox.deliver(packet, diag);
        }
    }

    /// Runs the QP in this thread, unless it is busy or about to be. That saves two task switches,
    /// which cost more than a few packets do. The caller must hold no QP's lock.
    fn run_here(mut self) -> Option<Self> {
        let idle = self
            .0
            .as_ref()
            .filter(|mailbox| mailbox.awake.load(Relaxed) == 0)?;
        let turn = idle.job.try_run()?;
        Mailbox::finish(&self.0.take()?, turn)
    }
}

impl Drop for Unwoken {
    fn drop(&mut self) {
        if let Some(mailbox) = &self.0 {
            Mailbox::wake(mailbox);
        }
    }
}

impl_has_work! {
    impl HasWork<Self> for Mailbox { self.work }
}

impl WorkItem for Mailbox {
    type Pointer = Arc<Self>;

    fn run(this: Arc<Self>) {
        let mut peer = Self::run_once(&this);
        for _ in 0..MAX_PEER_RUNS {
            peer = peer.and_then(Unwoken::run_here);
        }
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

impl PacketOwner for Mailbox {
    fn socket(&self) -> &SendSocket {
        &self.socket
    }

    fn packet_released(this: Arc<Self>) {
        if this.in_flight.fetch_sub(1, Full) == RESUME_IN_FLIGHT + 1 {
            Self::wake(&this);
        }
    }
}
