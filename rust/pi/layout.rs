// SPDX-License-Identifier: GPL-2.0

//! A validated registration, and where its bytes lie in memory and on the wire.

use crate::{
    attrs::Dif,
    caps::Caps,
    refusal::Refusal,
    rules::{Pairing, Rules},
    signature::{Domain, Signature},
    tuple::TUPLE_SIZE,
};
use core::num::NonZeroUsize;

/// Attributes and list lengths that are known to fit together.
// Every offset within the lists or the wire stream fits in a `usize`. The crate's saturating or
// wrapping arithmetic on such offsets therefore is exact; it only leaves no path to a panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) mem: Option<Rules>,
    pub(crate) wire: Option<Rules>,
    pub(crate) pairing: Option<Pairing>,
    /// Whether the data list also holds the tuples, each after its block.
    pub(crate) interleaved: bool,
    wire_len: usize,
}

impl Layout {
    /// Validates `signature` for a data list of `data_len` bytes and a protection list of `prot_len`.
    ///
    /// If memory is protected and `prot_len` is zero, the tuples are interleaved in the data list.
    pub fn new(signature: &Signature, data_len: usize, prot_len: usize) -> Result<Self, Refusal> {
        Caps::ALL.admits(signature)?;
        let uncopied = Signature {
            copy_mask: None,
            ..*signature
        };
        Caps::T10.admits(&uncopied)?;
        let attrs = uncopied.to_t10().ok_or(Refusal::UnsupportedCopyMask)?;
        let validate = |domain, dif: Option<Dif>| {
            dif.map(|dif| Rules::new(domain, dif, attrs.check_mask))
                .transpose()
        };
        let mem = validate(Domain::Mem, attrs.mem)?;
        let wire = validate(Domain::Wire, attrs.wire)?;
        if data_len == 0 {
            return Err(Refusal::NoData);
        }

        let payload_len = payload_len(mem, data_len, prot_len)?;
        let wire_len = match wire {
            None => payload_len,
            Some(wire) => whole_blocks(Domain::Wire, payload_len, wire.interval())?
                .checked_mul(wire.stride().get())
                .ok_or(Refusal::TooLong)?,
        };
        let both = attrs.mem.zip(attrs.wire);
        let mut pairing = both.and_then(|(mem, wire)| Pairing::between(&mem, &wire));
        if let (Some(pairing), Some(mask)) = (&mut pairing, signature.copy_mask) {
            *pairing = Pairing::from_mask((mask >> 8) as u8).ok_or(Refusal::UnsupportedCopyMask)?;
        }
        Ok(Self {
            mem,
            wire,
            pairing,
            interleaved: mem.is_some() && prot_len == 0,
            wire_len,
        })
    }

    /// Where block number `index` of the memory domain, which has `format`, is in the data list.
    pub(crate) fn block_start(&self, format: &Rules, index: usize) -> usize {
        if self.interleaved {
            format.block_offset(index)
        } else {
            index.saturating_mul(format.interval().get())
        }
    }

    /// The data bytes in each block of `domain`, if it has blocks.
    #[inline]
    pub fn block_size(&self, domain: Domain) -> Option<usize> {
        self.rules(domain).map(|rules| rules.interval().get())
    }

    /// The metadata bytes for each block of `domain`, the tuple included, if it has blocks.
    #[inline]
    pub fn meta_size(&self, domain: Domain) -> Option<usize> {
        self.rules(domain).map(|_| TUPLE_SIZE)
    }

    #[inline]
    fn rules(&self, domain: Domain) -> Option<&Rules> {
        match domain {
            Domain::Mem => self.mem.as_ref(),
            Domain::Wire => self.wire.as_ref(),
        }
    }

    /// The length of the stream on the wire, which is what SGEs and remote accesses address.
    #[inline]
    pub fn wire_len(&self) -> usize {
        self.wire_len
    }
}

/// The length of the data without any tuples.
fn payload_len(mem: Option<Rules>, data_len: usize, prot_len: usize) -> Result<usize, Refusal> {
    match (mem, prot_len) {
        (None, 0) => Ok(data_len),
        (None, _) => Err(Refusal::UnusedProtection),
        (Some(mem), 0) => {
            let blocks = whole_blocks(Domain::Mem, data_len, mem.stride())?;
            Ok(blocks.saturating_mul(mem.interval().get()))
        }
        (Some(mem), _) => {
            let blocks = whole_blocks(Domain::Mem, data_len, mem.interval())?;
            if prot_len != blocks.saturating_mul(TUPLE_SIZE) {
                return Err(Refusal::ProtectionLength);
            }
            // Error offsets count data and tuples together.
            data_len.checked_add(prot_len).ok_or(Refusal::TooLong)?;
            Ok(data_len)
        }
    }
}

fn whole_blocks(domain: Domain, len: usize, block_len: NonZeroUsize) -> Result<usize, Refusal> {
    if len % block_len != 0 {
        return Err(Refusal::PartialBlock(domain));
    }
    Ok(len / block_len)
}
