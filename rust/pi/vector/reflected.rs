// SPDX-License-Identifier: GPL-2.0

//! The reflected CRCs in a copy: one carry-less multiplication per word, or per two if wide.
//!
//! As for [T10's](super::polynomial), each word is multiplied by a weight that depends on its
//! distance from the end, and the sum is reduced once. Here the lowest bit of a register is its
//! highest power of x, so a product comes out multiplied by x, and each constant is one power less
//! than it stands for. A 32-bit CRC is the 64-bit one whose polynomial is its own times x^32, so
//! one routine serves all three.
//!
//! CRC32C also has an instruction, which beats narrow multiplications but not wide ones. Beside
//! narrow ones it takes the first six words of eight, and its result is added to the next, as a
//! seed would be. Beside wide ones, in a routine of its own, it takes one word of five.

use super::pass::{MOST_WORDS, WORD};
use core::{arch::asm, mem::offset_of};

/// What the routine needs of one polynomial G, of degree 64.
#[repr(C, align(64))]
pub(super) struct Table {
    /// x^(64 d + 63) modulo G for each distance d, the longest first.
    weights: [u64; MOST_WORDS],
    /// For Barrett's reduction: x^127 / G, and G / x without its leading term.
    barrett: [u64; 2],
    /// All ones if G has the term 1, which that division has dropped.
    odd: u64,
    /// The bits of the CRC, which are inverted in a guard.
    bits: u64,
}

pub(super) static CRC32: Table = Table::new(0x04c1_1db7, 32);
pub(super) static CRC32C: Table = Table::new(0x1edc_6f41, 32);
pub(super) static CRC64: Table = Table::new(0xad93_d235_94c9_3659, 64);

#[allow(
    clippy::arithmetic_side_effects,
    clippy::indexing_slicing,
    reason = "it runs at compile time"
)]
impl Table {
    /// `polynomial` lacks its leading term, which is x^`degree`.
    const fn new(polynomial: u64, degree: u32) -> Self {
        let reflected = polynomial.reverse_bits() >> (64 - degree);
        let mut weights = [0; MOST_WORDS];
        // That is x^63. Each step multiplies it by x, and yields the next bit of the quotient.
        let (mut power, mut quotient, mut step) = (1, 0, 0);
        while step < 64 * MOST_WORDS {
            if step % 64 == 0 {
                weights[MOST_WORDS - 1 - step / 64] = power;
            }
            if step < 64 {
                quotient |= (power & 1) << step;
            }
            power = (power >> 1) ^ ((power & 1) * reflected);
            step += 1;
        }
        Self {
            weights,
            barrett: [quotient, reflected << 1],
            odd: (reflected >> 63) * u64::MAX,
            bits: u64::MAX >> (64 - degree),
        }
    }
}

/// Assembly that copies the words at two offsets, and adds them to the CRC32C in `rax`.
macro_rules! by_instruction {
    ($first:literal, $second:literal) => {
        concat!(
            "mov rdx, [rsi + rcx + ",
            $first,
            "]\n",
            "mov r9, [rsi + rcx + ",
            $second,
            "]\n",
            "mov [rdi + rcx + ",
            $first,
            "], rdx\n",
            "mov [rdi + rcx + ",
            $second,
            "], r9\n",
            "crc32 rax, rdx\n",
            "crc32 rax, r9",
        )
    };
}

