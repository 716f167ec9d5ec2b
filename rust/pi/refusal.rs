// SPDX-License-Identifier: GPL-2.0

//! Why a registration is refused.

use crate::{format::Format, signature::Domain};
use core::fmt;

/// The reason why attributes and list lengths do not make a [`Layout`](crate::Layout).
///
/// The first five are about `struct ib_sig_attrs`, and those up to [`Refusal::UnlikeTuples`] about
/// `struct ib_sig_attrs_ex`. Those named `Unknown` are for code that reads either from C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `sig_type` is out of range.
    UnknownSigType(Domain),
    /// `bg_type` is out of range.
    UnknownGuardType(Domain),
    /// The interval is zero.
    ZeroInterval(Domain),
    /// The interval is not one of those implemented.
    UnsupportedInterval(Domain),
    /// The guard seed is neither 0 nor 0xffff.
    UnsupportedSeed(Domain),
    /// `format` is out of range.
    UnknownFormat(Domain),
    /// A domain's `flags` has a bit without a meaning.
    UnknownDomainFlags(Domain),
    /// The handover's `flags` has a bit without a meaning.
    UnknownFlags,
    /// The block size is zero.
    ZeroBlockSize(Domain),
    /// The metadata is shorter than the tuple.
    ShortMetadata(Domain),
    /// The format has no storage tag of this width.
    StorageTagBits(Domain),
    /// The engine lacks this format.
    UnsupportedFormat(Domain, Format),
    /// The engine lacks this block size.
    UnsupportedBlockSize(Domain),
    /// The metadata is too long for the engine.
    UnsupportedMetaSize(Domain),
    /// The engine lacks [`Caps::STORAGE_TAG`](crate::Caps::STORAGE_TAG).
    UnsupportedStorageTag(Domain),
    /// The engine lacks [`Caps::BIT_MASKS`](crate::Caps::BIT_MASKS).
    UnsupportedMasks(Domain),
    /// The engine lacks [`Caps::COPY_MASK`](crate::Caps::COPY_MASK).
    UnsupportedCopyMask,
    /// The copy mask is not 0, although the domains differ in block size or in their tuples' shape.
    UnlikeTuples,
    /// The data list is empty.
    NoData,
    /// The data is not a whole number of this domain's blocks.
    PartialBlock(Domain),
    /// The protection list does not hold exactly the metadata of each block.
    ProtectionLength,
    /// There is a protection list, although memory has no tuples.
    UnusedProtection,
    /// The wire length does not fit in a `usize`.
    TooLong,
}

/// The name of `$field` in `$domain`.
macro_rules! field_of {
    ($domain:expr, $field:literal) => {
        match $domain {
            Domain::Mem => concat!("mem.", $field),
            Domain::Wire => concat!("wire.", $field),
        }
    };
}

macro_rules! is_lacking {
    ($format:literal) => {
        concat!("is IB_SIG_FORMAT_", $format, ", which the device lacks")
    };
}

// These are inline because `rdma_ulp.ko` may use them, and this crate exports no symbols.
impl Refusal {
    /// Whether the request makes sense but is not implemented (`EOPNOTSUPP`), as opposed to being
    /// invalid (`EINVAL`).
    #[inline]
    pub fn is_unsupported(self) -> bool {
        matches!(
            self,
            Self::UnsupportedInterval(_)
                | Self::UnsupportedSeed(_)
                | Self::UnsupportedFormat(..)
                | Self::UnsupportedBlockSize(_)
                | Self::UnsupportedMetaSize(_)
                | Self::UnsupportedStorageTag(_)
                | Self::UnsupportedMasks(_)
                | Self::UnsupportedCopyMask
        )
    }

    /// The field at fault, as a C caller knows it.
    #[inline]
    pub fn field(self) -> &'static str {
        match self {
            Self::UnknownSigType(at) => field_of!(at, "sig_type"),
            Self::UnknownGuardType(at) => field_of!(at, "sig.dif.bg_type"),
            Self::ZeroInterval(at) | Self::UnsupportedInterval(at) => {
                field_of!(at, "sig.dif.pi_interval")
            }
            Self::UnsupportedSeed(at) => field_of!(at, "sig.dif.bg"),
            Self::UnknownFormat(at) | Self::UnsupportedFormat(at, _) => field_of!(at, "format"),
            Self::UnknownDomainFlags(at) => field_of!(at, "flags"),
            Self::UnknownFlags => "flags",
            Self::ZeroBlockSize(at) | Self::UnsupportedBlockSize(at) => field_of!(at, "block_size"),
            Self::ShortMetadata(at) | Self::UnsupportedMetaSize(at) => field_of!(at, "meta_size"),
            Self::StorageTagBits(at) | Self::UnsupportedStorageTag(at) => {
                field_of!(at, "storage_tag_bits")
            }
            Self::UnsupportedMasks(at) => field_of!(at, "check"),
            Self::UnsupportedCopyMask | Self::UnlikeTuples => "copy_mask",
            Self::NoData | Self::PartialBlock(_) | Self::TooLong => "data list",
            Self::ProtectionLength | Self::UnusedProtection => "protection list",
        }
    }

    /// What is wrong with [`Refusal::field`].
    #[inline]
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnknownSigType(_) | Self::UnknownGuardType(_) | Self::UnknownFormat(_) => {
                "is unknown"
            }
            Self::ZeroInterval(_) | Self::ZeroBlockSize(_) => "is zero",
            Self::UnsupportedInterval(_) => "is not 512, 520, 4096 or 4160",
            Self::UnsupportedSeed(_) => "is not 0 or 0xffff",
            Self::UnknownDomainFlags(_) | Self::UnknownFlags => "has an unknown bit",
            Self::ShortMetadata(_) => "is less than a tuple",
            Self::StorageTagBits(_) => "is out of the format's range",
            Self::UnsupportedFormat(_, format) => match format {
                Format::T10Crc => is_lacking!("T10_CRC"),
                Format::T10Checksum => is_lacking!("T10_CSUM"),
                Format::T10Xor => is_lacking!("T10_XOR"),
                Format::Nvme32 => is_lacking!("NVME_32"),
                Format::Nvme64 => is_lacking!("NVME_64"),
                Format::Crc32 => is_lacking!("CRC32"),
                Format::Crc32c => is_lacking!("CRC32C"),
                Format::Crc64 => is_lacking!("CRC64"),
            },
            Self::UnsupportedBlockSize(_) => "is not among the device's block_sizes",
            Self::UnsupportedMetaSize(_) => "is above the device's max_meta_size",
            Self::UnsupportedStorageTag(_) => "needs IB_SIG_CAP_STORAGE_TAG",
            Self::UnsupportedMasks(_) => "needs IB_SIG_CAP_BIT_MASKS",
            Self::UnsupportedCopyMask => "needs IB_SIG_CAP_COPY_MASK",
            Self::UnlikeTuples => "is not 0, but the domains' blocks or tuples differ",
            Self::NoData => "is empty",
            Self::PartialBlock(Domain::Mem) => "is not a whole number of mem blocks",
            Self::PartialBlock(Domain::Wire) => "is not a whole number of wire blocks",
            Self::ProtectionLength => "does not hold one tuple per block",
            Self::UnusedProtection => "is given, but mem has no signature",
            Self::TooLong => "is too long",
        }
    }
}

impl fmt::Display for Refusal {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field(), self.reason())
    }
}
