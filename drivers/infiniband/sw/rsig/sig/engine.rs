// SPDX-License-Identifier: GPL-2.0

//! The hooks of a signature engine.
//!
//! An engine gives each signature MR two halves. The consumer's verbs reach the [`Control`] half,
//! and the packet path reaches the [`Datapath`] half. Keys, rights and bounds are checked before
//! either is called. Dropping both destroys the MR, and may sleep.

use crate::diag::Diagnostics;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    log,
    memory::{Entries, Handover, Lists, Mapped, Posted},
    owner::Owner,
    signature::{Finding, Formats},
};
use verbs::{Data, Room};

pub(crate) trait Engine: Sync {
    /// Returns what its MRs can do.
    fn caps(&self) -> pi::Caps;

    /// Creates an MR. May sleep.
    fn create(&self, diag: Arc<Diagnostics>, most: Entries, owner: Owner) -> Result<SignatureMr>;
}

pub(crate) struct SignatureMr {
    pub(crate) control: Arc<dyn Control>,
    pub(crate) datapath: KBox<dyn Datapath>,
}

/// The hooks that are called in any context, hard interrupts included.
pub(crate) trait Control: Send + Sync {
    /// Takes note of the lists for the next handover.
    fn map(&self, data: Mapped<'_>, prot: Mapped<'_>) -> Result;

    /// Forgets them.
    fn unmap(&self);

    /// Takes the protection list out of what was mapped last. Returns whether there was one.
    fn unmap_protection(&self) -> bool;

    /// Checks and stages the attributes of a handover that is being posted. An error fails the
    /// post.
    fn post(&self, handover: &Handover<'_>) -> Result<Posted>;

    /// Returns and forgets the first error since the last call, in constant time. The MR now has
    /// `key`.
    fn check(&self, key: u32) -> Option<Finding>;
}

/// The hooks that QPs call, one at a time and without sleeping. Offsets and lengths count bytes on
/// the wire.
///
/// A bad block is no error here: it is counted in the outcome, and kept for [`Control::check`].
pub(crate) trait Datapath: Send + Sync {
    /// Makes the registration that was posted with `key` the live one, and returns its length.
    ///
    /// The last one may not have been invalidated. An error fails the work request.
    fn activate(&mut self, key: u32) -> Result<usize>;

    /// Ends the live registration.
    fn invalidate(&mut self);

    /// Fills the payloads of consecutive packets. A `replay` must count and report nothing.
    ///
    /// A retransmission is passed as a `replay` only after a bad block that is news to the
    /// consumer. Otherwise it is checked like a new packet, since memory may have changed.
    fn send(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        room: &mut Room<'_, '_>,
        replay: bool,
    ) -> Result<pi::Outcome>;

    /// Stores such payloads. They are the `last` if their message has no more for this MR.
    fn receive(
        &mut self,
        lists: &mut Lists<'_>,
        offset: usize,
        data: &Data<'_>,
        last: bool,
    ) -> Result<pi::Outcome>;

    /// Returns whether the last payload has ended its message within a block.
    fn stopped_in_block(&self) -> bool;
}

/// Checks a handover's attributes against its lists. Whether memory without tuples may have a
/// protection list is left to the engine.
pub(super) fn lay_out(
    layout: &mut pi::Layout,
    owner: Owner,
    formats: &Formats,
    data_length: u32,
    prot_length: u32,
) -> Result {
    let used = formats.block(pi::Domain::Mem).map_or(0, |_| prot_length);
    formats.lay_out(layout, owner, data_length as usize, used as usize)
}

/// Returns the error for an activation whose key is not the one that was posted last.
pub(super) fn not_staged(owner: Owner) -> Error {
    log::refuse_request_of(
        owner,
        EBUSY,
        "the MR was reused before its handover had run",
    )
}
