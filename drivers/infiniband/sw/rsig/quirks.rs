// SPDX-License-Identifier: GPL-2.0

//! What the device does differently for one of the stock ULPs, which would otherwise lose data or
//! hang. A PD gets the quirks of the module that allocates it. The bug numbers are those of
//! `Documentation/ulps.rst`.

pub(crate) mod messages;

use kernel::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// Bug 1: it asks for counting reference tags only when it checks them. So a domain without
    /// `ref_escape`, which is type 1, always counts.
    Type1Tags,
    /// Bug 2: it maps a protection list for memory without tuples. The list is left out.
    UnusedList,
    /// Bug 3: it names too high a sector if blocks are longer than 512 bytes, and sd takes the bad
    /// block as read. One past the command completes nothing, so that is what is reported.
    LongBlockErrorAtEnd,
    /// Bug 6: it crashes on completing a read or write that has no buffer. The post is refused.
    CommandWithoutData,
    /// Bug 8: it drops a write that has a bad block, and the initiator takes what precedes the
    /// reported block as written. So an error in incoming data is reported at the first block.
    IncomingErrorAtStart,
    /// Bugs 3 and 8: likewise if it finds the bad block itself, but it may name any later sector
    /// than it is told. One past the command completes nothing, so that is what is reported.
    OutgoingErrorAtEnd,
    /// Bug 10: it reuses flushed MRs unchecked, and hangs if refused. A failed QP flushes them.
    FlushedHandover,
    /// Bug 11: it lets go of the device before it destroys a QP, whose pooled CQ the core would
    /// free. So a removal waits until it has freed its PD.
    Straggler,
    /// Bug 11: it frees a connection that is closing as it hears of the device's removal. So a
    /// receive fails first, for which it closes each, and the removal waits for those QPs.
    ClosedBeforeRemoval,
    /// Bug 12: LIO names a bad block that it finds itself, though it has moved none of those before
    /// it. So the sense data of a protection error loses its LBA.
    SenseWithoutLba,
    /// Bug 13: it strips tuples that nobody has checked. Their guards are checked.
    StripCheck,
    /// Bug 15: it frees a logout whose response fails without unlisting it, and then again. That
    /// happens if the initiator's ACK does not come before its disconnect. The response succeeds.
    FlushedLogout,
    /// Bug 16: it aborts a command that comes as it hears of a disconnect, but not after an error.
    /// So the peer's DREQ first fails a receive, and waits until it has moved the QP to the error
    /// state. After a logout there are no commands.
    FailureBeforeDisconnect,
}

impl Quirk {
    fn bit(self) -> u32 {
        1 << self as u32
    }
}

const TABLE: [(&CStr, &[Quirk]); 4] = [
    (
        c"ib_iser",
        &[
            Quirk::LongBlockErrorAtEnd,
            Quirk::OutgoingErrorAtEnd,
            Quirk::FailureBeforeDisconnect,
        ],
    ),
    (
        c"ib_isert",
        &[
            Quirk::UnusedList,
            Quirk::IncomingErrorAtStart,
            Quirk::FlushedHandover,
            Quirk::Straggler,
            Quirk::ClosedBeforeRemoval,
            Quirk::SenseWithoutLba,
            Quirk::FlushedLogout,
        ],
    ),
    (c"nvme_rdma", &[Quirk::Type1Tags, Quirk::CommandWithoutData]),
    (c"nvmet_rdma", &[Quirk::Type1Tags, Quirk::StripCheck]),
];

rdma::choice_parameter! {
    static ENABLED: bool = [
        (c"on", true),
        (c"off", false),
    ];
    name: "quirks",
    description: "Work around the stock ULPs' bugs, for PDs allocated from now on: on (default) or off",
}

/// A set of quirks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Quirks(u32);

impl Quirks {
    /// Returns those for a new PD of the module `owner`.
    pub(crate) fn of(owner: &CStr) -> Self {
        let (_, enabled) = ENABLED.selected();
        let rows = TABLE.iter().filter(|(name, _)| enabled && *name == owner);
        let quirks = rows.flat_map(|(_, quirks)| *quirks);
        Self(quirks.fold(0, |set, &quirk| set | quirk.bit()))
    }

    /// Returns those for a QP. The quirks that look for faults of PI in its messages need one that
    /// takes handovers.
    pub(crate) fn for_qp(self, integrity: bool) -> Self {
        let of_pi = Quirk::CommandWithoutData.bit() | Quirk::SenseWithoutLba.bit();
        Self(if integrity { self.0 } else { self.0 & !of_pi })
    }

    pub(crate) fn has(self, quirk: Quirk) -> bool {
        self.0 & quirk.bit() != 0
    }
}

/// Applies [`Quirk::Type1Tags`], and returns whether that changed anything.
pub(crate) fn count_type1_tags(attrs: &mut pi::Attrs) -> bool {
    let mut is_changed = false;
    for dif in [&mut attrs.mem, &mut attrs.wire].into_iter().flatten() {
        if !dif.ref_escape && !dif.ref_remap {
            (dif.ref_remap, is_changed) = (true, true);
        }
    }
    is_changed
}

/// Applies [`Quirk::StripCheck`], and returns whether that changed anything.
pub(crate) fn check_stripped_guards(attrs: &mut pi::Attrs) -> bool {
    let before = attrs.check_mask;
    if attrs.mem.is_some() && attrs.wire.is_none() {
        attrs.check_mask |= pi::Attrs::CHECK_GUARD;
    }
    attrs.check_mask != before
}
