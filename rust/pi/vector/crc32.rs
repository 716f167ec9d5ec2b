// SPDX-License-Identifier: GPL-2.0

//! Ethernet's CRC-32, alone or in a copy, by one carry-less multiplication per word.
//!
//! It is reflected: the lowest bit of a register is its highest power of x. So the product of two
//! registers comes out multiplied by x, and each constant is one power less than it stands for.
//! Sixteen bytes are *folded* onto later ones by multiplying them with x to the bits in between.

use super::{span::Span, Unit};

const BLOCK: usize = 16;
/// As long as a CRC, which is added to the first bytes.
const WORD: usize = 4;
/// Four blocks are folded side by side, which hides the multiplier's latency.
const STRIDE: usize = 4 * BLOCK;

#[repr(C, align(16))]
struct Constants {
    by_stride: [u64; 2],
    by_block: [u64; 2],
    /// A CRC is the remainder of its bytes times x^32.
    by_32: [u64; 2],
    /// x^64 modulo P, and nothing.
    halve: [u64; 2],
    /// For Barrett's reduction: x^64 / P, and P, whose product is shifted back instead.
    barrett: [u64; 2],
    /// From byte `n` on, the shuffle that moves the first `n` bytes of a block to its end.
    to_end: [[u8; BLOCK]; 2],
}

#[allow(clippy::arithmetic_side_effects, reason = "it runs at compile time")]
static CONSTANTS: Constants = {
    const P: u64 = 0x1_04c1_1db7;

    /// Returns the low bits of x^power / P, and the remainder.
    const fn divide(power: usize) -> (u64, u64) {
        let (mut quotient, mut remainder, mut done) = (0u64, 1u64, 0);
        while done < power {
            remainder <<= 1;
            quotient = (quotient << 1) | (remainder >> 32);
            remainder ^= P * (remainder >> 32);
            done += 1;
        }
        (quotient.reverse_bits(), remainder.reverse_bits())
    }

    const fn fold_by(bits: usize) -> [u64; 2] {
        [divide(bits + 63).1, divide(bits - 1).1]
    }

    Constants {
        by_stride: fold_by(8 * STRIDE),
        by_block: fold_by(8 * BLOCK),
        by_32: fold_by(32),
        halve: [divide(63).1, 0],
        barrett: [divide(63).0, P.reverse_bits()],
        to_end: [
            [0x80; BLOCK],
            [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
        ],
    }
};

impl Unit<'_> {
    /// Continues a CRC over `head` and then `body`. It does nothing unless `head` is at least four
    /// words of 4 bytes, and `body` is whole blocks of 16.
    ///
    /// Like the kernel's `crc32_le`, it inverts nothing before or after.
    #[inline(always)]
    pub fn crc32(self, crc: u32, head: &[u8], body: &[u8]) -> Option<u32> {
        is_summable(head, body.len(), BLOCK).then(|| {
            // SAFETY: There is a unit, and the lengths have been checked. Nothing is written.
            unsafe {
                x86::sum::<false>(
                    head,
                    body.as_ptr().cast_mut(),
                    body.as_ptr(),
                    body.len(),
                    crc,
                )
            }
        })
    }

    /// The same, with `dst` as the body once it is filled from the start of `src`. That must be
    /// long enough, and the length a multiple of 64.
    #[inline(always)]
    pub fn copy_crc32(self, crc: u32, head: &[u8], dst: &mut [u8], src: &Span<'_>) -> Option<u32> {
        let len = dst.len();
        (is_summable(head, len, STRIDE) && len > 0 && len <= src.len).then(|| {
            // SAFETY: There is a unit, and the lengths have been checked. The span has as much, and
            // `dst` is exclusively borrowed.
            unsafe { x86::sum::<true>(head, dst.as_mut_ptr(), src.start, len, crc) }
        })
    }
}

#[inline(always)]
fn is_summable(head: &[u8], body_len: usize, unit: usize) -> bool {
    head.len() >= BLOCK && head.len() % WORD == 0 && body_len & unit.wrapping_sub(1) == 0
}

#[cfg(not(target_arch = "x86_64"))]
mod x86 {
    /// # Safety
    ///
    /// There must be a unit, which no other CPU has.
    pub(super) unsafe fn sum<const COPY: bool>(
        _: &[u8],
        _: *mut u8,
        _: *const u8,
        _: usize,
        _: u32,
    ) -> u32 {
        // SAFETY: By the safety requirements.
        unsafe { core::hint::unreachable_unchecked() }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Constants, BLOCK, CONSTANTS};
    use core::{arch::asm, mem::offset_of};

    /// Assembly that folds register `$sum` by `$by`, and adds `$onto` if there is that.
    macro_rules! fold {
        ($sum:literal, $by:literal $(, $onto:expr)?) => {
            concat!(
                "vpclmulqdq xmm4, ", $sum, ", ", $by, ", 0x00\n",
                "vpclmulqdq ", $sum, ", ", $sum, ", ", $by, ", 0x11\n",
                $("vpxor xmm4, xmm4, ", $onto, "\n",)?
                "vpxor ", $sum, ", ", $sum, ", xmm4",
            )
        };
    }