/// Copies, and returns what `guard` becomes. `CASTAGNOLI` is for [`CRC32C`], unless `WIDE`.
///
/// # Safety
///
/// As for [`Unit::pass`](super::Unit::pass), with a unit that has VPCLMULQDQ if `WIDE`.
#[inline(never)]
pub(super) unsafe fn copy<const WIDE: bool, const CASTAGNOLI: bool>(
    dst: *mut u8,
    src: *const u8,
    len: usize,
    mut guard: u64,
    table: &Table,
) -> u64 {
    const WEIGHTS_END: usize = offset_of!(Table, barrett);

    // SAFETY: By the safety requirements. `rcx` runs from `-len` to zero, and indexes both buffers
    // and the weights from their ends. A load of two weights may reach into `barrett`.
    unsafe {
        asm!(
            "xor rax, [r8 + {bits}]",
            "vmovq xmm0, rax",
            "vpclmulqdq xmm0, xmm0, [r8 + rcx], 0x00",
            "test cl, {step} - 1",
            "jz 4f",

            // Single words, until the rest is whole steps.
            "2:",
            "vmovq xmm4, qword ptr [rsi + rcx]",
            "vmovq qword ptr [rdi + rcx], xmm4",
            "vpclmulqdq xmm4, xmm4, [r8 + rcx], 0x00",
            "vpxor xmm0, xmm0, xmm4",
            "add rcx, 8",
            "jz 5f",
            "test cl, {step} - 1",
            "jnz 2b",

            "4:",
            ".if {wide}",
            "vmovdqu ymm4, [rsi + rcx]",
            "vmovdqu [rdi + rcx], ymm4",
            "vmovdqa ymm5, [r8 + rcx]",
            "vpclmulqdq ymm1, ymm4, ymm5, 0x00",
            "vpclmulqdq ymm4, ymm4, ymm5, 0x11",
            "vpxor ymm4, ymm4, ymm1",
            "vpxor ymm0, ymm0, ymm4",
            ".elseif {castagnoli}",
            "xor eax, eax",
            by_instruction!(0, 8),
            by_instruction!(16, 24),
            by_instruction!(32, 40),
            "vmovdqu xmm4, [rsi + rcx + 48]",
            "vmovdqu [rdi + rcx + 48], xmm4",
            "vmovd xmm1, eax",
            "vpxor xmm4, xmm4, xmm1",
            "vpclmulqdq xmm1, xmm4, [r8 + rcx + 48], 0x00",
            "vpclmulqdq xmm4, xmm4, [r8 + rcx + 48], 0x11",
            "vpxor xmm4, xmm4, xmm1",
            "vpxor xmm0, xmm0, xmm4",
            ".else",
            "vmovdqu ymm4, [rsi + rcx]",
            "vmovdqu [rdi + rcx], ymm4",
            "vextracti128 xmm5, ymm4, 1",
            "vpclmulqdq xmm1, xmm4, [r8 + rcx], 0x00",
            "vpclmulqdq xmm4, xmm4, [r8 + rcx], 0x11",
            "vpclmulqdq xmm6, xmm5, [r8 + rcx + 16], 0x00",
            "vpclmulqdq xmm5, xmm5, [r8 + rcx + 16], 0x11",
            "vpxor xmm4, xmm4, xmm1",
            "vpxor xmm5, xmm5, xmm6",
            "vpxor xmm4, xmm4, xmm5",
            "vpxor xmm0, xmm0, xmm4",
            ".endif",
            "add rcx, {step}",
            "jnz 4b",
            ".if {wide}",
            "vextracti128 xmm1, ymm0, 1",
            "vpxor xmm0, xmm0, xmm1",
            ".endif",

            // The quotient of the sum by G, and then the remainder.
            "5:",
            "vpclmulqdq xmm1, xmm0, [r8], 0x00",
            "vmovq rcx, xmm1",
            "vpclmulqdq xmm1, xmm1, [r8], 0x10",
            "vpxor xmm0, xmm0, xmm1",
            "vpextrq rax, xmm0, 1",
            "and rcx, [r8 + {odd}]",
            "xor rcx, [r8 + {bits}]",
            "xor rax, rcx",
            "vzeroupper",
            wide = const WIDE as u8,
            castagnoli = const CASTAGNOLI as u8,
            step = const if CASTAGNOLI { 64 } else { 32 },
            odd = const offset_of!(Table, odd) - WEIGHTS_END,
            bits = const offset_of!(Table, bits) - WEIGHTS_END,
            in("rdi") dst.wrapping_add(len),
            in("rsi") src.wrapping_add(len),
            out("rdx") _,
            out("r9") _,
            in("r8") core::ptr::from_ref(table).wrapping_byte_add(WEIGHTS_END),
            inout("rcx") len.wrapping_neg() => _,
            inout("rax") guard,
            clobber_abi("C"),
            options(nostack),
        );
    }
    guard
}

