// SPDX-License-Identifier: GPL-2.0

//! What a device's removal waits for, since ib_isert does not survive it otherwise.

use crate::quirks::{Quirk, Quirks};
use kernel::{
    io::poll::read_poll_timeout,
    prelude::*,
    sync::atomic::{Atomic, Full, Relaxed},
    time::Delta,
};
use rdma::log;

const PATIENCE: Delta = Delta::from_secs(10);
const POLL: Delta = Delta::from_millis(20);

/// The number of a device's objects that have some quirk.
pub(crate) struct Stragglers {
    quirk: Quirk,
    /// What to call one of them in the log.
    noun: &'static str,
    count: Atomic<i32>,
    is_closed: Atomic<bool>,
}

impl Stragglers {
    pub(crate) fn new(quirk: Quirk, noun: &'static str) -> Self {
        Self {
            quirk,
            noun,
            count: Atomic::new(0),
            is_closed: Atomic::new(false),
        }
    }

    /// Notes a new object, unless it would straggle and the wait has begun.
    pub(crate) fn arrive(&self, quirks: Quirks) -> Result {
        if quirks.has(self.quirk) {
            self.count.fetch_add(1, Full);
            if self.is_closed.load(Relaxed) {
                self.leave(quirks);
                return Err(ENODEV);
            }
        }
        Ok(())
    }

    pub(crate) fn leave(&self, quirks: Quirks) {
        self.count.add(-i32::from(quirks.has(self.quirk)), Relaxed);
    }

    /// Takes objects again. A device that moves to another namespace is removed and added.
    pub(crate) fn open(&self) {
        self.is_closed.store(false, Relaxed);
    }

    /// Calls `hurry` until none is left. The device's counters are about to go, so this is logged
    /// instead.
    pub(crate) fn wait(&self, device: &CStr, hurry: impl Fn()) {
        self.is_closed.xchg(true, Full);
        if self.count.load(Relaxed) == 0 {
            return;
        }
        let noun = self.noun;
        pr_info!("{device}: its removal waits for ib_isert to free each {noun}\n");
        let left = || {
            hurry();
            Ok(self.count.load(Relaxed))
        };
        if read_poll_timeout(left, |&left| left == 0, POLL, PATIENCE).is_err() {
            log::warn(fmt!(
                "{device}: ib_isert still has a {noun} as the device goes"
            ));
        }
    }
}
