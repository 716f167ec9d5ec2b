// SPDX-License-Identifier: GPL-2.0

//! What a [`crate::Connection`] needs from its driver.
//!
//! No method may wait for the peer or the link. Lengths and offsets count bytes on the wire.

use crate::wire::{Immediate, Notice, Reth};
use crate::Event;

/// Everything that a connection needs. Any type with the five parts is one.
pub trait Host: SendQueue + ReceiveQueue + RemoteMemory + Link + Observer {}

impl<T: SendQueue + ReceiveQueue + RemoteMemory + Link + Observer> Host for T {}

/// The outcome of a work request, as in `enum ib_wc_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// `IB_WC_SUCCESS`.
    Success,
    /// `IB_WC_LOC_LEN_ERR`.
    LocalLength,
    /// `IB_WC_LOC_QP_OP_ERR`.
    LocalOperation,
    /// `IB_WC_LOC_PROT_ERR`.
    LocalProtection,
    /// `IB_WC_WR_FLUSH_ERR`.
    Flushed,
    /// `IB_WC_MW_BIND_ERR`, which also stands for a failed registration or invalidation.
    MemoryManagement,
    /// `IB_WC_BAD_RESP_ERR`.
    BadResponse,
    /// `IB_WC_LOC_ACCESS_ERR`.
    LocalAccess,
    /// `IB_WC_REM_INV_REQ_ERR`.
    RemoteInvalidRequest,
    /// `IB_WC_REM_ACCESS_ERR`.
    RemoteAccess,
    /// `IB_WC_REM_OP_ERR`.
    RemoteOperation,
    /// `IB_WC_RETRY_EXC_ERR`.
    RetryExceeded,
    /// `IB_WC_RNR_RETRY_EXC_ERR`.
    RnrRetryExceeded,
}

/// A place in the peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    /// The address of the first byte.
    pub address: u64,
    /// The key that grants access.
    pub rkey: u32,
}

/// What a send WQE does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// SEND, plain or with immediate data or an invalidation.
    Send(Option<Notice>),
    /// RDMA WRITE, plain or with immediate data.
    Write(Remote, Option<Immediate>),
    /// RDMA READ.
    Read(Remote),
    /// Something that sends no packet, such as a registration or LOCAL_INV.
    Local,
}

/// What the protocol needs to know of a send WQE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wqe {
    /// The operation.
    pub work: Work,
    /// The message length. [`Work::Local`] ignores it.
    pub length: u32,
    /// Start only after all earlier READs have completed; for [`Work::Local`], all earlier WQEs.
    pub fence: bool,
    /// Ask for a solicited event at the peer.
    pub solicited: bool,
}

/// The result of [`SendQueue::execute_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalOutcome {
    /// It took effect.
    Done,
    /// Nothing was done. Later WQEs wait, and each later poll asks again.
    NotYet,
    /// It failed, and will complete with this status after the earlier WQEs.
    Failed(Status),
}

/// The send queue. WQEs have consecutive indices, which wrap at 2^32.
pub trait SendQueue {
    /// Describes WQE `index`, if it is posted. The answer must not change until it completes.
    fn wqe(&mut self, index: u32) -> Option<Wqe>;

    /// Fills `into`, which is never empty, from `offset` of a SEND's or WRITE's data.
    ///
    /// `replay` is true exactly when these bytes were gathered before. After an error the WQE
    /// completes with that status, once the earlier ones have finished.
    fn gather(
        &mut self,
        index: u32,
        offset: u32,
        into: &mut [u8],
        replay: bool,
    ) -> Result<(), Status>;

    /// Stores `data`, which is never empty, at `offset` of a READ's buffer: in order, never twice.
    fn scatter_read(&mut self, index: u32, offset: u32, data: &[u8]) -> Result<(), Status>;

    /// Runs a [`Work::Local`] WQE. It is not called again after it is done or has failed.
    ///
    /// Earlier WQEs have been sent, but may be gathered or scattered until they complete.
    fn execute_local(&mut self, index: u32) -> LocalOutcome;

    /// Completes WQE `index`. This is called for every WQE, signalled or not, in order.
    fn complete_send(&mut self, index: u32, status: Status);
}

