// SPDX-License-Identifier: GPL-2.0

//! Signature offload as mlx5 hardware is programmed for it, and a model of that hardware.
//!
//! The [`driver`] turns a handover into work queue entries (WQEs), and completion queue entries
//! (CQEs) into errors. The [`model`] executes WQEs and answers with CQEs. Neither uses the other:
//! they share the byte formats, and the numbers in [`Objects`].
//!
//! The crate uses only `core`, `pi` and `verbs`, allocates nothing, and no input makes it panic. So
//! the same code runs in the kernel and in native tests.
//!
//! **Nothing here has run on a card.** The driver's bytes are compared with the kernel's own, but
//! the model's behaviour is inferred. Each module says how.
//!
//! # The signature verbs on a real card
//!
//! On a card, the verbs of `<rdma/ib_sig.h>` call `mlx5_ib`'s own hooks, and this crate takes no
//! part. That path has been read against Linux 7.3.8, and not run:
//!
//! - **DMA mapping.** The caller maps the lists, and `mlx5_ib` reads only DMA addresses and
//!   lengths. So do the verbs, over the mapped count, which suits an IOMMU that merges entries.
//!   `mlx5_ib` adds the lengths up in an `int`, so the verbs refuse 2 GiB or more.
//! - **Attributes.** `mlx5_ib` sets `meta_length` when mapping, and reads the rest when posting.
//!   The verbs write them between the two, and keep `meta_length`.
//! - **Keys.** It registers `mr->rkey`, and matches an error against `mr->lkey`. The verbs set both
//!   and `reg.key` alike, and only once the mapping has succeeded. Addresses start at 0.
//! - **Access.** Some cards refuse a scattered handover with `IB_ACCESS_RELAXED_ORDERING`, so the
//!   verbs drop the optional flags.
//! - **QP flags.** The caller must make the QP an RC one, with `IB_QP_CREATE_INTEGRITY_EN`. Without
//!   `IB_SIGNAL_REQ_WR`, each WQE of a handover completes.
//! - **Capability.** `mlx5_ib` has the hooks even if the card lacks the offload, so the verbs also
//!   require `IBK_INTEGRITY_HANDOVER`.

// Kbuild supplies `no_std` itself, and would warn about a second one.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![forbid(unsafe_code)]
#![warn(missing_docs, unreachable_pub)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

mod format;
mod objects;

pub mod driver;
pub mod model;

pub use format::Cqe;
pub use objects::Objects;
