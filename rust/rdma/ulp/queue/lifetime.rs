// SPDX-License-Identifier: GPL-2.0

//! Making a queue, and ending it: on request, after a failure, or because its device or its
//! handler's module is going.

use super::{
    config::Config,
    keeper::{Core, Keeper, Shared, Upcalls},
    pipelining,
    record::Record,
};
use crate::{
    cm::peer::Peer,
    managed::Managed,
    objects::{cq::Cq, pd::Pd, queue_pair::QueuePair},
    registry::{Handle, Resource, Stage},
};
use core::{cell::UnsafeCell, ptr::NonNull};
use kernel::{
    container_of,
    error::to_result,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Relaxed},
        global_lock, Arc, Completion, SetOnce,
    },
    types::Opaque,
};
use rdma::errno::ECANCELED;
use rdma_bindings as bindings;

global_lock! {
    // Each core that has a `Running`, with an address in the code of its upcalls.
    // SAFETY: `Teardowns::new` initialises it.
    unsafe(uninit) static QUEUES: Mutex<KVec<(Handle<Core>, usize)>> = KVec::new();
}

/// The workqueue that ends queues.
pub(crate) struct Teardowns(());

impl Teardowns {
    /// # Safety
    ///
    /// Must be called once. The result must exist while any device does.
    pub(crate) unsafe fn new() -> Result<Self> {
        // SAFETY: By the safety requirements.
        to_result(unsafe {
            QUEUES.init();
            bindings::shim_queues_init()
        })?;
        Ok(Self(()))
    }
}

impl Drop for Teardowns {
    fn drop(&mut self) {
        // SAFETY: `new` succeeded, and the queues have gone with their devices.
        unsafe { bindings::shim_queues_exit() };
        // Statics are never dropped.
        *QUEUES.lock() = KVec::new();
    }
}

/// Stops the queues that a module has forgotten, while its code is still there.
pub(crate) fn stop_forgotten(is_going: impl Fn(usize) -> bool) {
    for (core, _) in QUEUES.lock().iter().filter(|(_, code)| is_going(*code)) {
        // SAFETY: A core leaves the list before it is freed.
        unsafe { (*core.0).stop(ECANCELED) };
    }
}

/// Stops a queue when dropped, which its device's removal does before anything else.
///
/// # Invariants
///
/// The core and its upcalls outlive this.
pub(super) struct Running(Handle<Core>);

impl Resource for Running {
    const STAGE: Stage = Stage::Queue;
}

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        let core = unsafe { &*self.0 .0 };
        let removal = core.qp.device().registry().enter().err();
        core.stop(removal.unwrap_or(ECANCELED));
        // SAFETY: The work is initialised.
        unsafe { bindings::shim_disable_work_sync(core.sink.work.get()) };
        QUEUES.lock().retain(|(other, _)| other.0 != self.0 .0);
    }
}

/// The ULP's side of a queue: its upcalls, and an address in their code.
type UlpSide = (Handle<dyn Upcalls>, usize);

