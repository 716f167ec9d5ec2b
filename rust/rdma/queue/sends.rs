// SPDX-License-Identifier: GPL-2.0

//! How a transport serves the send queue.
//!
//! Consumers leave an MR registered after they have freed its pages, and count on the invalidation
//! and the registration that they post before its next use. So nothing overtakes local work.

use super::{
    address::Destination,
    completion::Completion,
    key_uses::Trail,
    pair::Queues,
    send_queue::{Detail, Queued},
    work_queue::{Piece, Posted},
};
use crate::{
    memory::{Attachment, Blocks, Copier},
    owner::Owner,
};
use verbs::{same_mr, Atomic, Data, LocalOutcome, QpState, Room, Status, Work, Wqe};

impl<A: Attachment> Queues<A> {
    /// Returns the index of the oldest send, or of the next one if there is none.
    pub fn oldest_send(&self) -> u32 {
        self.send_queue().map_or(0, |queue| queue.oldest())
    }

    /// Returns the index that the next send will have, as of the last doorbell or later.
    #[inline]
    pub fn next_send(&self) -> u32 {
        // SAFETY: As in `send`.
        unsafe { self.posted_sends.try_borrow_unguarded() }.map_or(0, |queue| queue.next())
    }

    /// Describes send `index`, if it is posted.
    #[inline(always)]
    pub fn send(&self, index: u32) -> Option<Wqe> {
        // SAFETY: Nothing here borrows it mutably, and the reference ends with this call.
        let queue = unsafe { self.posted_sends.try_borrow_unguarded() }.ok()?;
        let entry = queue.get(index)?;
        let request = &entry.item.request;
        Some(Wqe {
            work: entry.item.work(),
            length: entry.length.max(request.unlisted),
            fence: request.fence,
            solicited: request.solicited,
        })
    }

    /// Returns whether send `index` is posted, and is a signature handover.
    #[inline]
    pub fn is_handover(&self, index: u32) -> bool {
        self.send_queue().is_some_and(|queue| {
            (queue.get(index))
                .is_some_and(|entry| matches!(entry.item.request.detail, Detail::Handover { .. }))
        })
    }

    /// Returns where send `index` goes, if it is a datagram.
    pub fn destination(&self, index: u32) -> Option<Destination> {
        match self.send_queue()?.get(index)?.item.request.detail {
            Detail::Datagram(destination) => Some(destination),
            _ => None,
        }
    }

    /// Returns the operands of send `index`, if it is an atomic.
    pub fn atomic(&self, index: u32) -> Option<Atomic> {
        match self.send_queue()?.get(index)?.item.request.detail {
            Detail::Atomic(atomic) => Some(atomic),
            _ => None,
        }
    }

    /// Returns whether any send of a module has an SGE with exactly `key`. A program could make
    /// that search take seconds, and on a card has to wait for its own sends too.
    pub fn sends_use(&self, key: u32) -> bool {
        if self.posting.caps.owner == Owner::User {
            return false;
        }
        let trail = self.posting.send.lock().trail(key);
        self.is_on_trail(trail, u32::MAX, |used| used == key)
    }

    /// Returns whether one of the `count` oldest sends is on `trail` and has a key that `matches`.
    fn is_on_trail(&self, trail: Trail, count: u32, matches: impl Fn(u32) -> bool) -> bool {
        let Some(entries) = self.send_queue() else {
            return true;
        };
        trail.into_iter().any(|mut index| {
            let mut below = count;
            loop {
                let age = index.wrapping_sub(entries.oldest());
                let Some(entry) = (age < below).then(|| entries.get(index)).flatten() else {
                    return false;
                };
                if entries.keys(index).any(&matches) {
                    return true;
                }
                (index, below) = (entry.item.trail[0], age);
            }
        })
    }

    /// Returns whether the handover of `key` is the newest send. Then no completion and no later
    /// message can have shown anybody that it has run.
    pub fn sends_end_with_handover(&self, key: u32) -> bool {
        self.send_queue().is_some_and(|queue| {
            let newest = queue.get(queue.next().wrapping_sub(1));
            let detail = newest.map(|entry| &entry.item.request.detail);
            matches!(detail, Some(Detail::Handover { grant, .. }) if grant.key == key)
        })
    }

    /// Returns the operation of send `index`, if the QP is sending and all earlier local work has
    /// run.
    #[inline(always)]
    fn started(&self, queue: &Posted<Queued>, index: u32) -> Option<Work> {
        let queued = &queue.get(index)?.item;
        let is_its_turn = queued.earlier_locals <= self.locals_run.get();
        (is_its_turn && self.state().is_sending()).then_some(queued.work())
    }

    /// Fills `room` from `offset` of the buffer of SEND or WRITE `index`. A `replay` has been
    /// sent before.
    pub fn gather(
        &self,
        index: u32,
        mut offset: u32,
        mut room: Room<'_, '_>,
        replay: bool,
        mut copier: impl Copier,
    ) -> Result<(), Status> {
        while !room.is_empty() {
            let piece = match self.gathering.get() {
                Some((recent, piece))
                    if recent == index
                        && piece.at(offset).is_some()
                        && self.state() == QpState::Rts =>
                {
                    piece
                }
                _ => {
                    let piece = self.piece_to_send(index, offset).unwrap_or_default();
                    self.gathering.set(Some((index, piece)));
                    piece
                }
            };
            let Some((start, length)) = piece.at(offset) else {
                let copied = self.gather_inline(index, offset, room);
                return copied.ok_or(Status::LocalProtection);
            };
            let mut part = room.front(length);
            let len = part.len();
            // SAFETY: The entry names the bytes, and stays by the type invariant.
            match unsafe {
                self.keys(piece.pd)
                    .read(start, &mut part, replay, &mut copier)
            } {
                Ok(Blocks::Good) => {}
                Ok(Blocks::Bad) => self.met_bad_block(replay)?,
                Err(_) => return Err(Status::LocalProtection),
            }
            offset += len as u32;
            room.advance(len);
        }
        Ok(())
    }

