// SPDX-License-Identifier: GPL-2.0

//! What a send queue is asked to do.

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

/// The operation of a send request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// SEND, plain or with immediate data or an invalidation.
    Send(Option<Notice>),
    /// RDMA WRITE, plain or with immediate data.
    Write(Remote, Option<Immediate>),
    /// RDMA READ.
    Read(Remote),
    /// A fast registration or a signature handover of this key.
    Register(u32),
    /// A local invalidation of this key.
    Invalidate(u32),
}

impl Work {
    /// Returns whether it sends no packet.
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self, Self::Register(_) | Self::Invalidate(_))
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
