// SPDX-License-Identifier: GPL-2.0

//! Packets on their way in and out, and the mailbox where they wait for a QP.
//!
//! A QP has at most 96 packets in the network stack, which fits `sch_fq`'s 100 for a flow,
//! and goes on as they are freed. They belong to a closed socket, since `sch_fq` releases a
//! packet without one from its sender as it queues it. For XPS each QP claims one CPU,
//! wherever it runs, so its packets keep to one transmit queue and stay in order.
//!
//! A packet that a full qdisc or device refuses is not lost: it is sent again after 0.1 to
//! 1 ms. Only when all have been refused for a second do they count as loss. So does
//! a drop that the kernel does not report, as when two CPUs enter one qdisc at once.
//!
//! Packets carry the traffic class without its ECN bits. Their priority is one that the
//! netdev maps to the service level, by its traffic classes or a VLAN's egress map, and
//! otherwise the service level itself. Swap and writeback can wait for any packet, so the
//! sockets and each allocation for a packet may use the memory reserves.
//!
//! A task switch costs more than a few looped-back packets. So if their receiver is idle and has got
//! fewer than 32, it runs next in the sender's work item, for at most eight such turns.

mod backoff;
mod mailbox;

mod port;

mod link;

pub(crate) use link::{Frame, Link, Sender};
pub(crate) use mailbox::{Job, Mailbox, Turn, Unwoken};
pub(crate) use port::Port;
