// SPDX-License-Identifier: GPL-2.0

//! Requests that own their memory, and whose completion a thread waits for.

mod endpoint;

pub(crate) mod counter;
mod request;

pub(crate) mod transfer;

pub(crate) mod registered;

pub(crate) mod connection;
