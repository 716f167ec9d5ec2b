// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues, on any device.

use crate::{fixture::*, Cases};
use core::{mem::forget, net::SocketAddr};
use kernel::prelude::*;
use rdma_ulp::{
    errno::EREMOTEIO, Buffer, Connection, Cq, Immediate, Listener, Pd, Peer, Qp, Srq, SrqEvent,
};

pub(crate) const CASES: Cases = cases![
    connections_share_the_buffers,
    srq_is_bounded,
    limit_is_reported_once,
    disconnect_leaves_the_buffers,
    failed_message_returns_its_buffer,
    srq_outlives_its_handle,
];

pub(crate) const REMOVAL: Cases = cases![removal_wakes_the_waiter];

const SIZE: usize = 64;

struct Server {
    address: SocketAddr,
    listener: Listener,
    pd: Pd,
    cq: Cq,
    srq: Srq,
}

/// What an event says, without its buffer.
#[derive(Debug, PartialEq)]
enum Seen {
    Message(u64, usize, Option<Immediate>),
    Failed(u64),
    Low,
    Ended(u64),
}

impl Server {
    /// Starts with a full SRQ.
    fn new() -> Result<Self> {
        let address = fresh_address(LOCAL);
        let listener = Listener::bind(address)?;
        let pd = Pd::new(listener.device())?;
        let cq = Cq::new(listener.device(), 5 * DEPTH)?;
        let srq = Srq::new(&pd, &cq, DEPTH)?;
        for _ in 0..DEPTH {
            srq.post(Buffer::new(pd.device(), SIZE)?)?;
        }
        Ok(Self {
            address,
            listener,
            pd,
            cq,
            srq,
        })
    }

    /// Returns the client's end and the server's.
    fn connect(&self, tag: u64) -> Result<(Connection, Connection)> {
        let peer = Peer::resolve(self.address, LONG)?;
        let client = Qp::new(peer, &self.pd, &self.cq, DEPTH)?.connect()?;
        let server = Qp::with_srq(self.listener.next(LONG)?, &self.srq, DEPTH, tag)?.connect()?;
        Ok((client.wait(LONG)?, server.wait(LONG)?))
    }

    /// Returns `len` bytes, each of which is `len`.
    fn message(&self, len: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(self.pd.device(), len)?;
        buffer.fill(len as u8);
        Ok(buffer)
    }

    fn send(&self, client: &Connection, len: usize) -> Result {
        client.send(self.message(len)?, len)?.wait(LONG).map(drop)
    }

    /// Takes an event, judges its bytes, and posts its buffer again.
    fn next(&self) -> Result<Seen> {
        let (seen, buffer) = match self.srq.next(LONG)? {
            SrqEvent::Message {
                tag,
                buffer,
                len,
                immediate,
                ..
            } => {
                expect!(buffer[..len].iter().all(|&byte| byte == len as u8), true);
                (Seen::Message(tag, len, immediate), buffer)
            }
            SrqEvent::Failed {
                tag, buffer, error, ..
            } => {
                // Devices differ in the status that they give the receive.
                expect!(error == EMSGSIZE || error == EIO, true);
                (Seen::Failed(tag), buffer)
            }
            SrqEvent::Low => return Ok(Seen::Low),
            SrqEvent::Ended { tag, .. } => return Ok(Seen::Ended(tag)),
            _ => return Err(EDOM),
        };
        self.srq.post(buffer)?;
        Ok(seen)
    }

    /// Events may overtake completions, so these may come in any order. Nothing else may come.
    fn expect_all(&self, wanted: &[Seen]) -> Result {
        let mut seen = KVec::new();
        for _ in wanted {
            seen.push(self.next()?, GFP_KERNEL)?;
        }
        expect!(wanted.iter().find(|want| !seen.contains(want)), None);
        expect_error!(self.srq.next(SHORT), ETIMEDOUT);
        Ok(())
    }
}

