// SPDX-License-Identifier: GPL-2.0

//! The contents of files in sysfs.

use crate::bindings;
use kernel::prelude::*;

/// Makes `line` the contents of a sysfs file, and returns their length.
///
/// # Safety
///
/// `page` must be the buffer that sysfs has passed to a `show` operation.
pub(crate) unsafe fn show_line(page: *mut c_char, line: &CStr) -> c_int {
    // SAFETY: By the safety requirements; the format takes one C string.
    unsafe { bindings::sysfs_emit(page, c"%s\n".as_char_ptr(), line.as_char_ptr()) }
}
