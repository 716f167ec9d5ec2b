// SPDX-License-Identifier: GPL-2.0

//! Checking and storing the packets of a SEND or an RDMA WRITE.

use crate::admission::{authorise, Refusal};
use crate::host::{Host, Position};
use crate::wire::{Mtu, Operation, Packet};
use crate::MAX_MESSAGE_LEN;
use verbs::{Access, Notice, Received};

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

    /// Executes a packet. After [`Refusal::NoReceive`] it has had no effect, and can come again.
    ///
    /// `claim` provides a receive, if there is one.
    pub(crate) fn store<H: Host>(
        &mut self,
        host: &mut H,
        mtu: Mtu,
        packet: &Packet<'_>,
        claim: impl FnOnce(&mut H) -> bool,
    ) -> Result<(), Refusal> {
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
        let piece = Piece { packet, len, last };

        match (*self, operation) {
            (Self::Nothing, SendFirst | SendOnly(_)) => {
                if !claim(host) {
                    return Err(Refusal::NoReceive);
                }
                *self = Self::Send(0);
                *self = piece.store_send(host, 0)?;
            }
            (Self::Send(offset), SendMiddle | SendLast(_)) => {
                *self = piece.store_send(host, offset)?;
            }
            (Self::Nothing, WriteFirst(message) | WriteOnly(message, _)) => {
                self.store_write(host, &piece, Position { message, offset: 0 }, claim)?;
            }
            (Self::Write(at), WriteMiddle | WriteLast(_)) => {
                self.store_write(host, &piece, at, claim)?
            }
            _ => return Err(Refusal::Invalid),
        }
        Ok(())
    }

    fn store_write<H: Host>(
        &mut self,
        host: &mut H,
        piece: &Piece<'_>,
        at: Position,
        claim: impl FnOnce(&mut H) -> bool,
    ) -> Result<(), Refusal> {
        let end = at.offset.saturating_add(piece.len);
        if end > at.message.length || piece.last != (end == at.message.length) {
            return Err(Refusal::Invalid);
        }
        let has_immediate = piece.notice().is_some();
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
        if piece.len > 0 {
            host.write(at, piece.packet.payload)
                .map_err(|_| Refusal::Denied)?;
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

/// A packet whose length suits its place in a message.
struct Piece<'a> {
    packet: &'a Packet<'a>,
    len: u32,
    last: bool,
}

impl Piece<'_> {
    #[inline]
    fn notice(&self) -> Option<Notice> {
        self.packet.header.operation.notice()
    }

    fn store_send(&self, host: &mut impl Host, offset: u32) -> Result<Incoming, Refusal> {
        let end = offset.saturating_add(self.len);
        if end > MAX_MESSAGE_LEN {
            return Err(Refusal::Invalid);
        }
        if self.len > 0 {
            host.scatter_receive(offset, self.packet.payload, self.last)
                .map_err(Refusal::Receive)?;
        }
        if !self.last {
            return Ok(Incoming::Send(end));
        }
        if let Some(Notice::Invalidate(rkey)) = self.notice() {
            host.invalidate(rkey).map_err(|_| Refusal::Denied)?;
        }
        self.complete(host, end, false);
        Ok(Incoming::Nothing)
    }

    fn complete(&self, host: &mut impl Host, length: u32, rdma_write: bool) {
        host.complete_receive(Ok(Received {
            length,
            notice: self.notice(),
            solicited: self.packet.header.solicited,
            rdma_write,
        }));
    }
}