fn connections_share_the_buffers() -> Result {
    let server = Server::new()?;
    let ((first, reply), (second, _other)) = (server.connect(1)?, server.connect(u64::MAX)?);
    // More messages than buffers.
    for len in 1..=DEPTH as usize {
        server.send(&first, len)?;
        expect!(server.next()?, Seen::Message(1, len, None));
        let value = len as u32;
        let send = second.send_with_immediate(server.message(SIZE)?, SIZE, value)?;
        let write = second.write_with_immediate(server.message(1)?, NOWHERE, value)?;
        let (sent, written) = (Immediate::Send(value), Immediate::Write { value, len: 0 });
        expect!(server.next()?, Seen::Message(u64::MAX, SIZE, Some(sent)));
        expect!(server.next()?, Seen::Message(u64::MAX, 0, Some(written)));
        send.wait(LONG)?;
        write.wait(LONG)?;
    }

    expect_error!(reply.receive(server.message(1)?), EINVAL);
    let answer = first.receive(server.message(8)?)?;
    server.send(&reply, 3)?;
    expect!(answer.wait(LONG)?.1, 3);
    Ok(())
}

fn srq_is_bounded() -> Result {
    let server = Server::new()?;
    let refused = server.srq.try_post(server.message(1)?).err().ok_or(EDOM)?;
    expect!(
        (refused.error, *refused.value == *server.message(1)?),
        (EAGAIN, true)
    );
    expect_error!(server.srq.set_limit(u32::MAX), EINVAL);
    expect_error!(Srq::new(&server.pd, &server.cq, 0), EINVAL);
    expect_error!(Srq::new(&server.pd, &server.cq, 4 * DEPTH + 1), ENOSPC);
    let other = Cq::new(server.pd.device(), 1)?;
    Srq::new(&server.pd, &other, 1)?;
    Srq::new(&server.pd, &server.cq, 4 * DEPTH).map(drop)
}

fn limit_is_reported_once() -> Result {
    let server = Server::new()?;
    let (client, _server) = server.connect(7)?;
    for _ in 0..2 {
        server.srq.set_limit(DEPTH - 1)?;
        server.send(&client, 1)?;
        server.expect_all(&[Seen::Message(7, 1, None)])?;
        (1..=3).try_for_each(|len| server.send(&client, len))?;
        let [a, b, c] = [1, 2, 3].map(|len| Seen::Message(7, len, None));
        server.expect_all(&[a, b, c, Seen::Low])?;
    }
    Ok(())
}

fn disconnect_leaves_the_buffers() -> Result {
    let server = Server::new()?;
    let ((first, first_end), (second, second_end)) = (server.connect(1)?, server.connect(2)?);
    drop(first);
    expect!(server.next()?, Seen::Ended(1));
    drop(first_end);

    (1..=DEPTH as usize).try_for_each(|len| server.send(&second, len))?;
    drop(second_end);
    let [a, b, c, d] = [1, 2, 3, 4].map(|len| Seen::Message(2, len, None));
    server.expect_all(&[a, b, c, d, Seen::Ended(2)])
}

fn failed_message_returns_its_buffer() -> Result {
    let server = Server::new()?;
    let (client, _server) = server.connect(5)?;
    expect_error!(server.send(&client, SIZE + 1), EREMOTEIO);
    server.expect_all(&[Seen::Failed(5), Seen::Ended(5)])?;
    expect_error!(server.srq.post(server.message(1)?), EAGAIN);
    Ok(())
}

fn srq_outlives_its_handle() -> Result {
    let server = Server::new()?;
    let (client, _server) = server.connect(0)?;
    let message = server.message(SIZE)?;
    drop(server);
    client.send(message, SIZE)?.wait(LONG).map(drop)
}

fn removal_wakes_the_waiter() -> Result {
    let forgotten = Server::new()?;
    forget(forgotten.connect(1)?);
    forget(forgotten);
    let server = Server::new()?;
    let _connections = server.connect(2)?;
    let spare = server.message(1)?;

    pr_info!("ready\n");
    expect_error!(server.srq.next(LONG), ENODEV);
    expect_error!(server.srq.next(LONG), ENODEV);
    expect_error!(server.srq.post(spare), ENODEV);
    expect_error!(server.srq.set_limit(1), ENODEV);
    expect_error!(Srq::new(&server.pd, &server.cq, 1), ENODEV);
    Ok(())
}
