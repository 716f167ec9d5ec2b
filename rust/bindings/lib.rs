// SPDX-License-Identifier: GPL-2.0

//! Raw bindings to the RDMA core and the network stack, which `kernel::bindings` lacks.
//!
//! Structure layouts depend on the kernel's configuration, so they are generated at each build.
//! Drivers use the `rdma` crate instead of this one.

#![allow(
    clippy::all,
    clippy::as_underscore,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]

use kernel::ffi;
use pin_init::{MaybeZeroable, Zeroable};

// SAFETY: It is only its storage.
unsafe impl<Storage: Zeroable> Zeroable for __BindgenBitfieldUnit<Storage> {}

pub type __kernel_size_t = usize;
pub type __kernel_ssize_t = isize;

include!(env!("RDMA_BINDINGS"));
