// SPDX-License-Identifier: GPL-2.0

//! Received UDP packets, alone or in a batch.

use super::{device::Interface, skb::Skb};
use crate::bindings;
use core::{ops::Range, slice};
use kernel::prelude::*;

/// The most packets in a batch. The stack makes none that is longer.
const MOST_SEGMENTS: u32 = 128;

/// What the buffer of a full packet takes.
const PACKET_MEMORY: u32 = 8 << 10;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) interface: Interface,
    pub(super) headers_len: u32,
    pub(super) payload_len: u32,
    /// Of each packet's payload but the last.
    pub(super) segment_len: u32,
    pub(super) is_local: bool,
    pub(super) is_intact: bool,
}

/// What an [`Arrival`] keeps in its buffer's control block, so that it moves as one pointer.
struct Note {
    shape: Shape,
    next: u32,
    end: u32,
    weight: u32,
    /// What [`piece_at`] has found at the first payload.
    first_len: u32,
    first: *const u8,
}

static_assert!(size_of::<Note>() <= bindings::SHIM_SKB_CB_SIZE as usize);
static_assert!(bindings::SHIM_SKB_CB_OFFSET as usize % align_of::<Note>() == 0);

/// One IP and UDP header, and the payloads of the packets that had it. Of those, it stands for a
/// range that is still to be read.
///
/// # Invariants
///
/// `skb` starts with the headers, which are linear. Its bytes are initialised, and holders of
/// clones copy before they write. Its control block holds a `Note`, and is ours alone.
pub struct Arrival {
    skb: Skb,
}

impl Arrival {
    /// # Safety
    ///
    /// The arguments must meet the type invariant, but for what the control block holds.
    #[inline(always)]
    pub(super) unsafe fn new(skb: Skb, mut shape: Shape, memory: u32) -> Self {
        if shape.payload_len > shape.segment_len.saturating_mul(MOST_SEGMENTS) {
            shape.segment_len = shape.payload_len;
        }
        let end = shape.payload_len.div_ceil(shape.segment_len.max(1)).max(1);
        let first = piece_at(&skb, shape.headers_len as usize);
        let note = Note {
            shape,
            next: 0,
            end,
            weight: end.max(memory / PACKET_MEMORY),
            first_len: first.len() as u32,
            first: first.as_ptr(),
        };
        // SAFETY: The control block is ours, and suits a note by the assertions.
        unsafe { skb.control_block().cast::<Note>().write(note) };
        // INVARIANT: By that and the safety requirements.
        Self { skb }
    }

    /// # Safety
    ///
    /// `skb` must be from [`Self::into_skb`], and be as it was then.
    #[inline]
    pub(super) unsafe fn from_skb(skb: Skb) -> Self {
        // INVARIANT: By the safety requirements.
        Self { skb }
    }

    #[inline]
    pub(super) fn into_skb(self) -> Skb {
        self.skb
    }

    #[inline(always)]
    fn note(&self) -> &Note {
        // SAFETY: By the type invariant.
        unsafe { &*self.skb.control_block().cast() }
    }

    #[inline(always)]
    fn note_mut(&mut self) -> &mut Note {
        // SAFETY: By the type invariant.
        unsafe { &mut *self.skb.control_block().cast() }
    }

    /// # Safety
    ///
    /// `skb` must have arrived at `sock` in the current RCU section, and start at its UDP header.
    #[inline(always)]
    pub(super) unsafe fn from_socket(skb: Skb, sock: *mut bindings::sock) -> Option<Self> {
        let mut raw = bindings::shim_arrival::default();
        // SAFETY: By the safety requirements.
        unsafe { bindings::shim_skb_detach_received(skb.as_raw(), sock, &mut raw) }.then_some(())?;
        let shape = Shape {
            interface: Interface {
                index: raw.ifindex,
                vlan: raw.vlan_id.try_into().ok(),
            },
            headers_len: raw.headers_len,
            payload_len: raw.payload_len,
            segment_len: raw.segment_len,
            is_local: false,
            is_intact: false,
        };
        // SAFETY: The call has made it start with the headers, and pulled those.
        Some(unsafe { Self::new(skb, shape, raw.truesize) })
    }

    /// Returns the interface that it arrived on.
    #[inline]
    pub fn interface(&self) -> Interface {
        self.note().shape.interface
    }

    /// Returns whether it was looped back, and has not crossed the network stack.
    #[inline]
    pub fn is_local(&self) -> bool {
        self.note().shape.is_local
    }

    /// Returns whether it is known to be undamaged, as it is if it was looped back.
    #[inline]
    pub fn is_intact(&self) -> bool {
        self.note().shape.is_intact
    }

    /// Notes that its unread packets are undamaged.
    #[inline]
    pub fn set_intact(&mut self) {
        self.note_mut().shape.is_intact = true;
    }

