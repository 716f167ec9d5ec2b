// SPDX-License-Identifier: GPL-2.0

//! The two kinds of CQE that report an error.

use super::segment;

/// The bits of a CQE's last byte that give its kind.
pub(crate) const KIND: u8 = 0xf0;

segment! {
    /// A bad block (`struct mlx5_sig_err_cqe`).
    SignatureCqe[64] {
        16 => expected_guard: u16,
        18 => expected_app_tag: u16,
        20 => actual_guard: u16,
        22 => actual_app_tag: u16,
        24 => expected_ref_tag: u32,
        28 => actual_ref_tag: u32,
        32 => syndrome: u16,
        36 => key: u32,
        40 => offset: u64,
        63 => kind: u8,
    }
}

impl SignatureCqe {
    pub(crate) const KIND: u8 = 12 << 4;

    pub(crate) const BAD_REF_TAG: u16 = 1 << 11;
    pub(crate) const BAD_APP_TAG: u16 = 1 << 12;
    pub(crate) const BAD_GUARD: u16 = 1 << 13;
}

segment! {
    /// A WQE or a memory access that failed (`struct mlx5_err_cqe`).
    ErrorCqe[64] {
        54 => vendor_syndrome: u8,
        55 => syndrome: u8,
        /// The WQE's opcode, above its QP number.
        56 => opcode_and_qp: u32,
        60 => index: u16,
        63 => kind: u8,
    }
}

impl ErrorCqe {
    pub(crate) const KIND: u8 = 13 << 4;

    pub(crate) const LOCAL_LENGTH: u8 = 1;
    pub(crate) const LOCAL_OPERATION: u8 = 2;
    pub(crate) const LOCAL_PROTECTION: u8 = 4;
    pub(crate) const BIND: u8 = 6;
}
