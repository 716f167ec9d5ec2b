// SPDX-License-Identifier: GPL-2.0

//! Work requests, from their post to their completion. Nothing here sleeps or allocates once it is
//! set up. Both [`Queue`](crate::Queue) and the blocking calls are built on it.

pub(crate) mod work;

pub(crate) mod chain;

pub(crate) mod engine;
