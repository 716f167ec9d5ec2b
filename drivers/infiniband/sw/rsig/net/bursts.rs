// SPDX-License-Identifier: GPL-2.0

//! Whether a packet should run its QP, or wait for the others that the stack has in hand.
//!
//! A QP that runs for each packet also acknowledges each. But waiting for the end of the stack's
//! round takes another softirq, which a lone packet should not pay for. So packets wait if this round
//! or the QP's last one has had several.

use kernel::sync::atomic::{Atomic, Relaxed};

const THIS_HAS_SEVERAL: u32 = 1;
const LAST_HAD_SEVERAL: u32 = 2;
const FLAGS: u32 = THIS_HAS_SEVERAL | LAST_HAD_SEVERAL;

/// The flags, and above them the round. It is only a guess, so CPUs may race.
pub(super) struct Bursts(Atomic<u32>);

impl Bursts {
    pub(super) fn new() -> Self {
        Self(Atomic::new(0))
    }

    /// Notes an arrival in `round`, and returns whether more are likely to follow in that.
    #[inline]
    pub(super) fn note(&self, round: u32) -> bool {
        let (before, round) = (self.0.load(Relaxed), round << FLAGS.count_ones());
        let flags = match (before & !FLAGS == round, before & THIS_HAS_SEVERAL != 0) {
            (true, _) => THIS_HAS_SEVERAL,
            (false, true) => LAST_HAD_SEVERAL,
            (false, false) => 0,
        };
        self.0.store(round | flags, Relaxed);
        flags != 0
    }
}
