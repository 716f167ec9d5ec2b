// SPDX-License-Identifier: GPL-2.0

//! The send queue, whose registrations and invalidations run in the order of their posts.

use super::{
    address::Destination,
    completion::Ticket,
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
    /// Whether it is local work that has taken effect.
    pub(crate) has_run: bool,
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
    entries: WorkQueue<Request>,
    space: QueueSpace,
    /// How many of the oldest entries are no longer allowed to run.
    passed: u32,
}

impl SendQueue {
    pub(super) fn new(pd: PdId, depth: u32, max_sges: u32) -> Result<Self> {
        Ok(Self {
            entries: WorkQueue::new(pd, depth, max_sges)?,
            space: QueueSpace {
                depth,
                extra_slots: 0,
            },
            passed: 0,
        })
    }

    pub(super) fn entries(&self) -> &WorkQueue<Request> {
        &self.entries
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
        let space = &mut self.space;
        let request = || {
            let request = request(*space)?;
            space.extra_slots = space.extra_slots.wrapping_add(request.extra_slots());
            Ok(request)
        };
        // SAFETY: By the safety requirements.
        unsafe { self.entries.post(ticket, sges, max_length, request) }
    }

    pub(super) fn pop(&mut self) -> Option<Entry<Request>> {
        let entry = self.entries.pop()?;
        self.space.extra_slots = self
            .space
            .extra_slots
            .wrapping_sub(entry.request.extra_slots());
        self.passed = self.passed.saturating_sub(1);
        Some(entry)
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        (self.space.extra_slots, self.passed) = (0, 0);
    }

    /// Returns how many entries are older than `index`.
    pub(super) fn age(&self, index: u32) -> u32 {
        index.wrapping_sub(self.entries.oldest())
    }

    /// Marks entry `index` as run, unless it or a later one has been.
    pub(super) fn start(&mut self, index: u32) -> Option<()> {
        let age = Some(self.age(index)).filter(|&age| age >= self.passed)?;
        self.entries.request_mut(index)?.has_run = true;
        self.passed = age + 1;
        Some(())
    }

    /// Notes that what was started has failed.
    pub(super) fn fail(&mut self, index: u32) {
        if let Some(request) = self.entries.request_mut(index) {
            request.has_run = false;
        }
    }
}
