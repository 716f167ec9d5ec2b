// SPDX-License-Identifier: GPL-2.0

//! What a transfer found.

use crate::format::Field;

/// A bad block (`struct ib_sig_bad_block`, less the key).
///
/// The values are whole fields, even if only some bits were compared. A *torn* block, one that was
/// not received in order from its first byte to its last, has no values to compare: it is a
/// [`Field::Guard`] with both zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadBlock {
    /// The first field that failed.
    pub field: Field,
    /// The computed guard, or the configured tag.
    pub expected: u64,
    /// What the tuple held.
    pub actual: u64,
    /// The block's number in the input domain, times the bytes of data and metadata in one. A block
    /// torn on a plain wire counts in the memory domain.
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
    /// Output blocks whose tuple, spoilt or not, is anything but a whole copy of the input's.
    pub generated: u64,
    /// Blocks with a wrong guard, and torn blocks.
    pub guard_errors: u64,
    /// Blocks with a wrong application tag.
    pub app_tag_errors: u64,
    /// Blocks with a wrong storage or reference tag.
    pub ref_tag_errors: u64,
    /// The first of the bad blocks.
    pub first_error: Option<BadBlock>,
}

impl Outcome {
    /// Adds what a later call did.
    pub fn add(&mut self, later: Self) {
        self.checked = self.checked.wrapping_add(later.checked);
        self.generated = self.generated.wrapping_add(later.generated);
        self.guard_errors = self.guard_errors.wrapping_add(later.guard_errors);
        self.app_tag_errors = self.app_tag_errors.wrapping_add(later.app_tag_errors);
        self.ref_tag_errors = self.ref_tag_errors.wrapping_add(later.ref_tag_errors);
        self.first_error = self.first_error.or(later.first_error);
    }

    #[inline]
    pub(crate) fn record_checked(&mut self) {
        self.checked = self.checked.wrapping_add(1);
    }

    #[inline]
    pub(crate) fn record_generated(&mut self) {
        self.generated = self.generated.wrapping_add(1);
    }

    pub(crate) fn record_error(&mut self, error: BadBlock) {
        let count = match error.field {
            Field::Guard => &mut self.guard_errors,
            Field::AppTag => &mut self.app_tag_errors,
            Field::StorageTag | Field::RefTag => &mut self.ref_tag_errors,
        };
        *count = count.wrapping_add(1);
        self.first_error.get_or_insert(error);
    }
}
