// SPDX-License-Identifier: GPL-2.0

//! The AVX-512 path, which multiplies with GFNI.
//!
//! `vgf2p8affineqb` applies a matrix of bits to each byte of a word, and takes a different matrix
//! for each word. So two of them multiply 64 bytes by their words' weights, modulo P: one gives the
//! low byte of each product, the other the high byte. Those are summed in place, and a byte's
//! position within its word is accounted for at the end.

use super::{
    pass::{Sums, MOST_WORDS, WORD},
    polynomial::{reduce_crc, times_x, BARRETT, WEIGHTS},
};
use core::mem::offset_of;

/// The bytes per turn of the loop.
const STEP: usize = 128;

/// One matrix per word. The masked last step reads on past them.
type Matrices = [u64; MOST_WORDS + STEP / WORD];

#[repr(C, align(64))]
struct Tables {
    low: Matrices,
    high: Matrices,
    /// The shuffles that take the low and the high sums to their places in the polynomial.
    places: [[i8; 16]; 2],
}

/// The matrices that give bits `first_bit` to `first_bit + 7` of a byte times each weight.
#[allow(
    clippy::arithmetic_side_effects,
    clippy::indexing_slicing,
    reason = "it runs at compile time"
)]
const fn matrices(first_bit: usize) -> Matrices {
    let mut matrices = [0; MOST_WORDS + STEP / WORD];
    let mut cell = 0;
    while cell < MOST_WORDS * 64 {
        let (word, input, output) = (cell / 64, cell / 8 % 8, cell % 8);
        let product = times_x(WEIGHTS[word], input as u32) as u64;
        matrices[word] |= ((product >> (first_bit + output)) & 1) << (8 * (7 - output) + input);
        cell += 1;
    }
    matrices
}

static TABLES: Tables = Tables {
    low: matrices(0),
    high: matrices(8),
    places: [
        [-1, -1, -1, -1, -1, -1, 7, 6, 5, 4, 3, 2, 1, 0, -1, -1],
        [-1, -1, -1, -1, -1, -1, -1, 15, 14, 13, 12, 11, 10, 9, 8, -1],
    ],
};

/// Assembly that adds `zmm4` and `zmm5` to the sums.
macro_rules! absorb {
    () => {
        ".if {crc}
         vgf2p8affineqb zmm6, zmm4, [r8 + rcx], 0
         vgf2p8affineqb zmm7, zmm5, [r8 + rcx + 64], 0
         vpternlogq zmm0, zmm6, zmm7, 0x96
         vgf2p8affineqb zmm6, zmm4, [r8 + rcx + {high}], 0
         vgf2p8affineqb zmm7, zmm5, [r8 + rcx + {high} + 64], 0
         vpternlogq zmm1, zmm6, zmm7, 0x96
         .endif
         .if {ip}
         vpaddd zmm6, zmm4, zmm5
         vpaddd zmm2, zmm2, zmm6
         vpsrld zmm4, zmm4, 16
         vpsrld zmm5, zmm5, 16
         vpaddd zmm4, zmm4, zmm5
         vpaddd zmm3, zmm3, zmm4
         .endif"
    };
}

/// # Safety
///
/// As for [`Unit::pass`](super::Unit::pass), with a unit for this path.
#[inline(always)]
pub(super) unsafe fn copy<const CRC: bool, const IP: bool>(
    dst: *mut u8,
    src: *const u8,
    len: usize,
    seed: u16,
) -> Sums {
    let (body, tail) = (len & !(STEP - 1), len % STEP);
    let tables = (&raw const TABLES).wrapping_byte_add(MOST_WORDS * WORD);
    let (crc, words): (u64, u32);
    // SAFETY: By the safety requirements. `rcx` runs from `-body` to zero, and indexes both buffers
    // and the matrices from where the tail starts. Masks keep the tail within the buffers.
    unsafe {
        vector_asm!(
            ".if {crc}",
            "vmovd xmm0, eax",
            "vgf2p8affineqb xmm1, xmm0, [r8 + rcx + {high}], 0",
            "vgf2p8affineqb xmm0, xmm0, [r8 + rcx], 0",
            ".endif",
            ".if {ip}",
            "vpxor xmm2, xmm2, xmm2",
            "vpxor xmm3, xmm3, xmm3",
            ".endif",
            "test rcx, rcx",
            "jz 3f",

            "2:",
            "vmovdqu64 zmm4, [rsi + rcx]",
            "vmovdqu64 zmm5, [rsi + rcx + 64]",
            "vmovdqu64 [rdi + rcx], zmm4",
            "vmovdqu64 [rdi + rcx + 64], zmm5",
            absorb!(),
            "add rcx, {step}",
            "jnz 2b",
            "test edx, edx",
            "jz 4f",

            "3:",
            "mov eax, -1",
            "bzhi eax, eax, edx",
            "kmovw k1, eax",
            "kshiftrw k2, k1, 8",
            "vmovdqu64 zmm4 {{k1}}{{z}}, [rsi]",
            "vmovdqu64 zmm5 {{k2}}{{z}}, [rsi + 64]",
            "vmovdqu64 [rdi] {{k1}}, zmm4",
            "vmovdqu64 [rdi + 64] {{k2}}, zmm5",
            absorb!(),

            "4:",
            ".if {crc}",
            "vpunpcklqdq zmm4, zmm0, zmm1",
            "vpunpckhqdq zmm0, zmm0, zmm1",
            "vpxorq zmm0, zmm0, zmm4",
            "vextracti64x4 ymm1, zmm0, 1",
            "vpxor ymm0, ymm0, ymm1",
            "vextracti128 xmm1, ymm0, 1",
            "vpxor xmm0, xmm0, xmm1",
            "vpshufb xmm1, xmm0, [rip + {tables} + {places}]",
            "vpshufb xmm0, xmm0, [rip + {tables} + {places} + 16]",
            "vpxor xmm0, xmm0, xmm1",
            reduce_crc!(),
            ".endif",
            ".if {ip}",
            "vpaddd zmm2, zmm2, zmm3",
            "vpslld zmm3, zmm3, 16",
            "vpsubd zmm2, zmm2, zmm3",
            "vextracti64x4 ymm3, zmm2, 1",
            "vpaddd ymm2, ymm2, ymm3",
            add_lanes!(),
            ".endif",
            "vzeroupper",
            crc = const CRC as u8,
            ip = const IP as u8,
            step = const STEP,
            high = const offset_of!(Tables, high),
            places = const offset_of!(Tables, places),
            tables = sym TABLES,
            barrett = sym BARRETT,
            in("rdi") dst.wrapping_add(body),
            in("rsi") src.wrapping_add(body),
            in("r8") tables.wrapping_byte_sub(tail),
            inout("rcx") body.wrapping_neg() => _,
            inout("rax") u64::from(seed.swap_bytes()) => crc,
            inout("edx") (tail / WORD) as u32 => words,
        );
    }
    Sums { crc, words }
}

#[cfg(test)]
mod tests;
