// SPDX-License-Identifier: GPL-2.0

//! Packets on their way in and out, and the mailbox where they wait for a QP.

mod backoff;
mod mailbox;

mod port;

mod link;

pub(crate) use link::{Frame, Link, Sender};
pub(crate) use mailbox::{Job, Mailbox, Turn, Unwoken};
pub(crate) use port::Port;
