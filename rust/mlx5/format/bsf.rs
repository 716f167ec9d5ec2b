// SPDX-License-Identifier: GPL-2.0

//! The byte stream format (BSF) of a signature mkey: a [`Bsf`], then a [`Section`] for the wire and
//! one for memory.

use super::segment;

pub(crate) const BSF_OCTOWORDS: u16 = 4;

/// Block sizes and their selectors. The hardware's fifth size is beyond `pi_interval`.
pub(crate) const BLOCK_SIZES: [(u16, u8); 4] = [(512, 1), (520, 2), (4096, 3), (4160, 4)];

segment! {
    /// The basic and extended parts of `struct mlx5_bsf`.
    Bsf[32] {
        0 => flags: u8,
        1 => check_mask: u8,
        /// With [`Bsf::SAME_BLOCKS`] the tuple bytes to copy, and otherwise a block size selector.
        2 => wire: u8,
        3 => memory_selector: u8,
        /// The bytes in the data list.
        4 => data_length: u32,
        8 => wire_psv: u32,
        12 => memory_psv: u32,
    }
}

impl Bsf {
    pub(crate) const HAS_SECTIONS: u8 = 1 << 7;
    pub(crate) const SAME_BLOCKS: u8 = 1 << 4;
}

segment! {
    /// The T10-DIF settings of one domain, or zeros (`struct mlx5_bsf_inl`).
    Section[16] {
        0 => state: u16,
        2 => app_tag: u16,
        4 => ref_tag: u32,
        8 => guard: u8,
        9 => block: u8,
        13 => tags: u8,
        14 => app_tag_mask: u16,
    }
}

impl Section {
    pub(crate) const VALID_AND_REFRESHED: u16 = 3 << 14;

    pub(crate) const CRC: u8 = 1;
    pub(crate) const IP_CHECKSUM: u8 = 2;

    pub(crate) const REPEATING: u8 = 1 << 7;

    pub(crate) const APP_ESCAPE: u8 = 1 << 0;
    pub(crate) const APP_AND_REF_ESCAPE: u8 = 1 << 1;
    pub(crate) const COUNT_REF_TAG: u8 = 1 << 6;
}
