// SPDX-License-Identifier: GPL-2.0

//! What a send queue is asked to do.

use crate::access::Access;

/// A place in the peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address of the first byte.
    pub address: u64,
    /// The key that grants access.
    pub rkey: u32,
}

/// Immediate data, in wire order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate(pub [u8; 4]);

/// What a message can carry besides its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Data for the receive completion.
    Immediate(Immediate),
    /// A key for the receiver to invalidate.
    Invalidate(u32),
}

/// An operation on 8 aligned bytes of the peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    /// Stores `swap` if the number there is `compare`, and returns what was there.
    CompareSwap {
        /// What must be there.
        compare: u64,
        /// What replaces it.
        swap: u64,
    },
    /// Adds this, wrapping, and returns what was there.
    FetchAdd(u64),
    /// Stores these bytes at once, and returns nothing.
    Write([u8; 8]),
}

impl Atomic {
    /// Returns the right that it needs.
    #[inline]
    pub fn right(self) -> Access {
        match self {
            Self::Write(_) => Access::REMOTE_WRITE,
            _ => Access::REMOTE_ATOMIC,
        }
    }

    /// Returns the number that it leaves in memory where it finds `old`.
    #[inline]
    pub fn apply(self, old: u64) -> u64 {
        match self {
            Self::CompareSwap { compare, swap } if compare == old => swap,
            Self::CompareSwap { .. } => old,
            Self::FetchAdd(amount) => old.wrapping_add(amount),
            Self::Write(bytes) => u64::from_ne_bytes(bytes),
        }
    }
}

/// What a FLUSH asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flush {
    /// Earlier writes are to be visible to all readers.
    pub global: bool,
    /// They are to survive a loss of power.
    pub persistent: bool,
    /// It covers the whole MR, whatever its range.
    pub whole_mr: bool,
}

impl Flush {
    /// Returns the rights that it needs.
    #[inline]
    pub fn right(self) -> Access {
        let only_if = |is_asked, right| if is_asked { right } else { Access::LOCAL_READ };
        only_if(self.global, Access::FLUSH_GLOBAL)
            | only_if(self.persistent, Access::FLUSH_PERSISTENT)
    }
}

/// What a memory window is to show of an MR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bind {
    /// The MR's local key.
    pub mr_key: u32,
    /// The address of the first byte in the MR.
    pub address: u64,
    /// The number of bytes. With 0, it shows nothing.
    pub length: u64,
    /// The window's rights.
    pub access: Access,
}

/// One entry of a work request's list: a range of addresses under a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sge {
    /// The address of the first byte.
    pub address: u64,
    /// The number of bytes.
    pub length: u32,
    /// The local key.
    pub key: u32,
}

/// The operation of a send request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// SEND, plain or with immediate data or an invalidation.
    Send(Option<Notice>),
    /// RDMA WRITE, plain or with immediate data.
    Write(Remote, Option<Immediate>),
    /// RDMA READ.
    Read(Remote),
    /// An [`Atomic`]. Few requests have its operands, so the queue keeps them apart.
    Atomic(Remote),
    /// A FLUSH of the request's length, which has no buffer.
    Flush(Remote, Flush),
    /// A fast registration, a signature handover or a window's binding of this key.
    Register(u32),
    /// A local invalidation of this key.
    Invalidate(u32),
    /// What is left of a cancelled request.
    Nothing,
}

impl Work {
    /// Returns whether it sends no packet.
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(
            self,
            Self::Register(_) | Self::Invalidate(_) | Self::Nothing
        )
    }
}

/// An entry of a send queue, as far as a transport needs to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wqe {
    /// The operation.
    pub work: Work,
    /// The message length. Local work ignores it.
    pub length: u32,
    /// Start only after all earlier READs have completed; for local work, all earlier WQEs.
    pub fence: bool,
    /// Ask for a solicited event at the peer.
    pub solicited: bool,
}
