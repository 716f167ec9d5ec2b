// SPDX-License-Identifier: GPL-2.0

//! Copies data and computes its guards in one pass through the CPU's vector registers.
//!
//! Each byte is loaded once, so a guard covers exactly what was stored, even if the source changes.
//! To use this, hand a [`Transform`](crate::Transform) its data list wrapped in [`Vectored`].

#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

/// Assembly that adds up the 32-bit lanes of `ymm2` in `edx`.
///
/// For the IP checksum a path sums pairs of 16-bit words, letting them wrap, and sums the upper
/// words apart. Adding the second sum less 65536 times itself to the first leaves the true sum.
macro_rules! add_lanes {
    () => {
        "vextracti128 xmm3, ymm2, 1
         vpaddd xmm2, xmm2, xmm3
         vpshufd xmm3, xmm2, 0x0e
         vpaddd xmm2, xmm2, xmm3
         vpshufd xmm3, xmm2, 0x01
         vpaddd xmm2, xmm2, xmm3
         vmovd edx, xmm2"
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod crc32;
mod pass;
mod polynomial;
#[cfg(target_arch = "x86_64")]
mod reflected;
mod span;
#[cfg(target_arch = "x86_64")]
mod xor;

pub use span::{Span, Spans};

use crate::{
    guard::{Algorithm, Guards, RunningGuard},
    memory::{Fault, Memory},
};
use core::marker::PhantomData;
use pass::{Sums, MOST_WORDS, WORD};

/// A hand-written routine for one family of x86-64 CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Needs AVX2 and PCLMULQDQ.
    Avx2,
    /// The same with multiplications of twice the width, which need VPCLMULQDQ.
    WideAvx2,
    /// Needs all that too, and AVX-512 F and BW, GFNI and BMI2. They serve the CRC16 and the IP
    /// checksum; the other guards are computed as by [`Path::WideAvx2`].
    Avx512,
}

/// The permission to run a [`Path`] here and now.
///
/// # Invariants
///
/// The CPU has what `path` needs, and this thread may use the vector registers during `'a`.
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a> {
    path: Path,
    _section: PhantomData<(&'a (), *const ())>,
}

/// What one pass copies.
#[derive(Clone, Copy)]
struct Words {
    dst: *mut u8,
    src: *const u8,
    len: usize,
}

impl Unit<'_> {
    /// Claims the vector registers.
    ///
    /// # Safety
    ///
    /// The CPU must have what `path` needs, and this thread be free to use the vector registers
    /// for the lifetime of the result.
    pub unsafe fn new(path: Path) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            path,
            _section: PhantomData,
        }
    }

    /// Claims the vector registers in user space, if the CPU has what `path` needs.
    #[cfg(all(target_os = "linux", target_arch = "x86_64", not(freestanding)))]
    pub fn detect(path: Path) -> Option<Self> {
        use std::is_x86_feature_detected as has;

        let usable = match path {
            Path::Avx2 => true,
            Path::WideAvx2 => has!("vpclmulqdq"),
            Path::Avx512 => has!("vpclmulqdq") && has!("avx512bw") && has!("gfni") && has!("bmi2"),
        };
        // SAFETY: The features were just detected, and a process owns its registers.
        (usable && has!("avx2") && has!("pclmulqdq")).then(|| unsafe { Self::new(path) })
    }

    /// # Safety
    ///
    /// `src` must be valid to read and `dst` to write for `len` bytes, which is from 1 to
    /// [`MOST_WORDS`] whole words.
    #[inline(always)]
    unsafe fn pass<const CRC: bool, const IP: bool>(
        self,
        Words { dst, src, len }: Words,
        seed: u16,
    ) -> Sums {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: By the safety requirements and the type invariant.
        unsafe {
            match self.path {
                Path::Avx2 => avx2::copy::<CRC, IP, false>(dst, src, len, seed),
                Path::WideAvx2 => avx2::copy::<CRC, IP, true>(dst, src, len, seed),
                Path::Avx512 => avx512::copy::<CRC, IP>(dst, src, len, seed),
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: By the type invariant, no other CPU has a unit.
        unsafe {
            core::hint::unreachable_unchecked()
        }
    }

    /// Copies the words, and adds them to the guards.
    ///
    /// # Safety
    ///
    /// As for [`Unit::pass`]. `private` must be whichever of the two pointers nobody else writes.
    #[inline(always)]
    unsafe fn copy(self, words: Words, private: *const u8, Guards { mem, wire, .. }: Guards<'_>) {
        use Algorithm::{Crc16 as Crc, IpChecksum, None};

        let with_crc = |words, guard: &mut RunningGuard| {
            // SAFETY: By the safety requirements.
            guard.value = unsafe { self.pass::<true, false>(words, guard.value as u16) }
                .crc
                .into();
        };
        let with_both = |crc: &mut RunningGuard, ip: &mut RunningGuard| {
            // SAFETY: By the safety requirements.
            let sums = unsafe { self.pass::<true, true>(words, crc.value as u16) };
            crc.value = sums.crc.into();
            ip.add_words(sums.words);
        };
        match (mem.algorithm, wire.algorithm) {
            (None, Crc) => with_crc(words, wire),
            (Crc, None) => with_crc(words, mem),
            (IpChecksum, Crc) => with_both(wire, mem),
            (Crc, IpChecksum) => with_both(mem, wire),
            (None | IpChecksum, None | IpChecksum) => {
                // SAFETY: By the safety requirements.
                let sums = unsafe { self.pass::<false, true>(words, 0) };
                mem.add_words(sums.words);
                wire.add_words(sums.words);
            }
            // SAFETY: By the safety requirements.
            (None, _) => unsafe { self.copy_one(words, wire) },
            // SAFETY: By the safety requirements.
            (_, None) => unsafe { self.copy_one(words, mem) },
            // SAFETY: By the safety requirements. The second pass stores the same bytes again.
            _ => unsafe {
                self.copy_one(words, mem);
                self.copy_one(
                    Words {
                        src: private,
                        ..words
                    },
                    wire,
                );
            },
        }
    }

    /// Copies the words, and adds them to one guard.
    ///
    /// # Safety
    ///
    /// As for [`Unit::pass`].
    #[inline(always)]
    unsafe fn copy_one(self, Words { dst, src, len }: Words, guard: &mut RunningGuard) {
        // SAFETY: By the safety requirements.
        unsafe { self.copy_any(dst, src, len, guard) }
    }

    /// [`Unit::copy_one`], with its arguments in registers.
    ///
    /// # Safety
    ///
    /// As for [`Unit::pass`].
    #[inline(never)]
    unsafe fn copy_any(self, dst: *mut u8, src: *const u8, len: usize, guard: &mut RunningGuard) {
        let (words, value) = (Words { dst, src, len }, guard.value);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: By the safety requirements and the type invariant.
        unsafe {
            let reflected = |table| match self.path {
                Path::Avx2 => reflected::copy::<false>(dst, src, len, value, table),
                Path::WideAvx2 | Path::Avx512 => {
                    reflected::copy::<true>(dst, src, len, value, table)
                }
            };
            match guard.algorithm {
                Algorithm::Crc16 => {
                    guard.value = self.pass::<true, false>(words, value as u16).crc.into();
                }
                Algorithm::None | Algorithm::IpChecksum => {
                    guard.add_words(self.pass::<false, true>(words, 0).words);
                }
                Algorithm::Xor => guard.xor_words(xor::copy(dst, src, len)),
                Algorithm::Crc32 => guard.value = reflected(&reflected::CRC32),
                Algorithm::Crc32c => guard.value = reflected(&reflected::CRC32C),
                Algorithm::Crc64 => guard.value = reflected(&reflected::CRC64),
            }
        }
    }
}

/// A data list whose guards are computed by a vector [`Unit`].
pub struct Vectored<'a, M: ?Sized> {
    unit: Unit<'a>,
    list: &'a mut M,
}

