// SPDX-License-Identifier: GPL-2.0

//! What makes an MR a signature MR: its provider's code stands between the wire and the memory.
//!
//! Consumers map an MR while its last registration is still live. So mapping and posting only stage
//! the next registration, which takes over when its work request runs.

use super::{list::Lists, scatterlist::Mapped};
use crate::signature::{Finding, Formats};
use kernel::prelude::*;
use verbs::{Access, Data, QpState, Room};

/// The numbers of entries in an MR's two lists.
#[derive(Clone, Copy, Default)]
pub struct Entries {
    /// In the data list.
    pub data: u32,
    /// In the protection list.
    pub prot: u32,
}

/// A send queue has a slot for each request. A provider may give it more, for handovers to share.
#[derive(Clone, Copy)]
pub struct QueueSpace {
    /// The most requests in the queue.
    pub depth: u32,
    /// The sum of [`Posted::extra_slots`] over the handovers in it.
    pub extra_slots: u32,
}

impl QueueSpace {
    /// A program sizes its queue in requests alone.
    pub(super) const AMPLE: Self = Self {
        depth: 1 << 15,
        extra_slots: 0,
    };
}

/// A handover that is being posted.
#[derive(Clone, Copy)]
pub struct Handover<'a> {
    /// Its two domains.
    pub formats: &'a Formats,
    /// Its rights.
    pub access: Access,
    /// The key in the work request.
    pub key: u32,
    /// The key in the MR, which should be the same.
    pub mr_key: u32,
    /// The number of its QP.
    pub qpn: u32,
    /// The state of that QP.
    pub state: QpState,
    /// The room in its send queue.
    pub queue: QueueSpace,
}

/// How the send queue must treat a handover.
#[derive(Clone, Copy)]
pub struct Posted {
    /// The key that it registers, which is one of the two in the [`Handover`].
    pub key: u32,
    /// The slots that it holds until it completes, besides its own.
    pub extra_slots: u32,
    /// Whether it waits until all earlier requests have completed. Later ones always wait for it.
    pub fence: bool,
}

/// What the blocks in some payloads were like.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocks {
    /// None is known to be bad.
    #[default]
    Good,
    /// One was bad, or its message has ended within one.
    Bad,
}

/// The half of a signature MR that payloads reach, one at a time and under the MR's lock.
/// No method may sleep.
///
/// Keys, rights and bounds are checked first. Offsets and lengths count bytes on the wire.
pub trait Offload: Send + Sync {
    /// Makes the handover that was posted with `key` the live one, and returns its length.
    ///
    /// The last one may not have been invalidated. An error fails the work request.
    fn activate(&mut self, key: u32) -> Result<usize>;

    /// Ends the live registration.
    fn invalidate(&mut self);

    /// Fills the payloads of consecutive packets. A `replay` has been sent before.
    fn send(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
        replay: bool,
    ) -> Result<Blocks>;

    /// Stores such payloads. They are the `last` if their message has no more for this MR.
    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<Blocks>;
}

/// The half of a signature MR that its consumer's verbs reach, in any context.
pub trait SignatureMr: Send + Sync {
    /// Takes note of the lists for the next handover. An error fails the mapping.
    fn map(&self, data: Mapped<'_>, prot: Mapped<'_>) -> Result;

    /// Forgets the lists, because a mapping has failed.
    fn unmap(&self);

    /// Checks and stages a handover that is being posted. An error fails the post.
    fn post(&self, handover: &Handover<'_>) -> Result<Posted>;

    /// Returns and forgets the first error since the last call. The consumer has given the MR this
    /// `key`, which need not be registered yet.
    fn check(&self, key: u32) -> Option<Finding>;
}
