// SPDX-License-Identifier: GPL-2.0

//! A model of the device objects behind one signature MR: two mkeys and two PSVs.
//!
//! It sees only WQEs and the memory that they name, and moves the blocks with `pi`. It answers a
//! bad block with a SIGERR CQE, and a malformed descriptor with an error CQE.
//!
//! # What is inferred
//!
//! The formats are from the kernel's source. This behaviour is not:
//!
//! - It refuses to register an mkey that is valid. That follows the name of the UMR's flag,
//!   `MLX5_FLAGS_CHECK_FREE`.
//! - It reports one error, until the next handover arms the key again. That follows the parity bit
//!   which `mlx5_ib` puts in each UMR.
//! - It holds a handover back until earlier requests have completed. That follows the name of the
//!   fence, `MLX5_FENCE_MODE_STRONG_ORDERING`. A card can ask for a weaker one; rsig takes the
//!   strictest.
//! - It finishes a transfer that has a bad block, copies wrong fields unchanged, and skips every
//!   check of an escaped block. That follows rdma-core's `mlx5dv_mkey_check(3)`, and
//!   `tests/mkey/sig.cc` in Mellanox's ibverbs-tests, which are both about the same hardware's
//!   user-space API.
//! - It puts what the tuple held in `actual`, and the block's start in the offset. The same two
//!   sources disagree on both points.
//! - It counts offsets in wire bytes, wraps the reference tag at 32 bits, and compares only those
//!   bits of an application tag that both masks select. That follows the stock ULPs' arithmetic,
//!   and the fields' sizes and names.
//!
//! Two things have no source, and are rsig's choice. A block that is received only in part is
//! reported as a guard error. And to be safe, any opcode, flag or reserved bit that the model does
//! not know fails, with a syndrome of its own choosing.

mod bsf;
mod memory;
mod reader;
mod report;
mod umr;

pub use memory::{Bus, Extent};
pub use report::Cause;

use crate::{
    format::{
        flag,
        wqe::{Control, KeyContext, SetPsv, UmrControl},
        Segment, BLOCK, OCTOWORD,
    },
    Cqe, Objects,
};
use core::ops::DerefMut;
use memory::{InnerKey, Window};
use pi::{AccessError, Crcs, Outcome, Transform};
use reader::{require, Reader};
use umr::{SignatureKey, Umr};

/// What moving one payload found.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The counts of blocks, as a device's counters would have them.
    pub outcome: Outcome,
    /// The report of a bad block. Each handover arms the key for one.
    pub cqe: Option<Cqe>,
}

/// Returns whether the first WQE of `queue` may run only once all earlier ones have completed.
pub fn waits_for_completions(queue: &[u8]) -> bool {
    let control = queue.first_chunk().map(Control::from_bytes);
    control.is_some_and(|control| control.flags & Control::ANY_FENCE == Control::STRONG_FENCE)
}

/// The device. A `T` holds its copy of the inner mkey's list, and a `C` computes its CRCs.
pub struct Device<T, C> {
    objects: Objects,
    crc: C,
    inner: InnerKey<T>,
    /// There is none while the mkey is free.
    signature: Option<SignatureKey>,
    /// There is none until the signature mkey and its PSVs are all set.
    transform: Option<Transform<C>>,
    odd_errors: bool,
}

impl<T: DerefMut<Target = [Extent]>, C: Crcs + Copy> Device<T, C> {
    /// Creates the objects, with both mkeys free. The inner one takes as many entries as `table`.
    pub fn new(objects: Objects, table: T, crc: C) -> Self {
        Self {
            objects,
            crc,
            inner: InnerKey::new(table),
            signature: None,
            transform: None,
            odd_errors: false,
        }
    }

    /// Executes consecutive WQEs, up to the first that fails.
    pub fn execute(&mut self, mut queue: &[u8], bus: &impl Bus) -> Result<(), Cqe> {
        let mut needs_fence = false;
        while !queue.is_empty() {
            let control = queue.first_chunk().map(Control::from_bytes);
            let control = control.unwrap_or_default();
            let size = usize::from(control.qp_and_size as u8).saturating_mul(OCTOWORD);
            let fail = |cause| report::failure(cause, &control);
            let wqe = queue.get(..size).ok_or_else(|| fail(Cause::Size))?;
            self.run(Reader::new(wqe), needs_fence, bus).map_err(fail)?;
            queue = queue.get(size.next_multiple_of(BLOCK)..).unwrap_or(&[]);
            needs_fence = true;
        }
        Ok(())
    }

    /// Returns the signature mkey and its length on the wire, if it is ready for use.
    pub fn registration(&self) -> Option<(u32, usize)> {
        let length = self.transform.as_ref()?.layout().wire_len();
        Some((self.signature.as_ref()?.key, length))
    }

