// SPDX-License-Identifier: GPL-2.0

//! The operands of atomics.
//!
//! They travel as a payload, although those of CmpSwap and FetchAdd are the rest of the AtomicETH.
//! As part of an [`Operation`] they would make the header of every packet larger.

use super::bytes::{Reader, Writer};
use super::{Operation, Packet, Reth};
use verbs::{Atomic, Remote};

/// The bytes that an atomic acts on, and their alignment.
pub const ATOMIC_LEN: u32 = 8;

impl Operation {
    /// Returns the request for `atomic`, and the length of its payload.
    #[inline]
    pub(crate) fn atomic(at: Remote, atomic: Atomic) -> (Self, usize) {
        match atomic {
            Atomic::CompareSwap { .. } => (Self::CompareSwap(at), size_of::<[u64; 2]>()),
            Atomic::FetchAdd(_) => (Self::FetchAdd(at), size_of::<[u64; 2]>()),
            Atomic::Write(bytes) => (Self::AtomicWrite(Reth::new(at, ATOMIC_LEN)), bytes.len()),
        }
    }
}

/// Fills the payload of the request for `atomic`.
pub(crate) fn write_operands(atomic: Atomic, payload: &mut [u8]) -> Option<()> {
    let mut to = Writer(payload);
    let (swap_or_add, compare) = match atomic {
        Atomic::CompareSwap { compare, swap } => (swap, compare),
        Atomic::FetchAdd(amount) => (amount, 0),
        Atomic::Write(bytes) => return to.array(bytes),
    };
    to.array(swap_or_add.to_be_bytes())?;
    to.array(compare.to_be_bytes())
}

impl Packet<'_> {
    /// Returns the atomic that this asks for, if its lengths and its alignment are right.
    pub(crate) fn atomic(&self) -> Option<(Remote, Atomic)> {
        let mut from = Reader(self.payload);
        let (at, atomic) = match self.header.operation {
            Operation::CompareSwap(at) => {
                let (swap, compare) = (from.u64()?, from.u64()?);
                (at, Atomic::CompareSwap { compare, swap })
            }
            Operation::FetchAdd(at) => {
                let (amount, _compare) = (from.u64()?, from.u64()?);
                (at, Atomic::FetchAdd(amount))
            }
            Operation::AtomicWrite(Reth {
                address,
                rkey,
                length: ATOMIC_LEN,
            }) => (Remote { address, rkey }, Atomic::Write(from.array()?)),
            _ => return None,
        };
        let is_aligned = at.address.checked_rem(ATOMIC_LEN.into()) == Some(0);
        (is_aligned && from.0.is_empty()).then_some((at, atomic))
    }
}
