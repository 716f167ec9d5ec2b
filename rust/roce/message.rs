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
        mut claim: impl FnMut(&mut H) -> bool,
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
        let start = match (*self, operation) {
            (Self::Nothing, SendFirst | SendOnly(_)) => {
                if !claim(host) {
                    return Err(Refusal::NoReceive);
                }
                *self = Self::Send(0);
                *self
            }
            (Self::Nothing, WriteFirst(message) | WriteOnly(message, _)) => {
                Self::Write(Position { message, offset: 0 })
            }
            (Self::Send(_), SendMiddle | SendLast(_))
            | (Self::Write(_), WriteMiddle | WriteLast(_)) => *self,
            _ => Self::Nothing,
        };
        let mut list = None;
        let Joined { data, end } = followers.join(packet, (last, mtu, u32::MAX), &mut list);
        let piece = Piece {
            data,
            notice: operation.notice(),
            last: end.is_last,
            solicited: end.solicited,
        };
        match start {
            Self::Nothing => return Err(Refusal::Invalid),
            Self::Send(offset) => *self = piece.store_send(host, offset)?,
            Self::Write(at) => self.store_write(host, &piece, at, claim)?,
        }
        Ok(end)
    }

    fn store_write<H: Host>(
        &mut self,
        host: &mut H,
        piece: &Piece<'_>,
        at: Position,
        claim: impl FnOnce(&mut H) -> bool,
    ) -> Result<(), Refusal> {
        let end = at.offset.saturating_add(piece.data.len() as u32);
        if end > at.message.length || piece.last != (end == at.message.length) {
            return Err(Refusal::Invalid);
        }
        let has_immediate = piece.notice.is_some();
        if has_immediate {
            if !claim(host) {
                return Err(Refusal::NoReceive);
            }
            // From here on a failure has a receive to complete, just as in a SEND.
            *self = Self::Send(0);
        }
        if at.offset == 0 {
            authorise(host, &at.message, Access::REMOTE_WRITE)?;
        }
        if !piece.data.is_empty() {
            host.write(at, piece.data).map_err(|_| Refusal::Denied)?;
        }
        if has_immediate {
            piece.complete(host, end, true);
        }
        *self = if piece.last {
            Self::Nothing
        } else {
            Self::Write(Position { offset: end, ..at })
        };
        Ok(())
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
