// SPDX-License-Identifier: GPL-2.0

//! What a ULP says about a send, an RDMA READ or an RDMA WRITE.

use verbs::Work;

/// Memory that a peer has registered. ULPs send each other these fields in their own messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address of the first byte.
    pub address: u64,
    /// The number of bytes on the wire.
    pub len: u32,
    /// The rkey.
    pub key: u32,
}

impl Remote {
    fn start(self) -> verbs::Remote {
        verbs::Remote {
            address: self.address,
            rkey: self.key,
        }
    }
}

/// What a send carries besides its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// [`Immediate`](crate::Immediate) data.
    Immediate(u32),
    /// A key of the peer's, which is invalidated as the message arrives.
    Invalidate(u32),
}

pub(crate) fn send(notice: Option<Notice>) -> Work {
    Work::Send(notice.map(|notice| match notice {
        Notice::Immediate(value) => verbs::Notice::Immediate(on_wire(value)),
        Notice::Invalidate(key) => verbs::Notice::Invalidate(key),
    }))
}

pub(crate) fn read(from: Remote) -> Work {
    Work::Read(from.start())
}

pub(crate) fn write(to: Remote, immediate: Option<u32>) -> Work {
    Work::Write(to.start(), immediate.map(on_wire))
}

fn on_wire(value: u32) -> verbs::Immediate {
    verbs::Immediate(value.to_be_bytes())
}
