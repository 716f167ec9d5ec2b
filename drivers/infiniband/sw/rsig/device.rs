// SPDX-License-Identifier: GPL-2.0

//! The device that `rdma link add … type rsig` makes. Only this layer implements the provider's
//! traits.

mod claim;
mod counter;
mod limits;
mod qp;
mod signature;

use crate::{
    diag::{Counter, Diagnostics, Injector},
    mr_counter::{Binding, MrCounter},
    net::{Going, Port},
    quirks::{Quirk, Quirks},
    removal::Stragglers,
    sched::Context,
    sig::{Engine, ENGINE},
};
use claim::{Claim, Claims};
use kernel::{
    prelude::*,
    str::CString,
    sync::{new_mutex, Arc, Mutex},
};
use qp::Qp;
use rdma::{
    consumer::SOFTWARE_COUNTS,
    debugfs::{Dir, Settings},
    errno::EADDRINUSE,
    log,
    memory::{Entries, Offload, SignatureMr},
    net::{NetDevice, UdpListener},
    owner::Owner,
    provider::{self, Limits, Provider},
    queue::{QpCaps, QpLock},
    statistics::CounterName,
    workqueue::{OwnedQueue, QueueRef},
};
use roce::wire::UDP_PORT;
use verbs::Access;

/// The core's own PD, for QP 1, is freed when all other clients have been removed.
const LAST_PD_OWNER: &CStr = c"ib_core";

/// What all devices share.
pub(crate) struct Driver {
    claims: Arc<Claims>,
    debugfs: Arc<Dir>,
    workqueue: OwnedQueue,
    programs_workqueue: OwnedQueue,
}

impl Driver {
    pub(crate) fn new() -> Result<Self> {
        let debugfs = Dir::new(c"rdma_rsig", None);
        debugfs.add(c"software_path", &SOFTWARE_COUNTS);
        Ok(Self {
            claims: Claims::new()?,
            debugfs: Arc::new(debugfs, GFP_KERNEL)?,
            workqueue: OwnedQueue::new(c"rdma_rsig", Owner::Kernel)?,
            programs_workqueue: OwnedQueue::new(c"rdma_rsig_user", Owner::User)?,
        })
    }
}

/// What follows from a PD's owner.
pub(crate) struct Pd {
    owner: Owner,
    quirks: Quirks,
    /// Whether it is freed only as the device is removed, after all consumers.
    is_last: bool,
}

pub(crate) struct Device {
    debugfs: Pin<KBox<Mutex<Option<Settings<Injector>>>>>,
    _listener: Pin<KBox<UdpListener<Port>>>,
    // Dropped after the listener.
    _claim: Claim,
    port: Arc<Port>,
    engine_name: &'static CStr,
    engine: &'static dyn Engine,
    pds: Stragglers,
    qps: Arc<Stragglers>,
}

#[vtable]
impl Provider for Device {
    const LINK_TYPE: &'static CStr = c"rsig";
    const TAG: [u8; 2] = *b"rs";
    const COUNTERS: &'static [CounterName] = Counter::NAMES;
    const ATTRIBUTE: &'static CStr = c"engine";
    const LIMITS: Limits = limits::LIMITS;

    type Driver = Driver;
    type Pd = Pd;
    type Attachment = Binding;
    type Context = Context;
    type Qp = Qp;

    fn new(driver: &Driver, name: &CStr, netdev: &NetDevice) -> Result<Self> {
        let claim = Claim::new(&driver.claims, netdev).inspect_err(|&error| {
            if error == EEXIST {
                log::warn(fmt!(
                    "cannot add {name}: the network device already has such a link"
                ));
            }
        })?;
        let port = Port::new(
            Diagnostics::new(name)?,
            netdev,
            driver.workqueue.share(),
            driver.programs_workqueue.share(),
        )?;
        let listener = UdpListener::new(netdev, UDP_PORT, port.clone()).inspect_err(|&error| {
            let hint = match error {
                EADDRINUSE => "it is in use; rdma_rxe holds it while it has a link",
                _ => "no socket",
            };
            log::warn(fmt!(
                "{name}: cannot listen on UDP port {UDP_PORT}: {hint} ({error:?})"
            ));
        })?;
        let (engine_name, engine) = ENGINE.selected();
        Ok(Self {
            debugfs: KBox::pin_init(new_mutex!(None), GFP_KERNEL)?,
            _listener: listener,
            _claim: claim,
            port,
            engine_name,
            engine,
            pds: Stragglers::new(Quirk::Straggler, "PD"),
            qps: Arc::new(
                Stragglers::new(Quirk::ClosedBeforeRemoval, "QP"),
                GFP_KERNEL,
            )?,
        })
    }

    fn named(&self, driver: &Driver, name: &CStr, index: u32) {
        self.port.diag.name.set(name);
        let mut debugfs = self.debugfs.lock();
        *debugfs = None;
        let create =
            |name: &CStr| Some(Dir::new(name, Some(driver.debugfs.clone()))).filter(Dir::exists);
        // Each network namespace can have a device of this name.
        let dir =
            create(name).or_else(|| create(&CString::try_from_fmt(fmt!("{name}.{index}")).ok()?));
        *debugfs = dir.map(|dir| Injector::publish(self.port.diag.injector.clone(), dir));
    }

    fn workqueue(&self) -> QueueRef {
        self.port.workqueue.clone()
    }

    // No reply will come, not even to a disconnect. A consumer that is removed before it has seen
    // an error waits for its own timeouts, and the network device's removal waits with it.
    fn netdev_lost(&self) {
        self.port.cut_off(Going::Netdev);
    }

    fn joining(&self) {
        self.pds.open();
        self.qps.open();
    }

    // A QP that is still logging in can only be failed later.
    fn leaving(&self) {
        let fail_qps = || self.port.cut_off(Going::Device);
        self.qps.wait(&self.port.diag.name.get(), fail_qps);
    }

    fn counter(&self, index: usize) -> u64 {
        self.port.diag.counters.read(index)
    }

    fn attribute(&self) -> &CStr {
        self.engine_name
    }

    fn create_pd(&self, owner: Owner, module: &CStr) -> Result<Pd> {
        let quirks = Quirks::of(module);
        self.pds.arrive(quirks)?;
        Ok(Pd {
            owner,
            quirks,
            is_last: module == LAST_PD_OWNER,
        })
    }

    fn destroy_pd(&self, pd: Pd) {
        self.pds.leave(pd.quirks);
        if pd.is_last {
            self.pds.wait(&self.port.diag.name.get(), || {});
        }
    }

    fn create_qp(
        &self,
        pd: &Pd,
        caps: &QpCaps,
        lock: QpLock<Binding, Context>,
    ) -> Result<(Qp, Context)> {
        Qp::new(&self.port, &self.qps, pd.quirks, caps, lock)
    }

    fn signature_caps(&self) -> pi::Caps {
        self.engine.caps()
    }

    fn create_signature_mr(
        &self,
        pd: &Pd,
        most: Entries,
    ) -> Result<(KBox<dyn SignatureMr>, KBox<dyn Offload>)> {
        signature::create(self.engine, &self.port.diag, pd.quirks, pd.owner, most)
    }

    fn create_mr_counter(
        &self,
        owner: Owner,
        counted: Access,
    ) -> Result<KBox<dyn provider::MrCounter<Binding>>> {
        let counter = MrCounter::new(self.port.diag.clone(), self.workqueue(), owner, counted)?;
        Ok(KBox::new(counter, owner.flags())?)
    }
}
