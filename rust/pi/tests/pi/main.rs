// SPDX-License-Identifier: GPL-2.0

//! Tests of the `pi` crate through its public interface.

mod caps;
mod cases;
mod copying;
mod crc32;
mod effort;
mod formats;
mod harness;
mod known_answers;
mod plain;
mod properties;
mod reference;
mod refusals;
mod runs;
mod semantics;
mod spoiling;
mod staged;
mod streaming;
mod t10_form;
mod vector;