impl<'a, M: Spans + ?Sized> Vectored<'a, M> {
    /// Wraps `list`.
    pub fn new(unit: Unit<'a>, list: &'a mut M) -> Self {
        Self { unit, list }
    }

    /// Where the `len` bytes at `offset` are, if one pass can take them.
    #[inline(always)]
    fn words(&mut self, offset: usize, len: usize) -> Option<Span<'_>> {
        let span = self.list.span(offset).ok()?;
        let fits = (1..=MOST_WORDS * WORD).contains(&len) && len % WORD == 0 && len <= span.len;
        fits.then_some(span)
    }

    /// Reads in one pass, or not at all.
    #[inline(always)]
    fn read_words(&mut self, offset: usize, dst: &mut [u8], guards: Guards<'_>) -> Option<()> {
        let (dst, len) = (dst.as_mut_ptr(), dst.len());
        let src = self.words(offset, len)?.start;
        // SAFETY: `words` has checked the span and the length, and `dst` is exclusively borrowed.
        unsafe { self.unit.copy(Words { dst, src, len }, dst, guards) };
        Some(())
    }

    /// Writes in one pass, or not at all.
    #[inline(always)]
    fn write_words(&mut self, offset: usize, src: &[u8], guards: Guards<'_>) -> Option<()> {
        let (src, len) = (src.as_ptr(), src.len());
        let dst = self.words(offset, len).filter(|span| span.writable)?.start;
        // SAFETY: The span is writable, `words` has checked its length, and `src` is borrowed.
        unsafe { self.unit.copy(Words { dst, src, len }, src, guards) };
        Some(())
    }

    /// How many of the `len` bytes at `offset` to take next: one pass, or else at most one word.
    fn piece(&mut self, offset: usize, len: usize) -> Result<usize, Fault> {
        let words = (self.list.span(offset)?.len.min(len) / WORD).clamp(1, MOST_WORDS);
        Ok(len.min(words.saturating_mul(WORD)))
    }

    #[cold]
    #[inline(never)]
    fn read_in_pieces(
        &mut self,
        mut offset: usize,
        mut dst: &mut [u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        while !dst.is_empty() {
            let len = self.piece(offset, dst.len())?;
            let piece;
            (piece, dst) = dst.split_at_mut_checked(len).ok_or(Fault)?;
            if self.read_words(offset, piece, guards.reborrow()).is_none() {
                self.list.read_guarded(offset, piece, guards.reborrow())?;
            }
            offset = offset.saturating_add(len);
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn write_in_pieces(
        &mut self,
        mut offset: usize,
        mut src: &[u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        while !src.is_empty() {
            let len = self.piece(offset, src.len())?;
            let piece;
            (piece, src) = src.split_at_checked(len).ok_or(Fault)?;
            if self.write_words(offset, piece, guards.reborrow()).is_none() {
                self.list.write_guarded(offset, piece, guards.reborrow())?;
            }
            offset = offset.saturating_add(len);
        }
        Ok(())
    }
}

impl<M: Spans + ?Sized> Memory for Vectored<'_, M> {
    #[inline]
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.list.read(offset, dst)
    }

    #[inline]
    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        self.list.write(offset, src)
    }

    #[inline(always)]
    fn read_guarded(
        &mut self,
        offset: usize,
        dst: &mut [u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        match self.read_words(offset, dst, guards.reborrow()) {
            Some(()) => Ok(()),
            None => self.read_in_pieces(offset, dst, guards.reborrow()),
        }
    }

    #[inline(always)]
    fn write_guarded(
        &mut self,
        offset: usize,
        src: &[u8],
        mut guards: Guards<'_>,
    ) -> Result<(), Fault> {
        match self.write_words(offset, src, guards.reborrow()) {
            Some(()) => Ok(()),
            None => self.write_in_pieces(offset, src, guards.reborrow()),
        }
    }
}
