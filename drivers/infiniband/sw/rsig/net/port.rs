// SPDX-License-Identifier: GPL-2.0

//! What a device's QPs share of the network, and where their packets arrive.

use super::{
    commons::Commons,
    groups::Groups,
    mailbox::{Going, Job, Mailbox},
    reader::Reader,
};
use crate::{
    diag::{Counter, Diagnostics},
    guards::{crc32, with_crc32_unit},
};
use kernel::{
    prelude::*,
    sync::{aref::ARef, rcu, Arc},
};
use rdma::{
    id_table::{Entry, IdTable},
    net::{Arrival, BufferPool, NetDevice, Receiver, Segments},
    owner::Owner,
    workqueue::QueueRef,
};
use roce::{
    wire::{IpHeader, Qpn},
    Ingress, ADDRESSEE_LEN,
};

pub(crate) struct Port {
    pub(crate) diag: Arc<Diagnostics>,
    pub(crate) workqueue: QueueRef,
    for_modules: Arc<Commons>,
    for_programs: Arc<Commons>,
    pub(crate) groups: Groups,
    pub(super) netdev: ARef<NetDevice>,
    /// By QP number.
    mailboxes: Arc<IdTable<Mailbox>>,
    pub(super) buffers: BufferPool,
}

impl Port {
    pub(crate) fn new(
        diag: Arc<Diagnostics>,
        netdev: &NetDevice,
        workqueue: QueueRef,
        programs_workqueue: QueueRef,
    ) -> Result<Arc<Self>> {
        let port = Self {
            diag,
            buffers: BufferPool::new()?,
            groups: Groups::new()?,
            netdev: netdev.into(),
            mailboxes: IdTable::new(workqueue.clone())?,
            for_modules: Commons::new(Owner::Kernel, workqueue.clone())?,
            for_programs: Commons::new(Owner::User, programs_workqueue)?,
            workqueue,
        };
        Ok(Arc::new(port, GFP_KERNEL)?)
    }

    /// Opens a mailbox for `job`, under `number` or else a random one.
    pub(crate) fn open(
        &self,
        number: Option<Qpn>,
        job: KBox<dyn Job>,
        owner: Owner,
    ) -> Result<(Entry<Mailbox>, Arc<Mailbox>)> {
        let commons = match owner {
            Owner::Kernel => &self.for_modules,
            Owner::User => &self.for_programs,
        };
        let mailbox = Mailbox::new(job, commons.clone(), owner.flags())?;
        let entry = match number {
            Some(number) => self.mailboxes.insert_at(number.get(), mailbox.clone()),
            None => self.mailboxes.insert(mailbox.clone()),
        }?;
        Ok((entry, mailbox))
    }

    /// As [`Job::cut_off`], for each QP.
    pub(crate) fn cut_off(&self, going: Going) {
        for mailbox in self.mailboxes.values() {
            Mailbox::cut_off(mailbox, going);
        }
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader::new(&self.diag, &self.buffers)
    }

    pub(crate) fn mailbox(&self, number: Qpn) -> Option<Arc<Mailbox>> {
        self.mailboxes.get(number.get())
    }

    /// Gives QP 1 packets that were kept from it.
    pub(crate) fn return_to_gsi(&self, arrival: Arrival) {
        if let Some(mailbox) = self.deliver(Qpn::GSI, arrival) {
            Mailbox::wake(&mailbox);
        }
    }

    /// Queues packets for QP `number`, and returns the mailbox to wake.
    pub(super) fn deliver(&self, number: Qpn, arrival: Arrival) -> Option<Arc<Mailbox>> {
        let mailbox = self.mailbox(number);
        match &mailbox {
            Some(mailbox) => mailbox.deliver(arrival, &self.diag),
            None => self.discard(arrival),
        }
        mailbox
    }

    /// Counts packets that are for no QP. They may also be damaged, which has its own counter.
    #[cold]
    fn discard(&self, mut arrival: Arrival) {
        let count = arrival.unread().end;
        self.reader().read(&mut arrival, count, |_, _| {
            self.diag.count(Counter::UnexpectedPackets);
            true
        });
    }

    /// Gives the packets to each QP of their group. Returns whether there is one.
    #[inline(never)]
    fn spread(&self, arrival: &Arrival) -> bool {
        let Some(ip) = IpHeader::parse(arrival.headers()) else {
            return false;
        };
        let [_, group] = ip.addresses();
        let members = self.groups.members(group).inspect(|mailbox| {
            match arrival.try_clone() {
                Ok(copy) => mailbox.deliver(copy, &self.diag),
                Err(_) => {
                    (self.diag.counters).add(Counter::BacklogDrops, arrival.unread().len() as u64)
                }
            }
            Mailbox::wake(mailbox);
        });
        members.count() > 0
    }

    fn serve(&self, number: Option<Qpn>, arrival: Arrival) {
        if number == Some(Qpn::MULTICAST) && self.spread(&arrival) {
            return;
        }
        let rcu = rcu::read_lock();
        match number.and_then(|number| self.mailboxes.borrow(number.get(), &rcu)) {
            Some(mailbox) => Mailbox::receive(mailbox, arrival, &self.diag),
            None => self.discard(arrival),
        }
    }
}

fn addressee(segments: &mut Segments<'_>, index: u32) -> Option<Qpn> {
    let mut start = [0; ADDRESSEE_LEN];
    match segments.in_place(index, ADDRESSEE_LEN) {
        Some(bytes) => start = bytes.try_into().ok()?,
        None => segments.copy(index, &mut start).ok()?,
    }
    Some(roce::addressee(start))
}

/// Returns the QP of an arrival, if all its packets are for that, intact, and in one piece each.
/// Checking them together claims the vector registers once, and needs no QP's lock.
fn addressee_of_whole(arrival: &Arrival) -> Option<Qpn> {
    let mut ingress = Ingress::new(arrival.headers(), arrival.is_batch())?;
    let (mut segments, mut number) = (arrival.segments(), None);
    with_crc32_unit(|unit| {
        for index in arrival.unread() {
            let bytes = segments.in_place(index, segments.len_of(index))?;
            let its = roce::addressee(*bytes.first_chunk()?);
            let verdict = ingress.verify(index as u16, bytes, |head, body| crc32(unit, head, body));
            verdict
                .ok()
                .filter(|()| *number.get_or_insert(its) == its)?;
        }
        number
    })
}

impl Receiver for Port {
    fn receive(&self, mut arrival: Arrival) {
        if let Some(number) = addressee_of_whole(&arrival) {
            arrival.set_intact();
            return self.serve(Some(number), arrival);
        }
        // Two QPs can have one UDP source port, and GRO then joins their packets.
        loop {
            let (mut segments, mut unread) = (arrival.segments(), arrival.unread());
            let first = unread.next().unwrap_or(0);
            let number = addressee(&mut segments, first);
            let Some(other) = unread.find(|&index| addressee(&mut segments, index) != number)
            else {
                return self.serve(number, arrival);
            };
            match arrival.split_to(other) {
                Ok(part) => self.serve(number, part),
                Err(_) => (self.diag.counters).add(Counter::BacklogDrops, (other - first).into()),
            }
        }
    }
}
