// SPDX-License-Identifier: GPL-2.0

//! The core's devices, PDs and MRs, on any provider, as the verbs use them.

mod device;
mod statistics;

mod software;

mod mr;

mod pd;

pub use device::{Device, MrKind};
pub use mr::{check, destroy, HardwareMr, SignatureMrMut};
pub use pd::{OwnedMr, Pd};
pub use software::{Direction, SoftwareMr};
pub use statistics::SOFTWARE_COUNTS;