    /// Fills a payload from `offset` on the wire. A `replay` reports nothing.
    pub fn send(
        &mut self,
        offset: usize,
        payload: &mut [u8],
        replay: bool,
        bus: &impl Bus,
    ) -> Result<Transfer, Cqe> {
        self.transfer(KeyContext::LOCAL_READ, bus, |transform, data, prot| {
            transform.send(offset, payload, replay, data, prot)
        })
    }

    /// Stores a payload at `offset` on the wire.
    pub fn receive(
        &mut self,
        offset: usize,
        payload: &[u8],
        bus: &impl Bus,
    ) -> Result<Transfer, Cqe> {
        self.transfer(KeyContext::LOCAL_WRITE, bus, |transform, data, prot| {
            transform.receive(offset, payload, data, prot)
        })
    }

    /// Returns the report that is due unless the block in which receiving stopped is completed.
    pub fn unfinished_block(&self) -> Option<Cqe> {
        let block = self.transform.as_ref()?.incomplete_block()?;
        Some(report::bad_block(
            &block.into(),
            self.signature.as_ref()?.key,
        ))
    }

    fn run(&mut self, mut wqe: Reader<'_>, needs_fence: bool, bus: &impl Bus) -> Result<(), Cause> {
        let control: Control = wqe.next()?;
        let known_flags = Control::ANY_FENCE | Control::SOLICITED;
        require(control.flags & !known_flags == 0, Cause::Unsupported)?;
        let fenced = control.flags & Control::ANY_FENCE != 0;
        require(fenced || !needs_fence, Cause::Unfenced)?;
        match control.opcode {
            Control::UMR => self.change_key(control.key, Umr::parse(wqe)?, bus)?,
            Control::SET_PSV => {
                let psv = wqe.next()?;
                wqe.finish()?;
                self.set_psv(&psv)?;
            }
            _ => return Err(Cause::Unsupported),
        }
        Ok(())
    }

    fn change_key(&mut self, key: u32, umr: Umr<'_>, bus: &impl Bus) -> Result<(), Cause> {
        let is_inner = key == self.objects.inner_key;
        let is_signature = key >> 8 == self.objects.signature_key >> 8;
        require(is_inner || is_signature, Cause::UnknownObject)?;
        let is_free = if is_inner {
            self.inner.is_free()
        } else {
            self.signature.is_none()
        };
        let must_be_free = umr.control.flags & UmrControl::FAIL_UNLESS_FREE != 0;
        require(is_free || !must_be_free, Cause::NotFree)?;

        // Whatever becomes of the rest, no key is left half changed.
        if is_inner {
            self.inner.free();
        } else {
            (self.signature, self.transform) = (None, None);
        }
        match (umr.control.changes, is_inner) {
            (UmrControl::INVALIDATE, _) => umr.check_invalidation(),
            (UmrControl::REGISTER, true) => umr.load_list(&mut self.inner, &self.objects, bus),
            (UmrControl::REGISTER_WITH_BSF, false) => {
                self.signature = Some(umr.signature_key(&self.inner, &self.objects)?);
                self.start()
            }
            _ => Err(Cause::Unsupported),
        }
    }

    fn set_psv(&mut self, psv: &SetPsv) -> Result<(), Cause> {
        let known = [self.objects.memory_psv, self.objects.wire_psv];
        require(known.contains(&psv.psv), Cause::UnknownObject)?;
        if let Some(signature) = &mut self.signature {
            self.transform = None;
            signature.stream.set_psv(psv)?;
        }
        self.start()
    }

    fn start(&mut self) -> Result<(), Cause> {
        if let Some(key) = self.signature.as_ref().filter(|key| key.stream.is_seeded()) {
            self.transform = Some(Transform::new(key.layout()?, self.crc));
        }
        Ok(())
    }

    fn transfer<B: Bus>(
        &mut self,
        right: u8,
        bus: &B,
        run: impl FnOnce(
            &mut Transform<C>,
            &mut Window<'_, B>,
            &mut Window<'_, B>,
        ) -> Result<Outcome, AccessError>,
    ) -> Result<Transfer, Cqe> {
        let fail = |cause| report::failure(cause, &Control::default());
        let (Some(key), Some(transform)) = (&self.signature, &mut self.transform) else {
            return Err(fail(Cause::Denied));
        };
        let open = |range| self.inner.window(range, right, bus);
        let (Some(mut data), Some(mut prot), 1..) =
            (open(key.data), open(key.tuples), key.access & right)
        else {
            return Err(fail(Cause::Denied));
        };
        let outcome = run(transform, &mut data, &mut prot).map_err(|error| match error {
            AccessError::OutOfRange => fail(Cause::OutOfBounds),
            AccessError::Fault => fail(Cause::Denied),
        })?;

        let armed = key.next_error_is_odd != self.odd_errors;
        let block = flag(armed, outcome.first_error);
        self.odd_errors ^= block.is_some();
        Ok(Transfer {
            outcome,
            cqe: block.map(|block| report::bad_block(&block.into(), key.key)),
        })
    }
}
