// SPDX-License-Identifier: GPL-2.0

//! Holding off a teardown, from any context.

use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Full, Relaxed},
        Completion,
    },
};

/// Added to the number of passes when the gate closes.
const CLOSED: u64 = 1 << 32;

/// `Srcu` would do, but Linux 7.2 lacks it.
#[pin_data]
pub(crate) struct Gate {
    /// How many [`Pass`]es there are. It does not rise once it is [`CLOSED`].
    passes: Atomic<u64>,
    #[pin]
    deserted: Completion,
}

/// Keeps [`Gate::close`] waiting.
pub(crate) struct Pass<'a>(&'a Gate);

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if self.0.passes.fetch_sub(1, Full) == CLOSED + 1 {
            self.0.deserted.complete_all();
        }
    }
}

impl Gate {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            passes: Atomic::new(0),
            deserted <- Completion::new(),
        })
    }

    pub(crate) fn enter(&self) -> Option<Pass<'_>> {
        self.add_while_open(1).then(|| Pass(self))
    }

    /// Refuses new passes, and waits for the others. It may be called again.
    pub(crate) fn close(&self) {
        self.add_while_open(CLOSED);
        if self.passes.fetch_add(0, Full) != CLOSED {
            self.deserted.wait_for_completion();
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.passes.load(Relaxed) >= CLOSED
    }

    fn add_while_open(&self, amount: u64) -> bool {
        let mut passes = self.passes.load(Relaxed);
        while passes < CLOSED {
            match self.passes.cmpxchg(passes, passes + amount, Full) {
                Ok(_) => return true,
                Err(changed) => passes = changed,
            }
        }
        false
    }
}
