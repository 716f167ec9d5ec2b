// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions over the RDMA core, and over the parts of the kernel that a software
//! provider needs and the `kernel` crate lacks.

pub mod access;
pub mod budget;
pub mod checksum;
pub mod compat;
pub mod completion;
pub mod consumer;
pub mod debugfs;
pub mod dma;
pub mod id_table;
pub mod log;
pub mod name;
pub mod net;
pub mod parameter;
pub mod provider;
pub mod signature;
pub mod trace;
pub mod vector;
pub mod workqueue;

pub use compat::errno;
use rdma_bindings as bindings;

/// rsig's value of `enum rdma_driver_id`, far above those of the in-tree drivers.
pub const RSIG_DRIVER_ID: u32 = u32::from_be_bytes(*b"\0\0rs");

/// Returns a number that a peer cannot predict.
pub fn random_u32() -> u32 {
    // SAFETY: Callable in any context, with no precondition.
    unsafe { bindings::get_random_u32() }
}

/// Makes `line` the contents of a sysfs file, and returns their length.
///
/// # Safety
///
/// `page` must be the buffer that sysfs has passed to a `show` operation.
unsafe fn show_line(page: *mut kernel::ffi::c_char, line: &core::ffi::CStr) -> kernel::ffi::c_int {
    use kernel::str::CStrExt;

    // SAFETY: By the safety requirements; the format takes one C string.
    unsafe { bindings::sysfs_emit(page, c"%s\n".as_char_ptr(), line.as_char_ptr()) }
}
