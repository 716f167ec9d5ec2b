// SPDX-License-Identifier: GPL-2.0

//! Receiving a train: the next packets of a message, which are stored as one.

use crate::host::MAX_TRAIN;
use crate::wire::{Aeth, Header, Mtu, Operation, Packet, Syndrome};
use verbs::Data;

/// The packets that have arrived behind one, from the same sender and with the same marks.
///
/// If that one is the next of its message, those that plainly continue it are taken along. Taking
/// them one by one would do the same, except that an error refuses them all, at the first one's
/// PSN.
pub struct Followers<'a, 'b> {
    packets: Option<&'a mut dyn Iterator<Item = &'b [u8]>>,
    taken: u32,
}

/// Where the payloads of a train are listed. A single packet needs none.
pub(crate) type List<'a> = Option<[&'a [u8]; MAX_TRAIN]>;

/// One packet or several, of which only the last asks for anything.
pub(crate) struct Joined<'a> {
    pub(crate) data: Data<'a>,
    pub(crate) end: End,
}

/// How a train ends.
#[derive(Clone, Copy)]
pub(crate) struct End {
    /// The packets after the first.
    pub(crate) followers: u32,
    /// It is the end of the message, or of the response.
    pub(crate) is_last: bool,
    pub(crate) ack_request: bool,
    pub(crate) solicited: bool,
}

impl End {
    #[inline(always)]
    fn new(followers: u32, is_last: bool, header: &Header) -> Self {
        Self {
            followers,
            is_last,
            ack_request: header.ack_request,
            solicited: header.solicited,
        }
    }
}

impl<'a, 'b> Followers<'a, 'b> {
    /// Takes the transport bytes of each, without its ICRC, which must be right. More may be looked
    /// at than are taken.
    #[inline(always)]
    pub fn new(packets: &'a mut dyn Iterator<Item = &'b [u8]>) -> Self {
        Self {
            packets: Some(packets),
            taken: 0,
        }
    }

    /// For a packet that has come alone.
    #[inline(always)]
    pub fn none() -> Self {
        Self {
            packets: None,
            taken: 0,
        }
    }

    /// Returns how many have been consumed with the packet that they follow.
    #[inline(always)]
    pub fn taken(&self) -> u32 {
        self.taken
    }

    /// Takes at most `most` that continue `packet`, which is full unless it `is_last`.
    #[inline(always)]
    pub(crate) fn join<'c>(
        &mut self,
        packet: &'c Packet<'b>,
        (is_last, mtu, most): (bool, Mtu, u32),
        list: &'c mut List<'b>,
    ) -> Joined<'c> {
        let mut end = End::new(0, is_last, &packet.header);
        let data = match &mut self.packets {
            Some(packets) if !is_last && !end.ack_request => {
                let list = list.insert([packet.payload; MAX_TRAIN]);
                end = collect(&packet.header, *packets, mtu, most, list);
                self.taken = end.followers;
                Data::new(list.get(..=end.followers as usize).unwrap_or_default())
            }
            _ => Data::one(&packet.payload),
        };
        Joined { data, end }
    }
}

/// Lists the payloads of the followers of `first`, from the second place on.
fn collect<'a>(
    first: &Header,
    packets: &mut dyn Iterator<Item = &'a [u8]>,
    mtu: Mtu,
    most: u32,
    [_, places @ ..]: &mut [&'a [u8]; MAX_TRAIN],
) -> End {
    let (mut end, mut middle) = (End::new(0, false, first), None);
    for (followers, place) in (1..=most).zip(places) {
        let Some(bytes) = packets.next() else {
            break;
        };
        let psn = first.psn.plus(followers);
        if let Some(payload) = middle.and_then(|middle| Packet::payload_if_like(bytes, middle, psn))
        {
            (*place, end.followers) = (payload, followers);
            continue;
        }
        let Ok(Packet { header, payload }) = Packet::parse(bytes) else {
            break;
        };
        let Some(is_last) = continues(&first.operation, &header.operation) else {
            break;
        };
        let shortest = if is_last { 1 } else { mtu.bytes() };
        let is_next =
            header.psn == psn && (header.dest_qpn, header.pkey) == (first.dest_qpn, first.pkey);
        if !is_next || !(shortest..=mtu.bytes()).contains(&(payload.len() as u32)) {
            break;
        }
        (*place, end) = (payload, End::new(followers, is_last, &header));
        if is_last || header.ack_request {
            break;
        }
        middle = Some(bytes);
    }
    end
}

/// If `next` has only more bytes for the message of `earlier`, returns whether they are the last.
#[inline(always)]
fn continues(earlier: &Operation, next: &Operation) -> Option<bool> {
    use Operation::*;

    match (earlier, next) {
        (SendFirst | SendMiddle, SendMiddle)
        | (WriteFirst(_) | WriteMiddle, WriteMiddle)
        | (ReadResponseFirst(_) | ReadResponseMiddle, ReadResponseMiddle) => Some(false),
        (SendFirst | SendMiddle, SendLast(None))
        | (WriteFirst(_) | WriteMiddle, WriteLast(None))
        | (
            ReadResponseFirst(_) | ReadResponseMiddle,
            ReadResponseLast(Aeth {
                syndrome: Syndrome::Ack,
                ..
            }),
        ) => Some(true),
        _ => None,
    }
}
