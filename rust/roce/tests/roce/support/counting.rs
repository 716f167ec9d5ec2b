// SPDX-License-Identifier: GPL-2.0

//! The counters of the model driver.

use std::cell::Cell;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) operations: u32,
    pub(crate) bytes: u32,
    pub(crate) errors: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Counter(Rc<Cell<Counts>>);

impl Counter {
    pub(crate) fn get(&self) -> Counts {
        self.0.get()
    }
}

impl roce::Tally for Counter {
    fn count(self, bytes: u32, part: bool) {
        let mut counts = self.get();
        counts.operations += u32::from(!part);
        counts.bytes += bytes;
        self.0.set(counts);
    }

    fn count_error(self) {
        let mut counts = self.get();
        counts.errors += 1;
        self.0.set(counts);
    }
}

pub(crate) struct Counting {
    pub(crate) ledger: roce::Ledger<Counter, Vec<u8>>,
    pub(crate) out_of_memory: bool,
    /// The READs that got no copy.
    pub(crate) delayed: u32,
    /// The packets that were replayed after their key was revoked.
    pub(crate) keyless_replays: u32,
}

impl Default for Counting {
    fn default() -> Self {
        Self {
            ledger: roce::Ledger::new(roce::MAX_COPIED_BYTES),
            out_of_memory: false,
            delayed: 0,
            keyless_replays: 0,
        }
    }
}
