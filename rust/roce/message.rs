// SPDX-License-Identifier: GPL-2.0

//! Checking and storing the packets of a SEND or an RDMA WRITE.

use crate::admission::{authorise, Refusal};
use crate::followers::{End, Followers, Joined};
use crate::host::{Host, Position};
use crate::wire::{Mtu, Operation, Packet};
use crate::MAX_MESSAGE_LEN;
use verbs::{Access, Data, Notice, Received};

/// The message whose first packet has arrived, and whose last has not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Incoming {
    Nothing,
    /// A SEND, with the bytes stored so far in its receive.
    Send(u32),
    Write(Position),
}

impl Incoming {
    pub(crate) fn holds_receive(&self) -> bool {
        matches!(self, Self::Send(_))
    }

    /// Executes a packet, and any followers. After [`Refusal::NoReceive`] it has had no effect, and
    /// can come again.
    ///
    /// `claim` provides a receive, if there is one.
    pub(crate) fn store<'a, H: Host>(
        &mut self,
        host: &mut H,
        mtu: Mtu,
        (packet, followers): (&Packet<'a>, &mut Followers<'_, 'a>),
        claim: impl FnOnce(&mut H) -> bool,
    ) -> Result<End, Refusal> {
        use Operation::*;

        let operation = packet.header.operation;
        let len = u32::try_from(packet.payload.len()).map_err(|_| Refusal::Invalid)?;
        let (shortest, last) = match operation {
            SendOnly(_) | WriteOnly(..) => (0, true),
            SendLast(_) | WriteLast(_) => (1, true),
            _ => (mtu.bytes(), false),
        };
        if !(shortest..=mtu.bytes()).contains(&len) {
            return Err(Refusal::Invalid);
        }
        let notice = operation.notice();
        let write = match (*self, operation) {
            (Self::Nothing, SendFirst | SendOnly(_))
            | (Self::Send(_), SendMiddle | SendLast(_)) => None,
            (Self::Nothing, WriteFirst(message) | WriteOnly(message, _)) => {
                Some(Position { message, offset: 0 })
            }
            (Self::Write(at), WriteMiddle | WriteLast(_)) => Some(at),
            _ => return Err(Refusal::Invalid),
        };
        // The first packet is admitted by itself, so that its followers change no refusal of it.
        if let Some(at) = &write {
            end_of_write(at, len, last)?;
        }
        if !self.holds_receive() && (write.is_none() || notice.is_some()) {
            if !claim(host) {
                return Err(Refusal::NoReceive);
            }
            // From here on a failure has a receive to complete, even that of a WRITE.
            *self = Self::Send(0);
        }
        if let Some(Position { message, offset: 0 }) = &write {
            authorise(host, message, Access::REMOTE_WRITE)?;
        }

        let mut list = None;
        let Joined { data, end } = followers.join(packet, (last, mtu, u32::MAX), &mut list);
        let piece = Piece {
            data,
            notice,
            last: end.is_last,
            solicited: end.solicited,
        };
        *self = match (write, *self) {
            (Some(at), _) => piece.store_write(host, at)?,
            (None, Self::Send(offset)) => piece.store_send(host, offset)?,
            (None, _) => return Err(Refusal::Invalid),
        };
        Ok(end)
    }
}

/// Returns the offset after `len` bytes of a WRITE, which must be its `last` if it ends there.
#[inline(always)]
fn end_of_write(at: &Position, len: u32, last: bool) -> Result<u32, Refusal> {
    let (end, length) = (at.offset.saturating_add(len), at.message.length);
    match end <= length && last == (end == length) {
        true => Ok(end),
        false => Err(Refusal::Invalid),
    }
}

/// Packets whose lengths suit their places in a message.
struct Piece<'a> {
    data: Data<'a>,
    notice: Option<Notice>,
    last: bool,
    solicited: bool,
}

impl Piece<'_> {
    #[inline(always)]
    fn store_write(&self, host: &mut impl Host, at: Position) -> Result<Incoming, Refusal> {
        let end = end_of_write(&at, self.data.len() as u32, self.last)?;
        if !self.data.is_empty() {
            host.write(at, self.data).map_err(|_| Refusal::Denied)?;
        }
        if self.notice.is_some() {
            self.complete(host, end, true);
        }
        Ok(match self.last {
            true => Incoming::Nothing,
            false => Incoming::Write(Position { offset: end, ..at }),
        })
    }

    #[inline(always)]
    fn store_send(&self, host: &mut impl Host, offset: u32) -> Result<Incoming, Refusal> {
        let end = offset.saturating_add(self.data.len() as u32);
        if end > MAX_MESSAGE_LEN {
            return Err(Refusal::Invalid);
        }
        if !self.data.is_empty() {
            host.scatter_receive(offset, self.data, self.last)
                .map_err(Refusal::Receive)?;
        }
        if !self.last {
            return Ok(Incoming::Send(end));
        }
        if let Some(Notice::Invalidate(rkey)) = self.notice {
            host.invalidate(rkey).map_err(|_| Refusal::Denied)?;
        }
        self.complete(host, end, false);
        Ok(Incoming::Nothing)
    }

    fn complete(&self, host: &mut impl Host, length: u32, rdma_write: bool) {
        host.complete_receive(Ok(Received {
            length,
            notice: self.notice,
            solicited: self.solicited,
            rdma_write,
        }));
    }
}
