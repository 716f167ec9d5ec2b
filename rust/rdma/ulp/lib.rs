// SPDX-License-Identifier: GPL-2.0

//! A safe API for upper-layer protocols (ULPs), on InfiniBand and RoCE devices.
//!
//! Find a [`Peer`], make a [`Pd`], a [`Cq`] and a [`Qp`] on its [`Device`], and connect. Then move
//! [`Buffer`]s over the [`Connection`], either as they are or through a [`SignatureMr`].
//!
//! Four rules hold throughout:
//!
//! - Every drop may sleep, and so may every call but [`MrCounter::read`].
//! - A request owns the memory that the device may touch, and returns it when the device is done.
//!   A call that fails frees what it was given.
//! - Verbs cannot cancel one request, so giving up on one ends its connection.
//! - Handles may be dropped in any order, or never. When a device goes away, everything on it is
//!   destroyed, and the handles that remain fail with `ENODEV`.
//!
//! # A ULP in three steps
//!
//! `samples/rust` is a whole module that does this. First connect:
//!
//! ```ignore
//! use kernel::{prelude::*, time::Delta};
//! use rdma_ulp::{Access, Attrs, Buffer, Cq, Dif, Pd, Peer, Qp, SignatureMr};
//!
//! const TIMEOUT: Delta = Delta::from_secs(30);
//!
//! let peer = Peer::resolve(address, TIMEOUT)?; // or listener.next(TIMEOUT)?
//! let (pd, cq) = (Pd::new(peer.device())?, Cq::new(peer.device(), 8)?);
//! let connection = Qp::new(peer, &pd, &cq, 8)?.connect()?.wait(TIMEOUT)?;
//! ```
//!
//! **1. Create a signature MR**, once:
//!
//! ```ignore
//! let mr = SignatureMr::new(&pd)?;
//! ```
//!
//! **2. Register the buffers and transfer.** Here memory holds plain data, and the device checks
//! and strips the type 1 tuple of each block that it reads. `remote` holds the address, length and
//! key that the peer sent in a message. End [`Attrs`] and [`Dif`] with their defaults, as they may
//! grow.
//!
//! ```ignore
//! let attrs = Attrs {
//!     wire: Some(Dif {
//!         interval: 512,
//!         ref_tag: lba as u32,
//!         ref_remap: true,
//!         ..Dif::default()
//!     }),
//!     check_mask: Attrs::CHECK_GUARD | Attrs::CHECK_REF_TAG,
//!     ..Attrs::default()
//! };
//! let data = Buffer::new(pd.device(), 8 * 512)?;
//! let registered = connection.register(mr, &attrs, data.into(), Access::Local)?;
//! let (unchecked, _len) = registered.read(remote)?.wait(TIMEOUT)?;
//! ```
//!
//! **3. Check.** Nothing else gives back the buffers, or the MR, which is then ready for step 2:
//!
//! ```ignore
//! let (mr, verdict) = unchecked.check(TIMEOUT)?;
//! match verdict {
//!     Ok(buffers) => pr_info!("the first byte is {}\n", buffers.data[0]),
//!     Err(corrupt) => {
//!         let block = corrupt.error().block.offset / (512 + 8);
//!         pr_err!("LBA {} is bad\n", lba + block);
//!     }
//! }
//! ```
//!
//! To let the peer make the transfer, register with a remote right, and send it
//! [`Registered::remote`]. Call [`Registered::check`] when it has answered, or when an
//! [`MrCounter`] says that it is done.
//!
//! # Depending on the crate
//!
//! The crate is the module `rdma_ulp.ko`, which needs `rdma_cm` and `rdma_rsig.ko` loaded. A ULP's
//! `Kbuild` names its metadata:
//!
//! ```text
//! rustflags-y += -L dependency=$(RSIG_BUILD)/rust \
//!     --extern rdma_ulp=$(RSIG_BUILD)/rust/librdma_ulp.rmeta
//! ```
//!
//! Each way to build in `Documentation/install.rst` sets `RSIG_BUILD`. To build for Linux 7.2 as
//! well, take error codes such as `ECONNRESET` from [`errno`], and read module parameters through
//! [`parameter`].
//!
//! # What the types guarantee
//!
//! ```text
//! SignatureMr --register--> Registered --send, receive--> Pending<Unchecked>
//! and Buffers                   |        read, write             | wait
//!      ^                        | check                          v
//!      +------------------------+------------check---------- Unchecked
//! ```
//!
//! These mistakes do not compile, as `make test TEST=rust-mistakes` shows:
//!
//! - freeing a buffer that is registered or posted, or keeping a reference into it;
//! - registering an MR again, or transferring again, without a check;
//! - checking while the transfer is in flight;
//! - reading data before its status, or ignoring the status;
//! - sending before the connection is up.
//!
//! The rest is handled when it happens:
//!
//! - If a [`Pending`] is dropped early or its wait fails, the connection ends, and the memory is
//!   freed once the request has been flushed.
//! - If a [`Registered`] is dropped or its check fails, its key is invalidated and its MR destroyed
//!   before its buffers are freed. A drop that waits 10 seconds for earlier sends ends the
//!   connection.
//! - If the device refuses a post, the connection ends.
//! - If the peer disconnects, requests fail with `ECONNRESET`.
//! - If the device is removed, buffers in hand stay readable.
//! - After `mem::forget` the memory leaks, and its QPs and MRs last until the device or
//!   `rdma_ulp.ko` goes away.
//! - If an MR cannot be destroyed, that is logged, and the device's buffers leak from then on.
//!
//! # Limits
//!
//! - Calls allocate with `GFP_KERNEL`, and there are no completion callbacks. So the API does not
//!   suit interrupt context, or a path that memory reclaim waits for.
//! - A [`Buffer`] is one `kmalloc` allocation, so at most 4 MiB on x86-64. Pages that belong to
//!   someone else, such as a bio's, cannot be registered.
//! - Connections are RC, in the initial network namespace. There are no wildcard listeners, private
//!   data, atomics or sends that invalidate, and the solicited flag is never set.
//! - Only a signature MR exposes memory to the peer. With neither domain protected it copies, but
//!   it still needs a device with signatures.
//! - Safety rests on the driver completing each request exactly once. By its source, `mlx5_ib` can
//!   lose or repeat completions after a fatal error of the card, and does not expect the report of
//!   a bad block for an MR that is being destroyed. Both endanger ULPs in C alike. The crate has
//!   not run on real hardware.

