// SPDX-License-Identifier: GPL-2.0

//! Finding peers and connecting to them, through rdma_cm.

mod address;
mod id;

pub(crate) mod progress;

pub(crate) mod peer;

mod backlog;

pub(crate) mod listener;
pub(crate) mod wildcard;
