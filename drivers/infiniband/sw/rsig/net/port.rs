// SPDX-License-Identifier: GPL-2.0

//! What a device's QPs share of the network, and where their packets arrive.

use super::mailbox::{Job, Mailbox};
use crate::diag::{Counter, Diagnostics};
use kernel::{
    prelude::*,
    sync::{aref::ARef, Arc},
};
use rdma::{
    checksum::crc32_le,
    id_table::{Entry, IdTable},
    net::{NetDevice, Packet, PacketPool, Receiver, SendSocket},
    workqueue::QueueRef,
};
use roce::{wire::Qpn, Rejection};

pub(crate) struct Port {
    pub(crate) diag: Arc<Diagnostics>,
    pub(crate) packets: PacketPool,
    pub(crate) workqueue: QueueRef,
    pub(super) netdev: ARef<NetDevice>,
    /// By QP number.
    pub(super) mailboxes: Arc<IdTable<Mailbox>>,
    socket: Arc<SendSocket>,
}

impl Port {
    pub(crate) fn new(
        diag: Arc<Diagnostics>,
        netdev: &NetDevice,
        workqueue: QueueRef,
    ) -> Result<Arc<Self>> {
        let port = Self {
            diag,
            packets: PacketPool::new(netdev)?,
            netdev: netdev.into(),
            mailboxes: IdTable::new(workqueue.clone())?,
            socket: Arc::new(SendSocket::new(workqueue.clone())?, GFP_KERNEL)?,
            workqueue,
        };
        Ok(Arc::new(port, GFP_KERNEL)?)
    }

    /// Opens a mailbox for `job`, under `number` or else a random one.
    pub(crate) fn open(
        &self,
        number: Option<Qpn>,
        job: KBox<dyn Job>,
    ) -> Result<(Entry<Mailbox>, Arc<Mailbox>)> {
        let mailbox = Mailbox::new(job, self.workqueue.clone(), self.socket.clone())?;
        let entry = match number {
            Some(number) => self.mailboxes.insert_at(number.get(), mailbox.clone()),
            None => self.mailboxes.insert(mailbox.clone()),
        }?;
        Ok((entry, mailbox))
    }

    /// Fails each connected QP.
    pub(crate) fn cut_off(&self) {
        self.mailboxes.values().for_each(Mailbox::cut_off);
    }

    fn addressee(&self, packet: &Packet) -> Result<Arc<Mailbox>, Counter> {
        let qpn = roce::addressee(packet.bytes(), crc32_le).map_err(|why| match why {
            Rejection::Icrc => Counter::IcrcErrors,
            Rejection::Malformed => Counter::MalformedPackets,
            Rejection::Partition => Counter::UnexpectedPackets,
        })?;
        self.mailboxes
            .get(qpn.get())
            .ok_or(Counter::UnexpectedPackets)
    }
}

impl Receiver for Port {
    fn pool(&self) -> &PacketPool {
        &self.packets
    }

    fn receive(&self, packet: Result<Packet>) {
        let Ok(packet) = packet else {
            return self.diag.count(Counter::BacklogDrops);
        };
        match self.addressee(&packet) {
            Ok(mailbox) => {
                mailbox.deliver(packet, &self.diag);
                Mailbox::wake(&mailbox);
            }
            Err(counter) => self.diag.count(counter),
        }
    }
}
