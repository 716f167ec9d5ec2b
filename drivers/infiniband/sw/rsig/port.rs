// SPDX-License-Identifier: GPL-2.0

//! What a device's QPs and MRs share, and where its packets arrive.

use crate::{
    counters::{Counter, Counters},
    datagram::{self, Datagram},
    inject::Injector,
    misuse::{Logged, Misuse},
    mr::Region,
    qp::Worker,
};
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rdma::{
    id_table::IdTable,
    name::SharedName,
    net::{NetDevice, Packet, PacketPool, Receiver, SendSocket},
    provider::DEFAULT_PKEY,
};
use roce::wire::Qpn;

/// The bit of a partition key that tells full members from limited ones.
const PKEY_FULL_MEMBER: u16 = 0x8000;

const MAD_LEN: usize = 256;
const MAD_BASE_VERSION: u8 = 1;
const MAD_CLASS_CM: u8 = 7;
const MAD_METHOD_SEND: u8 = 3;

pub(crate) struct Port {
    pub(crate) name: SharedName,
    pub(crate) netdev: ARef<NetDevice>,
    pub(crate) packets: PacketPool,
    pub(crate) socket: Arc<SendSocket>,
    /// By QP number.
    pub(crate) workers: Arc<IdTable<Worker>>,
    /// By the upper 24 bits of the key.
    pub(crate) regions: Arc<IdTable<Region>>,
    pub(crate) counters: Counters,
    pub(crate) injector: Arc<Injector>,
    logged: Logged,
}

impl Port {
    pub(crate) fn new(name: &CStr, netdev: &NetDevice) -> Result<Arc<Self>> {
        let port = Self {
            name: SharedName::new(name),
            netdev: netdev.into(),
            packets: PacketPool::new(netdev)?,
            socket: Arc::new(SendSocket::new()?, GFP_KERNEL)?,
            workers: IdTable::new()?,
            regions: IdTable::new()?,
            counters: Counters::new(),
            injector: Injector::new()?,
            logged: Logged::new(),
        };
        Ok(Arc::new(port, GFP_KERNEL)?)
    }

    /// Counts a misuse, and logs it if it is the first of its kind. Callable in any context.
    #[cold]
    pub(crate) fn report(&self, misuse: Misuse) {
        self.counters.count(Counter::Misuses);
        self.logged.log_once(&self.name.get(), misuse);
    }

    /// Queues a packet for a QP, which the caller must wake.
    pub(crate) fn deliver(&self, to: &Worker, packet: Packet) {
        self.counters.count(match to.offer(packet) {
            Ok(()) => Counter::ReceivedPackets,
            Err(_) => Counter::BacklogDrops,
        });
    }

    fn addressee(&self, packet: &Packet) -> Result<Arc<Worker>, Counter> {
        if !datagram::has_valid_icrc(packet.bytes()) {
            return Err(Counter::IcrcErrors);
        }
        let datagram = Datagram::parse(packet.bytes()).ok_or(Counter::MalformedPackets)?;
        let header = datagram.packet.header;
        if header.dest_qpn == Qpn::GSI && !is_cm_message(datagram.packet.payload) {
            return Err(Counter::MalformedPackets);
        }
        self.workers
            .get(header.dest_qpn.get())
            .filter(|_| header.pkey | PKEY_FULL_MEMBER == DEFAULT_PKEY)
            .ok_or(Counter::UnexpectedPackets)
    }
}

/// Any host can reach QP 1, where RoCE has only the connection manager. Given other datagrams, the
/// core takes the rest of a short one from an old buffer, and logs errors with no rate limit.
fn is_cm_message(mad: &[u8]) -> bool {
    mad.len() == MAD_LEN
        && matches!(
            mad,
            [MAD_BASE_VERSION, MAD_CLASS_CM, _, MAD_METHOD_SEND, ..]
        )
}

impl Receiver for Port {
    fn pool(&self) -> &PacketPool {
        &self.packets
    }

    fn receive(&self, packet: Result<Packet>) {
        let Ok(packet) = packet else {
            return self.counters.count(Counter::BacklogDrops);
        };
        match self.addressee(&packet) {
            Ok(worker) => {
                self.deliver(&worker, packet);
                Worker::wake(&worker);
            }
            Err(counter) => self.counters.count(counter),
        }
    }
}
