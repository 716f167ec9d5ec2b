// SPDX-License-Identifier: GPL-2.0

//! What happens to the tuple of each block in a run.

use crate::{
    format::TUPLE_SIZE,
    layout::Layout,
    memory::{Fault, Memory},
    outcome::Outcome,
    pairing::Pairing,
    rules::Rules,
    tuple::Tuple,
};

/// Memory has no tuples, and the wire has a CRC.
pub(super) const PLAIN: u8 = 0;
/// Each tuple is checked by its CRC, and copied.
pub(super) const PASS: u8 = 1;
/// Memory has an IP checksum, and the wire a CRC.
pub(super) const CONVERT: u8 = 2;

/// Its methods take a block's number, and its guards in memory and on the wire.
pub(super) struct Tuples<'a, P: ?Sized, const KIND: u8> {
    /// Those of the wire, if memory has none.
    pub(super) mem: &'a Rules,
    pub(super) wire: &'a Rules,
    pairing: &'a Option<Pairing>,
    prot: &'a mut P,
    outcome: &'a mut Outcome,
}

impl<'a, P: Memory + ?Sized, const KIND: u8> Tuples<'a, P, KIND> {
    #[inline(always)]
    pub(super) fn new(
        layout: &'a Layout,
        prot: &'a mut P,
        outcome: &'a mut Outcome,
    ) -> Result<Self, Fault> {
        let wire = layout.wire.as_ref().ok_or(Fault)?;
        Ok(Self {
            mem: match KIND {
                PLAIN => wire,
                _ => layout.mem.as_ref().ok_or(Fault)?,
            },
            wire,
            pairing: &layout.pairing,
            prot,
            outcome,
        })
    }

    /// Returns the tuple in memory.
    #[inline(always)]
    pub(super) fn given(&mut self, index: usize) -> Result<Tuple, Fault> {
        let mut bytes = [0; TUPLE_SIZE];
        self.prot.read(index.wrapping_mul(TUPLE_SIZE), &mut bytes)?;
        Ok(Tuple::from_bytes(bytes))
    }

    /// Fills in the tuple on the wire.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        index: usize,
        [mem, wire]: [u64; 2],
        bytes: &mut [u8; TUPLE_SIZE],
    ) -> Result<(), Fault> {
        let tuple = if KIND == PLAIN {
            self.wire.tuple::<false>(index, wire)
        } else {
            let given = self.given(index)?;
            self.pass_on([self.mem, self.wire], index, given, [mem, wire])
        };
        *bytes = tuple.to_bytes();
        Ok(())
    }

    /// Takes the tuple on the wire.
    #[inline(always)]
    pub(super) fn receive(
        &mut self,
        index: usize,
        [mem, wire]: [u64; 2],
        bytes: &[u8; TUPLE_SIZE],
    ) -> Result<(), Fault> {
        let given = Tuple::from_bytes(*bytes);
        if KIND == PLAIN {
            self.wire.check::<false>(index, wire, given, self.outcome);
            return Ok(());
        }
        let tuple = self.pass_on([self.wire, self.mem], index, given, [wire, mem]);
        (self.prot).write(
            index.wrapping_mul(TUPLE_SIZE),
            &tuple.to_bytes::<TUPLE_SIZE>(),
        )
    }

    /// Checks the tuple that was `given` with a block, and returns that for the other domain.
    #[inline(always)]
    fn pass_on(
        &mut self,
        [from, to]: [&Rules; 2],
        index: usize,
        given: Tuple,
        [input, output]: [u64; 2],
    ) -> Tuple {
        let has_passed = from.check::<false>(index, input, given, self.outcome);
        match (KIND, *self.pairing) {
            (CONVERT, Some(pairing)) if has_passed => {
                pairing.merge::<false>((from, given), (to, index, output))
            }
            (CONVERT, _) => to.spoilt_tuple(index, output),
            _ => given,
        }
    }
}