/// A message that consumed a receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Received {
    /// The message length.
    pub length: u32,
    /// Its immediate data, or the key that it has invalidated.
    pub notice: Option<Notice>,
    /// It asks for a solicited event.
    pub solicited: bool,
    /// It was an RDMA WRITE with immediate data, and left the receive's buffer untouched.
    pub rdma_write: bool,
}

/// The receive queue. At most one receive is claimed at a time.
pub trait ReceiveQueue {
    /// Claims the oldest posted receive. Returns false if there is none.
    fn claim_receive(&mut self) -> bool;

    /// Stores `data`, which is never empty, in the claimed receive: in order, never twice.
    ///
    /// Fails with [`Status::LocalLength`] if it does not fit, which the peer sees as an invalid
    /// request. It sees any other status as an operational error.
    fn scatter_receive(&mut self, offset: u32, data: &[u8]) -> Result<(), Status>;

    /// Completes the claimed receive.
    fn complete_receive(&mut self, result: Result<Received, Status>);

    /// Completes the oldest unclaimed receive as flushed. Returns false if there is none, as it
    /// always should for a shared receive queue.
    fn flush_receive(&mut self) -> bool;
}

/// The direction of a remote access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The peer reads our memory.
    Read,
    /// The peer writes our memory.
    Write,
}

/// A key does not allow what the peer asked for, or no longer does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied;

/// Where one packet of a remote READ or WRITE starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The whole message, as [`RemoteMemory::check`] allowed it.
    pub message: Reth,
    /// The packet's offset in it.
    pub offset: u32,
}

impl Position {
    /// Returns the address of the packet's first byte.
    pub fn address(&self) -> u64 {
        self.message.address.wrapping_add(self.offset.into())
    }
}

/// Our memory, as the peer reaches it by key. Empty READs and WRITEs never come here.
///
/// A key can be revoked or registered anew at any time, so `read` and `write` must check it again.
pub trait RemoteMemory {
    /// Says that the next request is this READ or WRITE, which may yet be refused. A request that
    /// has to wait is announced again.
    fn announce(&mut self, message: &Reth, access: Access);

    /// Checks key, rights and bounds of a whole message, before any byte of it moves.
    ///
    /// The range does not wrap. This may be asked more than once for a message.
    fn check(&mut self, message: &Reth, access: Access) -> Result<(), Denied>;

    /// Says that the announced READ, of `length` bytes, has taken `slot`, which was free.
    fn accept_read(&mut self, slot: u8, length: u32);

    /// Fills `into` for a READ response.
    ///
    /// `replay` is true exactly when these bytes were read before for this READ; a denied replay
    /// is dropped, and the connection lives. `slot`, below [`crate::MAX_RD_ATOMIC`], names the READ
    /// until it is released, so replays can come from a copy instead of through the key.
    fn read(&mut self, slot: u8, at: Position, into: &mut [u8], replay: bool)
        -> Result<(), Denied>;

    /// Says that the READ in `slot` will never be replayed, because a new READ takes the slot.
    /// Slots still held when the connection ends are not reported.
    fn release_read(&mut self, slot: u8);

    /// Stores the payload of a WRITE packet: in order, never twice.
    fn write(&mut self, at: Position, data: &[u8]) -> Result<(), Denied>;

    /// Invalidates `rkey` for a SEND with invalidate, before its receive completes.
    fn invalidate(&mut self, rkey: u32) -> Result<(), Denied>;
}

/// The local network stack refused a packet at once, so it is certain not to arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dropped;

/// The way to the peer. The driver adds the IP and UDP headers and the ICRC.
pub trait Link {
    /// A packet being built. It is dropped unsent if its payload cannot be read.
    type Frame: AsMut<[u8]>;

    /// Provides exactly `len` transport bytes, all of which are overwritten before they are sent.
    ///
    /// `None` makes the poll end with [`crate::Poll::Blocked`], and loses nothing.
    fn frame(&mut self, len: usize) -> Option<Self::Frame>;

    /// Sends a frame, or loses it as a network might.
    ///
    /// [`Dropped`] ends the poll with [`crate::Poll::Blocked`], and the next poll builds the packet
    /// again, from a replay of its bytes. A request that is always refused runs out of retries.
    fn send(&mut self, frame: Self::Frame) -> Result<(), Dropped>;
}

/// The receiver of counters and asynchronous events.
pub trait Observer {
    /// Reports an event.
    fn event(&mut self, event: Event);
}
