// SPDX-License-Identifier: GPL-2.0

//! The XOR guard in a copy. It needs only AVX2, so every path has it.

use core::arch::asm;

/// Copies, and returns the XOR of the words.
///
/// # Safety
///
/// As for [`Unit::pass`](super::Unit::pass), with any unit.
#[inline(never)]
pub(super) unsafe fn copy(dst: *mut u8, src: *const u8, len: usize) -> u64 {
    let words;
    // SAFETY: By the safety requirements. `rcx` runs from `-len` to zero, and indexes both buffers
    // from their ends.
    unsafe {
        asm!(
            "vpxor xmm0, xmm0, xmm0",
            "test cl, 63",
            "jz 4f",

            // Single words, until the rest is pairs of vectors.
            "2:",
            "vmovq xmm1, qword ptr [rsi + rcx]",
            "vmovq qword ptr [rdi + rcx], xmm1",
            "vpxor xmm0, xmm0, xmm1",
            "add rcx, 8",
            "jz 5f",
            "test cl, 63",
            "jnz 2b",

            "4:",
            "vmovdqu ymm1, [rsi + rcx]",
            "vmovdqu ymm2, [rsi + rcx + 32]",
            "vmovdqu [rdi + rcx], ymm1",
            "vmovdqu [rdi + rcx + 32], ymm2",
            "vpxor ymm1, ymm1, ymm2",
            "vpxor ymm0, ymm0, ymm1",
            "add rcx, 64",
            "jnz 4b",

            "5:",
            "vextracti128 xmm1, ymm0, 1",
            "vpxor xmm0, xmm0, xmm1",
            "vpshufd xmm1, xmm0, 0x0e",
            "vpxor xmm0, xmm0, xmm1",
            "vmovq rax, xmm0",
            "vzeroupper",
            in("rdi") dst.wrapping_add(len),
            in("rsi") src.wrapping_add(len),
            inout("rcx") len.wrapping_neg() => _,
            lateout("rax") words,
            clobber_abi("C"),
            options(nostack),
        );
    }
    words
}
