// SPDX-License-Identifier: GPL-2.0

//! The copies that counted READs are replayed from.
//!
//! One can be megabytes long, and a run cannot sleep. So its READ waits until a thread has tried to
//! allocate it.

use crate::mr_counter::Tally;
use kernel::prelude::*;
use roce::{Due, Ledger, MAX_COPIED_BYTES};

enum Spare {
    None,
    Wanted(u32),
    Tried(u32, Option<KVVec<u8>>),
}

pub(super) struct Copies {
    pub(super) ledger: Ledger<Tally, KVVec<u8>>,
    spare: Spare,
}

impl Copies {
    pub(super) fn new() -> Self {
        Self {
            ledger: Ledger::new(MAX_COPIED_BYTES),
            spare: Spare::None,
        }
    }

    /// Returns whether a counted READ of `length` bytes need not wait. If it must, its copy is
    /// wanted.
    pub(super) fn prepare(&mut self, length: u32) -> bool {
        let is_ready = !(1..=MAX_COPIED_BYTES).contains(&length)
            || matches!(self.spare, Spare::Tried(size, _) if size == length);
        if !is_ready {
            self.spare = Spare::Wanted(length);
        }
        is_ready
    }

    pub(super) fn wanted(&self) -> Option<u32> {
        match self.spare {
            Spare::Wanted(size) => Some(size),
            _ => None,
        }
    }

    pub(super) fn supply(&mut self, size: u32, buffer: Option<KVVec<u8>>) {
        if self.wanted() == Some(size) {
            self.spare = Spare::Tried(size, buffer);
        }
    }

    pub(super) fn accept_read(&mut self, slot: u8, length: u32, part: bool) -> Due {
        let buffer = match core::mem::replace(&mut self.spare, Spare::None) {
            Spare::Tried(size, buffer) if size == length => buffer,
            _ => None,
        };
        self.ledger.accept_read(slot, length, part, |_| buffer)
    }

    pub(super) fn close(&mut self) {
        self.ledger.close();
        self.spare = Spare::None;
    }
}
