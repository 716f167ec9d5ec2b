// SPDX-License-Identifier: GPL-2.0

//! The send queue, and what it keeps of each request.

use super::{
    address::Destination,
    attrs::QpCaps,
    completion::{Opcode, Ticket},
    key_uses::{KeyUses, Trail},
    work_queue::{Entry, Sges, WorkQueue},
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

/// A request, and its place among the local work.
pub(super) struct Queued {
    pub(super) request: Request,
    /// The registrations and invalidations that were posted before it, since the last reset.
    pub(super) earlier_locals: u64,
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

pub(crate) struct SendQueue {
    entries: WorkQueue<Queued>,
    space: QueueSpace,
    locals: u64,
    uses: KeyUses,
    /// `inline_bytes` for each slot of `entries`.
    inline: KVVec<u8>,
    inline_bytes: usize,
}

impl SendQueue {
    pub(super) fn new(pd: PdId, caps: &QpCaps) -> Result<Self> {
        let (depth, flags) = (caps.send_wrs, caps.owner.flags());
        let inline_bytes = caps.inline_bytes as usize;
        Ok(Self {
            entries: WorkQueue::new(pd, depth, caps.send_sges, flags)?,
            space: QueueSpace {
                depth,
                extra_slots: 0,
            },
            locals: 0,
            uses: KeyUses::new(0),
            inline: KVVec::from_elem(0, depth as usize * inline_bytes, flags)?,
            inline_bytes,
        })
    }

    #[inline]
    pub(super) fn entries(&self) -> &WorkQueue<Queued> {
        &self.entries
    }

    /// Returns how many more requests it takes.
    pub(crate) fn room(&self) -> u32 {
        self.entries.room()
    }

    /// Stores the inline data of the next request.
    pub(crate) fn set_inline(&mut self, data: &[u8]) -> Option<()> {
        let slot = self.entries.slot(self.entries.next())?;
        let room =
            (self.inline.get_mut(slot * self.inline_bytes..)?).get_mut(..self.inline_bytes)?;
        room.get_mut(..data.len())?.copy_from_slice(data);
        Some(())
    }

    /// Returns the inline data of SEND or WRITE `index`.
    pub(super) fn inline(&self, index: u32) -> Option<&[u8]> {
        let len = self.entries.get(index)?.item.request.unlisted as usize;
        let start = self.entries.slot(index)? * self.inline_bytes;
        self.inline.get(start..start + len.min(self.inline_bytes))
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
        sges: impl Sges,
        max_length: u32,
        request: impl FnOnce(QueueSpace) -> Result<Request>,
    ) -> Result {
        let index = self.entries.next();
        let (space, locals, uses) = (&mut self.space, &mut self.locals, &mut self.uses);
        let keys = sges.clone().map(|sge| sge.key);
        let request = || {
            let request = request(*space)?;
            space.extra_slots = space.extra_slots.wrapping_add(request.extra_slots());
            let earlier_locals = *locals;
            *locals += u64::from(request.work.is_local());
            let trail = match request.work {
                Work::Register(key) | Work::Invalidate(key) => uses.trail(key),
                _ => [uses.add(index, keys); 2],
            };
            Ok(Queued {
                request,
                earlier_locals,
                trail,
                is_cancelled: false,
            })
        };
        // SAFETY: By the safety requirements.
        unsafe { self.entries.post(ticket, sges, max_length, request) }
    }

    /// Cancels request `index` if it has `id`. Returns whether that is news, if there is one.
    pub(super) fn cancel(&mut self, index: u32, id: u64) -> Option<bool> {
        let (ticket, queued) = self.entries.item_mut(index)?;
        Some(ticket.id() == id && !core::mem::replace(&mut queued.is_cancelled, true))
    }

    #[inline(always)]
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
