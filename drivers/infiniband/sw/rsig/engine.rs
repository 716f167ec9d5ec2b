// SPDX-License-Identifier: GPL-2.0

//! The hooks of a signature engine.
//!
//! An engine gives each signature MR two halves. The consumer's verbs reach the [`Control`] half,
//! and the packet path reaches the [`Datapath`] half. Keys, rights and bounds are checked before
//! either is called. Dropping both destroys the MR, and may sleep.
//!
//! Consumers map an MR while its last registration is still live. So mapping and posting only stage
//! the next registration, which takes over when its work request runs.

mod mlx5;
mod soft;

use crate::port::Port;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    access::Access,
    dma::{AllMemory, VirtualList},
    log,
    signature::{self, SignatureError},
};

rdma::choice_parameter! {
    pub(crate) static ENGINE: &dyn Engine = [
        (c"soft", &soft::SoftEngine),
        (c"mlx5", &mlx5::Mlx5Engine),
    ];
    name: "engine",
    description: "Signature engine of links added from now on: soft (default) or mlx5",
}

pub(crate) trait Engine: Sync {
    /// Creates an MR. May sleep.
    fn create(&self, port: Arc<Port>, memory: AllMemory, most: Entries) -> Result<SignatureMr>;
}

/// The numbers of entries in an MR's two lists.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entries {
    pub(crate) data: u32,
    pub(crate) prot: u32,
}

/// A handover that is being posted.
pub(crate) struct Handover {
    pub(crate) attrs: pi::Attrs,
    pub(crate) access: Access,
    /// The key in the work request.
    pub(crate) key: u32,
    /// The key in the MR, which should be the same.
    pub(crate) mr_key: u32,
    pub(crate) queue: QueueSpace,
}

/// A send queue has a slot for each request. An engine may give it more, for handovers to share.
#[derive(Clone, Copy)]
pub(crate) struct QueueSpace {
    /// The most requests in the queue.
    pub(crate) depth: u32,
    /// The sum of [`Posted::extra_slots`] over the handovers in it.
    pub(crate) extra_slots: u32,
}

/// How the send queue must treat a handover.
#[derive(Clone, Copy)]
pub(crate) struct Posted {
    /// The key that it registers.
    pub(crate) key: u32,
    /// The slots that it holds until it completes, besides its own.
    pub(crate) extra_slots: u32,
    /// Whether it waits until all earlier requests have completed. Later ones always wait for it.
    pub(crate) fence: bool,
}

pub(crate) struct SignatureMr {
    pub(crate) control: Arc<dyn Control>,
    pub(crate) datapath: KBox<dyn Datapath>,
}

/// The hooks that are called in any context, hard interrupts included.
pub(crate) trait Control: Send + Sync {
    /// Stages both lists, and returns their lengths.
    fn map(&self, data: VirtualList<'_>, prot: VirtualList<'_>) -> Result<(u32, u32)>;

    /// Takes the protection list out of what was mapped last. Returns whether there was one.
    fn unmap_protection(&self) -> bool;

    /// Checks and stages the attributes of a handover that is being posted. An error fails the post.
    fn post(&self, handover: &Handover) -> Result<Posted>;

    /// Returns and forgets the first error since the last call, in constant time. The MR now has
    /// `key`.
    fn check(&self, key: u32) -> Option<SignatureError>;
}

/// The hooks that workers call, one at a time. Offsets and lengths count bytes on the wire.
///
/// A bad block is no error here: it is counted in the outcome, and kept for [`Control::check`].
/// A fast-registration MR has these hooks too, and no engine.
pub(crate) trait Datapath: Send {
    /// Makes the registration that was posted with `key` the live one, and returns its length.
    ///
    /// The last one may not have been invalidated. An error fails the work request.
    fn activate(&mut self, key: u32) -> Result<usize>;

    /// Ends the live registration.
    fn invalidate(&mut self);

    /// Fills a packet's payload. A `replay` must count and report nothing.
    ///
    /// A retransmission is passed as a `replay` only once its registration has had a bad block.
    /// Until then it is checked like a new packet, since memory may have changed.
    fn send(&mut self, offset: usize, payload: &mut [u8], replay: bool) -> Result<pi::Outcome>;

    /// Stores a packet's payload. It is the `last` if its message has no more for this MR.
    fn receive(&mut self, offset: usize, payload: &[u8], last: bool) -> Result<pi::Outcome>;
}

/// Checks a handover's attributes against its lists. Whether memory without tuples may have a
/// protection list is left to the engine.
fn layout(attrs: &pi::Attrs, data_length: u32, prot_length: u32) -> Result<pi::Layout> {
    let used = attrs.mem.map_or(0, |_| prot_length);
    signature::layout(attrs, data_length as usize, used as usize)
}

/// Returns the error for an activation whose key is not the one that was posted last.
fn not_staged() -> Error {
    log::refuse_request(EBUSY, "the MR was reused before its handover had run")
}