    #[inline(never)]
    fn gather_inline(&self, index: u32, offset: u32, mut room: Room<'_, '_>) -> Option<()> {
        let queue = self.send_queue()?;
        let (Work::Send(_) | Work::Write(..)) = self.started(&queue, index)? else {
            return None;
        };
        let len = queue.get(index)?.item.request.unlisted as usize;
        let mut rest = queue.inline(index)?.get(offset as usize..len)?;
        for payload in room.parts() {
            let bytes;
            (bytes, rest) = rest.split_at_checked(payload.len())?;
            payload.copy_from_slice(bytes);
        }
        Some(())
    }

    #[inline(always)]
    fn piece_to_send(&self, index: u32, offset: u32) -> Option<Piece> {
        let queue = self.send_queue()?;
        let (Work::Send(_) | Work::Write(..)) = self.started(&queue, index)? else {
            return None;
        };
        queue.piece(index, offset)
    }

    /// Fills `bytes` from the start of SEND `index`, if its first SGE has that many and a DMA key.
    pub fn peek(&self, index: u32, bytes: &mut [u8]) -> Option<()> {
        let Work::Send(_) = self.send(index)?.work else {
            return None;
        };
        let piece = self.send_queue()?.piece(index, 0)?;
        let (start, _) = piece.at(0).filter(|&(_, length)| length >= bytes.len())?;
        // SAFETY: The entry names the bytes, and stays by the type invariant.
        unsafe { self.keys(piece.pd).peek(start, bytes) }
    }

    /// Stores the next part of the response to the oldest send, which must be a READ or an
    /// atomic.
    pub fn scatter_read(&self, offset: u32, data: Data<'_>) -> Result<(), Status> {
        let queue = || {
            self.send_queue().filter(|queue| {
                let work = self.started(queue, queue.oldest());
                matches!(work, Some(Work::Read(_) | Work::Atomic(_)))
            })
        };
        // SAFETY: Only those are chosen. They fill their buffers, so the end of each SGE marks the
        // last bytes.
        let blocks = unsafe { self.scatter(queue, &self.read, offset, data, false) };
        match blocks? {
            Blocks::Good => Ok(()),
            Blocks::Bad => self.met_bad_block(false),
        }
    }

    /// Runs the local work `index`, which must be the next one. It waits for
    /// earlier requests that use its MR, since they may be sent again.
    pub fn run_local(&self, index: u32) -> LocalOutcome {
        let Some(entries) = self.send_queue() else {
            return LocalOutcome::NotYet;
        };
        let turn = self.locals_run.get();
        let request = entries
            .get(index)
            .filter(|entry| entry.item.earlier_locals == turn && self.state() == QpState::Rts)
            .map(|entry| &entry.item);
        let Some(&Queued {
            ref request,
            trail,
            is_cancelled,
            ..
        }) = request
        else {
            return LocalOutcome::Failed(Status::LocalOperation);
        };
        if is_cancelled {
            self.locals_run
                .set(turn + u64::from(request.work.is_local()));
            return LocalOutcome::Done;
        }
        let (Work::Register(key) | Work::Invalidate(key)) = request.work else {
            return LocalOutcome::Failed(Status::LocalOperation);
        };
        let earlier = index.wrapping_sub(entries.oldest());
        if earlier > 0 && self.is_on_trail(trail, earlier, |used| same_mr(used, key)) {
            return LocalOutcome::NotYet;
        }

        let keys = self.keys(self.posting.pd);
        let result = match request.detail {
            // SAFETY: The entry stays by the type invariant, and it is its turn.
            Detail::Registration(grant) | Detail::Handover { grant, .. } => unsafe {
                keys.register(grant)
            },
            Detail::Bind(bind) => keys.bind(key, &bind),
            _ => keys.invalidate(key),
        };
        if result.is_err() {
            return LocalOutcome::Failed(Status::MemoryManagement);
        }
        self.locals_run.set(turn + 1);
        LocalOutcome::Done
    }

    /// Completes the oldest send, and returns whether there was one. Local work that has not run
    /// cannot succeed, nor can a READ that has not been stored. An error ends a connection, after
    /// which only a SEND can succeed.
    pub fn complete_send(&self, mut status: Status) -> bool {
        let Ok(mut queue) = self.posted_sends.try_borrow_mut() else {
            return false;
        };
        let Some(entry) = queue.get(queue.oldest()) else {
            return false;
        };
        let Queued {
            ref request,
            earlier_locals,
            is_cancelled,
            ..
        } = entry.item;
        self.release(request);
        self.gathering.set(None);
        let is_done = match request.work {
            Work::Read(_) | Work::Atomic(_) => self.read.finish() == entry.length || is_cancelled,
            work => !work.is_local() || earlier_locals < self.locals_run.get(),
        };
        let is_send = matches!(request.work, Work::Send(_));
        if status == Status::Success && !is_send && self.state() == QpState::Error {
            status = Status::Flushed;
        } else if status == Status::Success && !is_done {
            status = Status::LocalOperation;
        }
        let is_wanted = request.signaled || status != Status::Success;
        let length = entry.length.max(request.unlisted) * u32::from(!is_cancelled);
        let opcode = request.opcode();
        // The consumer may post again as soon as it sees the completion.
        if let (Some(ticket), true) = (queue.pop(), is_wanted) {
            let completion = Completion {
                length,
                ..Completion::new(ticket, self.id, status, opcode)
            };
            self.report(&self.sends, completion, false);
        }
        true
    }
}