// A panic is an oops, and a peer decides how requests end.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]
// A refusal gives back what a success would have kept.
#![allow(clippy::result_large_err)]

// One paragraph per layer, lowest first.
mod event;
mod gate;
mod immediate;
mod name;
mod refused;
mod sizing;
mod string_parameter;

mod registry;

mod device;

mod client;
mod completion;
mod managed;

mod cm;

mod objects;

mod posting;

mod blocking;
mod queue;

pub use blocking::{
    connection::{Connecting, Connection, Qp},
    counter::{MrCounter, Threshold},
    registered::{Registered, Unchecked},
    transfer::Pending,
};
pub use client::{Client, Registration};
pub use cm::{
    listener::Listener,
    peer::{ConnectError, Peer},
    wildcard::WildcardListener,
};
pub use device::{Device, SignatureCaps, SignaturePath};
pub use immediate::Immediate;
pub use loan::{Direction, Either, Pages, Payload};
pub use objects::{
    blocks::{Buffers, Corrupt},
    buffer::Buffer,
    cq::Cq,
    mr::{Access, SignatureMr},
    pd::Pd,
    srq::{Srq, SrqEvent},
};
pub use pi::{
    Attrs, BadBlock, BlockError, Caps, Dif, ErrorKind, Field, Format, GuardType, Masks, Protection,
    Signature,
};
pub use posting::work::{Notice, Remote};
pub use queue::{
    config::Config,
    handler::{Done, Failure, Handler, Message, Queue},
    owned::{OwnedQueue, PendingQueue},
    pool::{Part, Pool},
    request::{Draft, Request, Transfer},
};
pub use rdma::{
    compat::{new_spinlock_irq, parameter, SpinLockIrq},
    errno,
    extension::Counts,
    signature::SignatureError,
};
pub use refused::Refused;
pub use string_parameter::StringParameter;

use kernel::prelude::*;

module! {
    type: Ulp,
    name: "rdma_ulp",
    description: "Safe Rust API for RDMA upper-layer protocols",
    license: "GPL",
}

struct Ulp {
    // In the order of destruction.
    _wildcards: cm::wildcard::Wildcards,
    _client: client::CoreClient,
    _teardowns: queue::lifetime::Teardowns,
}

impl kernel::Module for Ulp {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        // SAFETY: This runs once, and before any module that depends on this one. Dropping the
        // client removes all devices.
        unsafe {
            Ok(Self {
                _teardowns: queue::lifetime::Teardowns::new()?,
                _client: client::CoreClient::register()?,
                _wildcards: cm::wildcard::Wildcards::new(),
            })
        }
    }
}
