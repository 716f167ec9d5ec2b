// SPDX-License-Identifier: GPL-2.0

//! Work queues and completion queues.
//!
//! They hold what consumers have lent, so they are not the provider's. It gets a QP's [`Queues`]
//! for as long as it holds that QP's [`QpLock`], which resetting and destroying the QP take too.

mod address;
mod key_uses;
mod ring;
mod slots;
mod upcall;

mod attrs;
mod completion;

mod user_ring;
mod work_queue;

mod cq;

mod promise;
mod send_queue;
mod srq;

mod posting;

mod pair;

mod pipeline;

mod lock;
mod peer;
mod receives;
mod sends;
mod transitions;

pub(crate) use address::PORT;
pub use address::{AddressVector, Destination};
pub use attrs::{QpAttrs, QpCaps};
pub use completion::Origin;
pub(crate) use completion::{Opcode, QpId, Ticket};
pub use cq::Overflow;
pub(crate) use cq::{Arm, Cq};
pub use lock::QpLock;
pub(crate) use pair::Ends;
pub use pair::{QpEvent, Queues};
pub(crate) use posting::{Fresh, Posting};
pub use promise::Promise;
pub(crate) use promise::Promiser;
pub(crate) use send_queue::{Detail, Request, SendQueue};
pub(crate) use srq::Srq;
pub(crate) use upcall::Target;
pub(crate) use user_ring::UserRing;
pub(crate) use work_queue::{Sges, WorkQueue};
