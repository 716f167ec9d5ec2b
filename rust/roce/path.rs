// SPDX-License-Identifier: GPL-2.0

//! The transmit path that the requester and the responder share.

use crate::host::{Frames, Link, Train, MAX_TRAIN};
use crate::wire::{Header, Mtu, Operation, Psn, Qpn};
use crate::RtrConfig;
use core::{array, iter, slice};
use verbs::Room;

/// Why a poll returned.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// Nothing is left to do until a packet, a post or the deadline.
    Idle,
    /// The budget ran out: poll again.
    Again,
    /// The link had no frame: poll again when it may have room, besides the usual reasons.
    Blocked,
}

/// What came of an attempt at one unit of work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Worked,
    Idle,
    /// The link had no frame.
    Blocked,
}

/// Why a packet was not sent.
pub(crate) enum Unsent<E> {
    Blocked,
    Payload(E),
}

/// What all packets to the peer have in common.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) dest_qpn: Qpn,
    pub(crate) pkey: u16,
    pub(crate) mtu: Mtu,
}

impl Path {
    pub(crate) fn new(config: &RtrConfig) -> Self {
        Self {
            dest_qpn: config.dest_qpn,
            pkey: config.pkey,
            mtu: config.mtu,
        }
    }

    pub(crate) fn header(&self, operation: Operation, psn: Psn) -> Header {
        Header {
            operation,
            pkey: self.pkey,
            dest_qpn: self.dest_qpn,
            psn,
            solicited: false,
            ack_request: false,
        }
    }
}

/// What a poll may send besides one response and one request in each step.
pub(crate) struct Allowance(pub(crate) u32);

impl Allowance {
    /// Returns how many packets may follow the first of a train.
    #[inline]
    pub(crate) fn followers(&self) -> u32 {
        self.0.min(const { MAX_TRAIN as u32 - 1 })
    }

    #[inline]
    pub(crate) fn spend(&mut self, followers: u32) {
        self.0 = self.0.saturating_sub(followers);
    }
}

/// Sends a packet whose payload, if it has one, comes from `fill`.
///
/// `fill` runs only once there is a frame, so a blocked packet has fetched nothing. That is what
/// keeps the `replay` flags exact.
pub(crate) fn transmit<L: Link, E>(
    link: &mut L,
    header: &Header,
    payload_len: usize,
    fill: impl FnOnce(&mut L, Train<'_, '_>) -> Result<(), E>,
) -> Result<(), Unsent<E>> {
    let frames = link.frames(header.packet_len(payload_len), iter::empty());
    let mut frames = frames.ok_or(Unsent::Blocked)?;
    let bytes = frames.packets().next();
    let parts = bytes.and_then(|bytes| header.write_parts(bytes, payload_len));
    let (headers, mut payload) = parts.ok_or(Unsent::Blocked)?;
    if payload_len > 0 {
        let (headers, room) = (slice::from_ref(&headers), Room::one(&mut payload));
        fill(link, Train { headers, room }).map_err(Unsent::Payload)?;
    }
    link.send(frames);
    Ok(())
}

/// Two or more consecutive packets of a message. All but the last have a full payload.
pub(crate) struct Plan<'a> {
    pub(crate) mtu: Mtu,
    pub(crate) first: &'a Header,
    /// The operation of those in between, which ask for nothing.
    pub(crate) middle: Operation,
    pub(crate) last: &'a Header,
    pub(crate) last_len: usize,
}

impl Plan<'_> {
    /// As [`transmit`], for as many as the link takes. Returns how many have followed the first.
    #[inline(always)]
    pub(crate) fn transmit<L: Link, E>(
        &self,
        link: &mut L,
        fill: impl FnOnce(&mut L, Train<'_, '_>) -> Result<(), E>,
    ) -> Result<u32, Unsent<E>> {
        let (first, full) = (self.first, self.mtu.bytes() as usize);
        let middles = self.last.psn.since(first.psn).saturating_sub(1) as usize;
        let middle = |number: usize| Header {
            operation: self.middle,
            psn: first.psn.plus(number as u32),
            solicited: false,
            ack_request: false,
            ..*first
        };
        let lens = [
            middle(0).packet_len(full),
            self.last.packet_len(self.last_len),
        ];
        let more = (0..=middles).map(|number| if number < middles { lens[0] } else { lens[1] });
        let frames = link.frames(first.packet_len(full), more);
        let mut frames = frames.ok_or(Unsent::Blocked)?;

        let mut headers: [&[u8]; MAX_TRAIN] = [&[]; MAX_TRAIN];
        let mut payloads: [&mut [u8]; MAX_TRAIN] = array::from_fn(|_| Default::default());
        let mut count = 0;
        for ((bytes, headers), payload) in frames.packets().zip(&mut headers).zip(&mut payloads) {
            let parts = if (1..=middles).contains(&count) {
                middle(count).write_parts(bytes, full)
            } else {
                let (header, len) = match count {
                    0 => (first, full),
                    _ => (self.last, self.last_len),
                };
                header.write_parts(bytes, len)
            };
            (*headers, *payload) = parts.ok_or(Unsent::Blocked)?;
            count = count.wrapping_add(1);
        }
        let train = Train {
            headers: headers.get(..count).ok_or(Unsent::Blocked)?,
            room: Room::new(payloads.get_mut(..count).ok_or(Unsent::Blocked)?),
        };
        fill(link, train).map_err(Unsent::Payload)?;
        link.send(frames);
        Ok((count as u32).saturating_sub(1))
    }
}
