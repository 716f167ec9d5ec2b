// SPDX-License-Identifier: GPL-2.0

//! The sizes of a queue.

use crate::{device::SignaturePath, posting::chain::MOST_TRANSFERS, sizing};
use kernel::prelude::*;
use rdma_bindings as bindings;

/// Everything that a [`Queue`](crate::Queue) allocates, once. End it with its default, as it may
/// grow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// How many requests may be outstanding; at least 1. Tags are below this.
    pub requests: u32,
    /// The longest message that a request sends.
    pub message_size: u32,
    /// How many receives are kept posted; at least 1.
    pub receives: u32,
    /// The longest message that the peer may send. A longer one ends the queue.
    pub receive_size: u32,
    /// The most transfers in a request; at most [`Config::MAX_TRANSFERS`].
    pub transfers: u32,
    /// The most entries in the list of a request's data. For a plain MR, also the most pages.
    pub segments: u32,
    /// The most entries in the list of its integrity payload.
    pub integrity_segments: u32,
    /// Gives each request a plain MR.
    pub plain_mrs: bool,
    /// Gives each request a signature MR.
    pub signature_mrs: Option<SignaturePath>,
    /// On the software path, the longest registration in bytes on the wire. Each request keeps a
    /// buffer of this size.
    pub max_wire_length: u32,
    /// Posts a message together with the protected transfers before it, if the device can stop it
    /// at a bad block. That saves a completion, and changes nothing else. It leaves out
    /// requests that await an answer, or have several READs.
    pub pipelining: bool,
    /// The completion vector of its CQ, modulo the number that the device has.
    pub vector: u32,
}

impl Config {
    /// The limit of [`Config::transfers`].
    pub const MAX_TRANSFERS: u32 = MOST_TRANSFERS as u32;

    /// Returns the queues that its QP needs, and the entries of its CQ.
    pub(super) fn sizes(&self) -> Result<(bindings::ib_qp_cap, u32)> {
        if self.requests == 0 || self.receives == 0 || self.transfers > Self::MAX_TRANSFERS {
            return Err(EINVAL);
        }
        let registration = match self.signature_mrs {
            Some(_) => sizing::HANDOVER_ENTRIES,
            None => self.plain_mrs.into(),
        };
        // The last key's invalidation may lead, and a message may follow.
        let chain = 1 + registration + self.transfers + 1;
        sizing::for_requests(self.requests, chain, self.receives).ok_or(EINVAL)
    }
}
