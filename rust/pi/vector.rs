// SPDX-License-Identifier: GPL-2.0

//! Copies data and computes its guards in one pass through the CPU's vector registers.
//!
//! Each byte is loaded once, so a guard covers exactly what was stored, even if the source changes.
//! To use this, hand a [`Transform`](crate::Transform) its data list in a [`list::Vectored`].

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

/// An `asm!` that may change vector registers 0 to 15, `k1` and `k2`. Unlike a call, it leaves the
/// general registers alone.
#[cfg(target_arch = "x86_64")]
macro_rules! vector_asm {
    ($($arguments:tt)*) => {
        core::arch::asm!(
            $($arguments)*
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            out("k1") _, out("k2") _,
            options(nostack),
        )
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod crc32;
pub mod list;
mod pass;
mod plain;
mod polynomial;
#[cfg(target_arch = "x86_64")]
mod reflected;
mod span;
#[cfg(target_arch = "x86_64")]
mod xor;

pub use span::{Span, Spans};

use crate::guard::{Algorithm, Guards, RunningGuard, WholeBlocks};
use core::marker::PhantomData;
use pass::{Sums, WORD};

/// A hand-written routine for one family of x86-64 CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Needs AVX2, PCLMULQDQ and SSE4.2.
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
    /// As in [`Guards`].
    in_loop: bool,
}

impl Words {
    #[inline(always)]
    fn new(dst: *mut u8, src: *const u8, len: usize) -> Self {
        Self {
            dst,
            src,
            len,
            in_loop: false,
        }
    }

    /// A second pass, which stores the same bytes again. They cannot change at `private`.
    #[inline(always)]
    fn again(self, private: *const u8) -> Self {
        Self {
            src: private,
            ..self
        }
    }
}

const HALF_WORD: usize = WORD / 2;

/// `len` less the half word that [`Unit::copy_run`] can take apart.
#[inline(always)]
fn whole_words(len: usize, guards: &Guards<'_>) -> usize {
    if guards.are_narrow {
        len
    } else {
        len & !HALF_WORD
    }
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

    /// Returns the path that it runs.
    #[inline(always)]
    pub fn path(self) -> Path {
        self.path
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
        (usable && has!("avx2") && has!("pclmulqdq") && has!("sse4.2"))
            .then(|| unsafe { Self::new(path) })
    }

    /// # Safety
    ///
    /// `src` must be valid to read and `dst` to write for `len` bytes, which is from 1 to
    /// [`pass::MOST_WORDS`] whole words.
    #[inline(always)]
    unsafe fn pass<const CRC: bool, const IP: bool>(self, words: Words, seed: u16) -> Sums {
        // SAFETY: By the safety requirements.
        unsafe {
            match words.in_loop {
                true => self.pass_here::<CRC, IP>(words, seed),
                false => self.pass_apart::<CRC, IP>((words.dst, words.src), words.len, seed),
            }
        }
    }

    /// [`Unit::pass`] with no call, around which a loop would have to save its registers.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    unsafe fn pass_here<const CRC: bool, const IP: bool>(
        self,
        Words { dst, src, len, .. }: Words,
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

    /// [`Unit::pass`] as a call, for where it would be one of many.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(never)]
    unsafe fn pass_apart<const CRC: bool, const IP: bool>(
        self,
        (dst, src): (*mut u8, *const u8),
        len: usize,
        seed: u16,
    ) -> Sums {
        // SAFETY: By the safety requirements.
        unsafe { self.pass_here::<CRC, IP>(Words::new(dst, src, len), seed) }
    }

    /// As [`Unit::copy`], but unless the guards are narrow, `len` may have half a word more.
    /// Tuples of 4 bytes make packets end there.
    ///
    /// # Safety
    ///
    /// Otherwise as for that.
    #[inline(always)]
    unsafe fn copy_run(self, run: Words, private: *const u8, mut guards: Guards<'_>) {
        #[cfg(target_arch = "x86_64")]
        if let (Some(guard), true) = (guards.lone(Algorithm::Crc32c), self.path != Path::Avx2) {
            let Words { dst, src, len, .. } = run;
            // SAFETY: By the safety requirements and the type invariant.
            guard.value = unsafe { reflected::copy_castagnoli(dst, src, len, guard.value) };
            return;
        }
        let (len, in_loop) = (whole_words(run.len, &guards), guards.in_loop);
        // SAFETY: By the safety requirements.
        unsafe {
            self.copy(
                Words {
                    len,
                    in_loop,
                    ..run
                },
                private,
                guards.reborrow(),
            )
        };
        if len != run.len {
            // SAFETY: Both are valid for that half word. It may change, so it is read once.
            let half: [u8; HALF_WORD] = unsafe {
                let half = run.src.add(len).cast::<[u8; HALF_WORD]>().read_volatile();
                run.dst
                    .add(len)
                    .cast::<[u8; HALF_WORD]>()
                    .write_volatile(half);
                half
            };
            guards.update(&half);
        }
    }

    /// Copies the words, and adds them to the guards.
    ///
    /// # Safety
    ///
    /// As for [`Unit::pass`]. `private` must be whichever of the two pointers nobody else writes.
    #[inline(always)]
    unsafe fn copy(self, words: Words, private: *const u8, guards: Guards<'_>) {
        let Guards {
            mem,
            wire,
            are_narrow,
            ..
        } = guards;
        // SAFETY: By the safety requirements.
        unsafe {
            match (mem.algorithm, wire.algorithm) {
                _ if are_narrow => self.copy_narrow(words, private, mem, wire),
                (Algorithm::None, _) => self.copy_one(words, wire),
                (_, Algorithm::None) => self.copy_one(words, mem),
                _ => self.copy_two((words.dst, words.src), words.len, private, mem, wire),
            }
        }
    }

    /// Calls `f` with this unit, whose path is a constant there.
    #[inline(always)]
    fn with_known_path<T>(self, f: impl FnOnce(Self) -> T) -> T {
        // INVARIANT: It stays the same.
        let known = |path| Self { path, ..self };
        match self.path {
            Path::Avx2 => f(known(Path::Avx2)),
            Path::WideAvx2 => f(known(Path::WideAvx2)),
            Path::Avx512 => f(known(Path::Avx512)),
        }
    }

    /// Copies one of `blocks`, and returns its guards.
    ///
    /// # Safety
    ///
    /// As for [`Unit::copy`].
    #[inline(always)]
    unsafe fn copy_block(
        self,
        dst: *mut u8,
        src: *const u8,
        private: *const u8,
        blocks: WholeBlocks,
    ) -> [u64; 2] {
        let words = Words {
            in_loop: true,
            ..Words::new(dst, src, blocks.len)
        };
        let [mut mem, mut wire] = blocks.empty;
        // SAFETY: By the safety requirements.
        unsafe { self.copy_narrow(words, private, &mut mem, &mut wire) };
        [mem.value, wire.value]
    }

    /// [`Unit::copy`] for guards that are each unwanted or narrow.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(always)]
    unsafe fn copy_narrow(
        self,
        words: Words,
        private: *const u8,
        mem: &mut RunningGuard,
        wire: &mut RunningGuard,
    ) {
        // SAFETY: By the safety requirements.
        unsafe {
            match (mem.algorithm, wire.algorithm) {
                (Algorithm::None, Algorithm::Crc16) => self.with_crc(words, wire),
                (Algorithm::Crc16, Algorithm::None) => self.with_crc(words, mem),
                (Algorithm::Crc16, Algorithm::Crc16) => {
                    self.with_crc(words, mem);
                    self.with_crc(words.again(private), wire);
                }
                (_, Algorithm::Crc16) => self.with_both(words, wire, mem),
                (Algorithm::Crc16, _) => self.with_both(words, mem, wire),
                _ => {
                    let sums = self.pass::<false, true>(words, 0);
                    mem.add_words(sums.words);
                    wire.add_words(sums.words);
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Unit::pass`].
    #[inline(always)]
    unsafe fn with_crc(self, words: Words, crc: &mut RunningGuard) {
        // SAFETY: By the safety requirements.
        crc.value = unsafe { self.pass::<true, false>(words, crc.value as u16) }.crc;
    }

    /// # Safety
    ///
    /// As for [`Unit::pass`].
    #[inline(always)]
    unsafe fn with_both(self, words: Words, crc: &mut RunningGuard, ip: &mut RunningGuard) {
        // SAFETY: By the safety requirements.
        let sums = unsafe { self.pass::<true, true>(words, crc.value as u16) };
        crc.value = sums.crc;
        ip.add_words(sums.words);
    }

    /// [`Unit::copy`] for any two guards. The words come in parts, to stay in registers.
    ///
    /// # Safety
    ///
    /// As for that.
    #[inline(never)]
    unsafe fn copy_two(
        self,
        (dst, src): (*mut u8, *const u8),
        len: usize,
        private: *const u8,
        mem: &mut RunningGuard,
        wire: &mut RunningGuard,
    ) {
        let words = Words::new(dst, src, len);
        // SAFETY: By the safety requirements.
        unsafe {
            if mem.algorithm.is_narrow() && wire.algorithm.is_narrow() {
                return self.copy_narrow(words, private, mem, wire);
            }
            self.copy_one(words, mem);
            self.copy_one(words.again(private), wire);
        }
    }

    /// Copies the words, and adds them to one guard.
    ///
    /// # Safety
    ///
    /// As for [`Unit::pass`].
    #[inline(always)]
    unsafe fn copy_one(self, words: Words, guard: &mut RunningGuard) {
        let (Words { dst, src, len, .. }, value) = (words, guard.value);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: By the safety requirements and the type invariant.
        unsafe {
            let is_wide = self.path != Path::Avx2;
            let reflected = |table| match is_wide {
                true => reflected::copy::<true, false>(dst, src, len, value, table),
                false => reflected::copy::<false, false>(dst, src, len, value, table),
            };
            match guard.algorithm {
                Algorithm::Crc16 => {
                    guard.value = self.pass::<true, false>(words, value as u16).crc;
                }
                Algorithm::None | Algorithm::IpChecksum => {
                    guard.add_words(self.pass::<false, true>(words, 0).words);
                }
                Algorithm::Xor => guard.xor_words(xor::copy(dst, src, len)),
                Algorithm::Crc32 => guard.value = reflected(&reflected::CRC32),
                Algorithm::Crc32c if is_wide => guard.value = reflected(&reflected::CRC32C),
                Algorithm::Crc32c => {
                    guard.value =
                        reflected::copy::<false, true>(dst, src, len, value, &reflected::CRC32C);
                }
                Algorithm::Crc64 => guard.value = reflected(&reflected::CRC64),
            }
        }
    }
}
