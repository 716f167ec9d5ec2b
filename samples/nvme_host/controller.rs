// SPDX-License-Identifier: GPL-2.0

//! The association with a controller: its admin queue, its I/O queues, and their common fate.

use crate::{
    capsule::{self, Answer, Command, Property},
    identity::{self, Namespace, Page},
    options::Options,
    queue::{Queue, ADMIN_DEPTH},
};
use kernel::{
    fmt,
    io::poll::read_poll_timeout,
    prelude::*,
    sync::{Arc, SetOnce},
    time::Delta,
};
use rdma_ulp::{Access, Config, Device, Part, Pd, Peer, Pool};

/// The most pages that the data of one of our own commands can touch.
pub(crate) const OWN_PAGES: u32 = 2;

pub(crate) struct Controller {
    io: SetOnce<KVec<Queue>>,
    admin: Queue,
    id: u16,
    /// The most commands in an I/O queue.
    max_depth: u16,
    fabric: Fabric,
}

/// What all queues share.
struct Fabric {
    options: Options,
    pd: Pd,
    pool: Pool,
}

/// Logs which step of the set-up has failed.
fn step<T>(name: impl fmt::Display, result: Result<T>) -> Result<T> {
    result.inspect_err(|error| pr_err!("cannot {name}: {error:?}\n"))
}

fn value_of(name: &str, answer: Answer) -> Result<u64> {
    let status = answer.status;
    (answer.result()).inspect_err(|_| pr_err!("{name} has failed with the status {status:#x}\n"))
}

fn resolve(options: &Options) -> Result<Peer> {
    let peer = Peer::resolve_in_callers_namespace(options.address, options.timeout);
    step("find an RDMA device that reaches the target", peer)
}

impl Fabric {
    /// Returns a queue that has joined the controller, and the controller's ID.
    fn connect(
        &self,
        peer: Peer,
        (number, depth): (u16, u16),
        config: Config,
        controller: Option<u16>,
    ) -> Result<(Queue, u16)> {
        const ANY_CONTROLLER: u16 = 0xffff;
        let Self { options, pd, pool } = self;

        // The admin queue must claim at least 32 entries, however few it uses.
        let size = if number == 0 { 31 } else { depth };
        let request = capsule::connection_request(number, size, controller.unwrap_or(0));
        let queue = Queue::connect(
            (peer, pd),
            (number, depth),
            config,
            &request,
            options.timeout,
        );
        let queue = step("connect to the target's port", queue)?;

        let controller = controller.unwrap_or(ANY_CONTROLLER);
        let data = capsule::connect_data(controller, options.nqn, options.host_nqn);
        let mut part = pool.take(data.len(), 0)?;
        part.data_mut().copy_from_slice(&data);
        let keep_alive = if number == 0 {
            options.keep_alive
        } else {
            Delta::ZERO
        };
        let command = Command::connect(number, size, keep_alive);
        let (answer, _) = queue.call(command, Some((part, Access::RemoteRead)), options.timeout)?;

        // After "invalid parameters", the value points at the culprit in the data.
        let refusal = match (answer.status, answer.value as u32) {
            (0x182, 0x1_0100) => (ENODEV, "the target has no such nqn"),
            (0x184, _) => (EACCES, "the target does not admit this hostnqn"),
            (0, 0x1_0000..) => (EACCES, "the target asks for authentication"),
            _ => return Ok((queue, value_of("Connect", answer)? as u16)),
        };
        pr_err!("{}\n", refusal.1);
        Err(refusal.0)
    }
}

impl Controller {
    /// Connects the admin queue, and waits until the controller is ready.
    pub(crate) fn enable(options: Options) -> Result<Arc<Self>> {
        // Commands of 2^6 bytes, answers of 2^4, and the bit that enables it.
        const ENABLE: u32 = 6 << 16 | 4 << 20 | 1;
        const READY: u64 = 1 << 0;
        const FATAL: u64 = 1 << 1;

        let peer = resolve(&options)?;
        let (pd, pool) = (Pd::new(peer.device())?, Pool::new(1, size_of::<Page>())?);
        let fabric = Fabric { options, pd, pool };
        let config = Config {
            plain_mrs: true,
            segments: OWN_PAGES,
            ..Config::default()
        };
        let (admin, id) = fabric.connect(peer, (0, ADMIN_DEPTH), config, None)?;
        let mut this = Self {
            io: SetOnce::new(),
            admin,
            id,
            max_depth: 0,
            fabric,
        };

        this.max_depth = this.ask("Property Get", Command::get(Property::Capabilities))? as u16;
        this.ask(
            "Property Set",
            Command::set(Property::Configuration, ENABLE),
        )?;
        let status = read_poll_timeout(
            || this.ask("Property Get", Command::get(Property::Status)),
            |status| status & (READY | FATAL) != 0,
            Delta::from_millis(10),
            this.options().timeout,
        );
        let is_sound = status.and_then(|status| (status & FATAL == 0).then_some(()).ok_or(EIO));
        step("enable the controller", is_sound)?;
        Ok(Arc::new(this, GFP_KERNEL)?)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.fabric.options
    }

    pub(crate) fn device(&self) -> &Device {
        self.fabric.pd.device()
    }

    fn ask(&self, name: &str, command: Command) -> Result<u64> {
        let (answer, _) = self.admin.call(command, None, self.options().timeout)?;
        value_of(name, answer)
    }

    fn identify<T>(&self, command: Command, parse: impl FnOnce(&Page) -> Result<T>) -> Result<T> {
        let mut part: Part = self.fabric.pool.take(size_of::<Page>(), 0)?;
        part.data_mut().fill(0);
        let data = Some((part, Access::RemoteWrite));
        let (answer, part) = self.admin.call(command, data, self.options().timeout)?;
        value_of("Identify", answer)?;
        parse(part.ok_or(EIO)?.data().try_into().map_err(|_| EIO)?)
    }

    pub(crate) fn identity(&self) -> Result<identity::Controller> {
        self.identify(Command::identify_controller(), identity::Controller::parse)
    }

    pub(crate) fn namespace(&self) -> Result<Namespace> {
        let id = self.options().nsid;
        self.identify(Command::identify_namespace(id), |page| {
            Namespace::parse(id, page)
        })
    }

    /// Connects as many I/O queues as both ends want. Returns their number and their depth.
    pub(crate) fn connect_queues(&self, max_depth: u16, config: Config) -> Result<(u16, u16)> {
        let options = self.options();
        let depth = options.depth.min(max_depth).min(self.max_depth);
        let granted = self.ask("Set Features", Command::ask_for_queues(options.queues))?;
        let count = (options.queues - 1)
            .min(granted as u16)
            .min((granted >> 16) as u16)
            + 1;

        let mut queues = KVec::with_capacity(count.into(), GFP_KERNEL)?;
        for number in 1..=count {
            let (peer, id) = (resolve(options)?, Some(self.id));
            let (queue, _) = self.fabric.connect(peer, (number, depth), config, id)?;
            queues.push(queue, GFP_KERNEL)?;
        }
        self.io.populate(queues);
        Ok((count, depth))
    }

    pub(crate) fn admin_queue(&self) -> &Queue {
        &self.admin
    }

    pub(crate) fn io_queue(&self, index: usize) -> Option<&Queue> {
        self.io.as_ref()?.get(index)
    }

    /// Ends every connection, so that all I/O fails, now and later. Callable in any context.
    pub(crate) fn fail(&self, cause: Error) {
        self.admin.abort(cause);
        for queue in self.io.as_ref().into_iter().flatten() {
            queue.abort(cause);
        }
    }
}
