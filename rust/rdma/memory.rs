// SPDX-License-Identifier: GPL-2.0

//! Consumers' memory, as a device with virtual DMA sees it: keys, and the lists behind them.
//!
//! A provider moves payloads through a QP's [`Queues`](crate::queue::Queues). All that it sees of a
//! registration is the [`Lists`] that a signature MR's [`Offload`] gets for the length of one call.

mod grant;
mod rwlock;

mod segment;

mod list;
mod pinned;
mod scatterlist;

mod borrowed;
mod offload;
mod user;
mod wire_buffer;

mod plain;
mod registrable;
mod window;

mod user_key;

mod region;

mod keys;

mod mr;
mod staging;

pub(crate) use borrowed::Borrowed;
pub(crate) use grant::PdId;
pub(crate) use keys::{KeyTable, Keys, RecentKeys, Use};
pub use list::{List, Lists};
pub(crate) use mr::{Kind, Mr};
pub use offload::{Blocks, Entries, Handover, Offload, Posted, QueueSpace, SignatureMr};
pub(crate) use pinned::Pinned;
pub use plain::Copier;
pub use region::Attachment;
pub(crate) use registrable::Grant;
pub(crate) use scatterlist::VirtualList;
pub use scatterlist::{Mapped, MappedList, PageList};
pub(crate) use segment::read_ram;
pub(crate) use staging::Staging;
pub(crate) use user_key::Post;
pub(crate) use window::WindowKind;
pub(crate) use wire_buffer::WireBuffer;