/// [`copy`] for CRC32C with wide multiplications. Those limit its speed, so meanwhile the
/// instruction takes the last fifth of the words. It also takes the odd ones at the start, and the
/// reduction.
///
/// # Safety
///
/// As for [`copy`], but `len` may have half a word more.
#[inline(always)]
pub(super) unsafe fn copy_castagnoli(dst: *mut u8, src: *const u8, len: usize, guard: u64) -> u64 {
    let mut crc = u64::from(!(guard as u32));
    // Each step takes four words of the middle part, and one of the last.
    let last_len = (len / (5 * WORD)).wrapping_mul(WORD);
    let head_len = len % (5 * WORD);
    // SAFETY: By the safety requirements. The head has `head_len` bytes. `rcx` runs from
    // `-last_len` to zero, and indexes the last part from its end. Four times that indexes the
    // middle part and its weights from theirs.
    unsafe {
        asm!(
            "test r11b, 4",
            "jz 2f",
            "mov edx, [rsi]",
            "mov [rdi], edx",
            "crc32 eax, edx",
            "add rsi, 4",
            "add rdi, 4",
            "2:",
            "shr r11, 3",
            "jz 4f",
            ".irp word, 0, 1, 2, 3",
            "mov rdx, [rsi + 8 * \\word]",
            "mov [rdi + 8 * \\word], rdx",
            "crc32 rax, rdx",
            ".if \\word < 3",
            "cmp r11d, \\word + 1",
            "je 4f",
            ".endif",
            ".endr",

            // The head's CRC is the seed of the middle part.
            "4:",
            "test rcx, rcx",
            "jz 6f",
            "lea rsi, [r9 + rcx]",
            "lea rdi, [r10 + rcx]",
            "add r8, rcx",
            "vmovd xmm1, eax",
            "xor eax, eax",
            "vmovdqu ymm4, [rsi + 4 * rcx]",
            "vmovdqu [rdi + 4 * rcx], ymm4",
            "vpxor ymm4, ymm4, ymm1",
            "vpxor xmm0, xmm0, xmm0",
            "jmp 3f",
            // It is a tenth slower across two cache lines.
            ".p2align 6",
            "5:",
            "vmovdqu ymm4, [rsi + 4 * rcx]",
            "vmovdqu [rdi + 4 * rcx], ymm4",
            "3:",
            "vpclmulqdq ymm1, ymm4, [r8 + 4 * rcx], 0x00",
            "vpclmulqdq ymm4, ymm4, [r8 + 4 * rcx], 0x11",
            "vpxor ymm0, ymm0, ymm1",
            "vpxor ymm0, ymm0, ymm4",
            "mov rdx, [r9 + rcx]",
            "mov [r10 + rcx], rdx",
            "crc32 rax, rdx",
            "add rcx, 8",
            "jnz 5b",

            "vextracti128 xmm1, ymm0, 1",
            "vpxor xmm0, xmm0, xmm1",
            // The sum has 96 bits, of which the last 32 are reduced already.
            "vmovq rdx, xmm0",
            "vpextrd esi, xmm0, 2",
            "crc32 rcx, rdx",
            "xor eax, esi",
            "xor eax, ecx",
            "vzeroupper",
            "6:",
            inout("rdi") dst => _,
            inout("rsi") src => _,
            out("rdx") _,
            inout("r8") CRC32C.weights.as_ptr_range().end => _,
            in("r9") src.wrapping_add(len),
            in("r10") dst.wrapping_add(len),
            inout("r11") head_len => _,
            inout("rcx") last_len.wrapping_neg() => _,
            inout("rax") crc,
            clobber_abi("C"),
            options(nostack),
        );
    }
    (!(crc as u32)).into()
}

const _: () = assert!(offset_of!(Table, barrett) == size_of::<[u64; MOST_WORDS]>());
