// SPDX-License-Identifier: GPL-2.0

//! UDP payloads that the stack can take at once, and cut into packets later (GSO).

use super::{
    arrival::{Arrival, Shape},
    buffer::{Buffer, Part},
    device::{Interface, NetDevice},
    skb::Skb,
    spares::Spares,
};
use crate::{bindings, owner::Owner};
use core::{cell::Cell, ops::Range, ptr};
use kernel::prelude::*;

/// As many as GRO puts together.
const MOST_SEGMENTS: u32 = 64;
/// With all headers, that is below 64 KiB.
const MOST_BYTES: u32 = (1 << 16) - 256;
/// The longest batch can span three buffers. One more stays free for whatever comes next.
const MOST_PARTS: usize = 4;
/// An ACK or a storage command is copied behind its headers. That spares the card a mapping, and
/// keeps no buffer busy.
const MOST_COPIED: u32 = 256;

const IPV4_HEADERS: usize = 28;
const IPV6_HEADERS: usize = 48;
const DONT_FRAGMENT: u8 = 0x40;
const UDP: u8 = 17;

/// Payloads of one length, of which only the last may be shorter.
///
/// # Invariants
///
/// The first `parts_used` of `parts` have the `len` bytes of `count` such payloads, within the
/// limits.
#[derive(Default)]
pub struct Batch {
    parts: [Option<Part>; MOST_PARTS],
    parts_used: usize,
    len: u32,
    segment_len: u32,
    count: u32,
    /// What the longest payload that can come next lacks of [`MOST_BYTES`].
    shortfall: u32,
    /// The end of the bytes that have been in a [`Departure`].
    departed: Cell<u32>,
}

impl Batch {
    /// Returns the number of payloads.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Returns the length of the first.
    #[inline]
    pub fn segment_len(&self) -> u32 {
        self.segment_len
    }

    /// Returns the bytes in those `segments`.
    #[inline]
    pub fn len_of(&self, segments: &Range<u32>) -> u32 {
        self.bytes(segments).len() as u32
    }

    #[inline]
    fn bytes(&self, segments: &Range<u32>) -> Range<u32> {
        let offset = |index: u32| index.saturating_mul(self.segment_len).min(self.len);
        offset(segments.start)..offset(segments.end)
    }

    /// Returns whether a payload of `len` bytes can come next.
    #[inline]
    pub fn accepts(&self, len: usize) -> bool {
        len.wrapping_sub(1) < (MOST_BYTES - self.shortfall) as usize
    }

    /// If it accepts a payload of `len` bytes, returns how many it takes in such payloads.
    #[inline]
    pub fn room_for(&self, len: usize) -> usize {
        match len < self.segment_len as usize {
            true => len,
            false => (len.saturating_mul(MOST_SEGMENTS.saturating_sub(self.count) as usize))
                .min(MOST_BYTES.saturating_sub(self.len) as usize),
        }
    }

    /// Adds the first `total` unused bytes of `buffer`, if it takes them as payloads of `len`
    /// bytes. The last may be shorter.
    #[inline]
    pub fn push(&mut self, buffer: &mut Buffer, len: usize, total: usize) -> Option<()> {
        self.accepts(len).then_some(())?;
        let count = match total == len {
            true => 1,
            false => (len..=self.room_for(len))
                .contains(&total)
                .then(|| total.div_ceil(len) as u32)?,
        };
        let last = self.parts.get_mut(self.parts_used.wrapping_sub(1));
        if (last.and_then(|part| buffer.extend(part.as_mut()?, total))).is_none() {
            let mut part = buffer.start_part();
            buffer.extend(&mut part, total)?;
            *self.parts.get_mut(self.parts_used)? = Some(part);
            self.parts_used += 1;
        }
        // INVARIANT: It has accepted them.
        self.segment_len = self.segment_len.max(len as u32);
        self.len += total as u32;
        self.count += count;
        let is_open = self.len == self.count.wrapping_mul(self.segment_len)
            && self.count < MOST_SEGMENTS
            && self.parts_used < MOST_PARTS;
        self.shortfall = match is_open {
            true => self.len.max(MOST_BYTES - self.segment_len),
            false => MOST_BYTES,
        };
        Some(())
    }

