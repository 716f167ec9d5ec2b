// SPDX-License-Identifier: GPL-2.0

//! What an engine can do, and whether that covers a registration.
//!
//! All of it is inline, because `rdma_ulp.ko` uses it and this crate exports no symbols.

use crate::{
    format::{ones, Format},
    refusal::Refusal,
    signature::{Domain, Protection, Signature},
};

/// The formats and features of an engine: the start of `struct ib_sig_caps`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caps {
    /// The [`Format::bit`] of each format.
    pub formats: u32,
    /// Bits of `enum ib_sig_block_sizes`: one for each of [`Caps::BLOCK_SIZES`], the lowest first.
    pub block_sizes: u32,
    /// Bits of `enum ib_sig_features`, such as [`Caps::COPY_MASK`].
    pub features: u32,
    /// The longest metadata, or 0 if it must be only the tuple.
    pub max_meta_size: u32,
}

impl Caps {
    /// Every size of a block's data, in ascending order.
    pub const BLOCK_SIZES: [u32; 5] = [512, 520, 4048, 4096, 4160];

    /// A storage tag in the T10 formats. The NVMe formats always have theirs.
    pub const STORAGE_TAG: u32 = 1 << 0;
    /// [`Signature::copy_mask`].
    pub const COPY_MASK: u32 = 1 << 1;
    /// Any [`Masks`](crate::Masks). Otherwise those of the guard and the reference tag must be
    /// whole bytes, and alike in both domains.
    pub const BIT_MASKS: u32 = 1 << 2;
    /// Signature pipelining. That is up to the transport, so no constant here has it.
    pub const PIPELINING: u32 = 1 << 3;
    /// The MRs are on the software path. No constant here has it.
    pub const SOFTWARE: u32 = 1 << 4;

    /// All that a [`Transform`](crate::Transform) can do.
    pub const ALL: Self = Self {
        formats: (Format::Crc64.bit() << 1) - Format::T10Crc.bit(),
        block_sizes: (1 << Self::BLOCK_SIZES.len()) - 1,
        features: Self::STORAGE_TAG | Self::COPY_MASK | Self::BIT_MASKS,
        max_meta_size: Protection::MAX_META_SIZE as u32,
    };

    /// What the kernel's mlx5 driver can encode, and so what [`Attrs`](crate::Attrs) may ask for.
    pub const T10: Self = Self {
        formats: Format::T10Crc.bit() | Format::T10Checksum.bit(),
        block_sizes: Self::ALL.block_sizes & !Self::block_size_bit(4048),
        features: 0,
        max_meta_size: 0,
    };

    #[inline]
    const fn block_size_bit(size: u32) -> u32 {
        let (mut sizes, mut bit) = (Self::BLOCK_SIZES.as_slice(), 1);
        while let [first, rest @ ..] = sizes {
            if *first == size {
                return bit;
            }
            (sizes, bit) = (rest, bit << 1);
        }
        0
    }

    /// Whether it has `format`.
    #[inline]
    pub const fn has_format(&self, format: Format) -> bool {
        self.formats & format.bit() != 0
    }

    /// Whether it has blocks of `size` data bytes.
    #[inline]
    pub const fn has_block_size(&self, size: u32) -> bool {
        self.block_sizes & Self::block_size_bit(size) != 0
    }

    /// Whether it has all of `features`.
    #[inline]
    pub const fn has(&self, features: u32) -> bool {
        self.features & features == features
    }

    /// Checks that `signature` makes sense, and then that nothing which it needs is lacking.
    #[inline]
    pub fn admits(&self, signature: &Signature) -> Result<(), Refusal> {
        validate(signature)?;
        for domain in [Domain::Mem, Domain::Wire] {
            if let Some(protection) = signature.protection(domain) {
                self.admits_domain(domain, protection)?;
            }
        }
        let can_copy = signature.copy_mask.is_none() || self.has(Self::COPY_MASK);
        require(can_copy, Refusal::UnsupportedCopyMask)?;
        match (&signature.mem, &signature.wire) {
            (Some(mem), Some(wire)) if !self.has(Self::BIT_MASKS) => require(
                checked_bytes(mem) == checked_bytes(wire),
                Refusal::UnsupportedMasks(Domain::Wire),
            ),
            _ => Ok(()),
        }
    }

    #[inline]
    fn admits_domain(&self, domain: Domain, protection: &Protection) -> Result<(), Refusal> {
        let (format, meta_len) = (protection.format, protection.meta_len());
        require(
            self.has_format(format),
            Refusal::UnsupportedFormat(domain, format),
        )?;
        require(
            self.has_block_size(protection.block_size),
            Refusal::UnsupportedBlockSize(domain),
        )?;
        require(
            meta_len <= format.tuple_size().max(self.max_meta_size as usize),
            Refusal::UnsupportedMetaSize(domain),
        )?;
        let is_optional = format.has_shape_of(Format::T10Crc) && protection.storage_tag_bits != 0;
        require(
            !is_optional || self.has(Self::STORAGE_TAG),
            Refusal::UnsupportedStorageTag(domain),
        )?;
        require(
            self.has(Self::BIT_MASKS) || checked_bytes(protection).is_some(),
            Refusal::UnsupportedMasks(domain),
        )
    }
}

#[inline]
fn validate(signature: &Signature) -> Result<(), Refusal> {
    for domain in [Domain::Mem, Domain::Wire] {
        let Some(protection) = signature.protection(domain) else {
            continue;
        };
        let format = protection.format;
        require(protection.block_size != 0, Refusal::ZeroBlockSize(domain))?;
        require(
            protection.meta_len() >= format.tuple_size(),
            Refusal::ShortMetadata(domain),
        )?;
        require(
            (format.storage_tag_bits()).contains(&protection.storage_tag_bits),
            Refusal::StorageTagBits(domain),
        )?;
    }
    let are_alike = match (&signature.mem, &signature.wire) {
        (Some(mem), Some(wire)) => {
            mem.block_size == wire.block_size && mem.format.has_shape_of(wire.format)
        }
        _ => false,
    };
    require(
        are_alike || signature.copy_mask.unwrap_or(0) == 0,
        Refusal::UnlikeTuples,
    )
}

/// One bit for each checked byte of the guard and of the reference tag, if those are whole.
#[inline]
pub(crate) fn checked_bytes(protection: &Protection) -> Option<(u8, u8)> {
    let whole = |mask: u64, bits| {
        let mut bytes = (mask.to_be_bytes().into_iter()).zip(ones(bits).to_be_bytes());
        bytes.try_fold(0u8, |bits, (byte, all)| match byte & all {
            0 => Some(bits << 1),
            byte => (byte == all).then_some((bits << 1) | 1),
        })
    };
    let guard = whole(protection.check.guard, protection.format.guard_bits());
    guard.zip(whole(protection.check.ref_tag, protection.ref_tag_bits()))
}

#[inline]
fn require(condition: bool, otherwise: Refusal) -> Result<(), Refusal> {
    condition.then_some(()).ok_or(otherwise)
}
