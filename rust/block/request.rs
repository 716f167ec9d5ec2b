// SPDX-License-Identifier: GPL-2.0

//! Requests, which own their pages.

use crate::ffi;
use core::{mem::ManuallyDrop, ptr::NonNull};
use kernel::{
    bindings::{self, scatterlist},
    block::SECTOR_SHIFT,
    prelude::*,
};
use loan::{Direction, Pages, Payload};

/// What a [`Request`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Fill its pages from the disk.
    Read,
    /// Store its pages.
    Write,
    /// Make all completed writes last. It has no pages.
    Flush,
}

/// The fields of its tuples that the maker of a [`Request`] wants checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    /// The guard.
    pub guard: bool,
    /// The reference tag.
    pub ref_tag: bool,
    /// The application tag, which must be this.
    pub app_tag: Option<u16>,
}

/// A request that the driver owns, with its pages. Dropping it ends it with `EIO`.
///
/// A device gets at the pages by taking the request as [`Pages`]. If the device fails it, it ends
/// with that error, and so never comes back to be ended as good.
///
/// No method sleeps or allocates. If it is forgotten, dropping its [`Disk`](crate::Disk) never
/// returns.
///
/// # Invariants
///
/// `raw` has been started, and nothing else ends it.
pub struct Request {
    raw: NonNull<bindings::request>,
    operation: Operation,
}

// SAFETY: A request may be ended on any CPU, in any context.
unsafe impl Send for Request {}
// SAFETY: A shared reference only reads fields that are constant until the end.
unsafe impl Sync for Request {}

impl Request {
    /// Starts a request. After an error the caller still owns it.
    ///
    /// # Safety
    ///
    /// `raw` must have just been given to `queue_rq`.
    #[inline]
    pub(crate) unsafe fn start(raw: NonNull<bindings::request>) -> Result<Self> {
        // SAFETY: The request is ours.
        let flags = unsafe { (*raw.as_ptr()).cmd_flags };
        let operation = match flags & ((1 << bindings::REQ_OP_BITS) - 1) {
            bindings::req_op_REQ_OP_READ => Operation::Read,
            bindings::req_op_REQ_OP_WRITE => Operation::Write,
            bindings::req_op_REQ_OP_FLUSH => Operation::Flush,
            _ => return Err(EINVAL),
        };
        // SAFETY: The request is ours, and new.
        unsafe { bindings::blk_mq_start_request(raw.as_ptr()) };
        // INVARIANT: The timeout handler ends no request.
        Ok(Self { raw, operation })
    }

    /// Returns what it asks for.
    #[inline]
    pub fn operation(&self) -> Operation {
        self.operation
    }

    /// Returns the number of its queue, from 0.
    #[inline]
    pub fn queue(&self) -> usize {
        // SAFETY: By the type invariant; a started request has a queue.
        unsafe { (*(*self.raw.as_ptr()).mq_hctx).queue_num as usize }
    }

    /// Returns a number below the depth, unique among its queue's started requests.
    #[inline]
    pub fn tag(&self) -> u32 {
        // SAFETY: By the type invariant; a started request has a tag.
        unsafe { (*self.raw.as_ptr()).tag as u32 }
    }

    /// Returns where on the disk a read or write starts, in bytes.
    #[inline]
    pub fn offset(&self) -> u64 {
        // SAFETY: By the type invariant.
        unsafe { (*self.raw.as_ptr()).__sector << SECTOR_SHIFT }
    }

    /// Returns the bytes of its data, without tuples.
    #[inline]
    pub fn bytes(&self) -> u32 {
        // SAFETY: By the type invariant.
        unsafe { (*self.raw.as_ptr()).__data_len }
    }

    /// Returns whether a write must last once it has ended (force unit access).
    #[inline]
    pub fn is_fua(&self) -> bool {
        // SAFETY: By the type invariant.
        unsafe { (*self.raw.as_ptr()).cmd_flags & (1 << bindings::req_flag_bits___REQ_FUA) != 0 }
    }

    /// Returns what to check if it comes with tuples. On a disk with a profile it has none if
    /// `write_generate` or `read_verify` is off, and the driver must then add or strip them.
    pub fn checks(&self) -> Option<Checks> {
        let (mut guard, mut ref_tag, mut app_tag) = (false, false, -1);
        // SAFETY: By the type invariant.
        unsafe { ffi::rust_blk_checks(self.raw.as_ptr(), &mut guard, &mut ref_tag, &mut app_tag) }
            .then(|| Checks {
                guard,
                ref_tag,
                app_tag: app_tag.try_into().ok(),
            })
    }

    /// Gives it back. A bad block is `EILSEQ`; an error that has no `blk_status_t` becomes `EIO`.
    pub fn end(self, result: Result) {
        // SAFETY: It is not dropped.
        unsafe { ManuallyDrop::new(self).complete(result) };
    }

    /// # Safety
    ///
    /// `self` must not be used or dropped afterwards.
    unsafe fn complete(&mut self, result: Result) {
        let status = result.map_or_else(status_of, |()| 0);
        // SAFETY: By the type invariant and the safety requirements, this is its only end.
        unsafe { bindings::blk_mq_end_request(self.raw.as_ptr(), status) };
    }
}

// SAFETY: The block layer keeps a request's pages until it ends, which takes the owner by value or
// drops it. They are for DMA in the direction of its operation, and without `HIGHMEM` or
// `BLK_FEAT_PCI_P2PDMA` they are in the linear map.
unsafe impl Pages for Request {
    type Failed = ();

    #[inline]
    fn allows(&self, direction: Direction) -> bool {
        match self.operation {
            Operation::Read => direction == Direction::FromDevice,
            Operation::Write => direction == Direction::ToDevice,
            Operation::Flush => false,
        }
    }

    #[inline]
    unsafe fn fill(&mut self, payload: Payload, list: &mut [scatterlist]) -> Result<usize> {
        let map = match payload {
            Payload::Data => ffi::rust_blk_map_data,
            Payload::Integrity => ffi::rust_blk_map_tuples,
        };
        // SAFETY: The request is ours, and the list is initialised and has so many entries.
        let count = unsafe { map(self.raw.as_ptr(), list.as_mut_ptr(), list.len()) };
        count.try_into().map_err(|_| Error::from_errno(count))
    }

    #[inline]
    fn fail(self, error: Error) {
        self.end(Err(error));
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        // SAFETY: This is its last use.
        unsafe { self.complete(Err(EIO)) };
    }
}

pub(crate) fn status_of(error: Error) -> bindings::blk_status_t {
    // SAFETY: It takes any value.
    unsafe { bindings::errno_to_blk_status(error.to_errno()) }
}
