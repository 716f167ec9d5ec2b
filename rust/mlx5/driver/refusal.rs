// SPDX-License-Identifier: GPL-2.0

//! What the driver does not encode.

/// Why a mapping or a handover is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Both lists together have more entries than the MR.
    TooManyEntries,
    /// Both lists together are 4 GiB or more.
    TooLong,
    /// The MR has no lists.
    Unmapped,
    /// The status was not checked since the last handover.
    Unchecked,
    /// There is a protection list, but the memory domain has no blocks.
    UnusedProtection,
}
