// SPDX-License-Identifier: GPL-2.0

//! The way to one peer: through the network, or straight to another QP of the same device.

use super::{
    frames::{Lengths, Seals},
    mailbox::{Mailbox, Turn},
    port::Port,
};
use crate::guards::{crc32, suits_crc32, with_crc32_unit_if};
use core::ops::Range;
use kernel::prelude::*;
use pi::vector::{Span, Unit};
use rdma::{
    net::{Arrival, Batch, Buffer, Flow, Route, SendSocket, Spares},
    owner::Owner,
    queue::AddressVector,
};
use roce::wire::{Envelope, Icrc, Qpn, ICRC_LEN, MAX_HEADERS_LEN};

/// With longer batches than this, two QPs of one device do better in their workers, side by side.
const WORTH_TWO_CPUS: usize = 48 << 10;

pub(super) struct Way {
    pub(super) to: AddressVector,
    pub(super) remote_qpn: Qpn,
    owner: Owner,
    envelope: Envelope,
    flow: Flow,
    /// Packets that are looped back need none.
    icrc: Option<Icrc>,
    route: Option<Route>,
    /// The IPv4 identification of the batch's first packet. It counts on, or GRO would take two
    /// batches for packets with a fixed one.
    first_id: u16,
    spares: Spares,
    /// Present while a peer on the same device need not be woken at once.
    pub(super) peer: Option<Turn>,
}

impl Way {
    pub(super) fn new(
        to: &AddressVector,
        [number, remote_qpn]: [u32; 2],
        heeds_marks: bool,
        owner: Owner,
    ) -> Option<Self> {
        let envelope = Envelope {
            source: to.source,
            destination: to.destination,
            source_port: to.source_port(number, remote_qpn),
            traffic_class: to.traffic_class,
            heeds_marks,
            flow_label: to.flow_label,
            hop_limit: to.hop_limit,
        };
        let icrc = Icrc::new(envelope.write(&mut [0; MAX_HEADERS_LEN], 0, 0)?)?;
        let is_local = to.destination == to.source || to.destination_mac == to.source_mac;
        Some(Self {
            to: *to,
            remote_qpn: Qpn::new(remote_qpn),
            owner,
            envelope,
            flow: Flow {
                number,
                priority: to.priority,
                checksum: false,
            },
            icrc: (!is_local).then_some(icrc),
            route: None,
            first_id: 0,
            spares: Spares::default(),
            peer: None,
        })
    }

    pub(super) fn is_local(&self) -> bool {
        self.icrc.is_none()
    }

    fn id(&self, index: u32) -> u16 {
        self.first_id.wrapping_add(index as u16)
    }

    /// Fills the payload of what will be packet `index` of the batch, and returns its ICRC, if one
    /// pass can do both. The packet has just that and `headers`.
    #[inline]
    pub(super) fn copy(
        &mut self,
        unit: Unit<'_>,
        (index, headers): (u32, &[u8]),
        payload: &mut [u8],
        from: &Span<'_>,
    ) -> Option<[u8; ICRC_LEN]> {
        let id = self.id(index);
        let icrc = self.icrc.as_mut().filter(|_| suits_crc32(unit.path()))?;
        icrc.set_packet(headers.len() + payload.len() + ICRC_LEN, id)?;
        let crc = unit.copy_crc32(!0, icrc.head(headers)?, payload, from);
        crc.map(Icrc::end)
    }

    /// Ends each new packet in `buffer` with its ICRC. They will be those of the batch from `index`
    /// on.
    #[inline(always)]
    pub(super) fn seal(
        &mut self,
        (buffer, lengths): (&mut Buffer, Lengths),
        index: u32,
        seals: &Seals,
    ) -> Option<()> {
        let first_id = self.id(index);
        with_crc32_unit_if(
            !self.is_local() && seals.covered < lengths.total,
            #[inline(always)]
            |unit| {
                let (mut rest, mut number) = (buffer.unused(lengths.total)?, 0usize);
                while !rest.is_empty() {
                    let packet;
                    (packet, rest) = rest.split_at_mut(lengths.each.min(rest.len()));
                    let (len, id) = (packet.len(), first_id.wrapping_add(number as u16));
                    let (transport, trailer) = packet.split_last_chunk_mut()?;
                    *trailer = match (seals.get(number), &mut self.icrc) {
                        (Some(known), _) => known,
                        (None, None) => [0; ICRC_LEN],
                        (None, Some(icrc)) => {
                            icrc.set_packet(len, id)?;
                            icrc.compute(transport, |head, body| crc32(unit, head, body))?
                        }
                    };
                    number = number.wrapping_add(1);
                }
                Some(())
            },
        )
    }

    /// A program keeps no buffers, since nothing would charge it for them.
    #[inline]
    pub(super) fn recycle(&mut self, arrival: Arrival) {
        if self.is_local() && self.owner == Owner::Kernel {
            self.spares.recycle(arrival);
        }
    }

    pub(super) fn end_batch(&mut self, batch: &Batch) {
        self.first_id = self.id(batch.count());
    }

    /// Brings the route up to date, and returns how many packets it takes at once.
    pub(super) fn most_segments(&mut self, port: &Port) -> Result<u32> {
        if self.is_local() {
            return Ok(u32::MAX);
        }
        if let Some(most @ 1..) = self.route.as_ref().map(Route::most_segments) {
            return Ok(most);
        }
        self.route = None;
        let to = &self.to;
        let route = Route::lookup(
            &port.netdev,
            to.interface.index,
            to.source,
            to.destination,
            self.owner,
        )?;
        Ok(self.route.insert(route).most_segments().max(1))
    }

    /// Sends some packets of `batch`.
    pub(super) fn send(
        &mut self,
        port: &Port,
        socket: &SendSocket<Mailbox>,
        batch: &Batch,
        segments: &Range<u32>,
    ) -> Result {
        let (len, mut room) = (batch.len_of(segments) as usize, [0; MAX_HEADERS_LEN]);
        let headers = self.envelope.write(&mut room, len, self.id(segments.start));
        let memory = (&mut self.spares, self.owner);
        let packets = batch.depart(&port.netdev, headers.ok_or(EINVAL)?, segments, memory)?;
        if let Some(route) = &self.route {
            // GRO lets a packet without a checksum overtake those that it holds.
            self.flow.checksum |= segments.len() > 1;
            return route.send(packets, socket, self.flow);
        }
        // The receiver's backlog bounds these. Charging them could make two QPs wait for each
        // other.
        let arrival = packets.loop_back(self.to.interface);
        if let Some(mailbox) = port.deliver(self.remote_qpn, arrival) {
            if len > WORTH_TWO_CPUS && self.owner == Owner::Kernel {
                socket.sender().note_busy();
                mailbox.note_busy();
            }
            match &mut self.peer {
                Some(peer) if !peer.is_held() => *peer = Mailbox::wake_later(mailbox),
                _ => Mailbox::wake(&mailbox),
            }
        }
        Ok(())
    }
}
