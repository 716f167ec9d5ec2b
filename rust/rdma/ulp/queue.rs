// SPDX-License-Identifier: GPL-2.0

//! The asynchronous API: requests that borrow pages, and a handler that gets them back.
//!
//! Only the last layer is generic, and so compiled into the ULP's module.

pub(crate) mod config;
mod list;
mod mailbox;
pub(crate) mod pool;

pub(crate) mod request;

mod region;

mod record;

mod keeper;

mod pipelining;

pub(crate) mod lifetime;

pub(crate) mod handler;

pub(crate) mod owned;
