// SPDX-License-Identifier: GPL-2.0

//! A QP's way out: to the network, or straight to another QP of the same device.

use super::{endpoint::Endpoint, worker::Unwoken, Worker};
use crate::{counters::Counter, datagram, port::Port};
use kernel::{prelude::*, sync::Arc};
use rdma::{
    errno::ENOBUFS,
    log,
    net::{Flow, Packet, Route},
    provider::AddressVector,
};
use roce::{
    host::Dropped,
    wire::{Qpn, ICRC_LEN},
    Nanos,
};

/// A peer on the same device is woken after this many packets. Fewer wait for the end of a run.
const LOOPBACK_BATCH: u32 = 32;

/// How long to wait after an allocation has failed.
const MEMORY_RETRY_DELAY: Nanos = 1_000_000;

/// A packet whose transport bytes are being filled in.
pub(super) struct Frame {
    packet: Packet,
    headers_len: usize,
}

impl AsMut<[u8]> for Frame {
    fn as_mut(&mut self) -> &mut [u8] {
        let bytes = self.packet.bytes_mut();
        let end = bytes.len().saturating_sub(ICRC_LEN);
        bytes.get_mut(self.headers_len..end).unwrap_or_default()
    }
}

/// Sends packets to one peer, for the length of one run.
pub(super) struct Link<'a> {
    port: &'a Port,
    endpoint: &'a Endpoint,
    worker: &'a Arc<Worker>,
    to: &'a AddressVector,
    source_port: u16,
    loopback: bool,
    remote_qpn: Qpn,
    route: Option<Route<'a>>,
    /// The QP that has got looped-back packets since it was last woken, and their number.
    unwoken: Option<(Unwoken, u32)>,
    now: Nanos,
    /// When to try again, if there was no room for a packet and nothing will wake the worker.
    pub(super) retry_at: Option<Nanos>,
}

impl<'a> Link<'a> {
    pub(super) fn new(
        endpoint: &'a Endpoint,
        worker: &'a Arc<Worker>,
        to: &'a AddressVector,
        remote_qpn: u32,
        now: Nanos,
    ) -> Self {
        let port = &*endpoint.port;
        Self {
            port,
            endpoint,
            worker,
            to,
            source_port: to.source_port(endpoint.number, remote_qpn),
            loopback: to.destination == to.source || to.destination_mac == to.source_mac,
            remote_qpn: Qpn::new(remote_qpn),
            route: None,
            unwoken: None,
            now,
            retry_at: None,
        }
    }

    /// Provides a packet with `len` transport bytes, unless the QP must wait.
    pub(super) fn frame(&mut self, len: usize) -> Option<Frame> {
        if let Some(time) = self.endpoint.backoff.pending(self.now) {
            self.retry_at = Some(time);
            return None;
        }
        let headers_len = datagram::headers_len(self.to);
        let total = headers_len + len + ICRC_LEN;
        let packet = if self.loopback {
            // The receiver's backlog bounds these. Counting them as in flight could make two QPs
            // wait for each other.
            self.port.packets.get(total)
        } else {
            Worker::new_packet(self.worker, &self.port.packets, total)
        };
        if matches!(packet, Err(ENOMEM)) {
            self.retry_at = Some(self.now + MEMORY_RETRY_DELAY);
        }
        Some(Frame {
            packet: packet.ok()?,
            headers_len,
        })
    }

    /// Sends a packet, or loses it as a network might. If a local queue is full, the caller sends
    /// it again at `retry_at`.
    pub(super) fn send(&mut self, frame: Frame) -> Result<(), Dropped> {
        if self.port.injector.loss.strikes() {
            self.port.counters.count(Counter::InjectedDrops);
            return Ok(());
        }
        let len = frame.packet.bytes().len();
        match self.transmit(frame.packet) {
            Ok(()) => {
                self.endpoint.backoff.reset();
                self.port.counters.count(Counter::SentPackets);
                Ok(())
            }
            Err(error) => self.refused(error, len),
        }
    }

    #[cold]
    fn refused(&mut self, error: Error, len: usize) -> Result<(), Dropped> {
        self.port.counters.count(Counter::SendErrors);
        let cause = match error {
            ENOBUFS => {
                if let Some(time) = self.endpoint.backoff.refused(self.now) {
                    self.retry_at = Some(time);
                    return Err(Dropped);
                }
                "the network device keeps dropping it; compare the MTUs, and see its qdisc"
            }
            EMSGSIZE => "it is above the route's MTU",
            // Routes come and go, and the QP's failure tells of one that stays away.
            _ => return Ok(()),
        };
        if self.endpoint.backoff.should_log(self.now) {
            let (device, to) = (self.port.name.get(), self.to.destination);
            log::warn(fmt!(
                "{device}: cannot send a packet of {len} bytes to {to:?}: {cause}"
            ));
        }
        Ok(())
    }

    fn transmit(&mut self, mut packet: Packet) -> Result {
        datagram::write_headers(packet.bytes_mut(), self.to, self.source_port).ok_or(EINVAL)?;
        if self.loopback {
            self.loop_back(packet);
            return Ok(());
        }
        datagram::write_icrc(packet.bytes_mut()).ok_or(EINVAL)?;
        let to = self.to;
        let route = match self.route.take() {
            Some(route) => route,
            None => Route::lookup(
                &self.port.netdev,
                to.interface.index,
                to.source,
                to.destination,
            )?,
        };
        let flow = Flow {
            number: self.endpoint.number,
            priority: to.priority,
        };
        self.route.insert(route).send(packet, flow)
    }

    fn loop_back(&mut self, mut packet: Packet) {
        let look_up = || {
            Some((
                Unwoken::new(self.port.workers.get(self.remote_qpn.get())?),
                0,
            ))
        };
        let Some((peer, count)) = self.unwoken.take().or_else(look_up) else {
            return self.port.counters.count(Counter::UnexpectedPackets);
        };
        packet.set_interface(self.to.interface);
        peer.deliver(self.port, packet);
        match count + 1 {
            LOOPBACK_BATCH => drop(peer),
            count => self.unwoken = Some((peer, count)),
        }
    }

    /// Returns the QP that dropping the link would wake.
    pub(super) fn take_unwoken(&mut self) -> Option<Unwoken> {
        self.unwoken.take().map(|(peer, _)| peer)
    }
}
