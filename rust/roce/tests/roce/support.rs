// SPDX-License-Identifier: GPL-2.0

//! A model driver that enforces the promises of `roce::host`, and a network to join two of them.

pub(crate) mod bottleneck;
pub(crate) mod counting;
pub(crate) mod endpoint;
pub(crate) mod host;
pub(crate) mod network;
pub(crate) mod random;
pub(crate) mod shared_path;
pub(crate) mod tcp;
pub(crate) mod unreliable;
pub(crate) mod workload;

pub(crate) const MICROSECOND: roce::Nanos = 1_000;
pub(crate) const MILLISECOND: roce::Nanos = 1_000_000;
