// SPDX-License-Identifier: GPL-2.0

//! What a transfer found.

/// The tuple field that failed its check. Within a block they are checked in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The guard is wrong, or the block was not received in one piece.
    Guard,
    /// The application tag is wrong.
    AppTag,
    /// The reference tag is wrong.
    RefTag,
}

/// A bad block (`struct ib_sig_err`, less the key).
///
/// The values are whole fields, read as big-endian, even if only some bits were compared. A *torn*
/// block, one that was not received in order from its first byte to its last, has no values to
/// compare: it is an [`ErrorKind::Guard`] with both zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockError {
    /// The first field that failed.
    pub kind: ErrorKind,
    /// The computed guard, or the configured tag.
    pub expected: u32,
    /// What the tuple held.
    pub actual: u32,
    /// The block's number in the input domain, times that domain's interval plus
    /// [`TUPLE_SIZE`](crate::TUPLE_SIZE). A block torn on a plain wire counts in the memory domain.
    pub offset: u64,
}

/// What one call of [`send`](crate::Transform::send) or [`receive`](crate::Transform::receive) did.
///
/// A bad block counts once, under the first field that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use = "a bad block is reported only here"]
pub struct Outcome {
    /// Input blocks, good or bad, with at least one bit compared. Escaped blocks have none.
    pub checked: u64,
    /// Output blocks with at least one field generated rather than copied, spoilt or not.
    pub generated: u64,
    /// Blocks with a wrong guard, and torn blocks.
    pub guard_errors: u64,
    /// Blocks with a wrong application tag.
    pub app_tag_errors: u64,
    /// Blocks with a wrong reference tag.
    pub ref_tag_errors: u64,
    /// The first of the bad blocks.
    pub first_error: Option<BlockError>,
}

impl Outcome {
    #[inline]
    pub(crate) fn record_checked(&mut self) {
        self.checked = self.checked.wrapping_add(1);
    }

    #[inline]
    pub(crate) fn record_generated(&mut self) {
        self.generated = self.generated.wrapping_add(1);
    }

    pub(crate) fn record_error(&mut self, error: BlockError) {
        let count = match error.kind {
            ErrorKind::Guard => &mut self.guard_errors,
            ErrorKind::AppTag => &mut self.app_tag_errors,
            ErrorKind::RefTag => &mut self.ref_tag_errors,
        };
        *count = count.wrapping_add(1);
        self.first_error.get_or_insert(error);
    }
}
