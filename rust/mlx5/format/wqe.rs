// SPDX-License-Identifier: GPL-2.0

//! The segments of the two kinds of WQE that a handover needs.
//!
//! A UMR (user-mode memory registration) changes an mkey. It is a [`Control`], a [`UmrControl`] and
//! a [`KeyContext`], then a list that says where the memory is, then a BSF if the key has one.
//! A SET_PSV is a [`Control`] and a [`SetPsv`].

use super::segment;

segment! {
    /// The start of every WQE (`struct mlx5_wqe_ctrl_seg`).
    Control[16] {
        /// The WQE's place in the send queue, in blocks.
        1 => index: u16,
        3 => opcode: u8,
        /// The QP number, above a byte with the WQE's size in octowords.
        4 => qp_and_size: u32,
        11 => flags: u8,
        /// The mkey that a UMR changes.
        12 => key: u32,
    }
}

impl Control {
    pub(crate) const UMR: u8 = 0x25;
    pub(crate) const SET_PSV: u8 = 0x20;

    pub(crate) const SOLICITED: u8 = 1 << 1;
    /// Waits for earlier UMRs and SET_PSVs of the queue to take effect.
    pub(crate) const SMALL_FENCE: u8 = 1 << 5;
    /// Waits for all earlier WQEs of the queue to complete.
    pub(crate) const STRONG_FENCE: u8 = 3 << 5;
    pub(crate) const ANY_FENCE: u8 = 7 << 5;
}

segment! {
    /// What a UMR does (`struct mlx5_wqe_umr_ctrl_seg`).
    UmrControl[48] {
        0 => flags: u8,
        4 => list_octowords: u16,
        6 => bsf_octowords: u16,
        /// The parts of the [`KeyContext`] to apply.
        8 => changes: u64,
    }
}

impl UmrControl {
    /// The list is in the WQE. Otherwise the WQE has one [`Klm`] that points to it.
    pub(crate) const INLINE: u8 = 1 << 7;
    pub(crate) const FAIL_UNLESS_FREE: u8 = 1 << 5;

    const LENGTH: u64 = 1 << 0;
    const PAGE_SIZE: u64 = 1 << 1;
    const START: u64 = 1 << 6;
    const REMOTE_INVALIDATION: u64 = 1 << 8;
    const ERROR_PARITY: u64 = 1 << 9;
    const HAS_BSF: u64 = 1 << 12;
    const TAG: u64 = 1 << 13;
    const RIGHTS: u64 = 0xf << 17;
    const SMALL_FENCE: u64 = 1 << 23;
    const FREE: u64 = 1 << 29;

    pub(crate) const INVALIDATE: u64 = Self::FREE;
    pub(crate) const REGISTER: u64 = Self::FREE
        | Self::TAG
        | Self::START
        | Self::LENGTH
        | Self::PAGE_SIZE
        | Self::RIGHTS
        | Self::REMOTE_INVALIDATION
        | Self::SMALL_FENCE;
    pub(crate) const REGISTER_WITH_BSF: u64 = Self::REGISTER | Self::HAS_BSF | Self::ERROR_PARITY;
}

segment! {
    /// The new state of an mkey (`struct mlx5_mkey_seg`).
    KeyContext[64] {
        0 => status: u8,
        2 => access: u8,
        /// The QP that the key is bound to, above the key's low byte.
        4 => qp_and_tag: u32,
        12 => flags_and_pd: u32,
        16 => start: u64,
        24 => length: u64,
        32 => bsf_octowords: u32,
        52 => list_octowords: u32,
    }
}

impl KeyContext {
    pub(crate) const FREE: u8 = 1 << 6;

    pub(crate) const LIST_KIND: u8 = 3;
    pub(crate) const KLM_LIST: u8 = 2;
    pub(crate) const LOCAL_READ: u8 = 1 << 2;
    pub(crate) const LOCAL_WRITE: u8 = 1 << 3;
    pub(crate) const REMOTE_READ: u8 = 1 << 4;
    pub(crate) const REMOTE_WRITE: u8 = 1 << 5;
    pub(crate) const ALLOW_UMR: u8 = 1 << 7;

    pub(crate) const ANY_QP: u32 = 0xffff_ff00;

    pub(crate) const PD: u32 = 0x00ff_ffff;
    pub(crate) const REMOTE_INVALIDATION: u32 = 1 << 24;
    /// The parity that the key's count of signature errors will have after the next one.
    pub(crate) const ERROR_PARITY: u32 = 1 << 26;
    pub(crate) const HAS_BSF: u32 = 1 << 30;
}

segment! {
    /// A key, a length and a memory address (`struct mlx5_klm`, `struct mlx5_wqe_data_seg`).
    Klm[16] {
        0 => length: u32,
        4 => key: u32,
        8 => address: u64,
    }
}

segment! {
    /// Takes the place of a [`Klm`], and weaves the [`Stride`]s after it into one range
    /// (`struct mlx5_stride_block_ctrl_seg`).
    Repeat[16] {
        0 => cycle_length: u32,
        /// Where a [`Klm`] has its key.
        4 => marker: u32,
        8 => cycles: u32,
        14 => strides: u16,
    }
}

impl Repeat {
    pub(crate) const MARKER: u32 = 0x400;
}

segment! {
    /// What one source adds to each cycle of a [`Repeat`] (`struct mlx5_stride_block_entry`).
    Stride[16] {
        /// How far the address moves from one cycle to the next.
        0 => step: u16,
        2 => length: u16,
        4 => key: u32,
        8 => address: u64,
    }
}

segment! {
    /// The values that a domain's first block starts from (`struct mlx5_seg_set_psv`).
    SetPsv[16] {
        0 => psv: u32,
        8 => guard_seed: u16,
        10 => app_tag: u16,
        12 => ref_tag: u32,
    }
}
