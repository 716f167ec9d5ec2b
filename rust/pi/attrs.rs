// SPDX-License-Identifier: GPL-2.0

//! What a registration asks for: `struct ib_sig_attrs` as plain data, not yet validated.

/// One of the two sides of a registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Local memory.
    Mem,
    /// The stream of packet payloads.
    Wire,
}

/// How a block's guard is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GuardType {
    /// The CRC-16 of T10-DIF.
    #[default]
    Crc,
    /// The Internet checksum.
    IpChecksum,
}

/// The T10-DIF settings of one domain (`struct ib_t10_dif_domain`).
///
/// The default is the zeroed C struct, which lacks a valid `interval`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dif {
    /// The guard algorithm (`bg_type`).
    pub guard_type: GuardType,
    /// Data bytes per tuple (`pi_interval`): 512, 520, 4096 or 4160.
    pub interval: u16,
    /// The value that each block's guard starts from (`bg`): 0 or 0xffff.
    pub guard_seed: u16,
    /// The application tag to generate or expect.
    pub app_tag: u16,
    /// The reference tag of the first block.
    pub ref_tag: u32,
    /// Whether the reference tag grows by one per block, wrapping at 32 bits.
    pub ref_remap: bool,
    /// Exempts a block from all checks if its application tag is all ones.
    pub app_escape: bool,
    /// Narrows `app_escape` to blocks whose reference tag is all ones too. As on mlx5, it has no
    /// effect alone.
    pub ref_escape: bool,
    /// The application tag bits to compare, where [`Attrs::check_mask`] selects their byte.
    pub apptag_check_mask: u16,
}

/// The settings of a signature registration (`struct ib_sig_attrs`).
///
/// If both domains have the same interval, each tuple field is copied from input to output, even
/// when it is wrong, provided that the domains agree on `guard_type`, `app_tag` or `ref_tag`
/// respectively. Every other field is generated from the output domain's settings.
///
/// A bad block keeps its tuple only if all three fields are copied. Otherwise each output block
/// that overlaps it gets a tuple in which every field is wrong, and which is no escape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attrs {
    /// The protection of local memory, if any.
    pub mem: Option<Dif>,
    /// The protection on the wire, if any.
    pub wire: Option<Dif>,
    /// The bytes of each input tuple to check. Bit 7 is the first byte.
    pub check_mask: u8,
}

impl Attrs {
    /// The bits of [`Attrs::check_mask`] that cover the guard.
    pub const CHECK_GUARD: u8 = 0xc0;
    /// The bits of [`Attrs::check_mask`] that cover the application tag.
    pub const CHECK_APP_TAG: u8 = 0x30;
    /// The bits of [`Attrs::check_mask`] that cover the reference tag.
    pub const CHECK_REF_TAG: u8 = 0x0f;
}
