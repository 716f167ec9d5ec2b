// SPDX-License-Identifier: GPL-2.0

//! Decoding CQEs.

use crate::{
    format::{
        cqe::{ErrorCqe, SignatureCqe, KIND},
        Segment,
    },
    Cqe,
};
use pi::{BlockError, ErrorKind};

/// A bad block (`struct ib_sig_err`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureError {
    /// What was wrong, and where.
    pub block: BlockError,
    /// The key that the MR had at the time.
    pub key: u32,
}

impl SignatureError {
    /// Returns what is reported once the MR has `key`. An older key's error loses its details.
    pub fn seen_with(self, key: u32) -> Self {
        if key == self.key {
            return self;
        }
        let block = BlockError {
            kind: ErrorKind::Guard,
            expected: 0,
            actual: 0,
            offset: 0,
        };
        Self { block, ..self }
    }
}

/// What a CQE says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// A block was bad. The transfer goes on.
    Signature(SignatureError),
    /// A WQE or a memory access failed.
    Failure {
        /// The class of the failure (`MLX5_CQE_SYNDROME_*`).
        syndrome: u8,
        /// The device's own code for it.
        vendor_syndrome: u8,
        /// The WQE's place in the send queue.
        index: u16,
    },
    /// Something that does not concern a signature MR.
    Other,
}

impl Completion {
    /// Decodes any 64 bytes.
    pub fn decode(cqe: &Cqe) -> Self {
        let error = ErrorCqe::from_bytes(cqe);
        match error.kind & KIND {
            SignatureCqe::KIND => Self::Signature(signature_error(&SignatureCqe::from_bytes(cqe))),
            ErrorCqe::KIND => Self::Failure {
                syndrome: error.syndrome,
                vendor_syndrome: error.vendor_syndrome,
                index: error.index,
            },
            _ => Self::Other,
        }
    }
}

fn signature_error(cqe: &SignatureCqe) -> SignatureError {
    let by_priority = [
        (SignatureCqe::BAD_GUARD, ErrorKind::Guard),
        (SignatureCqe::BAD_REF_TAG, ErrorKind::RefTag),
        (SignatureCqe::BAD_APP_TAG, ErrorKind::AppTag),
    ];
    let kind = by_priority
        .into_iter()
        .find_map(|(bit, kind)| (cqe.syndrome & bit != 0).then_some(kind));
    let (expected, actual) = match kind {
        Some(ErrorKind::Guard) => (cqe.expected_guard.into(), cqe.actual_guard.into()),
        Some(ErrorKind::AppTag) => (cqe.expected_app_tag.into(), cqe.actual_app_tag.into()),
        Some(ErrorKind::RefTag) => (cqe.expected_ref_tag, cqe.actual_ref_tag),
        None => (0, 0),
    };
    SignatureError {
        block: BlockError {
            // An error that names no field must still not pass for clean data.
            kind: kind.unwrap_or(ErrorKind::Guard),
            expected,
            actual,
            offset: cqe.offset,
        },
        key: cqe.key,
    }
}
