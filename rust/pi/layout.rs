// SPDX-License-Identifier: GPL-2.0

//! A validated registration, and where its bytes lie in memory and on the wire.

use crate::{
    attrs::Attrs,
    caps::Caps,
    pairing::Pairing,
    refusal::Refusal,
    rules::Rules,
    signature::{Domain, Protection, Signature},
};

/// Attributes and list lengths that are known to fit together. The default has no bytes.
// Every offset within the lists or the wire stream fits in a `usize`. The crate's saturating or
// wrapping arithmetic on such offsets therefore is exact; it only leaves no path to a panic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) mem: Option<Rules>,
    pub(crate) wire: Option<Rules>,
    pub(crate) pairing: Option<Pairing>,
    /// Whether the data list also holds the metadata, after each block.
    pub(crate) interleaved: bool,
    /// Whether a domain is not [narrow](Rules::is_narrow).
    pub(crate) is_wide: bool,
    wire_len: usize,
}

impl Layout {
    /// Validates `signature` for lists of `data_len` data and `prot_len` protection bytes.
    ///
    /// If memory is protected and `prot_len` is zero, the metadata is interleaved in the data list.
    pub fn new(signature: &Signature, data_len: usize, prot_len: usize) -> Result<Self, Refusal> {
        let mut layout = Self::default();
        layout.set(signature, data_len, prot_len).map(|()| layout)
    }

    /// The same in place, which spares an I/O several copies. A refusal changes nothing.
    pub fn set(
        &mut self,
        signature: &Signature,
        data_len: usize,
        prot_len: usize,
    ) -> Result<(), Refusal> {
        Caps::ALL.admits(signature)?;
        self.set_admitted(signature, data_len, prot_len)
    }

    /// The same for the T10 form, most of whose rules are constants.
    pub fn set_t10(
        &mut self,
        attrs: &Attrs,
        data_len: usize,
        prot_len: usize,
    ) -> Result<(), Refusal> {
        self.set_admitted(&Signature::try_from(attrs)?, data_len, prot_len)
    }

    /// Does what [`Self::set_t10`] would with the same lengths, if `attrs` differ only in their
    /// reference tags from the `earlier` ones, which it was made from. Returns whether it has.
    #[inline(always)]
    pub fn retag(&mut self, earlier: &Attrs, attrs: &Attrs) -> bool {
        let is_alike = attrs.is_like(earlier);
        if is_alike {
            for (rules, dif) in [(&mut self.mem, &attrs.mem), (&mut self.wire, &attrs.wire)] {
                if let (Some(rules), Some(dif)) = (rules, dif) {
                    rules.set_t10_ref_tag(dif.ref_tag);
                }
            }
        }
        is_alike
    }

    #[inline(always)]
    fn set_admitted(
        &mut self,
        signature: &Signature,
        data_len: usize,
        prot_len: usize,
    ) -> Result<(), Refusal> {
        let (mem, wire) = (signature.mem.as_ref(), signature.wire.as_ref());
        if data_len == 0 {
            return Err(Refusal::NoData);
        }
        let payload_len = payload_len(mem, data_len, prot_len)?;
        let wire_len = match wire {
            None => payload_len,
            Some(wire) => whole_blocks(Domain::Wire, payload_len, wire.block_size as usize)?
                .checked_mul(stride(wire))
                .ok_or(Refusal::TooLong)?,
        };

        self.mem = Rules::of(mem);
        self.wire = Rules::of(wire);
        self.interleaved = mem.is_some() && prot_len == 0;
        self.is_wide = !(self.mem.as_ref().is_none_or(Rules::is_narrow)
            && self.wire.as_ref().is_none_or(Rules::is_narrow));
        self.wire_len = wire_len;
        self.pairing = match (mem.zip(self.mem.as_mut()), wire.zip(self.wire.as_mut())) {
            (Some(mem), Some(wire)) if mem.0.block_size == wire.0.block_size => {
                Some(Pairing::new(mem, wire, signature.copy_mask))
            }
            _ => None,
        };
        Ok(())
    }

    /// Memory's rules, if the extra bytes of the metadata are copied between the domains.
    #[inline]
    pub(crate) fn extra_source(&self) -> Option<&Rules> {
        let is_copied = self.pairing.is_some_and(|pairing| pairing.copies_extra);
        self.mem.as_ref().filter(|_| is_copied)
    }

    /// Whether the same extra bytes lead the tuple in both domains.
    #[inline]
    pub(crate) fn shares_lead(&self) -> bool {
        let both = self.extra_source().zip(self.wire.as_ref());
        both.is_some_and(|(mem, wire)| mem.lead::<true>() != 0 && wire.lead::<true>() != 0)
    }

    /// Where block number `index` of the memory domain, which has `rules`, is in the data list.
    #[inline]
    pub(crate) fn block_start(&self, rules: &Rules, index: usize) -> usize {
        if self.interleaved {
            rules.block_offset(index)
        } else {
            index.saturating_mul(rules.interval().get())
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
        self.rules(domain).map(Rules::meta_size::<true>)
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

/// The length of the data without any metadata.
#[inline(always)]
fn payload_len(
    mem: Option<&Protection>,
    data_len: usize,
    prot_len: usize,
) -> Result<usize, Refusal> {
    match (mem, prot_len) {
        (None, 0) => Ok(data_len),
        (None, _) => Err(Refusal::UnusedProtection),
        (Some(mem), 0) => {
            let blocks = whole_blocks(Domain::Mem, data_len, stride(mem))?;
            Ok(blocks.saturating_mul(mem.block_size as usize))
        }
        (Some(mem), _) => {
            let blocks = whole_blocks(Domain::Mem, data_len, mem.block_size as usize)?;
            if prot_len != blocks.saturating_mul(mem.meta_len()) {
                return Err(Refusal::ProtectionLength);
            }
            // Error offsets count data and metadata together.
            data_len.checked_add(prot_len).ok_or(Refusal::TooLong)?;
            Ok(data_len)
        }
    }
}

fn stride(protection: &Protection) -> usize {
    (protection.block_size as usize).saturating_add(protection.meta_len())
}

fn whole_blocks(domain: Domain, len: usize, block_len: usize) -> Result<usize, Refusal> {
    let blocks = len.checked_div(block_len);
    (blocks.filter(|_| len.checked_rem(block_len) == Some(0))).ok_or(Refusal::PartialBlock(domain))
}
