// SPDX-License-Identifier: GPL-2.0

//! The arithmetic that the paths share.
//!
//! The CRC of words w(n-1) ... w(0) is the sum of w(d) * x^(64 d + 16), modulo the polynomial P.
//! A path looks up each word's *weight* by its distance d from the end, so no word waits for
//! another. The seed is added to the first two bytes. The sum is kept as a polynomial of 80 bits in
//! the top of `xmm0`, and reduced once.

#![allow(
    clippy::arithmetic_side_effects,
    clippy::indexing_slicing,
    reason = "these functions run at compile time"
)]

use super::pass::MOST_WORDS;

const P: u32 = 0x1_8bb7;

/// Moves a 16-bit value to the top of a 64-bit one.
pub(super) const TOP: u32 = 48;

/// `value * x^power` modulo P.
pub(super) const fn times_x(value: u16, mut power: u32) -> u16 {
    let mut value = value as u32;
    while power > 0 {
        value <<= 1;
        if value >> 16 != 0 {
            value ^= P;
        }
        power -= 1;
    }
    value as u16
}

/// The weights of the longest pass, first word first. A shorter pass starts further in.
pub(super) const WEIGHTS: [u16; MOST_WORDS] = {
    let mut weights = [0; MOST_WORDS];
    let mut weight = times_x(1, 16);
    let mut word = MOST_WORDS;
    while word > 0 {
        word -= 1;
        weights[word] = weight;
        weight = times_x(weight, 64);
    }
    weights
};

/// For Barrett's reduction: x^80 / P and P, each without its leading term.
pub(super) static BARRETT: [u64; 2] = {
    let mut quotient = 0;
    let mut power = 16;
    while power < 80 {
        quotient = (quotient << 1) | (times_x(1, power) >> 15) as u64;
        power += 1;
    }
    [quotient, (P as u64) << TOP]
};

/// Assembly that reduces the sum in `xmm0` to the CRC in `eax`.
macro_rules! reduce_crc {
    () => {
        "vpclmulqdq xmm1, xmm0, [rip + {barrett}], 0x01
         vpxor xmm1, xmm1, xmm0
         vpclmulqdq xmm1, xmm1, [rip + {barrett}], 0x11
         vpxor xmm1, xmm1, xmm0
         vpextrw eax, xmm1, 3"
    };
}
pub(super) use reduce_crc;
