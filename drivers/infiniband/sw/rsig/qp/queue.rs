// SPDX-License-Identifier: GPL-2.0

//! The send and receive queues: copies of the work requests that are not yet complete.

use super::{
    request::{Operation, Request},
    Srq,
};
use crate::{
    engine::QueueSpace,
    mr::{same_mr, Pd},
    ring::Ring,
};
use kernel::{prelude::*, sync::Arc};
use rdma::{
    compat::{new_spinlock_irq, SpinLockIrq},
    log,
    provider::{QpCaps, Sge},
};

#[pin_data]
pub(super) struct Queues {
    #[pin]
    pub(super) send: SpinLockIrq<WorkQueue<Request>>,
    /// With an SRQ, it holds only the receive of the message in progress.
    #[pin]
    pub(super) recv: SpinLockIrq<WorkQueue<()>>,
}

impl Queues {
    pub(super) fn new(caps: &QpCaps, pd: Pd, srq: Option<&Srq>) -> Result<Arc<Self>> {
        let send = WorkQueue::new(pd, caps.send_wrs, caps.send_sges)?;
        let recv = match srq {
            Some(srq) => srq.queue_for_one()?,
            None => WorkQueue::new(pd, caps.recv_wrs, caps.recv_sges)?,
        };
        let queues = pin_init!(Self {
            send <- new_spinlock_irq!(send),
            recv <- new_spinlock_irq!(recv),
        });
        Arc::pin_init(queues, GFP_KERNEL)
    }
}

/// What the QP's state makes of a post.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    Closed,
    Open,
    Flushing,
}

/// A work queue entry.
#[derive(Clone, Copy, Default)]
pub(super) struct Wqe<T> {
    pub(super) id: u64,
    /// The bytes in all SGEs.
    pub(super) length: u32,
    sge_count: u32,
    extra_slots: u32,
    pub(super) request: T,
}

#[derive(Clone, Copy, Default)]
struct StoredSge {
    address: u64,
    key: u32,
    /// The bytes in this and all earlier SGEs of the entry.
    end: u32,
}

/// The rest of one SGE.
pub(super) struct Piece {
    pub(super) key: u32,
    pub(super) address: u64,
    pub(super) length: usize,
}

pub(super) struct WorkQueue<T> {
    pub(super) gate: Gate,
    /// Where the keys in its SGEs must belong.
    pub(super) pd: Pd,
    entries: Ring<Wqe<T>>,
    /// `max_sges` for each slot of `entries`.
    sges: KVVec<StoredSge>,
    max_sges: usize,
    space: QueueSpace,
}

impl<T: Copy + Default> WorkQueue<T> {
    pub(super) fn new(pd: Pd, depth: u32, max_sges: u32) -> Result<Self> {
        let max_sges = max_sges as usize;
        Ok(Self {
            gate: Gate::Closed,
            pd,
            entries: Ring::new(depth)?,
            sges: KVVec::from_elem(StoredSge::default(), depth as usize * max_sges, GFP_KERNEL)?,
            max_sges,
            space: QueueSpace {
                depth,
                extra_slots: 0,
            },
        })
    }

    /// Adds an entry. `request` is called last, once nothing else can refuse it. It also
    /// returns the extra slots that the entry takes.
    pub(super) fn post(
        &mut self,
        id: u64,
        sges: &[Sge],
        request: impl FnOnce(QueueSpace) -> Result<(T, u32)>,
    ) -> Result {
        if self.gate == Gate::Closed {
            return Err(log::refuse_request(
                EINVAL,
                "the QP's state allows no such post",
            ));
        }
        if sges.len() > self.max_sges {
            return Err(log::refuse_request(
                EINVAL,
                "num_sge is above the queue's limit",
            ));
        }
        let slot = self
            .entries
            .free_slot()
            .ok_or_else(|| log::refuse_request(ENOMEM, "the work queue is full"))?;
        let places = self.sges.get_mut(slot * self.max_sges..).ok_or(EINVAL)?;
        let mut length = 0u32;
        for (place, sge) in places.iter_mut().zip(sges.iter().map(Sge::get)) {
            length = length
                .checked_add(sge.length)
                .filter(|&length| length <= roce::MAX_MESSAGE_LEN)
                .ok_or_else(|| {
                    log::refuse_request(EINVAL, "the SGEs add up to more than max_msg_sz")
                })?;
            *place = StoredSge {
                address: sge.addr,
                key: sge.lkey,
                end: length,
            };
        }
        let (request, extra_slots) = request(self.space)?;
        self.entries.push(Wqe {
            id,
            length,
            sge_count: sges.len() as u32,
            extra_slots,
            request,
        })?;
        self.space.extra_slots += extra_slots;
        Ok(())
    }

