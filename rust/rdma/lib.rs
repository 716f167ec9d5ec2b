// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions over the RDMA core, and over the parts of the kernel that a software
//! provider needs and the `kernel` crate lacks.
//!
//! # What a provider can reach
//!
//! A consumer lends the device memory in two ways: the buffer of a work request until that
//! completes, and a registered list until its key is revoked. A provider never learns an address
//! in either. This crate keeps the [`queue`]s and the registrations ([`memory`]), copies only while
//! it holds the lock that ends the loan, and writes only what was lent for writing. Each completion
//! consumes the ticket that its post minted, so it comes once, in order, and on the right CQ.
//!
//! A program lends nothing but its own pinned pages, which stay pinned while any key leads to them.
//!
//! So safe code can do to a consumer what a peer that knew all its keys could do, with two
//! additions. An [`Offload`](memory::Offload) may leave bytes that it should store as they were. And a
//! SEND may succeed on a QP that has failed, which one of ib_isert's bugs calls for.
//!
//! Two limits are those of the `kernel` crate. No type keeps code from sleeping where it must not.
//! And this crate is linked into its user, so what is forgotten, be it a registration, a socket, a
//! file or work, still calls that module after it has been unloaded.

// In layers, lowest first.
pub mod compat;
pub mod owner;
mod vocabulary;

pub mod budget;
pub mod checksum;
pub mod context;
pub mod log;
pub mod name;
mod random;
pub mod statistics;
mod sysfs;

pub mod debugfs;
pub mod id_table;
pub mod net;
pub mod parameter;
pub mod signature;
pub mod trace;
pub mod workqueue;

pub mod vector;

pub mod extension;
pub mod memory;

pub mod transform;

pub mod consumer;
pub mod queue;

pub mod provider;

pub use compat::errno;
use rdma_bindings as bindings;
