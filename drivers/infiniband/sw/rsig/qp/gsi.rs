// SPDX-License-Identifier: GPL-2.0

//! The datagram transport of QP 1, which carries the connection manager's messages.

use super::{
    context::{Next, BUDGET},
    endpoint::{Endpoint, Message},
    link::Link,
    queue::Wqe,
    request::{Operation, Request},
    Worker,
};
use crate::{
    counters::Counter,
    datagram::{Datagram, GRH_LEN},
};
use kernel::sync::Arc;
use rdma::{
    completion::{Extra, Status},
    net::Packet,
    provider::{QpAttrs, QpState, DEFAULT_PKEY},
};
use roce::{
    wire::{self, Deth, Header, Mtu, Psn, Qpn},
    Nanos,
};

/// A Q_Key with this bit in a work request stands for the QP's own.
const QKEY_CONTROLLED: u32 = 1 << 31;

pub(super) fn run(endpoint: &Endpoint, attrs: &QpAttrs, worker: &Arc<Worker>, now: Nanos) -> Next {
    worker.heed_wakes();
    for _ in 0..BUDGET {
        let packet = worker.backlog.pop();
        if let Some(packet) = &packet {
            if receive(endpoint, attrs, packet).is_none() {
                endpoint.count(Counter::UnexpectedPackets);
            }
        }
        let progress = match attrs.state {
            QpState::Error => Ok(flush(endpoint)),
            _ => send_oldest(endpoint, attrs, worker, now),
        };
        match progress {
            Ok(false) if packet.is_none() => return Next::Wait,
            Err(next) if packet.is_none() => return next,
            _ => {}
        }
    }
    Next::Again
}

fn flush(endpoint: &Endpoint) -> bool {
    let flushed_send = endpoint.complete_send(Status::Flushed);
    endpoint.complete_receive(Err(Status::Flushed)) || flushed_send
}

/// Returns `None` if the packet is dropped. That includes one that is too long: the core does not
/// replace a receive that fails, so a peer could use them all up.
fn receive(endpoint: &Endpoint, attrs: &QpAttrs, packet: &Packet) -> Option<()> {
    let datagram = Datagram::parse(packet.bytes())?;
    let wire::Packet { header, payload } = datagram.packet;
    let wire::Operation::Datagram(deth, None) = header.operation else {
        return None;
    };
    let wqe = endpoint.next_receive()?;
    let length = (GRH_LEN + payload.len()) as u32;
    if !matches!(attrs.state, QpState::Rtr | QpState::Rts)
        || deth.qkey != attrs.qkey
        || length > wqe.length
    {
        return None;
    }

    let stored = endpoint
        .scatter_receive(0, &datagram.grh(), false)
        .and_then(|()| endpoint.scatter_receive(GRH_LEN, payload, true));
    endpoint.complete_receive(stored.map(|()| Message {
        length,
        extra: Extra::Datagram {
            source_qpn: deth.source_qpn.get(),
            ipv6: datagram.source.is_ipv6(),
            vlan: packet.interface().vlan,
        },
        solicited: header.solicited,
    }));
    Some(())
}

/// Returns whether there was a send, or how long to wait if the link has no room for it.
fn send_oldest(
    endpoint: &Endpoint,
    attrs: &QpAttrs,
    worker: &Arc<Worker>,
    now: Nanos,
) -> Result<bool, Next> {
    let (index, wqe) = {
        let queue = endpoint.queues.send.lock();
        (queue.oldest(), queue.get(queue.oldest()))
    };
    let Some(Wqe {
        length,
        request: Request {
            operation, flags, ..
        },
        ..
    }) = wqe
    else {
        return Ok(false);
    };
    let Operation::Datagram { to, qpn, qkey } = operation else {
        return Ok(endpoint.complete_send(Status::LocalOperation));
    };
    if length > Mtu::Bytes4096.bytes() {
        return Ok(endpoint.complete_send(Status::LocalLength));
    }

    let deth = Deth {
        qkey: if qkey & QKEY_CONTROLLED == 0 {
            qkey
        } else {
            attrs.qkey
        },
        source_qpn: Qpn::GSI,
    };
    let header = Header {
        operation: wire::Operation::Datagram(deth, None),
        pkey: DEFAULT_PKEY,
        dest_qpn: Qpn::new(qpn),
        psn: Psn::new(attrs.send_psn).plus(index),
        solicited: flags.solicited,
        ack_request: false,
    };
    let mut link = Link::new(endpoint, worker, &to, qpn, now);
    let wait = |link: &Link<'_>| link.retry_at.map_or(Next::Wait, Next::WaitUntil);
    let Some(mut frame) = link.frame(header.packet_len(length as usize)) else {
        return Err(wait(&link));
    };
    let filled = header
        .write(frame.as_mut(), length as usize)
        .ok_or(Status::LocalOperation)
        .and_then(|payload| endpoint.gather(index, 0, payload, false));
    if filled.is_ok() && link.send(frame).is_err() {
        return Err(wait(&link));
    }
    Ok(endpoint.complete_send(filled.err().unwrap_or(Status::Success)))
}
