// SPDX-License-Identifier: GPL-2.0

//! RoCEv2: the wire format, the connected transports (RC and UC), and the rules of datagrams.
//!
//! The crate does no I/O, reads no clock, takes no lock and allocates nothing. A driver owns one
//! [`Connection`] for each RC queue pair, or an [`Unreliable`] for UC, lends it queues, memory and
//! a link through the traits of [`host`], and feeds it packets from [`wire::Packet::parse`]. So the
//! code that runs in the kernel also runs in a simulated network.
//!
//! Packets are untrusted, and in the kernel a panic is an oops: the lints below rule out the
//! operations that can cause one.
//!
//! # Recovery
//!
//! rdma_cm sets an ACK timeout of about half a second, which is too slow for a lost last
//! packet. So the requester times one request per round trip, and probes when the silence exceeds
//! the mean by four deviations, or by a quarter if that is more. It waits at least 4 ms, which is
//! also the wait before the first answer, and backs off fourfold up to a second. After recent loss
//! it waits about two round trips. An answer that a probe may have drawn gives only a bound.
//!
//! A probe resends the oldest and the newest packet. For a READ it is instead an empty WRITE
//! with an old PSN. The responder acknowledges that duplicate after its responses, so
//! the READ is asked for again only if they are still missing then. Nothing is repeated
//! before its answer is due, so on a long path each loss costs about a round trip. No card has
//! been asked such a probe; the last retry does not depend on it.
//!
//! Only ACK timeouts spend `retry_cnt`, and progress restores it. Unless there was recent loss,
//! each but the last retry is just a probe, since the window may be waiting in a queue. A timeout
//! is at least 17 ms, and grows to twice the wait for a probe, but to at most four times the QP's
//! setting. So with rdma_cm's timeout and seven retries, a silent peer fails the QP after 4.3 s,
//! or at most 17.2 s on a slow path.
//!
//! The responder has the driver keep requests that overtake a lost one. So on a NAK the requester
//! repeats one packet, and then 2, 4, 16 and 64 while the gap goes on. A peer that turns out to
//! discard them, as rxe does, gets go-back-N, and is tried again after at most 64 losses.
//!
//! The rest of a READ with a gap is kept too, and only the requests with a gap are repeated. Later
//! READs are fetched anew, which keeps them in order.
//!
//! A peer with more READs outstanding than it was granted is made to wait, where the specification
//! would NAK it.
//!
//! # Congestion
//!
//! The window starts at [`MAX_UNACKED_PSNS`], and can fall to two. ACKs are asked for, and READs
//! split, at an eighth of it. A part that ends short of a multiple of [`MAX_READ_PACKETS`] sets the
//! solicited-event bit, and counts as no operation of its own. It needs nothing from the peer, and
//! nothing is paced.
//!
//! Loss, a CNP or a mark on a READ response shrinks it once in a round trip, by the part of that
//! which was spent in queues, and by at most half. A packet that was only late undoes this. It
//! then grows by up to 2.5 PSNs in a round trip, and by much less while the queue is about as long
//! as at the last loss. A queue that stands above 10 ms takes a quarter off it, but only while
//! that shortens the queue, which leaves a share beside TCP. Marked packets draw a CNP, at most
//! every 50 µs.
//!
//! # Trains
//!
//! Up to [`host::MAX_TRAIN`] consecutive packets of a message are sent or stored in one step, so
//! that the driver finds and locks their memory once. The packets are the same. Those that are sent
//! again or fill a gap, and those of UC, go singly.
//!
//! # Held ACKs
//!
//! An end that has answered 64 SENDs in a row within 250 µs holds the ACK of a SEND for its next
//! request, for up to 1 ms and eight messages.
//!
//! # Atomics and FLUSH
//!
//! CmpSwap, FetchAdd, ATOMIC WRITE and FLUSH each count as a READ of one packet: for the depth, for
//! fences and in recovery. So only its own response completes one, and never a later ACK. The
//! responder executes it after earlier READs have been answered, and saves the response in a READ's
//! slot. A duplicate gets that response or, once the slot is reused, nothing.
//!
//! # Draining
//!
//! In SQD the WQEs that have begun are finished, with any retransmissions, and no other begins, not
//! even a local one. The peer's requests are served, and no ACK is held.
//!
//! # Unreliable connections
//!
//! A SEND or WRITE completes as its last packet goes to the link. There is no window, and ECN is
//! not used. A gap, a missing or short receive, or a bad request drops the message, and leaves its
//! receive for the next. What a dropped WRITE has stored stays. As the specification has it, a
//! message may start at any PSN, so one that the network repeats or delays is delivered so.

// Kbuild supplies `no_std` itself, and would warn about a second one.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unreachable,
    clippy::unwrap_used
)]

pub mod wire;

mod config;
mod event;
pub mod host;
mod path;

mod followers;

mod admission;
mod ledger;
mod message;
mod notifier;

mod requester;
mod responder;

mod connection;
mod datagram;
mod ingress;
mod unreliable;

pub use config::{
    RtrConfig, RtsConfig, SetupError, MAX_MESSAGE_LEN, MAX_RD_ATOMIC, MAX_READ_PACKETS,
    MAX_UNACKED_PSNS,
};
pub use connection::Connection;
pub use datagram::DatagramQp;
pub use event::{Event, Fault, Receipt};
pub use followers::Followers;
pub use ingress::{addressee, admit, may_keep_request, unpack, Ingress, Rejection, ADDRESSEE_LEN};
pub use ledger::{Due, Ledger, Tally, MAX_COPIED_BYTES};
pub use path::Poll;
pub use unreliable::Unreliable;
pub use wire::Nanos;
