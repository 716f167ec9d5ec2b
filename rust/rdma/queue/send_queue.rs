// SPDX-License-Identifier: GPL-2.0

//! The send queue, and what it keeps of each request.

use super::{
    address::Destination,
    completion::Ticket,
    key_uses::{KeyUses, Trail},
    work_queue::{Entry, Sge, WorkQueue},
};
use crate::memory::{Grant, PdId, QueueSpace};
use kernel::prelude::*;
use verbs::Work;

/// What only some requests have.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    None,
    Datagram(Destination),
    Registration(Grant),
    Handover { grant: Grant, extra_slots: u32 },
}

/// What the send queue keeps of a work request, besides its SGEs.
pub(crate) struct Request {
    pub(crate) work: Work,
    pub(crate) detail: Detail,
    pub(crate) fence: bool,
    pub(crate) signaled: bool,
    pub(crate) solicited: bool,
}

/// A request, and its place among the local work.
pub(super) struct Queued {
    pub(super) request: Request,
    /// The registrations and invalidations that were posted before it, since the last reset.
    pub(super) earlier_locals: u64,
    /// Where to look for earlier requests with its MR: the one that it registers or invalidates, or
    /// else that of its SGEs.
    pub(super) trail: Trail,
}

impl Request {
    fn extra_slots(&self) -> u32 {
        match self.detail {
            Detail::Handover { extra_slots, .. } => extra_slots,
            _ => 0,
        }
    }
}

pub(crate) struct SendQueue {
    entries: WorkQueue<Queued>,
    space: QueueSpace,
    locals: u64,
    uses: KeyUses,
}

impl SendQueue {
    pub(super) fn new(pd: PdId, depth: u32, max_sges: u32) -> Result<Self> {
        Ok(Self {
            entries: WorkQueue::new(pd, depth, max_sges)?,
            space: QueueSpace {
                depth,
                extra_slots: 0,
            },
            locals: 0,
            uses: KeyUses::new(0),
        })
    }

    pub(super) fn entries(&self) -> &WorkQueue<Queued> {
        &self.entries
    }

    /// Returns where to look for requests with the MR of `key`.
    pub(super) fn trail(&self, key: u32) -> Trail {
        self.uses.trail(key)
    }

    /// As [`WorkQueue::post`].
    ///
    /// # Safety
    ///
    /// As for [`WorkQueue::post`].
    pub(crate) unsafe fn post(
        &mut self,
        ticket: Ticket,
        sges: &[Sge],
        max_length: u32,
        request: impl FnOnce(QueueSpace) -> Result<Request>,
    ) -> Result {
        let index = self.entries.next();
        let (space, locals, uses) = (&mut self.space, &mut self.locals, &mut self.uses);
        let request = || {
            let request = request(*space)?;
            space.extra_slots = space.extra_slots.wrapping_add(request.extra_slots());
            let earlier_locals = *locals;
            *locals += u64::from(request.work.is_local());
            let trail = match request.work {
                Work::Register(key) | Work::Invalidate(key) => uses.trail(key),
                _ => [uses.add(index, sges.iter().map(|sge| sge.0.lkey)); 2],
            };
            Ok(Queued {
                request,
                earlier_locals,
                trail,
            })
        };
        // SAFETY: By the safety requirements.
        unsafe { self.entries.post(ticket, sges, max_length, request) }
    }

    pub(super) fn pop(&mut self) -> Option<Entry<Queued>> {
        let entry = self.entries.pop()?;
        self.space.extra_slots = self
            .space
            .extra_slots
            .wrapping_sub(entry.item.request.extra_slots());
        Some(entry)
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        (self.space.extra_slots, self.locals) = (0, 0);
        self.uses = KeyUses::new(self.entries.oldest());
    }
}
