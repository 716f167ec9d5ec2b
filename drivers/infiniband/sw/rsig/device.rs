// SPDX-License-Identifier: GPL-2.0

//! The device that `rdma link add … type rsig` makes.

use crate::{
    claim::{Claim, Claims},
    counters::Counter,
    cq::Cq,
    engine::{Engine, ENGINE},
    inject::Injector,
    mr::{Mr, MrCounter, Pd},
    port::Port,
    qp::{Qp, Srq, Worker},
    quirks::Stragglers,
};
use kernel::{
    prelude::*,
    str::CString,
    sync::{new_mutex, Arc, Mutex},
};
use rdma::{
    access::Access,
    debugfs::{Dir, Settings},
    errno::EADDRINUSE,
    id_table, log,
    net::{NetDevice, UdpListener},
    provider::mr_counter::CountingProvider,
    provider::{
        AddressVector, CounterName, CqEvents, Limits, MrInit, Provider, QpInit, Quotas, SrqCaps,
        SrqEvents,
    },
    workqueue::{OwnedQueue, QueueRef},
};
use roce::wire::UDP_PORT;

/// What all devices share.
pub(crate) struct Driver {
    claims: Arc<Claims>,
    debugfs: Arc<Dir>,
    workqueue: OwnedQueue,
}

impl Driver {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            claims: Claims::new()?,
            debugfs: Arc::new(Dir::new(c"rdma_rsig", None), GFP_KERNEL)?,
            workqueue: OwnedQueue::new(c"rdma_rsig")?,
        })
    }
}

pub(crate) struct Device {
    debugfs: Pin<KBox<Mutex<Option<Settings<Injector>>>>>,
    _listener: Pin<KBox<UdpListener<Port>>>,
    // Dropped after the listener.
    _claim: Claim,
    port: Arc<Port>,
    engine_name: &'static CStr,
    engine: &'static dyn Engine,
    workqueue: QueueRef,
    quotas: Quotas,
    stragglers: Stragglers,
}

// The tables must not fill first. Each PD has a DMA MR.
static_assert!(Device::LIMITS.max_qp <= id_table::CAPACITY);
static_assert!(Device::LIMITS.max_mr + Device::LIMITS.max_pd <= id_table::CAPACITY);

impl Provider for Device {
    const LINK_TYPE: &'static CStr = c"rsig";
    const DRIVER_ID: u32 = rdma::RSIG_DRIVER_ID;
    const GUID_FILLER: [u8; 2] = *b"rs";
    const COUNTERS: &'static [CounterName] = Counter::NAMES;
    const ATTRIBUTE: &'static CStr = c"engine";
    const LIMITS: Limits = Limits {
        max_pd: 1 << 16,
        max_ah: 1 << 17,
        max_cq: 1 << 17,
        max_qp: 1 << 17,
        max_mr: 1 << 17,
        // Targets make one for each CPU, of which a kernel can have this many.
        max_srq: 1 << 13,
        max_qp_wr: 1 << 15,
        // Storage targets pool fewer MRs the larger this is.
        max_sge: 128,
        max_cqe: 1 << 20,
        max_list_entries: 512,
        max_reads: roce::MAX_RD_ATOMIC,
        // Signature MRs are held to this on every device, for the sake of mlx5.
        max_mr_size: i32::MAX as u32,
        max_message: roce::MAX_MESSAGE_LEN,
    };

    type Driver = Driver;
    type Pd = Pd;
    type Ah = AddressVector;
    type Cq = Cq;
    type Qp = Qp;
    type Srq = Srq;
    type Mr = Mr;

    fn new(driver: &Driver, name: &CStr, netdev: &NetDevice) -> Result<Self> {
        let claim = Claim::new(&driver.claims, netdev).inspect_err(|&error| {
            if error == EEXIST {
                log::warn(fmt!(
                    "cannot add {name}: the network device already has such a link"
                ));
            }
        })?;
        let port = Port::new(name, netdev)?;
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
            workqueue: driver.workqueue.share(),
            quotas: Quotas::new(&Self::LIMITS),
            stragglers: Stragglers::new(),
        })
    }

    fn named(&self, driver: &Driver, name: &CStr, index: u32) {
        self.port.name.set(name);
        let mut debugfs = self.debugfs.lock();
        *debugfs = None;
        let create =
            |name: &CStr| Some(Dir::new(name, Some(driver.debugfs.clone()))).filter(Dir::exists);
        // Each network namespace can have a device of this name.
        let dir =
            create(name).or_else(|| create(&CString::try_from_fmt(fmt!("{name}.{index}")).ok()?));
        *debugfs = dir.map(|dir| Injector::publish(self.port.injector.clone(), dir));
    }

    fn netdev(&self) -> &NetDevice {
        &self.port.netdev
    }

    // No reply will come, not even to a disconnect. A consumer that is removed before it has seen
    // an error waits for its own timeouts, and the network device's removal waits with it.
    fn netdev_lost(&self) {
        self.port.workers.values().for_each(Worker::cut_off);
    }

    fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    fn counter(&self, index: usize) -> u64 {
        self.port.counters.read(index)
    }

    fn attribute(&self) -> &CStr {
        self.engine_name
    }

    fn create_pd(&self, owner: &CStr) -> Result<Pd> {
        let pd = Pd::new(owner);
        self.stragglers.arrive(pd.quirks);
        Ok(pd)
    }

    fn destroy_pd(&self, pd: Pd) {
        self.stragglers.leave(pd.quirks);
        if pd.is_last {
            self.stragglers.wait(&self.port.name.get());
        }
    }

    fn create_ah(&self, address: &AddressVector) -> Result<AddressVector> {
        Ok(*address)
    }

    fn create_cq(&self, entries: u32, events: CqEvents) -> Result<Cq> {
        Cq::new(entries, events)
    }

    fn create_qp(&self, pd: &Pd, init: QpInit<'_, Self>) -> Result<Qp> {
        Qp::new(&self.port, *pd, self.workqueue.clone(), init)
    }

    fn create_srq(&self, pd: &Pd, caps: SrqCaps, events: SrqEvents) -> Result<Srq> {
        Srq::new(*pd, caps, events)
    }

    fn create_mr(&self, pd: &Pd, init: MrInit) -> Result<Mr> {
        Mr::new(&self.port, *pd, self.engine, init)
    }
}

impl CountingProvider for Device {
    type MrCounter = MrCounter;

    fn create_mr_counter(&self, cq: &Cq, counted: Access) -> Result<MrCounter> {
        MrCounter::new(&self.port, cq, self.workqueue.clone(), counted)
    }
}
