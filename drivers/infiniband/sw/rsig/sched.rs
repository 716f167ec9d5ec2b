// SPDX-License-Identifier: GPL-2.0

//! The one place where a QP runs: under its lock, in its mailbox's work item or a neighbour's.

mod clock;

mod context;

pub(crate) use context::{Context, Worker};
