// SPDX-License-Identifier: GPL-2.0

//! The datagram transport. On QP 1 it carries the connection manager's messages.

use super::endpoint::{Endpoint, Next, Queues, BUDGET};
use crate::net::{Link, Offer, Place};
use rdma::{net::Interface, queue::Origin};
use roce::{
    host::Frames,
    wire::{IpHeader, Psn, Qpn, GRH_LEN},
    DatagramQp,
};
use verbs::{Data, QpState, Room, Status};

pub(super) fn run(endpoint: &Endpoint, queues: &Queues, link: &mut Link, place: Place) -> Next {
    let qp = DatagramQp {
        qpn: Qpn::new(endpoint.number),
        qkey: queues.attrs().qkey,
    };
    endpoint.receive(place, |offer, from| {
        receive(qp, queues, offer, from).is_some()
    });
    let has_more = (0..BUDGET).all(|_| match queues.state() {
        QpState::Error => flush(queues),
        QpState::Rts => send_oldest(qp, queues, link),
        _ => false,
    });
    match has_more || endpoint.mailbox.has_packets() {
        true => Next::Again,
        false => Next::Wait,
    }
}

fn flush(queues: &Queues) -> bool {
    let flushed_send = queues.complete_send(Status::Flushed);
    queues.complete_receive(Err(Status::Flushed), None) || flushed_send
}

/// Returns `None` if the packet is dropped.
fn receive(qp: DatagramQp, queues: &Queues, offer: &Offer<'_>, from: Interface) -> Option<()> {
    let Offer { ip, packet, .. } = offer;
    queues.state().is_receiving().then_some(())?;
    // Asking for a receive takes one from an SRQ.
    qp.accept(packet, u32::MAX)?;
    let (sender, message) = qp.accept(packet, queues.next_receive()?)?;
    let grh = ip.grh(offer.bytes.len(), ip.id().wrapping_add(offer.index))?;
    let stored = queues
        .scatter_receive(0, Data::one(&grh.as_slice()), false)
        .and_then(|()| queues.scatter_receive(GRH_LEN as u32, Data::one(&packet.payload), true));
    let origin = Origin {
        qpn: sender.get(),
        ipv6: matches!(ip, IpHeader::V6(_)),
        vlan: from.vlan,
    };
    queues.complete_receive(stored.map(|()| message), Some(origin));
    Some(())
}

/// Returns whether there was a send, and room for it.
fn send_oldest(qp: DatagramQp, queues: &Queues, link: &mut Link) -> bool {
    let index = queues.oldest_send();
    let Some(wqe) = queues.send(index) else {
        return false;
    };
    let Some(to) = queues.destination(index) else {
        return queues.complete_send(Status::LocalOperation);
    };
    let peer = DatagramQp {
        qpn: Qpn::new(to.qpn),
        qkey: to.qkey,
    };
    let header = match qp.header(peer, Psn::new(queues.attrs().send_psn).plus(index), &wqe) {
        Ok(header) => header,
        Err(status) => return queues.complete_send(status),
    };

    // A route to a group would not notice that this host has joined it.
    if !link.is_aimed_at(&to.address, to.qpn) || to.address.destination.is_multicast() {
        if !link.flush() {
            return false;
        }
        link.aim(&to.address, to.qpn, false);
    }
    let length = wqe.length as usize;
    let Some(mut frames) = link.frames(header.packet_len(length), core::iter::empty()) else {
        return false;
    };
    let filled = (frames.packets().next())
        .and_then(|bytes| header.write(bytes, length))
        .ok_or(Status::LocalOperation)
        .and_then(|mut payload| {
            queues.gather(index, 0, Room::one(&mut payload), false, |_, _, _, _| false)
        });
    if filled.is_ok() {
        link.send(frames);
    }
    queues.complete_send(filled.err().unwrap_or(Status::Success))
}
