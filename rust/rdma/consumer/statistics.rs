// SPDX-License-Identifier: GPL-2.0

//! The counters of the software path, which belongs to no device.

use crate::debugfs::Setting;
use kernel::{
    fmt::{self, Write},
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use pi::Outcome;

const NAMES: [&str; 5] = [
    "sig_blocks_checked",
    "sig_blocks_generated",
    "sig_guard_errors",
    "sig_apptag_errors",
    "sig_reftag_errors",
];

/// Counters that are shown as lines of a name and a value.
pub struct Counts([Atomic<u64>; NAMES.len()]);

/// The totals of all software MRs since the module was loaded.
pub static SOFTWARE_COUNTS: Counts = Counts([const { Atomic::new(0) }; NAMES.len()]);

impl Counts {
    pub(super) fn add(&self, outcome: &Outcome) {
        let amounts = [
            outcome.checked,
            outcome.generated,
            outcome.guard_errors,
            outcome.app_tag_errors,
            outcome.ref_tag_errors,
        ];
        for (count, amount) in self.0.iter().zip(amounts).filter(|(_, amount)| *amount > 0) {
            count.add(amount, Relaxed);
        }
    }
}

impl Setting for Counts {
    fn show(&self, to: &mut dyn Write) -> fmt::Result {
        let mut separator = "";
        for (name, count) in NAMES.into_iter().zip(&self.0) {
            to.write_fmt(fmt!("{separator}{name} {}", count.load(Relaxed)))?;
            separator = "\n";
        }
        Ok(())
    }

    fn store(&self, _: &str) -> Result {
        Err(EPERM)
    }
}
