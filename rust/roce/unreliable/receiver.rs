// SPDX-License-Identifier: GPL-2.0

//! Storing the messages that arrive whole, and dropping the others without a word to the peer.

use crate::admission::Refusal;
use crate::followers::Followers;
use crate::host::Host;
use crate::message::Incoming;
use crate::wire::{Mtu, Operation, Packet, Psn};
use crate::{Event, Fault};
use core::mem::{replace, take};
use verbs::Status;

pub(super) struct Receiver {
    expected: Psn,
    incoming: Incoming,
    /// A dropped message has left its receive claimed, for the next one that needs any.
    has_spare: bool,
}

impl Receiver {
    pub(super) fn new(expected: Psn) -> Self {
        Self {
            expected,
            incoming: Incoming::Nothing,
            has_spare: false,
        }
    }

    pub(super) fn expected(&self) -> Psn {
        self.expected
    }

    /// Acts on the RC twin of a packet.
    pub(super) fn receive(
        &mut self,
        host: &mut impl Host,
        mtu: Mtu,
        packet: &Packet<'_>,
    ) -> Result<(), Fault> {
        use Operation::{SendFirst, SendOnly, WriteFirst, WriteOnly};

        let (operation, psn) = (packet.header.operation, packet.header.psn);
        let is_next = replace(&mut self.expected, psn.plus(1)) == psn;
        if !is_next {
            host.event(Event::OutOfSequence);
        }
        // A message may start at any PSN, but then needs each that follows.
        let starts_write = matches!(operation, WriteFirst(_) | WriteOnly(..));
        let starts = starts_write || matches!(operation, SendFirst | SendOnly(_));
        if (starts || !is_next) && self.incoming != Incoming::Nothing {
            self.drop_message(host, self.is_writing());
        }
        if !starts && self.incoming == Incoming::Nothing {
            if is_next {
                host.event(Event::Unexpected);
            }
            return Ok(());
        }

        let is_write = starts_write || self.is_writing();
        let alone = (packet, &mut Followers::none());
        let stored = self.incoming.store(host, mtu, alone, |host| {
            take(&mut self.has_spare) || host.claim_receive()
        });
        match stored {
            Ok(_) => {}
            // Unlike the rest this is no fault of the peer, and no later message would fare better.
            Err(Refusal::Receive(status)) if status != Status::LocalLength => {
                self.incoming = Incoming::Nothing;
                host.complete_receive(Err(status));
                return Err(Fault::Receive(status));
            }
            Err(_) => self.drop_message(host, is_write),
        }
        Ok(())
    }

    /// Gives up the message in progress and the claimed receive, as the QP has failed.
    pub(super) fn flush(&mut self, host: &mut impl Host) {
        if self.is_writing() {
            host.abandon_write();
        }
        let incoming = replace(&mut self.incoming, Incoming::Nothing);
        if take(&mut self.has_spare) || incoming.holds_receive() {
            host.complete_receive(Err(Status::Flushed));
        }
    }

    fn is_writing(&self) -> bool {
        matches!(self.incoming, Incoming::Write(_))
    }

    #[cold]
    fn drop_message(&mut self, host: &mut impl Host, is_write: bool) {
        if is_write {
            host.abandon_write();
        }
        if replace(&mut self.incoming, Incoming::Nothing).holds_receive() {
            host.restart_receive();
            self.has_spare = true;
        }
        host.event(Event::MessageDropped);
    }
}
