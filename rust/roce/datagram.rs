// SPDX-License-Identifier: GPL-2.0

//! The rules of unreliable datagrams.

use crate::wire::{Deth, Header, Mtu, Operation, Packet, Psn, Qpn, GRH_LEN};
use verbs::{Notice, Received, Status, Work, Wqe, DEFAULT_PKEY};

/// A Q_Key with this bit in a work request stands for the QP's own.
const QKEY_CONTROLLED: u32 = 1 << 31;

/// One end of datagram traffic.
#[derive(Clone, Copy, Debug)]
pub struct DatagramQp {
    /// Its number.
    pub qpn: Qpn,
    /// The key that packets to it must carry.
    pub qkey: u32,
}

impl DatagramQp {
    /// Returns the header of the only packet of `wqe`, or how that completes if it cannot be sent.
    pub fn header(&self, to: Self, psn: Psn, wqe: &Wqe) -> Result<Header, Status> {
        let immediate = match wqe.work {
            Work::Send(None) => None,
            Work::Send(Some(Notice::Immediate(data))) if self.has_immediates() => Some(data),
            _ => return Err(Status::LocalOperation),
        };
        if wqe.length > Mtu::Bytes4096.bytes() {
            return Err(Status::LocalLength);
        }
        let deth = Deth {
            qkey: match to.qkey & QKEY_CONTROLLED {
                0 => to.qkey,
                _ => self.qkey,
            },
            source_qpn: self.qpn,
        };
        Ok(Header {
            operation: Operation::Datagram(deth, immediate),
            pkey: DEFAULT_PKEY,
            dest_qpn: to.qpn,
            psn,
            solicited: wqe.solicited,
            ack_request: false,
        })
    }

    /// Returns the sender and the message, if `packet` may take a receive of `room` bytes.
    ///
    /// One that is too long is dropped too: the core does not replace a receive that fails, so a
    /// peer could use them all up.
    pub fn accept(&self, packet: &Packet<'_>, room: u32) -> Option<(Qpn, Received)> {
        let Operation::Datagram(deth, immediate) = packet.header.operation else {
            return None;
        };
        if immediate.is_some() && !self.has_immediates() {
            return None;
        }
        let message = Received {
            length: packet.payload.len().checked_add(GRH_LEN)?.try_into().ok()?,
            notice: immediate.map(Notice::Immediate),
            solicited: packet.header.solicited,
            rdma_write: false,
        };
        (deth.qkey == self.qkey && message.length <= room).then_some((deth.source_qpn, message))
    }

    /// Management datagrams have none.
    fn has_immediates(&self) -> bool {
        self.qpn != Qpn::GSI
    }
}
