// SPDX-License-Identifier: GPL-2.0

//! Copies with no guard. A payload sits behind its headers, and so is not aligned. On some CPUs
//! that slows the kernel's `rep movsb` down to a third of this.

use super::{Span, Unit};

/// What one round of the loop moves, and so the least.
const ROUND: usize = 256;

impl Unit<'_> {
    /// Fills `dst` from the start of `src`, unless that is too short or a vector would not pay.
    #[inline(always)]
    pub fn read(self, dst: &mut [u8], src: &Span<'_>) -> Option<()> {
        (ROUND..=src.len).contains(&dst.len()).then(|| {
            // SAFETY: The span has as much, and `dst` is exclusively borrowed.
            unsafe { self.copy_plain(dst.as_mut_ptr(), src.start, dst.len()) }
        })
    }

    /// Stores `src` at the start of `dst`, likewise and if that is writable.
    #[inline(always)]
    pub fn write(self, dst: &Span<'_>, src: &[u8]) -> Option<()> {
        (dst.writable && (ROUND..=dst.len).contains(&src.len())).then(|| {
            // SAFETY: The span is writable and has as much, and `src` is borrowed.
            unsafe { self.copy_plain(dst.start, src.as_ptr(), src.len()) }
        })
    }

    /// # Safety
    ///
    /// `src` must be valid to read and `dst` to write for `len` bytes, which is at least [`ROUND`].
    #[inline(never)]
    unsafe fn copy_plain(self, dst: *mut u8, src: *const u8, len: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: By the safety requirements; every unit has AVX2. No round starts beyond `rdx`, so
        // the last may overlap the one before. Its `cmp` sets the flags for the jump.
        unsafe {
            vector_asm!(
                "2:",
                "cmp rcx, rdx",
                "cmova rcx, rdx",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "vmovdqu ymm\\n, [rsi + rcx + 32 * \\n]",
                ".endr",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "vmovdqu [rdi + rcx + 32 * \\n], ymm\\n",
                ".endr",
                "lea rcx, [rcx + {round}]",
                "jb 2b",
                "vzeroupper",
                round = const ROUND,
                in("rdi") dst,
                in("rsi") src,
                in("rdx") len.wrapping_sub(ROUND),
                inout("rcx") 0usize => _,
            );
        }
    }
}
