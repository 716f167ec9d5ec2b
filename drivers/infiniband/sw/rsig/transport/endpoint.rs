// SPDX-License-Identifier: GPL-2.0

//! What every transport has of its QP.

use crate::{
    diag::{Counter, Diagnostics},
    mr_counter::Binding,
    net::Sender,
    quirks::Quirks,
};
use kernel::{fmt::Arguments, prelude::*};
use rdma::{log, trace};
use roce::Nanos;

/// The most packets that one run receives, and the most that it sends.
pub(super) const BUDGET: u32 = 128;

pub(crate) type Queues = rdma::queue::Queues<Binding>;

/// When a QP should run again, if nothing wakes it first.
pub(crate) enum Next {
    Wait,
    WaitUntil(Nanos),
    Again,
}

pub(crate) struct Endpoint {
    pub(crate) sender: Sender,
    pub(crate) quirks: Quirks,
}

impl Endpoint {
    pub(crate) fn diag(&self) -> &Diagnostics {
        &self.sender.port.diag
    }

    pub(super) fn count(&self, counter: Counter) {
        self.diag().count(counter);
    }

    /// Makes known why the QP has entered the error state by itself.
    pub(crate) fn report_failure(&self, cause: Arguments<'_>) {
        let (device, number) = (self.diag().name.get(), self.sender.number);
        self.count(Counter::QpErrors);
        trace::qp_error(&device, number, cause);
        log::warn(fmt!("{device}: QP {number:#x} has failed: {cause}"));
    }
}
