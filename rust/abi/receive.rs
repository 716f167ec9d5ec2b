// SPDX-License-Identifier: GPL-2.0

//! Requests for a receive queue.

use crate::{
    fields::{Fields, Refusal},
    list::{ListLimits, Sges},
};

/// A `struct rsig_ib_recv` that is within the limits of its queue.
#[derive(Clone, Copy, Debug)]
pub struct Receive<'a> {
    /// Its `wr_id`.
    pub id: u64,
    /// Its buffer.
    pub sges: Sges<'a>,
}

impl<'a> Receive<'a> {
    /// Returns the request at the start of `bytes`, and what follows it.
    #[inline]
    pub fn decode(bytes: &'a [u8], limits: ListLimits) -> Result<(Self, &'a [u8]), Refusal> {
        let mut fields = Fields(bytes);
        let (id, count) = (fields.u64()?, fields.u32()?);
        fields.reserved::<4>()?;
        let sges = Sges::take(&mut fields, count as usize)?;
        sges.check(limits)?;
        Ok((Self { id, sges }, fields.0))
    }
}