    /// Assembly that copies the stride at `rcx` plus `$at`. The sums then read the copy, which
    /// cannot change.
    macro_rules! copy_stride {
        ($at:literal) => {
            concat!(
                ".if {copy}\n",
                concat!("vmovdqu ymm5, [rsi + rcx + ", $at, "]\n"),
                concat!("vmovdqu ymm6, [rsi + rcx + ", $at, " + 32]\n"),
                concat!("vmovdqu [rdi + rcx + ", $at, "], ymm5\n"),
                concat!("vmovdqu [rdi + rcx + ", $at, " + 32], ymm6\n"),
                ".endif",
            )
        };
    }

    /// Assembly that copies the stride at `rcx` plus `$at`, and folds the four sums onto it.
    macro_rules! stride {
        ($at:literal) => {
            concat!(
                copy_stride!($at),
                "\n",
                fold!("xmm0", "xmm7", concat!("[rdi + rcx + ", $at, "]")),
                "\n",
                fold!("xmm1", "xmm7", concat!("[rdi + rcx + ", $at, " + 16]")),
                "\n",
                fold!("xmm2", "xmm7", concat!("[rdi + rcx + ", $at, " + 32]")),
                "\n",
                fold!("xmm3", "xmm7", concat!("[rdi + rcx + ", $at, " + 48]")),
            )
        };
    }

    /// # Safety
    ///
    /// There must be a unit. `head` must be whole words, and at least a block. `dst` must be valid
    /// to read for `len` bytes, which are whole blocks. To `COPY`, it must be valid to write and
    /// `src` to read, for one or more whole strides.
    #[inline(never)]
    pub(super) unsafe fn sum<const COPY: bool>(
        head: &[u8],
        dst: *mut u8,
        src: *const u8,
        len: usize,
        mut crc: u32,
    ) -> u32 {
        // The first block is short, and gets zeros before it. They leave the CRC alone.
        let first = (head.len().wrapping_sub(1) % BLOCK).wrapping_add(1);
        // SAFETY: By the safety requirements. `r10` indexes the head from its end, and `rcx` both
        // buffers from theirs. Each runs from minus the length up to zero, and `rcx` four strides
        // ahead in the main loop.
        unsafe {
            asm!(
                "vmovd xmm0, eax",
                "vpxor xmm0, xmm0, [r9 + r10]",
                "vpshufb xmm0, xmm0, [r8 + rdx]",
                "add r10, rdx",
                "jz 8f",
                "7:",
                fold!("xmm0", "[rip + {constants} + {by_block}]", "[r9 + r10]"),
                "add r10, 16",
                "jnz 7b",
                "8:",
                ".if {copy} == 0",
                "test rcx, rcx",
                "jz 6f",
                "cmp rcx, -128",
                "jg 5f",
                ".endif",

                copy_stride!(0),
                fold!("xmm0", "[rip + {constants} + {by_block}]", "[rdi + rcx]"),
                "vmovdqu xmm1, [rdi + rcx + 16]",
                "vmovdqu xmm2, [rdi + rcx + 32]",
                "vmovdqu xmm3, [rdi + rcx + 48]",
                "vmovdqa xmm7, [rip + {constants} + {by_stride}]",
                "add rcx, 64 + 256",
                "jg 3f",
                "2:",
                stride!(-256),
                stride!(-192),
                stride!(-128),
                stride!(-64),
                "add rcx, 256",
                "jle 2b",
                "3:",
                "sub rcx, 256 - 64",
                "jg 4f",
                "22:",
                stride!(-64),
                "add rcx, 64",
                "jle 22b",
                "4:",
                fold!("xmm0", "[rip + {constants} + {by_block}]", "xmm1"),
                fold!("xmm0", "[rip + {constants} + {by_block}]", "xmm2"),
                fold!("xmm0", "[rip + {constants} + {by_block}]", "xmm3"),
                "sub rcx, 64",
                "jz 6f",

                "5:",
                fold!("xmm0", "[rip + {constants} + {by_block}]", "[rdi + rcx]"),
                "add rcx, 16",
                "jnz 5b",

                "6:",
                // From 128 bits to 96, to 64, and to the remainder.
                fold!("xmm0", "[rip + {constants} + {by_32}]"),
                "vpclmulqdq xmm4, xmm0, [rip + {constants} + {halve}], 0x00",
                "vpxor xmm0, xmm0, xmm4",
                "vpclmulqdq xmm4, xmm0, [rip + {constants} + {barrett}], 0x01",
                "vpclmulqdq xmm4, xmm4, [rip + {constants} + {barrett}], 0x10",
                "vpsllq xmm4, xmm4, 1",
                "vpxor xmm0, xmm0, xmm4",
                "vpextrd eax, xmm0, 3",
                ".if {copy}",
                "vzeroupper",
                ".endif",
                copy = const COPY as u8,
                constants = sym CONSTANTS,
                by_stride = const offset_of!(Constants, by_stride),
                by_block = const offset_of!(Constants, by_block),
                by_32 = const offset_of!(Constants, by_32),
                halve = const offset_of!(Constants, halve),
                barrett = const offset_of!(Constants, barrett),
                in("rdi") dst.wrapping_add(len),
                in("rsi") src.wrapping_add(len),
                in("rcx") len.wrapping_neg(),
                in("r9") head.as_ptr_range().end,
                in("r10") head.len().wrapping_neg(),
                in("rdx") first,
                in("r8") &CONSTANTS.to_end,
                inout("eax") crc,
                clobber_abi("C"),
                options(nostack),
            );
        }
        crc
    }
}
