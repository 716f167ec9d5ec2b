// SPDX-License-Identifier: GPL-2.0

//! The AVX2 path: one carry-less multiplication per word, or per two with VPCLMULQDQ.

use super::{
    pass::{Sums, MOST_WORDS, WORD},
    polynomial::{reduce_crc, BARRETT, TOP, WEIGHTS},
};

#[repr(C, align(64))]
struct Tables {
    /// The shuffle that makes each word big-endian.
    swap: [u64; 4],
    /// The last is only there to be loaded along with its neighbour.
    weights: [u64; MOST_WORDS + 1],
}

#[allow(clippy::indexing_slicing, reason = "it runs at compile time")]
static TABLES: Tables = {
    let mut weights = [0; MOST_WORDS + 1];
    let mut word = 0;
    while word < MOST_WORDS {
        weights[word] = (WEIGHTS[word] as u64) << TOP;
        word += 1;
    }
    let (low, high) = (0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f);
    Tables {
        swap: [low, high, low, high],
        weights,
    }
};

/// Assembly that copies the vector at `$at` bytes from `rcx`, and adds it to the sums.
///
/// The wide path waits for memory, and the work between blocks keeps the CPU from reading ahead.
/// So it prefetches, which is harmless beyond the source's end.
macro_rules! vector {
    ($at:literal) => {
        concat!(
            concat!(".if {wide} && ", $at, " % 64 == 0\n"),
            concat!("prefetcht0 [rsi + rcx + ", $at, " + 1024]\n"),
            ".endif\n",
            concat!("vmovdqu ymm4, [rsi + rcx + ", $at, "]\n"),
            concat!("vmovdqu [rdi + rcx + ", $at, "], ymm4\n"),
            ".if {ip}\n",
            "vpaddd ymm2, ymm2, ymm4\n",
            "vpsrld ymm5, ymm4, 16\n",
            "vpaddd ymm3, ymm3, ymm5\n",
            ".endif\n",
            ".if {crc} && {wide}\n",
            "vpshufb ymm4, ymm4, ymm7\n",
            concat!("vmovdqa ymm5, [r8 + rcx + ", $at, "]\n"),
            "vpclmulqdq ymm1, ymm4, ymm5, 0x00\n",
            "vpclmulqdq ymm4, ymm4, ymm5, 0x11\n",
            "vpxor ymm4, ymm4, ymm1\n",
            "vpxor ymm0, ymm0, ymm4\n",
            ".elseif {crc}\n",
            "vpshufb ymm4, ymm4, ymm7\n",
            "vextracti128 xmm5, ymm4, 1\n",
            concat!("vpclmulqdq xmm1, xmm4, [r8 + rcx + ", $at, "], 0x00\n"),
            concat!("vpclmulqdq xmm4, xmm4, [r8 + rcx + ", $at, "], 0x11\n"),
            concat!("vpclmulqdq xmm6, xmm5, [r8 + rcx + ", $at, " + 16], 0x00\n"),
            concat!("vpclmulqdq xmm5, xmm5, [r8 + rcx + ", $at, " + 16], 0x11\n"),
            "vpxor xmm4, xmm4, xmm1\n",
            "vpxor xmm5, xmm5, xmm6\n",
            "vpxor xmm4, xmm4, xmm5\n",
            "vpxor xmm0, xmm0, xmm4\n",
            ".endif\n",
        )
    };
}

/// # Safety
///
/// As for [`Unit::pass`](super::Unit::pass), with a unit for this path that is wide if `WIDE` is.
#[inline(always)]
pub(super) unsafe fn copy<const CRC: bool, const IP: bool, const WIDE: bool>(
    dst: *mut u8,
    src: *const u8,
    len: usize,
    seed: u16,
) -> Sums {
    let (crc, words): (u64, u32);
    // SAFETY: By the safety requirements. `rcx` runs from `-len` to zero, and indexes both buffers
    // and the weights from their ends.
    unsafe {
        vector_asm!(
            ".if {crc}",
            "vmovq xmm0, rax",
            "vpclmulqdq xmm0, xmm0, [r8 + rcx], 0x00",
            "vmovdqa ymm7, [rip + {tables}]",
            ".endif",
            ".if {ip}",
            "vpxor xmm2, xmm2, xmm2",
            "vpxor xmm3, xmm3, xmm3",
            ".endif",
            "test cl, cl",
            "jz 7f",
            "test cl, 31",
            "jz 6f",

            // Single words, until the rest is whole vectors.
            "2:",
            "vmovq xmm4, qword ptr [rsi + rcx]",
            "vmovq qword ptr [rdi + rcx], xmm4",
            ".if {ip}",
            "vpaddd ymm2, ymm2, ymm4",
            "vpsrld xmm5, xmm4, 16",
            "vpaddd ymm3, ymm3, ymm5",
            ".endif",
            ".if {crc}",
            "vpshufb xmm4, xmm4, xmm7",
            "vpclmulqdq xmm4, xmm4, [r8 + rcx], 0x00",
            "vpxor xmm0, xmm0, xmm4",
            ".endif",
            "add rcx, 8",
            "test cl, 31",
            "jnz 2b",
            "jmp 6f",

            // Single vectors, until the rest is whole half turns of the main loop.
            "3:",
            vector!(0),
            "add rcx, 32",
            "6:",
            "test cl, 127",
            "jnz 3b",
            "test rcx, rcx",
            "jz 5f",

            // Half a turn, if there is that.
            "test cl, cl",
            "jz 7f",
            "sub rcx, 128",
            "jmp 8f",
            "7:",
            vector!(0),
            vector!(32),
            vector!(64),
            vector!(96),
            "8:",
            vector!(128),
            vector!(160),
            vector!(192),
            vector!(224),
            "add rcx, 256",
            "jnz 7b",

            "5:",
            ".if {crc} && {wide}",
            "vextracti128 xmm1, ymm0, 1",
            "vpxor xmm0, xmm0, xmm1",
            ".endif",
            ".if {crc}",
            reduce_crc!(),
            ".endif",
            ".if {ip}",
            "vpaddd ymm2, ymm2, ymm3",
            "vpslld ymm3, ymm3, 16",
            "vpsubd ymm2, ymm2, ymm3",
            add_lanes!(),
            ".endif",
            "vzeroupper",
            crc = const CRC as u8,
            ip = const IP as u8,
            wide = const WIDE as u8,
            tables = sym TABLES,
            barrett = sym BARRETT,
            in("rdi") dst.wrapping_add(len),
            in("rsi") src.wrapping_add(len),
            in("r8") TABLES.weights.as_ptr().wrapping_byte_add(MOST_WORDS * WORD),
            inout("rcx") len.wrapping_neg() => _,
            inout("rax") u64::from(seed) << TOP => crc,
            lateout("edx") words,
        );
    }
    Sums { crc, words }
}
