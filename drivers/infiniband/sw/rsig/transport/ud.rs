// SPDX-License-Identifier: GPL-2.0

//! The datagram transport, by which QP 1 carries the connection manager's messages.

use super::endpoint::{Endpoint, Next, Queues, BUDGET};
use crate::{diag::Counter, net::Link};
use rdma::{net::Packet, queue::Origin};
use roce::{
    wire::{IpPacket, Psn, Qpn, GRH_LEN},
    DatagramQp, Nanos,
};
use verbs::{QpState, Status};

pub(super) fn run(endpoint: &Endpoint, queues: &Queues, now: Nanos) -> Next {
    let mailbox = &endpoint.sender.mailbox;
    let qp = DatagramQp {
        qpn: Qpn::new(endpoint.sender.number),
        qkey: queues.attrs().qkey,
    };
    mailbox.heed_wakes();
    for _ in 0..BUDGET {
        let packet = mailbox.backlog.pop();
        if let Some(packet) = &packet {
            if receive(qp, queues, packet).is_none() {
                endpoint.count(Counter::UnexpectedPackets);
            }
        }
        let progress = match queues.state() {
            QpState::Error => Ok(flush(queues)),
            _ => send_oldest(qp, endpoint, queues, now),
        };
        match progress {
            Ok(false) if packet.is_none() => return Next::Wait,
            Err(next) if packet.is_none() => return next,
            _ => {}
        }
    }
    Next::Again
}

fn flush(queues: &Queues) -> bool {
    let flushed_send = queues.complete_send(Status::Flushed);
    queues.complete_receive(Err(Status::Flushed), None) || flushed_send
}

/// Returns `None` if the packet is dropped.
fn receive(qp: DatagramQp, queues: &Queues, packet: &Packet) -> Option<()> {
    let ip = IpPacket::parse(packet.bytes()).filter(|_| queues.state().is_receiving())?;
    let (sender, message) = qp.accept(&ip.transport, queues.next_receive()?)?;
    let stored = queues
        .scatter_receive(0, &ip.grh(), false)
        .and_then(|()| queues.scatter_receive(GRH_LEN as u32, ip.transport.payload, true));
    let origin = Origin {
        qpn: sender.get(),
        ipv6: ip.source.is_ipv6(),
        vlan: packet.interface().vlan,
    };
    queues.complete_receive(stored.map(|()| message), Some(origin));
    Some(())
}

/// Returns whether there was a send, or how long to wait if the link has no room for it.
fn send_oldest(
    qp: DatagramQp,
    endpoint: &Endpoint,
    queues: &Queues,
    now: Nanos,
) -> Result<bool, Next> {
    let index = queues.oldest_send();
    let Some(wqe) = queues.send(index) else {
        return Ok(false);
    };
    let Some(to) = queues.destination(index) else {
        return Ok(queues.complete_send(Status::LocalOperation));
    };
    let peer = DatagramQp {
        qpn: Qpn::new(to.qpn),
        qkey: to.qkey,
    };
    let header = match qp.header(peer, Psn::new(queues.attrs().send_psn).plus(index), &wqe) {
        Ok(header) => header,
        Err(status) => return Ok(queues.complete_send(status)),
    };

    let length = wqe.length as usize;
    let mut link = Link::new(&endpoint.sender, &to.address, to.qpn, now);
    let wait = |link: &Link<'_>| link.retry_at.map_or(Next::Wait, Next::WaitUntil);
    let Some(mut frame) = link.frame(header.packet_len(length)) else {
        return Err(wait(&link));
    };
    let filled = header
        .write(frame.as_mut(), length)
        .ok_or(Status::LocalOperation)
        .and_then(|payload| queues.gather(index, 0, payload, false));
    if filled.is_ok() && link.send(frame).is_err() {
        return Err(wait(&link));
    }
    Ok(queues.complete_send(filled.err().unwrap_or(Status::Success)))
}
