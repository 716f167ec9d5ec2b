// SPDX-License-Identifier: GPL-2.0

//! The CQEs that the model writes.

use crate::{
    format::{
        cqe::{ErrorCqe, SignatureCqe},
        wqe::Control,
        Segment,
    },
    Cqe,
};
use pi::{BlockError, ErrorKind};

/// Why the model fails something, as the vendor syndrome of its CQE. A card has other codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The sizes of a WQE and its parts do not add up.
    Size = 1,
    /// An opcode, a flag or a reserved byte has a value that the model does not implement.
    Unsupported = 2,
    /// A WQE could overtake the one before it.
    Unfenced = 3,
    /// An mkey or a PSV does not exist.
    UnknownObject = 4,
    /// The mkey is still registered.
    NotFree = 5,
    /// A list is too long or unreadable, or does not cover its mkey.
    List = 6,
    /// A selector stands for no block size.
    BlockSize = 7,
    /// The list, the BSF and the PSVs contradict each other.
    Inconsistent = 8,
    /// An mkey is free or lacks a right, or an address is not memory.
    Denied = 9,
    /// A payload reaches beyond the mkey.
    OutOfBounds = 10,
}

pub(super) fn failure(cause: Cause, wqe: &Control) -> Cqe {
    let syndrome = match cause {
        Cause::Size | Cause::Unsupported | Cause::Unfenced => ErrorCqe::LOCAL_OPERATION,
        Cause::Denied => ErrorCqe::LOCAL_PROTECTION,
        Cause::OutOfBounds => ErrorCqe::LOCAL_LENGTH,
        Cause::UnknownObject
        | Cause::NotFree
        | Cause::List
        | Cause::BlockSize
        | Cause::Inconsistent => ErrorCqe::BIND,
    };
    let cqe = ErrorCqe {
        vendor_syndrome: cause as u8,
        syndrome,
        opcode_and_qp: (u32::from(wqe.opcode) << 24) | (wqe.qp_and_size >> 8),
        index: wqe.index,
        kind: ErrorCqe::KIND,
    };
    cqe.to_bytes()
}

pub(super) fn bad_block(block: &BlockError, key: u32) -> Cqe {
    let mut cqe = SignatureCqe {
        key,
        offset: block.offset,
        kind: SignatureCqe::KIND,
        ..SignatureCqe::default()
    };
    let halves = (block.expected as u16, block.actual as u16);
    match block.kind {
        ErrorKind::Guard => {
            cqe.syndrome = SignatureCqe::BAD_GUARD;
            (cqe.expected_guard, cqe.actual_guard) = halves;
        }
        ErrorKind::AppTag => {
            cqe.syndrome = SignatureCqe::BAD_APP_TAG;
            (cqe.expected_app_tag, cqe.actual_app_tag) = halves;
        }
        ErrorKind::RefTag => {
            cqe.syndrome = SignatureCqe::BAD_REF_TAG;
            (cqe.expected_ref_tag, cqe.actual_ref_tag) = (block.expected, block.actual);
        }
    }
    cqe.to_bytes()
}
