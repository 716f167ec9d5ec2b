// SPDX-License-Identifier: GPL-2.0

//! Takes received packets out of their batch, and lets only intact ones through.

use crate::{
    diag::{Counter, Diagnostics},
    guards::{crc32, with_crc32_unit},
};
use rdma::{
    net::{Arrival, Buffer, BufferPool, Interface},
    owner::Owner,
    queue::AddressVector,
};
use roce::{
    wire::{IpHeader, Packet, ICRC_LEN},
    Followers, Ingress, Rejection,
};

/// A packet that a QP may act on.
pub(crate) struct Offer<'a> {
    pub(crate) ip: IpHeader<'a>,
    pub(crate) packet: Packet<'a>,
    /// The UDP payload that it was parsed from.
    pub(crate) bytes: &'a [u8],
    /// Its place in its batch.
    pub(crate) index: u16,
}

impl Offer<'_> {
    /// Returns whether it has come back along the way to `peer`.
    #[inline]
    pub(crate) fn is_from(&self, peer: &AddressVector, interface: Interface) -> bool {
        self.ip.is_between(&peer.destination, &peer.source) && interface == peer.interface
    }
}

pub(crate) struct Reader<'a> {
    diag: &'a Diagnostics,
    pool: &'a BufferPool,
    /// Where a packet is put together that is in pieces, or that its sender could still change.
    scratch: Option<Buffer>,
}

/// Above the longest RoCE packet.
const SCRATCH_LEN: usize = 4096 + 64;

impl<'a> Reader<'a> {
    pub(super) fn new(diag: &'a Diagnostics, pool: &'a BufferPool) -> Self {
        Self {
            diag,
            pool,
            scratch: None,
        }
    }

    /// Offers `take` each packet, up to `most`, and counts those that are not fit for it. It may
    /// consume followers too. One that it refuses stays unread, and is the last. Returns how many
    /// have been read.
    pub(crate) fn read(
        &mut self,
        arrival: &mut Arrival,
        most: u32,
        mut take: impl for<'p> FnMut(&Offer<'p>, &mut Followers<'_, 'p>) -> bool,
    ) -> u32 {
        let unread = arrival.unread();
        let (first, mut end) = (unread.start, unread.end.min(unread.start + most));
        let Some(ip) = IpHeader::parse(arrival.headers()) else {
            self.diag
                .counters
                .add(Counter::MalformedPackets, (end - first).into());
            arrival.skip_to(end);
            return end - first;
        };
        let (diag, mut segments) = (self.diag, arrival.segments());
        let mut index = first;
        while index < end {
            let len = segments.len_of(index);
            let bytes = segments.in_place(index, len).map_or_else(
                || {
                    let room = self.scratch(len)?;
                    let copied = segments.copy(index, room);
                    copied.map(|()| &*room).map_err(|_| Counter::BacklogDrops)
                },
                Ok,
            );
            let parsed = bytes.and_then(|bytes| {
                if !arrival.is_intact() {
                    verify(arrival, index, bytes).map_err(counter)?;
                }
                let packet = match arrival.is_local() {
                    true => roce::unpack(bytes),
                    false => roce::admit(bytes),
                };
                Ok((packet.map_err(counter)?, bytes))
            });
            match parsed {
                Err(counter) => diag.count(counter),
                Ok((packet, bytes)) => {
                    let offer = Offer {
                        ip,
                        packet,
                        bytes,
                        index: index as u16,
                    };
                    let last = if arrival.is_intact() { end } else { 0 };
                    let mut behind = (index + 1..last).map_while(|index| {
                        let bytes = segments.in_place(index, segments.len_of(index))?;
                        Some(bytes.split_last_chunk::<ICRC_LEN>()?.0)
                    });
                    let mut followers = match index + 1 < last {
                        true => Followers::new(&mut behind),
                        false => Followers::none(),
                    };
                    if !take(&offer, &mut followers) {
                        end = index;
                        break;
                    }
                    index += followers.taken();
                }
            }
            index += 1;
        }
        arrival.skip_to(end);
        end - first
    }

    fn scratch(&mut self, len: usize) -> Result<&mut [u8], Counter> {
        if len > SCRATCH_LEN {
            return Err(Counter::MalformedPackets);
        }
        // There is one for each run, so a program cannot hoard them.
        if self.scratch.is_none() {
            self.scratch = self.pool.take(SCRATCH_LEN, Owner::Kernel).ok();
        }
        let room = self.scratch.as_mut().and_then(|buffer| buffer.unused(len));
        room.ok_or(Counter::BacklogDrops)
    }
}

impl Drop for Reader<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(buffer) = self.scratch.take() {
            self.pool.put(buffer);
        }
    }
}

/// Checks a packet that could not be checked as it arrived.
#[inline(never)]
fn verify(arrival: &Arrival, index: u32, bytes: &[u8]) -> Result<(), Rejection> {
    let ingress = Ingress::new(arrival.headers(), arrival.is_batch());
    let mut ingress = ingress.ok_or(Rejection::Malformed)?;
    with_crc32_unit(|unit| {
        ingress.verify(index as u16, bytes, |head, body| crc32(unit, head, body))
    })
}

fn counter(why: Rejection) -> Counter {
    match why {
        Rejection::Icrc => Counter::IcrcErrors,
        Rejection::Malformed => Counter::MalformedPackets,
        Rejection::Partition => Counter::UnexpectedPackets,
    }
}
