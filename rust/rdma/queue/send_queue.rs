// SPDX-License-Identifier: GPL-2.0

//! The send queue, and what it keeps of each request.

use super::{
    address::Destination,
    attrs::QpCaps,
    completion::{Opcode, Ticket},
    key_uses::{KeyUses, Trail},
    work_queue::{Posted, Sges, WorkQueue},
};
use crate::memory::{Grant, PdId, QueueSpace};
use kernel::prelude::*;
use verbs::{Atomic, Bind, Work};

/// What only some requests have.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    None,
    Datagram(Destination),
    Registration(Grant),
    Handover { grant: Grant, extra_slots: u32 },
    Atomic(Atomic),
    Bind(Bind),
}

/// What the send queue keeps of a work request, besides its SGEs.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) work: Work,
    pub(crate) detail: Detail,
    /// The length of a request without SGEs: inline data, an atomic write, or a flush.
    pub(crate) unlisted: u32,
    pub(crate) fence: bool,
    pub(crate) signaled: bool,
    pub(crate) solicited: bool,
}

impl Default for Request {
    #[inline(always)]
    fn default() -> Self {
        Self {
            work: Work::Nothing,
            detail: Detail::None,
            unlisted: 0,
            fence: false,
            signaled: false,
            solicited: false,
        }
    }
}

/// A request, and its place among the local work.
#[derive(Clone, Copy, Default)]
pub(super) struct Queued {
    pub(super) request: Request,
    /// The registrations and invalidations that were posted before it, since the last reset.
    pub(super) earlier_locals: u64,
    /// The extra slots of all earlier handovers, wrapping.
    earlier_slots: u32,
    /// Where to look for earlier requests with its MR: the one that it registers or invalidates, or
    /// else that of its SGEs.
    pub(super) trail: Trail,
    pub(super) is_cancelled: bool,
}

impl Queued {
    #[inline]
    pub(super) fn work(&self) -> Work {
        match self.is_cancelled {
            true => Work::Nothing,
            false => self.request.work,
        }
    }
}

impl Request {
    /// Becomes the default. Field by field, that spares each post a copy of the whole.
    #[inline(always)]
    fn clear(&mut self) {
        Self {
            work: self.work,
            detail: self.detail,
            unlisted: self.unlisted,
            fence: self.fence,
            signaled: self.signaled,
            solicited: self.solicited,
        } = Self::default();
    }

    #[inline(always)]
    pub(super) fn opcode(&self) -> Opcode {
        match (self.work, &self.detail) {
            (Work::Send(_) | Work::Nothing, _) => Opcode::Send,
            (Work::Write(..), _) => Opcode::Write,
            (Work::Read(_), _) => Opcode::Read,
            (Work::Atomic(_), Detail::Atomic(Atomic::FetchAdd(_))) => Opcode::FetchAdd,
            (Work::Atomic(_), Detail::Atomic(Atomic::Write(_))) => Opcode::AtomicWrite,
            (Work::Atomic(_), _) => Opcode::CompareSwap,
            (Work::Flush(..), _) => Opcode::Flush,
            (Work::Register(_), Detail::Bind(_)) => Opcode::Bind,
            (Work::Register(_), _) => Opcode::Register,
            (Work::Invalidate(_), _) => Opcode::Invalidate,
        }
    }

    fn extra_slots(&self) -> u32 {
        match self.detail {
            Detail::Handover { extra_slots, .. } => extra_slots,
            _ => 0,
        }
    }
}

/// The end that posts reach.
pub(crate) struct SendQueue {
    entries: WorkQueue<Queued>,
    /// What the next request will have as `earlier_locals` and `earlier_slots`.
    locals: u64,
    extra_slots: u32,
    uses: KeyUses,
}

impl SendQueue {
    pub(super) fn new(pd: PdId, caps: &QpCaps) -> Result<(Self, Posted<Queued>)> {
        let sizes = [caps.send_wrs, caps.send_sges, caps.inline_bytes];
        let (entries, posted) = WorkQueue::new(pd, sizes, caps.owner.flags())?;
        let queue = Self {
            entries,
            locals: 0,
            extra_slots: 0,
            uses: KeyUses::new(0),
        };
        Ok((queue, posted))
    }

    /// Returns whether it takes `count` more requests.
    pub(crate) fn has_room(&mut self, count: u32) -> bool {
        self.entries.has_room(count)
    }

    /// Returns what the handovers in it take up.
    #[inline(always)]
    pub(crate) fn space(&mut self) -> QueueSpace {
        let oldest = self.entries.oldest().map(|queued| queued.earlier_slots);
        QueueSpace {
            depth: self.entries.capacity(),
            extra_slots: oldest.map_or(0, |earlier| self.extra_slots.wrapping_sub(earlier)),
        }
    }

    /// Returns where to look for requests with the MR of `key`.
    pub(super) fn trail(&self, key: u32) -> Trail {
        self.uses.trail(key)
    }

    /// As [`WorkQueue::post`], but `fill` gets a default request.
    ///
    /// # Safety
    ///
    /// As for [`WorkQueue::post`].
    #[inline(always)]
    pub(crate) unsafe fn post(
        &mut self,
        ticket: Ticket,
        sges: impl Sges,
        max_length: u32,
        fill: impl FnOnce(&mut Request, &mut [u8]) -> Result,
    ) -> Result {
        let index = self.entries.next();
        let (slots, locals, uses) = (&mut self.extra_slots, &mut self.locals, &mut self.uses);
        let keys = sges.clone().map(|sge| sge.key);
        let fill = |queued: &mut Queued, inline: &mut [u8]| {
            queued.request.clear();
            fill(&mut queued.request, inline)?;
            queued.is_cancelled = false;
            (queued.earlier_locals, queued.earlier_slots) = (*locals, *slots);
            *slots = slots.wrapping_add(queued.request.extra_slots());
            *locals += u64::from(queued.request.work.is_local());
            queued.trail = match queued.request.work {
                Work::Register(key) | Work::Invalidate(key) => uses.trail(key),
                _ => [uses.add(index, keys); 2],
            };
            Ok(())
        };
        // SAFETY: By the safety requirements.
        unsafe { self.entries.post(ticket, sges, max_length, fill) }
    }

    /// As [`WorkQueue::publish`].
    #[inline]
    pub(crate) fn publish(&self) {
        self.entries.publish();
    }

    /// Cancels request `index` if it has `id`. Returns whether that is news, if there is one.
    pub(super) fn cancel(
        &mut self,
        posted: &mut Posted<Queued>,
        index: u32,
        id: u64,
    ) -> Option<bool> {
        let is_meant = posted.get(index)?.id == id;
        let queued = posted.item_mut(&mut self.entries, index)?;
        Some(is_meant && !core::mem::replace(&mut queued.is_cancelled, true))
    }

    pub(super) fn clear(&mut self, posted: &mut Posted<Queued>) {
        posted.clear(&mut self.entries);
        (self.locals, self.uses) = (0, KeyUses::new(posted.oldest()));
    }
}
