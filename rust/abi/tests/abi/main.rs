// SPDX-License-Identifier: GPL-2.0

//! The decoder against requests that are laid out as a C compiler reads the header.

mod accepted;
mod header;
mod refused;
mod requests;