    /// Puts `headers`, of unfragmented IP without options and of UDP, before some of the payloads.
    #[inline(always)]
    pub fn depart(
        &self,
        device: &NetDevice,
        headers: &[u8],
        segments: &Range<u32>,
        (spares, owner): (&mut Spares, Owner),
    ) -> Result<Departure> {
        // Some kernels would keep a fragment's GSO state, and trip over it after reassembly.
        let ipv6 = match (headers, headers.len()) {
            ([0x45, _, _, _, _, _, DONT_FRAGMENT, 0, _, UDP, ..], IPV4_HEADERS) => false,
            ([0x60..=0x6f, _, _, _, _, _, UDP, ..], IPV6_HEADERS) => true,
            _ => return Err(EINVAL),
        };
        let bytes = self.bytes(segments);
        let (headers_len, payload_len) = (headers.len() as u32, bytes.len() as u32);
        let is_copied = payload_len <= MOST_COPIED;
        let room = if is_copied { payload_len } else { 0 };
        let spare = spares.take().map_or(ptr::null_mut(), Skb::into_raw);
        // SAFETY: The device is alive, the headers end with those of UDP, and a spare is empty. The
        // call takes that, and returns null or a buffer that is as good as new.
        let skb = unsafe {
            let (device, headers) = (device.as_raw(), headers.as_ptr());
            Skb::from_raw(bindings::shim_alloc_udp_skb(
                spare,
                device,
                headers,
                headers_len,
                room,
                owner.may_use_reserves(),
            ))
        };
        let skb = skb.ok_or(ENOMEM)?;

        // A receiver such as ESP writes to a buffer's pages, unless it knows that they are shared.
        if !is_copied && bytes.start < self.departed.get() {
            // SAFETY: The buffer is ours.
            unsafe { bindings::shim_skb_mark_shared(skb.as_raw()) };
        }
        self.departed.set(self.departed.get().max(bytes.end));

        let mut start = 0;
        for part in self.parts.iter().map_while(Option::as_ref) {
            let (from, to) = (bytes.start.max(start), bytes.end.min(start + part.len));
            if from < to {
                let (pages, offset) = (part.pages.as_raw(), part.offset + (from - start));
                // SAFETY: The range is within the part. The buffer has room for all copies, or for
                // far more fragments than there are parts.
                unsafe {
                    if is_copied {
                        bindings::shim_skb_put_page_data(skb.as_raw(), pages, offset, to - from);
                    } else {
                        bindings::shim_skb_add_page(skb.as_raw(), pages, offset, to - from);
                    }
                }
            }
            start += part.len;
        }
        // INVARIANT: By the above.
        Ok(Departure {
            skb,
            ipv6,
            headers_len,
            payload_len,
            segment_len: self.segment_len,
        })
    }
}

/// Packets that are ready to go.
///
/// # Invariants
///
/// `skb` is new. It has whole IP and UDP headers in its linear part, and then payloads of a
/// [`Batch`]. Of the buffers that have the same bytes of its pages, all but one are marked as
/// shared.
pub struct Departure {
    pub(super) skb: Skb,
    pub(super) ipv6: bool,
    pub(super) segment_len: u32,
    headers_len: u32,
    payload_len: u32,
}

impl Departure {
    /// Returns them as if they had arrived on `interface`.
    pub fn loop_back(self, interface: Interface) -> Arrival {
        let shape = Shape {
            interface,
            headers_len: self.headers_len,
            payload_len: self.payload_len,
            segment_len: self.segment_len,
            is_local: true,
            is_intact: true,
        };
        // SAFETY: By the type invariant nothing writes to its bytes, unless it is marked as
        // shared. Then they are only ever copied.
        unsafe { Arrival::new(self.skb, shape, self.payload_len) }
    }
}
