// SPDX-License-Identifier: GPL-2.0

//! The one place where a QP runs: under its lock, in whichever context has its turn.

mod clock;
mod cork;
mod gathering;

mod context;

pub(crate) use context::{Context, Worker};