    pub(super) fn len(&self) -> u32 {
        self.entries.len()
    }

    /// Returns the index of the oldest entry, or of the next one if there is none.
    pub(super) fn oldest(&self) -> u32 {
        self.entries.oldest()
    }

    pub(super) fn get(&self, index: u32) -> Option<Wqe<T>> {
        self.entries.get(index).copied()
    }

    pub(super) fn pop(&mut self) -> Option<Wqe<T>> {
        let wqe = self.entries.pop()?;
        self.space.extra_slots -= wqe.extra_slots;
        Some(wqe)
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.space.extra_slots = 0;
    }

    fn sges(&self, index: u32) -> Option<&[StoredSge]> {
        let first = self.entries.slot(index)? * self.max_sges;
        self.sges
            .get(first..first + self.entries.get(index)?.sge_count as usize)
    }

    /// Finds byte `offset` of entry `index`.
    pub(super) fn piece(&self, index: u32, offset: usize) -> Option<Piece> {
        let sges = self.sges(index)?;
        let (before, rest) =
            sges.split_at_checked(sges.partition_point(|sge| sge.end as usize <= offset))?;
        let (start, sge) = (before.last().map_or(0, |sge| sge.end), rest.first()?);
        Some(Piece {
            key: sge.key,
            address: sge.address.checked_add((offset - start as usize) as u64)?,
            length: sge.end as usize - offset,
        })
    }

    /// Returns the keys in the SGEs of up to `count` of the oldest entries.
    fn keys(&self, count: u32) -> impl Iterator<Item = u32> + '_ {
        (0..count)
            .map_while(|age| self.sges(self.oldest().wrapping_add(age)))
            .flatten()
            .map(|sge| sge.key)
    }

    /// Returns whether an entry older than `index` has an SGE in the MR of `key`.
    pub(super) fn used_before(&self, index: u32, key: u32) -> bool {
        self.keys(index.wrapping_sub(self.oldest()))
            .any(|used| same_mr(used, key))
    }

    /// Returns whether any entry has an SGE with exactly `key`.
    pub(super) fn uses(&self, key: u32) -> bool {
        self.keys(u32::MAX).any(|used| used == key)
    }
}

impl WorkQueue<()> {
    /// Moves the oldest receive to `to`. Returns `None` if there is none, or no room for it.
    pub(super) fn move_oldest(&mut self, to: &mut Self) -> Option<()> {
        let (wqe, sges) = (self.get(self.oldest())?, self.sges(self.oldest())?);
        let places = to.sges.get_mut(to.entries.free_slot()? * to.max_sges..)?;
        places.get_mut(..sges.len())?.copy_from_slice(sges);
        to.entries.push(wqe).ok()?;
        self.pop().map(drop)
    }
}

impl WorkQueue<Request> {
    /// Returns whether the handover of `key` is the newest entry. Then no completion and no later
    /// message can have shown anybody that it has run.
    pub(super) fn ends_with_handover(&self, key: u32) -> bool {
        self.entries.newest().is_some_and(|Wqe { request, .. }| {
            request.is_handover
                && matches!(request.operation, Operation::Register(grant) if grant.key == key)
        })
    }
}
