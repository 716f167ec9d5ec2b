// SPDX-License-Identifier: GPL-2.0

//! Counting the peer's READs and WRITEs, each at the moment that it stops needing its memory.
//!
//! For a WRITE that is its last packet. A READ can be asked for again until its slot is reused,
//! which may be never, so its bytes are copied as they are first sent and replayed from there.
//!
//! Making a READ wait for room to copy it would deadlock, since only later READs free any. So one
//! that finds no room is served through its key, and it is its count that waits for the slot.

use crate::host::Position;
use crate::MAX_RD_ATOMIC;
use core::ops::DerefMut;
use verbs::{Denied, Room};

/// The most bytes of READs that one connection keeps copies of.
pub const MAX_COPIED_BYTES: u32 = 16 << 20;

/// Where one READ or WRITE is counted. At most one method is called on each clone.
pub trait Tally: Clone {
    /// It has moved all its `bytes`, and will not touch their memory again. It is only `part` of an
    /// operation if another READ request continues it.
    fn count(self, bytes: u32, part: bool);

    /// It was refused, or it or the connection ended in the middle.
    fn count_error(self);
}

/// When a READ will be counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// It has no tally.
    Never,
    /// As its last response is built.
    WhenSent,
    /// When its slot is reused or the connection ends, because it has no copy.
    WhenReleased,
}

struct Read<T, C> {
    /// Taken when the READ is counted.
    tally: Option<T>,
    copy: Option<C>,
    length: u32,
    part: bool,
    sent_in_full: bool,
}

/// One connection's counted accesses. A driver calls each method from its namesake in
/// [`crate::host::RemoteMemory`]. Dropping the ledger closes it.
pub struct Ledger<T: Tally, C: DerefMut<Target = [u8]>> {
    /// The request that is being admitted, or the WRITE in progress.
    current: Option<T>,
    reads: [Option<Read<T, C>>; MAX_RD_ATOMIC as usize],
    limit: u32,
    /// The last READ was a part that has no copy, so its operation must not be counted before it.
    part_is_late: bool,
    /// That of the last READ if it was a part, for an error if no other follows.
    unfinished: Option<T>,
}

impl<T: Tally, C: DerefMut<Target = [u8]>> Ledger<T, C> {
    /// Creates a ledger that keeps copies of at most `limit` bytes.
    pub const fn new(limit: u32) -> Self {
        Self {
            current: None,
            reads: [const { None }; MAX_RD_ATOMIC as usize],
            limit,
            part_is_late: false,
            unfinished: None,
        }
    }

    /// Returns the size of all copies.
    pub fn copied_bytes(&self) -> u32 {
        let reads = self.reads.iter().flatten();
        reads
            .filter(|read| read.copy.is_some())
            .fold(0, |sum, read| sum.saturating_add(read.length))
    }

    /// Names the tally of the request that comes next. If the last one was not admitted, this is
    /// its second attempt, and its first tally is dropped unused.
    pub fn announce(&mut self, tally: Option<T>) {
        self.current = tally;
    }

    /// Puts the announced READ in `slot`. `allocate` gives that many bytes for its copy, if it can.
    pub fn accept_read(
        &mut self,
        slot: u8,
        length: u32,
        part: bool,
        allocate: impl FnOnce(usize) -> Option<C>,
    ) -> Due {
        self.unfinished = self.current.as_ref().filter(|_| part).cloned();
        let is_late = core::mem::take(&mut self.part_is_late);
        let Some(tally) = self.current.take() else {
            return Due::Never;
        };
        let fits = !is_late && length <= self.limit.saturating_sub(self.copied_bytes());
        let copy = fits.then(|| allocate(length as usize)).flatten();
        self.part_is_late = part && copy.is_none();
        let due = copy.as_ref().map_or(Due::WhenReleased, |_| Due::WhenSent);
        if let Some(place) = self.reads.get_mut(usize::from(slot)) {
            *place = Some(Read {
                tally: Some(tally),
                copy,
                length,
                part,
                sent_in_full: false,
            });
        }
        due
    }

    /// Fills `into` for a READ response: a replay from the copy, and anything else `by_key`.
    pub fn read(
        &mut self,
        slot: u8,
        at: Position,
        into: &mut Room<'_, '_>,
        replay: bool,
        by_key: impl FnOnce(&mut Room<'_, '_>) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        let Some(Some(read)) = self.reads.get_mut(usize::from(slot)) else {
            return by_key(into);
        };
        let start = at.offset as usize;
        let end = start.saturating_add(into.len());
        match &mut read.copy {
            None => by_key(into)?,
            Some(copy) => {
                let mut rest = copy.get_mut(start..end).ok_or(Denied)?;
                if !replay {
                    by_key(into)?;
                }
                for part in into.parts() {
                    let kept;
                    (kept, rest) = rest.split_at_mut_checked(part.len()).ok_or(Denied)?;
                    match replay {
                        true => part.copy_from_slice(kept),
                        false => kept.copy_from_slice(part),
                    }
                }
            }
        }
        read.sent_in_full |= end == read.length as usize;
        if read.sent_in_full && read.copy.is_some() {
            read.settle();
        }
        Ok(())
    }

    /// Frees the copy in `slot`, or counts the READ that had none.
    pub fn release_read(&mut self, slot: u8) {
        let place = self.reads.get_mut(usize::from(slot));
        if let Some(mut read) = place.and_then(Option::take) {
            read.settle();
        }
    }

    /// Stores `len` bytes of the announced WRITE `by_key`, which is told whether they are the last.
    pub fn write(
        &mut self,
        at: Position,
        len: usize,
        by_key: impl FnOnce(bool) -> Result<(), Denied>,
    ) -> Result<(), Denied> {
        let length = at.message.length;
        let last = (at.offset as usize).saturating_add(len) == length as usize;
        by_key(last)?;
        if let Some(tally) = self.current.take_if(|_| last) {
            tally.count(length, false);
        }
        Ok(())
    }

    /// Counts the announced WRITE as an error, unless it has ended.
    pub fn abandon_write(&mut self) {
        if let Some(tally) = self.current.take() {
            tally.count_error();
        }
    }

    /// Settles everything, once the connection has ended and can replay nothing.
    pub fn close(&mut self) {
        self.part_is_late = false;
        (0..MAX_RD_ATOMIC).for_each(|slot| self.release_read(slot));
        if let Some(tally) = self.current.take().or(self.unfinished.take()) {
            tally.count_error();
        }
    }
}

impl<T: Tally, C: DerefMut<Target = [u8]>> Drop for Ledger<T, C> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T: Tally, C> Read<T, C> {
    fn settle(&mut self) {
        match self.tally.take() {
            Some(tally) if self.sent_in_full => tally.count(self.length, self.part),
            // Its operation has one error, which its last part or `unfinished` counts.
            Some(tally) if !self.part => tally.count_error(),
            _ => {}
        }
    }
}
