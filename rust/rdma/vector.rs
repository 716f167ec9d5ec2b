// SPDX-License-Identifier: GPL-2.0

//! The CPU's vector registers, for [`pi::vector`].

use crate::bindings;
use kernel::sync::SetOnce;
use pi::vector::{Path, Unit};

crate::choice_parameter! {
    static VECTOR_IS_WANTED: bool = [
        (c"vector", true),
        (c"library", false),
    ];
    name: "guards",
    description: "What computes guards: vector (default, if the CPU has a path) or library",
}

/// Set if the CPU has a path that has passed its check.
static REGISTERS: SetOnce<Registers> = SetOnce::new();

/// Has guards computed and payloads copied with `registers`, unless the parameter forbids it.
pub fn adopt(registers: Registers) {
    REGISTERS.populate(registers);
}

/// Returns the registers that are to be used just now.
#[inline(always)]
pub fn registers() -> Option<Registers> {
    REGISTERS
        .as_ref()
        .copied()
        .filter(|_| VECTOR_IS_WANTED.selected().1)
}

/// Vector registers that every CPU of this machine has.
///
/// # Invariants
///
/// Every CPU has what `path` needs.
#[derive(Clone, Copy)]
pub struct Registers {
    path: Path,
}

impl Registers {
    /// Returns them if a path beats the kernel's CRC library on this machine.
    pub fn detect() -> Option<Self> {
        // SAFETY: These only read the CPU's features.
        let path = unsafe {
            if bindings::shim_cpu_runs_avx512() {
                Path::Avx512
            } else if !bindings::shim_cpu_runs_avx2() {
                return None;
            } else if bindings::shim_cpu_has_vpclmulqdq() {
                Path::WideAvx2
            } else {
                Path::Avx2
            }
        };
        // INVARIANT: The kernel reports the features that all CPUs have.
        Some(Self { path })
    }

    /// Returns the path that they run.
    #[inline]
    pub fn path(self) -> Path {
        self.path
    }

    /// Calls `f`, with a unit if there are `registers` and this context may use them. `f` must not
    /// sleep, and should be brief: bottom halves are off.
    #[inline(always)]
    pub fn claim<T>(registers: Option<Self>, f: impl FnOnce(Option<Unit<'_>>) -> T) -> T {
        // SAFETY: Callable in any context but an NMI. The section is ended below.
        let claimed = registers.filter(|_| unsafe { bindings::shim_fpu_try_begin() });
        // SAFETY: By the type invariant; and `f` cannot keep the unit beyond the section.
        let result = f(claimed.map(|registers| unsafe { Unit::new(registers.path) }));
        if claimed.is_some() {
            // SAFETY: The section began above, on this CPU.
            unsafe { bindings::shim_fpu_end() };
        }
        result
    }
}
