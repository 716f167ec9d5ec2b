// SPDX-License-Identifier: GPL-2.0

//! MR counters, as their consumers see them.

use crate::mr_counter::{Binding, MrCounter};
use kernel::prelude::*;
use rdma::{extension::Counts, log, provider, queue::Promise};

impl provider::MrCounter<Binding> for MrCounter {
    fn bind(&self, mr: &Binding) -> Result {
        mr.bind(self)
    }

    fn unbind(&self, mr: &Binding) -> Result {
        mr.unbind(self)
    }

    fn read(&self) -> Counts {
        self.counts()
    }

    fn arm(&self, threshold: Counts, promise: Promise) -> Result<(), (Error, Promise)> {
        self.set_threshold(threshold, promise).map_err(|promise| {
            let error = log::refuse(EBUSY, "the last threshold has not completed");
            (error, promise)
        })
    }
}
