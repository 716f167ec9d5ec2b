// SPDX-License-Identifier: GPL-2.0

//! A safe API for upper-layer protocols (ULPs), on InfiniBand and RoCE devices.
//!
//! Find a [`Peer`], make a [`Pd`] on its [`Device`], and connect in one of two ways:
//!
//! - A [`Queue`] is for drivers. It posts from any context, borrows other layers' [`Pages`], and
//!   calls a [`Handler`]. It has every signature format, on any device. See `samples/nvme_host`.
//! - A [`Connection`] is for a thread that waits. It moves [`Buffer`]s, and has T10's formats on
//!   devices with signatures, [`Srq`]s and [`MrCounter`]s. See `samples/rust`.
//!
//! Four rules hold for both:
//!
//! - A request owns the memory that the device may touch, and returns it when the device is done.
//! - Protected memory only comes back with its verdict.
//! - Verbs cannot cancel one request, so giving up on one ends its connection.
//! - Handles may be dropped in any order, or never. When a device goes away, everything on it is
//!   destroyed, and the handles that remain fail.
//!
//! Calls and drops may sleep, except for those of a [`Queue`], [`Message`], [`Request`] or
//! [`Part`], and where it says otherwise.
//!
//! # A driver in three steps
//!
//! **1. Connect a queue**, which makes all the MRs and buffers that it will need:
//!
//! ```ignore
//! let peer = Peer::resolve(address, TIMEOUT)?; // or listener.next(TIMEOUT)?
//! let pd = Pd::new(peer.device())?;
//! let config = Config {
//!     requests: 32,
//!     message_size: 64,
//!     receives: 32,
//!     receive_size: 16,
//!     segments: 32,
//!     signature_mrs: Some(SignaturePath::Fallback),
//!     max_wire_length: 32 * (4096 + 16),
//!     ..Config::default()
//! };
//! let queue = Queue::connect(peer, &pd, &config, Driver, b"hello")?.wait(TIMEOUT)?;
//! ```
//!
//! **2. Post a request.** This one lets the peer write blocks with NVMe's 64-bit guard, which are
//! checked and stripped. `owner` is a block request, or a [`Part`] of a [`Pool`].
//! [`Device::signature_caps`] says which formats a device has.
//!
//! ```ignore
//! let format = Protection::new(Format::Nvme64, 4096);
//! let wire = Protection { ref_tag: lba, ref_remap: true, ..format };
//! let signature = Signature { wire: Some(wire), ..Signature::default() };
//! let request = Request::new().expose(Access::RemoteWrite).protect(&signature);
//! queue.post(&request.send(64).await_answer(id), owner, |draft| {
//!     encode_read(draft.message, draft.tag, id, lba, draft.remote)
//! })?;
//! ```
//!
//! **3. Take the verdict.** After the answer, the queue invalidates the key and checks the MR:
//!
//! ```ignore
//! impl Handler for Driver {
//!     type Owner = Part;
//!     type Reply = u16;
//!
//!     fn received(&self, queue: &Queue<Self>, message: Message<'_, Self>) {
//!         let (tag, id, status) = decode(message.bytes());
//!         if let Err(error) = message.answer(tag, id, status) {
//!             queue.abort(error);
//!         }
//!     }
//!
//!     fn completed(&self, _: &Queue<Self>, verdict: Result<Done<Self>, Failure<Self>>) {
//!         match verdict {
//!             Ok(done) => pr_info!("status {:?}, {:?}\n", done.reply, done.owner.data().first()),
//!             Err(failure) => pr_err!("{:?} at {:?}\n", failure.error, failure.bad_block),
//!         }
//!     }
//! }
//! ```
//!
//! A target posts its [`Transfer`]s and its "good" response as one request. The response leaves
//! only if no block was bad; otherwise `completed` gets `EILSEQ`, and posts another. With
//! [`Config::pipelining`] the device sees to that, and no completion comes between the two.
//!
//! # The same steps, blocking
//!
//! ```ignore
//! let cq = Cq::new(pd.device(), 8)?;
//! let connection = Qp::new(peer, &pd, &cq, 8)?.connect()?.wait(TIMEOUT)?;
//! let mr = SignatureMr::new(&pd)?;
//!
//! let attrs = Attrs {
//!     wire: Some(Dif { interval: 512, ref_tag: lba as u32, ref_remap: true, ..Dif::default() }),
//!     check_mask: Attrs::CHECK_GUARD | Attrs::CHECK_REF_TAG,
//!     ..Attrs::default()
//! };
//! let data = Buffer::new(pd.device(), 8 * 512)?;
//! let registered = connection.register(mr, &attrs, data.into(), Access::Local)?;
//! let (unchecked, _len) = registered.read(remote)?.wait(TIMEOUT)?;
//!
//! let (mr, verdict) = unchecked.check(TIMEOUT)?;
//! let buffers = verdict?; // or examine the Corrupt
//! ```
//!
//! To let the peer make the transfer, register with a remote right, and send it
//! [`Registered::remote`]. Call [`Registered::check`] when it has answered. A call that fails frees
//! what it was given; its `try_` twin gives that back in a [`Refused`]. End [`Attrs`] and [`Dif`]
//! with their defaults, as they may grow.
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
//! These mistakes do not compile, as `make test TEST=rust-mistakes` shows:
//!
//! - freeing memory that is registered or posted, or keeping a reference into it;
//! - reading data before its status, or ignoring the status;
//! - completing a request before its verdict, or as good after a bad one ([`Pages::Failed`]);
//! - registering an MR again, or transferring again, without a check;
//! - sending before the connection is up.
//!
//! The rest is handled when it happens:
//!
//! - An answer that is repeated or names no request is refused. One that invalidates the wrong key
//!   ends the queue.
//! - When a queue ends, its MRs are destroyed before its requests are handed back.
//! - If a [`Pending`] is dropped early or its wait fails, the connection ends, and the memory is
//!   freed once the request has been flushed.
//! - If a [`Registered`] is dropped or its check fails, its MR is destroyed before its buffers are
//!   freed. A drop that waits 10 seconds for earlier sends ends the connection.
//! - If the device refuses a post, the connection ends.
//! - If the peer disconnects, requests fail with `ECONNRESET`.
//! - If the device is removed, buffers in hand stay readable.
//! - After `mem::forget` the memory leaks, and its QPs and MRs last until the device or
//!   `rdma_ulp.ko` goes away. A queue stops as its handler's module is unloaded.
//! - If an MR cannot be destroyed, that is logged, and the device's buffers leak from then on, as
//!   do the requests of its queues that end.
//!
//! # Limits
//!
//! - Connections are RC, and listeners are in the initial network namespace. There are no atomics,
//!   and the solicited flag is never set.
//! - iWARP devices are not offered: a READ there needs a remote right on the memory that it fills.
//! - A queue has no SRQ or MR counter, and its messages come from its own buffers.
//! - A [`Buffer`] or a [`Pool`] is one `kmalloc` allocation, so at most 4 MiB on x86-64.
//! - Safety rests on the driver completing each request exactly once. By its source, `mlx5_ib` can
//!   lose or repeat completions after a fatal error of the card, and does not expect the report of
//!   a bad block for an MR that is being destroyed. Both endanger ULPs in C alike. The crate has
//!   not run on real hardware.
//! - It rests on the driver draining a QP when asked, which rsig always does, and on `ib_free_cq`
//!   waiting for its poller. By its source it can miss the poller's last call, for which rsig waits.
//! - It also rests on an invalidation ending the copies in progress. By its source, rxe can still
//!   store one packet from a peer that writes to a plain MR after it has been answered.
//! - As in the `kernel` crate, no type keeps a callback from sleeping where it must not. Nor from
//!   starting something that outlives its module, if it is called after that module's exit because
//!   its owner was forgotten.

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

mod unloading;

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
    _watch: unloading::Watch,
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
                _watch: unloading::Watch::new()?,
            })
        }
    }
}
