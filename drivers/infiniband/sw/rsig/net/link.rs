// SPDX-License-Identifier: GPL-2.0

//! A QP's way out: to the network, or straight to another QP of the same device.

use super::{
    backoff::Backoff,
    mailbox::{Mailbox, Unwoken},
    port::Port,
};
use crate::diag::Counter;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    checksum::crc32_le,
    errno::ENOBUFS,
    log,
    net::{Flow, Packet, Route},
    queue::AddressVector,
};
use roce::{
    host::Dropped,
    wire::{write_icrc, Envelope, Qpn, ICRC_LEN},
    Nanos,
};

/// A peer on the same device is woken after this many packets. Fewer wait for the end of a run.
const LOOPBACK_BATCH: u32 = 32;

/// How long to wait after an allocation has failed.
const MEMORY_RETRY_DELAY: Nanos = 1_000_000;

/// A packet whose transport bytes are being filled in.
pub(crate) struct Frame {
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

/// A QP's place at its port.
pub(crate) struct Sender {
    pub(crate) port: Arc<Port>,
    pub(crate) mailbox: Arc<Mailbox>,
    pub(crate) number: u32,
    backoff: Backoff,
}

impl Sender {
    pub(crate) fn new(port: Arc<Port>, mailbox: Arc<Mailbox>, number: u32) -> Self {
        Self {
            port,
            mailbox,
            number,
            backoff: Backoff::default(),
        }
    }
}

/// Sends packets to one peer, for the length of one run.
pub(crate) struct Link<'a> {
    port: &'a Port,
    sender: &'a Sender,
    to: &'a AddressVector,
    envelope: Envelope,
    loopback: bool,
    remote_qpn: Qpn,
    route: Option<Route<'a>>,
    /// The QP that has got looped-back packets since it was last woken, and their number.
    unwoken: Option<(Unwoken, u32)>,
    now: Nanos,
    /// When to try again, if there was no room for a packet and nothing will wake the QP.
    pub(crate) retry_at: Option<Nanos>,
}

impl<'a> Link<'a> {
    pub(crate) fn new(
        sender: &'a Sender,
        to: &'a AddressVector,
        remote_qpn: u32,
        now: Nanos,
    ) -> Self {
        Self {
            port: &sender.port,
            sender,
            to,
            envelope: Envelope {
                source: to.source,
                destination: to.destination,
                source_port: to.source_port(sender.number, remote_qpn),
                traffic_class: to.traffic_class,
                flow_label: to.flow_label,
                hop_limit: to.hop_limit,
            },
            loopback: to.destination == to.source || to.destination_mac == to.source_mac,
            remote_qpn: Qpn::new(remote_qpn),
            route: None,
            unwoken: None,
            now,
            retry_at: None,
        }
    }

    /// Provides a packet with `len` transport bytes, unless the QP must wait.
    pub(crate) fn frame(&mut self, len: usize) -> Option<Frame> {
        if let Some(time) = self.sender.backoff.pending(self.now) {
            self.retry_at = Some(time);
            return None;
        }
        let headers_len = self.envelope.headers_len();
        let total = headers_len + len + ICRC_LEN;
        let packet = if self.loopback {
            // The receiver's backlog bounds these. Counting them as in flight could make two QPs
            // wait for each other.
            self.port.packets.get(total)
        } else {
            Mailbox::new_packet(&self.sender.mailbox, &self.port.packets, total)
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
    pub(crate) fn send(&mut self, frame: Frame) -> Result<(), Dropped> {
        if self.port.diag.injector.loss.strikes() {
            self.port.diag.count(Counter::InjectedDrops);
            return Ok(());
        }
        let len = frame.packet.bytes().len();
        match self.transmit(frame.packet) {
            Ok(()) => {
                self.sender.backoff.reset();
                self.port.diag.count(Counter::SentPackets);
                Ok(())
            }
            Err(error) => self.refused(error, len),
        }
    }

    #[cold]
    fn refused(&mut self, error: Error, len: usize) -> Result<(), Dropped> {
        self.port.diag.count(Counter::SendErrors);
        let cause = match error {
            ENOBUFS => {
                if let Some(time) = self.sender.backoff.refused(self.now) {
                    self.retry_at = Some(time);
                    return Err(Dropped);
                }
                "the network device keeps dropping it; compare the MTUs, and see its qdisc"
            }
            EMSGSIZE => "it is above the route's MTU",
            // Routes come and go, and the QP's failure tells of one that stays away.
            _ => return Ok(()),
        };
        if self.sender.backoff.should_log(self.now) {
            let (device, to) = (self.port.diag.name.get(), self.to.destination);
            log::warn(fmt!(
                "{device}: cannot send a packet of {len} bytes to {to:?}: {cause}"
            ));
        }
        Ok(())
    }

    fn transmit(&mut self, mut packet: Packet) -> Result {
        self.envelope.write(packet.bytes_mut()).ok_or(EINVAL)?;
        if self.loopback {
            self.loop_back(packet);
            return Ok(());
        }
        write_icrc(packet.bytes_mut(), crc32_le).ok_or(EINVAL)?;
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
            number: self.sender.number,
            priority: to.priority,
        };
        self.route.insert(route).send(packet, flow)
    }

    fn loop_back(&mut self, mut packet: Packet) {
        let look_up = || {
            Some((
                Unwoken::new(self.port.mailboxes.get(self.remote_qpn.get())?),
                0,
            ))
        };
        let Some((peer, count)) = self.unwoken.take().or_else(look_up) else {
            return self.port.diag.count(Counter::UnexpectedPackets);
        };
        packet.set_interface(self.to.interface);
        peer.deliver(packet, &self.port.diag);
        match count + 1 {
            LOOPBACK_BATCH => drop(peer),
            count => self.unwoken = Some((peer, count)),
        }
    }

    /// Returns the QP that dropping the link would wake.
    pub(crate) fn take_unwoken(&mut self) -> Option<Unwoken> {
        self.unwoken.take().map(|(peer, _)| peer)
    }
}
