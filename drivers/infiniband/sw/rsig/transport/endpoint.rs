// SPDX-License-Identifier: GPL-2.0

//! What every transport has of its QP.

use crate::{
    diag::{Counter, Diagnostics},
    mr_counter::Binding,
    net::{Mailbox, Port},
    quirks::Quirks,
};
use kernel::{fmt::Arguments, prelude::*, sync::Arc};
use rdma::{log, trace};
use roce::Nanos;

/// The most packets that one run receives, and the most requests and responses that it sends.
pub(super) const BUDGET: u32 = 64;

pub(crate) type Queues = rdma::queue::Queues<Binding>;

/// When a QP should run again, if nothing wakes it first.
pub(crate) enum Next {
    Wait,
    WaitUntil(Nanos),
    Again,
    /// In the worker thread, by when there may be more posts.
    Gather,
    /// As soon as it has a buffer of this size, for the copy of a READ.
    Allocate(u32),
}

pub(crate) struct Endpoint {
    pub(crate) port: Arc<Port>,
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) number: u32,
    pub(crate) quirks: Quirks,
}

impl Endpoint {
    pub(crate) fn diag(&self) -> &Diagnostics {
        &self.port.diag
    }

    pub(super) fn count(&self, counter: Counter) {
        self.diag().count(counter);
    }

    /// Makes known why the QP has entered the error state by itself.
    pub(crate) fn report_failure(&self, cause: Arguments<'_>) {
        let (device, number) = (self.diag().name.get(), self.number);
        self.count(Counter::QpErrors);
        trace::qp_error(&device, number, cause);
        log::warn(fmt!("{device}: QP {number:#x} has failed: {cause}"));
    }
}