impl Core {
    /// Makes a queue's resources, calls `wrap` to add the ULP's side, and posts the receives.
    ///
    /// Never inlined, so that nothing that the registry calls is in the ULP's module.
    ///
    /// # Safety
    ///
    /// The upcalls must keep the core, and outlive the result.
    #[inline(never)]
    pub(super) unsafe fn start(
        peer: Peer,
        pd: &Pd,
        config: &Config,
        wrap: &mut dyn FnMut(Arc<Self>) -> Result<UlpSide>,
    ) -> Result<Managed<Running>> {
        let device = pd.device();
        let (cap, completions) = config.sizes()?;
        let caps = config.signature_mrs.map(|path| device.raw_caps(path));
        let caps = caps.transpose()?.unwrap_or_default();
        let is_pipelined =
            config.pipelining && caps.features & bindings::IB_SIG_CAP_PIPELINING != 0;
        let cq = Cq::for_queue(device, completions, config.vector)?;

        let qp = |this: NonNull<Self>| {
            let mut attr: bindings::ib_qp_init_attr = pin_init::zeroed();
            (attr.cap, attr.create_flags) = (cap, caps.qp_create_flags);
            attr.event_handler = Some(pipelining::on_event);
            attr.qp_context = this.as_ptr().cast();
            // SAFETY: The handler suits its context.
            let qp = unsafe { QueuePair::new(peer, pd, &cq, &mut attr, &cap, None) }?;
            if is_pipelined {
                // SAFETY: The QP is entered until the end of the statement.
                to_result(unsafe { bindings::ib_enable_sig_pipelining(qp.enter()?.as_raw()) })?;
            }
            Ok(qp)
        };
        let record = |tag| {
            let record = match tag < config.requests {
                // SAFETY: The device is present until there is a `Running`, whose drop destroys the
                // MRs. Without one nothing has been posted, and the core is dropped by then.
                true => unsafe { Record::for_request(pd, config) },
                false => Record::for_receive(pd, config),
            };
            record.map(|record| Shared(UnsafeCell::new(record)))
        };

        let _present = device.registry().enter()?;
        let counts = [config.requests, config.receives];
        let core = Self::new(qp, counts, record, keeper(config, is_pipelined))?;
        let running = Managed::new(device, || {
            let this = Arc::as_ptr(&core).cast_mut();
            // `wrap` comes last of all that can fail, as only then may anything else keep the core.
            let mut queues = QUEUES.lock();
            queues.reserve(1, GFP_KERNEL)?;
            let (upcalls, code) = wrap(core.clone())?;
            core.sink.upcalls.populate(upcalls);
            let _ = queues.push_within_capacity((Handle(this), code));
            // INVARIANT: By the safety requirements.
            Ok(Running(Handle(this)))
        })?;
        if let Ok(qp) = core.enter() {
            for slot in core.slots().1 {
                // SAFETY: These slots are ours from the start, and the QP has room for each. A
                // failure ends the queue.
                let _ = unsafe { slot.receive(&qp, (*slot.data.0.get()).mailbox.whole()) };
            }
        }
        Ok(running)
    }

    /// Aborts the queue, and waits until the last upcall has returned.
    pub(super) fn stop(&self, cause: Error) {
        self.abort(cause);
        self.sink.stopped.wait_for_completion();
    }

    /// It takes neither the registry's lock nor that of `QUEUES`, whose holders may wait for it.
    ///
    /// # Safety
    ///
    /// Must be called once, and before the core's `Running` has been dropped.
    unsafe fn tear_down(&self, cause: Error) {
        let device = self.qp.device();
        self.qp.abort();
        // SAFETY: By the safety requirements, the QP still exists.
        unsafe { self.qp.close() };

        for slot in self.slots().0 {
            // SAFETY: Nothing else can reach a record any more.
            let record = unsafe { &mut *slot.data.0.get() };
            // A QP that has failed cannot invalidate, and the PD's others could still use the key.
            record.destroy_mrs();
            if slot.is_claimed() && !device.has_stuck_mr() {
                // SAFETY: The slot is ours, its poster has committed it, and its MRs are gone.
                unsafe {
                    let fault = record.release(device).err().unwrap_or(cause.into());
                    self.hand_back(slot, Err(fault));
                }
            }
        }
        if let Some(upcalls) = self.upcalls() {
            upcalls.ended(cause);
        }
    }
}

fn keeper(config: &Config, is_pipelined: bool) -> impl PinInit<Keeper, Error> {
    let transfers = config.transfers;
    try_pin_init!(Keeper {
        upcalls: SetOnce::new(),
        transfers,
        is_pipelined,
        cause: Atomic::new(0),
        is_stalled: Atomic::new(false),
        has_ended: Atomic::new(false),
        // SAFETY: `slot` is valid for writes, and pinned.
        work <- Opaque::ffi_init(|slot| unsafe { bindings::shim_init_work(slot, Some(run)) }),
        stopped <- Completion::new(),
    })
}

/// # Safety
///
/// Only for the work of a core that has a [`Running`].
unsafe extern "C" fn run(work: *mut bindings::work_struct) {
    // SAFETY: By the safety requirements. The drop of that waits for this call.
    let core = unsafe { &*container_of!(Opaque::cast_from(work), Core, sink.work) };
    // Verbs allocate, and reclaim must not wait for the I/O that only this can move on.
    // SAFETY: It only sets a flag of the current task.
    let saved = unsafe { bindings::shim_ulp_noio_save() };
    if core.sink.is_stalled.xchg(false, Acquire) {
        if let Err(error) = pipelining::resume(core) {
            core.abort(error);
        }
    }
    if let Some(cause) = core.cause() {
        if !core.sink.has_ended.xchg(true, Relaxed) {
            // SAFETY: This is the first time, and the drop of `Running` waits for `stopped`.
            unsafe { core.tear_down(cause) };
            core.sink.stopped.complete_all();
        }
    }
    // SAFETY: This ends the scope that began above.
    unsafe { bindings::shim_ulp_noio_restore(saved) };
}
