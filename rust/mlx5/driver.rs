// SPDX-License-Identifier: GPL-2.0

//! The driver's side of a signature MR. It writes the same bytes as `mlx5_ib`, except that it joins
//! scattered lists by KLMs even where `mlx5_ib` would prefer a page table.
//!
//! A handover is *scattered* if either list has more than one entry. It becomes:
//!
//! 1. if it is scattered, a UMR (user-mode memory registration) of the inner mkey, with the list's
//!    entries (KLMs);
//! 2. a UMR of the signature mkey, with one KLM or a strided block, and the byte stream format
//!    (BSF), which holds the attributes;
//! 3. a SET_PSV for each domain.
//!
//! That is three WQEs in six 64-byte blocks, or four in nine if it is scattered. An integrity QP
//! has eight blocks for each of its `max_send_wr` requests, and rsig keeps one in reserve for every
//! other request. So scattered handovers may be seven eighths of a send queue.
//!
//! The driver also decodes the SIGERR CQEs that report bad blocks.
//!
//! # What is checked
//!
//! `make test TEST=cargo-mlx5` cuts the mapping, posting, polling and checking functions out of the
//! kernel's `mlx5_ib` source, and compiles them into a program. None of that code is in this
//! repository. For more than 5,000 generated handovers our bytes must equal that program's, and
//! both must report the same for thousands of random SIGERR CQEs.
//!
//! The comparison gives `mlx5_ib` no room for a page table, which on a card it prefers when the
//! lists are page-aligned.
//!
//! # What a card does otherwise
//!
//! These differences from rsig's `mlx5` engine are read from `mlx5_ib`'s source:
//!
//! - `mlx5_ib` encodes an unknown block size or seed, or a partial block, without complaint. The
//!   engine refuses the post.
//! - `mlx5_ib` rounds the send queue up to a power of two, and does not notice when scattered
//!   handovers overrun it. It frees an unsignalled request's room only when a later completion is
//!   polled.
//! - The two lists share their entries, so one can be longer than was asked for.
//! - A refused scattered handover leaves its first WQE in the queue.
//! - A signalled handover completes as a SEND, twice if it is scattered, and a flushed one
//!   completes once for each WQE. On the engine either completes once, as `IB_WC_REG_MR`.
//! - A SIGERR CQE takes an entry of a CQ, and reaches the MR only when that CQ is polled.

mod bsf;
mod completion;
mod handover;
mod list;
mod queue;
mod refusal;

pub use completion::{Completion, SignatureError};
pub use handover::{handover_blocks, invalidation, Handover};
pub use list::{Buffer, List, ListEntry};
pub use queue::{Position, Wqes, BLOCKS_PER_REQUEST};
pub use refusal::Refusal;

use crate::{Cqe, Objects};
use core::ops::DerefMut;
use handover::{Encoder, Mapping};

/// The driver's state for one signature MR, whose list is stored in an `L`.
pub struct SignatureMr<L> {
    objects: Objects,
    list: L,
    list_address: u64,
    mapping: Option<Mapping>,
    checked: bool,
    error: Option<SignatureError>,
    /// Whether the device has reported an odd number of errors.
    odd_errors: bool,
}

/// Returns how long the list of an MR for this many data and protection entries must be. The device
/// reads it in whole blocks.
pub fn list_capacity(entries: usize) -> usize {
    handover::padded_list_len(entries)
}

impl<L: DerefMut<Target = [ListEntry]>> SignatureMr<L> {
    /// Creates an MR. The device will look for `list` at the DMA address `list_address`.
    pub fn new(objects: Objects, list: L, list_address: u64) -> Self {
        Self {
            objects,
            list,
            list_address,
            mapping: None,
            checked: true,
            error: None,
            odd_errors: false,
        }
    }

    /// Returns the DMA address and the bytes of the list.
    pub fn list(&self) -> (u64, &[u8]) {
        (self.list_address, self.list.as_flattened())
    }

    /// Forgets the lists.
    pub fn unmap(&mut self) {
        self.mapping = None;
    }

    /// Forgets the protection list alone. Returns whether there was one.
    pub fn unmap_protection(&mut self) -> bool {
        self.mapping.as_mut().is_some_and(|mapping| {
            mapping.length = mapping.data.length;
            core::mem::take(&mut mapping.prot).entries > 0
        })
    }

    /// Sets the lists of the next handover, and returns their lengths.
    pub fn map(
        &mut self,
        data: impl Iterator<Item = Buffer>,
        prot: impl Iterator<Item = Buffer>,
    ) -> Result<(u32, u32), Refusal> {
        self.unmap();
        let key = self.objects.dma_key;
        let mut places = self.list.iter_mut();
        let data = List::write(data, key, &mut places)?;
        let prot = List::write(prot, key, &mut places)?;
        let length = data.length.checked_add(prot.length);
        self.mapping = Some(Mapping {
            data,
            prot,
            length: length.ok_or(Refusal::TooLong)?,
        });
        Ok((data.length, prot.length))
    }

    /// Returns the data and protection lists that were mapped last.
    pub fn mapped(&self) -> Option<(List, List)> {
        self.mapping.map(|mapping| (mapping.data, mapping.prot))
    }

    /// Encodes a handover for the send queue at `position`. Whatever the queue runs next must wait
    /// for it, with a small fence.
    ///
    /// Like `mlx5_ib`, it leaves it to the device to refuse a block size or a length.
    pub fn post(&mut self, handover: &Handover, position: Position) -> Result<Wqes, Refusal> {
        if !self.checked {
            return Err(Refusal::Unchecked);
        }
        let encoder = Encoder {
            handover,
            objects: &self.objects,
            mapping: self.mapping.as_ref().ok_or(Refusal::Unmapped)?,
            list: &self.list,
            list_address: self.list_address,
            next_error_is_odd: !self.odd_errors,
        };
        let wqes = encoder.encode(position)?;
        self.checked = false;
        Ok(wqes)
    }

    /// Decodes a CQE for this MR, and keeps a signature error for [`SignatureMr::check`].
    pub fn complete(&mut self, cqe: &Cqe) -> Completion {
        let completion = Completion::decode(cqe);
        if let Completion::Signature(error) = completion {
            self.error = Some(error);
            self.odd_errors = !self.odd_errors;
        }
        completion
    }

    /// Returns whether an error waits for [`SignatureMr::check`].
    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// Returns and forgets the last error, as seen by an MR that now has `key`.
    pub fn check(&mut self, key: u32) -> Option<SignatureError> {
        self.checked = true;
        self.error.take().map(|error| error.seen_with(key))
    }
}
