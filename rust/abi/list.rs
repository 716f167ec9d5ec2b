// SPDX-License-Identifier: GPL-2.0

//! The SGEs that follow a request.

use crate::fields::{require, Fields, Refusal};
use verbs::Sge;

const SGE_SIZE: usize = 16;

/// How long the list of a request may be.
#[derive(Clone, Copy, Debug)]
pub struct ListLimits {
    /// In entries.
    pub sges: u32,
    /// In the bytes that they name.
    pub length: u32,
}

/// Some `struct rsig_ib_sge`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sges<'a>(&'a [u8]);

impl<'a> Sges<'a> {
    #[inline]
    pub(crate) fn take(fields: &mut Fields<'a>, count: usize) -> Result<Self, Refusal> {
        fields.bytes(count.saturating_mul(SGE_SIZE)).map(Self)
    }

    /// Returns the entries.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Sge> + Clone + 'a {
        self.0.chunks_exact(SGE_SIZE).map(|bytes| {
            let mut fields = Fields(bytes);
            Sge {
                address: fields.u64().unwrap_or(0),
                length: fields.u32().unwrap_or(0),
                key: fields.u32().unwrap_or(0),
            }
        })
    }

    /// Returns the bytes that they name, if they are within `limits`.
    #[inline]
    pub(crate) fn check(self, limits: ListLimits) -> Result<u32, Refusal> {
        require(
            self.iter().len() <= limits.sges as usize,
            "num_sge is above the queue's limit",
        )?;
        let length = (self.iter()).try_fold(0u32, |sum, sge| sum.checked_add(sge.length));
        (length.filter(|&length| length <= limits.length))
            .ok_or("the SGEs add up to more than max_msg_sz")
    }
}
