// SPDX-License-Identifier: GPL-2.0

//! What a [`crate::Connection`] or an [`crate::Unreliable`] needs from its driver.
//!
//! No method may wait for the peer or the link. Lengths and offsets count bytes on the wire.

use crate::wire::Reth;
use crate::Event;
use verbs::{
    Access, Atomic, Data, Denied, Flush, LocalOutcome, QpState, Received, Remote, Room, Status, Wqe,
};

/// The most packets in a *train*: consecutive packets of one message, whose payloads move at once.
pub const MAX_TRAIN: usize = 16;

/// The [`Frames`] that were provided last, as they wait for their payloads.
pub struct Train<'a, 'b> {
    /// The transport headers of each.
    pub headers: &'a [&'b [u8]],
    /// The payload of each, without its padding.
    pub room: Room<'a, 'b>,
}

/// Everything that a connection needs. Any type with the six parts is one.
pub trait Host: QueuePair + SendQueue + ReceiveQueue + RemoteMemory + Link + Observer {}

impl<T: QueuePair + SendQueue + ReceiveQueue + RemoteMemory + Link + Observer> Host for T {}

/// The QP's state, of which a connection keeps no copy.
pub trait QueuePair {
    /// Returns the state. In [`QpState::Error`] packets are dropped, and each poll flushes. In
    /// [`QpState::Sqd`] no WQE is begun, even if moving a payload has only just led there.
    fn state(&self) -> QpState;

    /// Moves to [`QpState::Error`].
    fn enter_error(&mut self);
}

/// The send queue. WQEs have consecutive indices, which wrap at 2^32.
pub trait SendQueue {
    /// Describes WQE `index`, if it is posted. The answer must not change until it completes,
    /// except while the connection [is drained](crate::Connection::is_drained).
    fn wqe(&mut self, index: u32) -> Option<Wqe>;

    /// Returns the operands of WQE `index`, a [`verbs::Work::Atomic`]. They must not change either.
    /// Without any it completes with [`Status::LocalOperation`].
    fn atomic(&mut self, index: u32) -> Option<Atomic>;

    /// Fills `into`, which is never empty, from `offset` of a SEND's or WRITE's data.
    ///
    /// `replay` is true exactly when these bytes were gathered before with success. A train that
    /// fails is tried again packet by packet. After one of those fails, the WQE completes with that
    /// status, once the earlier ones have finished.
    fn gather(
        &mut self,
        index: u32,
        offset: u32,
        into: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Status>;

    /// Stores `data`, which is never empty, at `offset` of a READ's buffer: in order, never twice.
    /// The READ is the oldest WQE. The number that a CmpSwap or FetchAdd found comes here too, in
    /// this machine's byte order.
    fn scatter_read(&mut self, index: u32, offset: u32, data: Data<'_>) -> Result<(), Status>;

    /// Runs a local WQE. It is not called again after it is done or has failed.
    ///
    /// Earlier WQEs have been sent, but may be gathered or scattered until they complete.
    fn execute_local(&mut self, index: u32) -> LocalOutcome;

    /// Returns whether the buffer of any uncompleted WQE is named by `key`.
    fn uses_key(&mut self, key: u32) -> bool;

    /// Completes WQE `index`, the oldest, whether or not it is signalled.
    fn complete_send(&mut self, index: u32, status: Status);

    /// Completes the oldest WQE as flushed. Returns false if there is none.
    fn flush_send(&mut self) -> bool;
}

/// The receive queue. At most one receive is claimed at a time.
pub trait ReceiveQueue {
    /// Claims the oldest posted receive. Returns false if there is none.
    fn claim_receive(&mut self) -> bool;

    /// Stores `data`, which is never empty, in the claimed receive: in order, never twice.
    /// It is the `last` if the message ends with it.
    ///
    /// Fails with [`Status::LocalLength`] if it does not fit, which the peer sees as an invalid
    /// request. It sees any other status as an operational error.
    fn scatter_receive(&mut self, offset: u32, data: Data<'_>, last: bool) -> Result<(), Status>;

    /// Forgets what the claimed receive holds, if anything. It stays claimed, and is filled from
    /// offset 0 again. Only UC does this.
    fn restart_receive(&mut self);

    /// Completes the claimed receive.
    fn complete_receive(&mut self, result: Result<Received, Status>);

    /// Completes the oldest unclaimed receive as flushed. Returns false if there is none, as it
    /// always should for a shared receive queue.
    fn flush_receive(&mut self) -> bool;
}

/// Where a train of a remote READ or WRITE starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The whole message, as [`RemoteMemory::check`] allowed it.
    pub message: Reth,
    /// The train's offset in it.
    pub offset: u32,
}

impl Position {
    /// Returns the address of the train's first byte.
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
    ///
    /// It is a `part` if its requester has cut it short for congestion, and asks for the rest next.
    fn accept_read(&mut self, slot: u8, length: u32, part: bool);

    /// Fills `into` for a READ response.
    ///
    /// `replay` is true exactly when these bytes were read before for this READ; a denied replay
    /// is dropped, and the connection lives. `slot`, below [`crate::MAX_RD_ATOMIC`], names the READ
    /// until it is released, so replays can come from a copy instead of through the key.
    fn read(
        &mut self,
        slot: u8,
        at: Position,
        into: Train<'_, '_>,
        replay: bool,
    ) -> Result<(), Denied>;

    /// Says that the READ in `slot` will never be replayed, because a new READ, an atomic or a
    /// FLUSH takes the slot. Slots still held when the connection ends are not reported.
    fn release_read(&mut self, slot: u8);

    /// Stores the next bytes of a WRITE: in order, never twice.
    fn write(&mut self, at: Position, data: Data<'_>) -> Result<(), Denied>;

    /// Says that a WRITE was dropped or refused, whether or not it was announced. Only UC lives on
    /// after that, and only UC says so.
    fn abandon_write(&mut self);

    /// Checks key, rights and bounds, executes `op` at an aligned address, and returns the number
    /// that was there. It is not announced. Once it has succeeded it is never asked for again.
    fn atomic(&mut self, at: Remote, op: Atomic) -> Result<u64, Denied>;

    /// The same for a FLUSH. Its `range` may be empty. That of a whole MR has only a key, and any
    /// other does not wrap.
    fn flush(&mut self, range: &Reth, flush: Flush) -> Result<(), Denied>;

    /// Invalidates `rkey` for a SEND with invalidate, before its receive completes.
    fn invalidate(&mut self, rkey: u32) -> Result<(), Denied>;
}

/// Packets being built. They are dropped unsent if their payloads cannot be read.
pub trait Frames {
    /// Yields the transport bytes of each, all of which are overwritten before they are sent.
    fn packets(&mut self) -> impl Iterator<Item = &mut [u8]>;
}

/// The way to the peer. The driver adds the IP and UDP headers and the ICRC.
pub trait Link {
    /// Its packets.
    type Frames: Frames;

    /// Provides a packet of `len` transport bytes, and then as many of `more` as it likes, in their
    /// order. They are at most [`MAX_TRAIN`] in all.
    ///
    /// `None` makes the poll end with [`crate::Poll::Blocked`], and loses nothing. But a request
    /// that never gets a frame runs out of retries.
    fn frames(&mut self, len: usize, more: impl Iterator<Item = usize>) -> Option<Self::Frames>;

    /// Sends them, or loses them as a network might.
    fn send(&mut self, frames: Self::Frames);
}

/// The receiver of counters and asynchronous events.
pub trait Observer {
    /// Reports an event.
    fn event(&mut self, event: Event);
}
