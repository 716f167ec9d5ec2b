// SPDX-License-Identifier: GPL-2.0

//! Protection information (PI) as a streaming transform between memory and the wire.
//!
//! A signature registration has two *domains*: local memory, and the stream of packet payloads.
//! In each, the data is either plain or cut into *blocks*, each with *metadata*. That is or holds a
//! *tuple* in some [`Format`]: a guard, and mostly tags. The *input* domain is the one that bytes
//! come from: memory when sending, the wire when receiving. Its tuples are checked. Those of the
//! *output* domain are copied from the input or generated.
//!
//! A bad block never leaves with a tuple that was made good here. Unless its tuple is copied whole,
//! each output block that overlaps it gets a *spoilt* tuple, in which every field is wrong.
//!
//! 1. Describe both domains in a [`Signature`], or convert T10's [`Attrs`] to one.
//! 2. Validate them against the lengths of the registered lists with [`Layout::new`].
//! 3. Pass each packet's payload through a [`Transform`], and keep the first [`BadBlock`].
//!
//! The crate uses only `core`, and no input makes it panic. It reaches memory through [`Memory`]
//! and the CRCs through [`Crcs`], so the same code runs in the kernel and in native tests. Its only
//! unsafe code is in [`vector`], which in user space also asks `std` what the CPU has.

// librsigdv is built so.
#![cfg_attr(freestanding, no_std)]
#![deny(unsafe_code)]
#![warn(missing_docs, unreachable_pub)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

mod attrs;
mod caps;
mod format;
mod guard;
mod layout;
mod memory;
mod outcome;
mod pairing;
mod refusal;
mod rules;
mod signature;
pub mod staged;
mod transform;
mod tuple;
pub mod vector;

pub use attrs::{Attrs, BlockError, Dif, ErrorKind, GuardType};
pub use caps::Caps;
pub use format::{Field, Format, TUPLE_SIZE};
pub use guard::{Crcs, Guards, WholeBlocks};
pub use layout::Layout;
pub use memory::{Fault, Memory};
pub use outcome::{BadBlock, Outcome};
pub use refusal::Refusal;
pub use signature::{Domain, Masks, Protection, Signature};
pub use transform::{AccessError, Transform};