    /// Returns whether it came as a batch. The headers then have the lengths of the whole, and the
    /// IPv4 identification of packet 0.
    #[inline]
    pub fn is_batch(&self) -> bool {
        self.note().shape.segment_len < self.note().shape.payload_len
    }

    /// Returns the IP and UDP headers.
    #[inline]
    pub fn headers(&self) -> &[u8] {
        let len = self.note().shape.headers_len as usize;
        // SAFETY: By the type invariant.
        unsafe { slice::from_raw_parts(bindings::shim_skb_data(self.skb.as_raw()), len) }
    }

    /// Returns how many packets it keeps in memory, which is all of its batch, or how many full
    /// ones would take as much.
    #[inline]
    pub fn weight(&self) -> u32 {
        self.note().weight
    }

    /// Returns the numbers of the packets that are still to be read.
    #[inline]
    pub fn unread(&self) -> Range<u32> {
        self.note().next..self.note().end
    }

    /// Marks the packets before `index` as read.
    #[inline]
    pub fn skip_to(&mut self, index: u32) {
        let note = self.note_mut();
        note.next = index.max(note.next).min(note.end);
    }

    /// Moves the unread packets before `index` to an arrival of their own, or else drops them.
    pub fn split_to(&mut self, index: u32) -> Result<Self> {
        let part = self.try_clone();
        self.skip_to(index);
        let mut part = part?;
        part.note_mut().end = self.note().next;
        Ok(part)
    }

    /// Returns the same unread packets once more.
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: The buffer is alive, and the call returns null or an owned clone.
        let skb = unsafe { Skb::from_raw(bindings::shim_skb_clone(self.skb.as_raw())) };
        // INVARIANT: A clone has the same bytes, and a copy of the control block.
        skb.map(|skb| Self { skb }).ok_or(ENOMEM)
    }

    /// Starts to read payloads, which is cheapest in their order.
    #[inline]
    pub fn segments(&self) -> Segments<'_> {
        let note = self.note();
        Segments {
            arrival: self,
            // SAFETY: They are bytes of this buffer, or of one that it is a clone of, and so stay.
            piece: unsafe { slice::from_raw_parts(note.first, note.first_len as usize) },
            start: note.shape.headers_len as usize,
        }
    }
}

/// The UDP payloads of an [`Arrival`].
pub struct Segments<'a> {
    arrival: &'a Arrival,
    /// The adjacent bytes that were found last, and their offset.
    piece: &'a [u8],
    start: usize,
}

impl<'a> Segments<'a> {
    /// Returns how many bytes of payload come before payload `index`.
    #[inline]
    fn skipped(&self, index: u32) -> u32 {
        let shape = &self.arrival.note().shape;
        (u64::from(index) * u64::from(shape.segment_len)).min(shape.payload_len.into()) as u32
    }

    #[inline]
    fn offset(&self, index: u32) -> usize {
        self.skipped(index) as usize + self.arrival.note().shape.headers_len as usize
    }

    /// Returns the length of payload `index`.
    #[inline]
    pub fn len_of(&self, index: u32) -> usize {
        let shape = &self.arrival.note().shape;
        (shape.payload_len - self.skipped(index)).min(shape.segment_len) as usize
    }

    /// Returns the first `len` bytes of payload `index`, if they can be read where they are.
    #[inline]
    pub fn in_place(&mut self, index: u32, len: usize) -> Option<&'a [u8]> {
        let offset = self.offset(index);
        if offset.wrapping_sub(self.start) >= self.piece.len() {
            (self.piece, self.start) = (piece_at(&self.arrival.skb, offset), offset);
        }
        self.piece.get(offset - self.start..)?.get(..len)
    }

    /// Fills `into` from the start of payload `index`.
    pub fn copy(&self, index: u32, into: &mut [u8]) -> Result {
        let skb = self.arrival.skb.as_raw();
        let (offset, len) = (self.offset(index).try_into()?, into.len().try_into()?);
        // SAFETY: The buffer is alive, `into` is valid for writes, and the call checks the range.
        kernel::error::to_result(unsafe {
            bindings::skb_copy_bits(skb, offset, into.as_mut_ptr().cast(), len)
        })
    }
}

/// Returns the longest run of bytes at `offset` that can be read where it is, which may be empty.
#[inline(always)]
fn piece_at(skb: &Skb, offset: usize) -> &[u8] {
    let mut len = 0;
    // SAFETY: The buffer is alive. The call returns null, or bytes of it that do not change.
    unsafe {
        let start = bindings::shim_skb_piece(skb.as_raw(), offset as u32, &mut len);
        match start.is_null() {
            true => &[],
            false => slice::from_raw_parts(start, len as usize),
        }
    }
}
