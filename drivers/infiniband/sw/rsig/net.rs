// SPDX-License-Identifier: GPL-2.0

//! Packets on their way in and out, and the mailbox where they wait for a QP.
//!
//! A QP builds its packets one behind another, and gives the stack each run of equal ones at once
//! (UDP GSO). They come back likewise, from GRO or across a veth. The ICRC of each covers the
//! headers that segmentation will give it.
//!
//! The stack holds a bounded amount of them, which is charged to a closed socket of the QP's. For
//! XPS each QP claims one CPU, wherever it runs, so its packets keep to one transmit queue and stay
//! in order.
//!
//! A packet that a full qdisc or device refuses is not lost: it is sent again after 0.1 to
//! 1 ms. Only when all have been refused for a second do they count as loss. So does
//! a drop that the kernel does not report, as when two CPUs enter one qdisc at once.
//!
//! A packet's priority is one that the netdev maps to the service level, by its traffic classes or
//! a VLAN's egress map, and otherwise the service level itself. Swap and writeback can wait for any
//! packet of a module, so the sockets and each allocation for those may use the memory reserves.

mod backoff;
mod batch_size;
mod bursts;
mod commons;
mod frames;
mod reader;

mod farewell;

mod mailbox;

mod groups;

mod port;

mod way;

mod link;

pub(crate) use frames::Frames;
pub(crate) use groups::MOST_GROUP_QPS;
pub(crate) use link::Link;
pub(crate) use mailbox::{Going, Job, Left, Mailbox, Place, Turn};
pub(crate) use port::Port;
pub(crate) use reader::Offer;
