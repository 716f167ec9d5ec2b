// SPDX-License-Identifier: GPL-2.0

//! The driver against the kernel's own, and the model against `pi` and against bad descriptors.

mod bench;
mod cases;
mod comparison;
mod differential;
mod malformed;
mod oracle;
mod transfers;
