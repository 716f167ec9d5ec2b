// SPDX-License-Identifier: GPL-2.0

//! How a transport serves the send queue.

use super::{
    address::Destination,
    completion::Completion,
    pair::Queues,
    send_queue::{Detail, SendQueue},
    work_queue::Piece,
};
use crate::memory::Attachment;
use verbs::{same_mr, LocalOutcome, QpState, Status, Work, Wqe};

impl<A: Attachment> Queues<A> {
    /// Returns the index of the oldest send, or of the next one if there is none.
    pub fn oldest_send(&self) -> u32 {
        self.posting.send.lock().entries().oldest()
    }

    /// Describes send `index`, if it is posted.
    pub fn send(&self, index: u32) -> Option<Wqe> {
        let queue = self.posting.send.lock();
        let entry = queue.entries().get(index)?;
        Some(Wqe {
            work: entry.request.work,
            length: entry.length,
            fence: entry.request.fence,
            solicited: entry.request.solicited,
        })
    }

    /// Returns where send `index` goes, if it is a datagram.
    pub fn destination(&self, index: u32) -> Option<Destination> {
        match self
            .posting
            .send
            .lock()
            .entries()
            .get(index)?
            .request
            .detail
        {
            Detail::Datagram(destination) => Some(destination),
            _ => None,
        }
    }

    /// Returns whether any send has an SGE with exactly `key`.
    pub fn sends_use(&self, key: u32) -> bool {
        let queue = self.posting.send.lock();
        let mut keys = queue.entries().keys(u32::MAX);
        keys.any(|used| used == key)
    }

    /// Returns whether the handover of `key` is the newest send. Then no completion and no later
    /// message can have shown anybody that it has run.
    pub fn sends_end_with_handover(&self, key: u32) -> bool {
        let queue = self.posting.send.lock();
        let entries = queue.entries();
        let newest = entries.get(entries.oldest().wrapping_add(entries.len()).wrapping_sub(1));
        newest.is_some_and(|entry| {
            matches!(entry.request.detail, Detail::Handover { grant, .. } if grant.key == key)
        })
    }

    /// Fills `payload` from `offset` of the buffer of SEND or WRITE `index`. A `replay` has been
    /// sent before.
    pub fn gather(
        &self,
        index: u32,
        offset: u32,
        mut payload: &mut [u8],
        replay: bool,
    ) -> Result<(), Status> {
        let mut offset = offset as usize;
        while !payload.is_empty() {
            let piece = {
                let queue = self.posting.send.lock();
                let work = queue.entries().get(index).map(|entry| entry.request.work);
                let has_data = matches!(work, Some(Work::Send(_) | Work::Write(..)));
                queue.entries().piece(index, offset).filter(|_| has_data)
            };
            let Piece { start, length, pd } = piece.ok_or(Status::LocalProtection)?;
            let (part, rest) = payload.split_at_mut(length.min(payload.len()));
            // SAFETY: The entry names the bytes, and stays by the type invariant.
            unsafe { self.keys.of(pd).read(start, part, replay) }
                .map_err(|_| Status::LocalProtection)?;
            offset += part.len();
            payload = rest;
        }
        Ok(())
    }

    /// Stores a part of the response to READ `index`.
    pub fn scatter_read(&self, index: u32, offset: u32, payload: &[u8]) -> Result<(), Status> {
        // SAFETY: Only a READ is chosen. It fills its buffer, so the end of each SGE marks the last
        // bytes.
        unsafe {
            self.scatter(
                &self.posting.send,
                |queue: &SendQueue| {
                    let work = queue.entries().get(index)?.request.work;
                    matches!(work, Work::Read(_)).then_some((queue.entries(), index))
                },
                offset as usize,
                payload,
                false,
            )
        }
    }

    /// Runs the registration or invalidation `index`. It waits for earlier requests that use its
    /// MR, which may be sent again. It fails if it or a later one has been run.
    pub fn run_local(&self, index: u32) -> LocalOutcome {
        const REFUSED: LocalOutcome = LocalOutcome::Failed(Status::LocalOperation);

        let mut queue = self.posting.send.lock();
        let request = queue.entries().get(index).map(|entry| &entry.request);
        let (key, grant) = match request.map(|request| (request.work, request.detail)) {
            Some((Work::Invalidate(key), _)) => (key, None),
            Some((_, Detail::Registration(grant) | Detail::Handover { grant, .. })) => {
                (grant.key, Some(grant))
            }
            _ => return REFUSED,
        };
        let earlier = queue.age(index);
        if queue.entries().keys(earlier).any(|used| same_mr(used, key)) {
            return LocalOutcome::NotYet;
        }
        if self.state() != QpState::Rts || queue.start(index).is_none() {
            return REFUSED;
        }
        drop(queue);

        let keys = self.keys.of(self.posting.pd);
        let result = match grant {
            // SAFETY: The entry stays by the type invariant, and `start` has checked the order.
            Some(grant) => unsafe { keys.register(grant) },
            None => keys.invalidate(key),
        };
        if result.is_err() {
            self.posting.send.lock().fail(index);
            return LocalOutcome::Failed(Status::MemoryManagement);
        }
        LocalOutcome::Done
    }

    /// Completes the oldest send, and returns whether there was one. Local work that has not run
    /// cannot succeed, and an error ends a connection.
    pub fn complete_send(&self, mut status: Status) -> bool {
        let Some(entry) = self.posting.send.lock().pop() else {
            return false;
        };
        let request = entry.request;
        if status == Status::Success && request.work.is_local() && !request.has_run {
            status = Status::LocalOperation;
        }
        if request.signaled || status != Status::Success {
            let completion = Completion {
                length: entry.length,
                ..Completion::new(entry.ticket, self.id, status, request.work.into())
            };
            self.report(&self.sends, completion, false);
        }
        true
    }
}
