// SPDX-License-Identifier: GPL-2.0

//! Signatures for a device that has none: the wire's bytes pass through a buffer.
//!
//! The device does not say which of them have arrived. So the buffer is first filled with a random
//! marker, and whatever still holds that has not. The rest goes through a [`Transform`] in order,
//! which finds the torn blocks as it would among packets. A block that lacks under 15 bytes may
//! pass for whole.

use crate::{
    guard::Crcs,
    layout::Layout,
    memory::Memory,
    outcome::Outcome,
    signature::Domain,
    transform::{AccessError, Transform},
};
use core::ops::Range;

/// Random bytes, new for each registration, that the peer cannot learn before it writes.
pub type Marker = [u8; WORD];

/// The device may change the buffer at any time, so its bytes are checked in this copy.
pub type Scratch = [u8; 4096];

const WORD: usize = 8;
/// What moves at once. A word on either side of it shows where gaps begin and end.
const STEP: usize = size_of::<Scratch>() - 2 * WORD;

/// The registered lists, and the way to run a [`Transform`] on them.
pub trait Lists<C> {
    /// As [`Transform::send`].
    fn send(
        &mut self,
        transform: &mut Transform<C>,
        wire_offset: usize,
        dst: &mut [u8],
    ) -> Result<Outcome, AccessError>;

    /// As [`Transform::receive`].
    fn receive(
        &mut self,
        transform: &mut Transform<C>,
        wire_offset: usize,
        src: &[u8],
    ) -> Result<Outcome, AccessError>;
}

/// The data list and the protection list.
impl<C: Crcs, D: Memory + ?Sized, P: Memory + ?Sized> Lists<C> for (&mut D, &mut P) {
    fn send(
        &mut self,
        transform: &mut Transform<C>,
        wire_offset: usize,
        dst: &mut [u8],
    ) -> Result<Outcome, AccessError> {
        transform.send(wire_offset, dst, false, self.0, self.1)
    }

    fn receive(
        &mut self,
        transform: &mut Transform<C>,
        wire_offset: usize,
        src: &[u8],
    ) -> Result<Outcome, AccessError> {
        transform.receive(wire_offset, src, self.0, self.1)
    }
}

/// One pass over a registration and its buffer.
pub struct Stage<'a, C, L, W: ?Sized> {
    /// A new one.
    pub transform: Transform<C>,
    /// The registration's memory.
    pub lists: L,
    /// The buffer, of at least [`Layout::wire_len`] bytes.
    pub wire: &'a mut W,
    /// Anything.
    pub scratch: &'a mut Scratch,
}

impl<C: Crcs, L: Lists<C>, W: Memory + ?Sized> Stage<'_, C, L, W> {
    /// Puts all that will be sent into the buffer.
    pub fn fill(mut self) -> Result<Outcome, AccessError> {
        let mut total = Outcome::default();
        for step in steps(self.transform.layout()) {
            let bytes = head(self.scratch, step.len())?;
            total.add(self.lists.send(&mut self.transform, step.start, bytes)?);
            self.wire.write(step.start, bytes)?;
        }
        Ok(total)
    }

    /// Prepares the buffer for what will arrive.
    pub fn mark(self, marker: Marker) -> Result<(), AccessError> {
        // Without blocks any run of bytes may arrive, so the others must be memory's own.
        if block_len(self.transform.layout()).is_none() {
            return self.fill().map(drop);
        }
        let longest = self.transform.layout().wire_len().min(STEP);
        let words = self.scratch.chunks_exact_mut(WORD);
        (words.take(longest.div_ceil(WORD))).for_each(|word| word.copy_from_slice(&marker));
        for step in steps(self.transform.layout()) {
            (self.wire).write(step.start, head(self.scratch, step.len())?)?;
        }
        Ok(())
    }

    /// Stores what has arrived since [`Self::mark`].
    pub fn empty(mut self, marker: Marker) -> Result<Outcome, AccessError> {
        let layout = self.transform.layout();
        let (wire_len, block_len) = (layout.wire_len(), block_len(layout));
        let mut total = Outcome::default();
        for step in steps(layout) {
            let start = step.start.saturating_sub(WORD);
            let end = step.end.saturating_add(WORD).min(wire_len);
            let bytes = head(self.scratch, end.saturating_sub(start))?;
            self.wire.read(start, bytes)?;
            let view = View {
                start,
                bytes,
                marker,
            };
            let mut rest = step;
            while !rest.is_empty() {
                let (run, next) = match block_len {
                    Some(block_len) => view.next_run(rest.clone(), block_len),
                    None => (rest.clone(), rest.end),
                };
                let bytes = view.get(run.clone());
                total.add(self.lists.receive(&mut self.transform, run.start, bytes)?);
                rest.start = next;
            }
        }
        // A block that was entered midway has been counted.
        if let Some(error) = self.transform.incomplete_block() {
            if total.first_error != Some(error) {
                total.record_error(error);
            }
        }
        Ok(total)
    }
}

fn steps(layout: &Layout) -> impl Iterator<Item = Range<usize>> {
    let len = layout.wire_len();
    ((0..len).step_by(STEP)).map(move |start| start..start.saturating_add(STEP).min(len))
}

fn head(scratch: &mut Scratch, len: usize) -> Result<&mut [u8], AccessError> {
    scratch.get_mut(..len).ok_or(AccessError::OutOfRange)
}

/// The wire's bytes for each block, if either domain has blocks.
fn block_len(layout: &Layout) -> Option<usize> {
    match layout.block_size(Domain::Wire) {
        Some(size) => size.checked_add(layout.meta_size(Domain::Wire)?),
        None => layout.block_size(Domain::Mem),
    }
}

/// A part of the buffer. Its methods take offsets in the whole.
struct View<'a> {
    start: usize,
    bytes: &'a [u8],
    marker: Marker,
}

impl View<'_> {
    /// As much of `range` as it has.
    fn get(&self, range: Range<usize>) -> &[u8] {
        let rest = (self.bytes.get(range.start.wrapping_sub(self.start)..)).unwrap_or_default();
        rest.get(..range.len()).unwrap_or(rest)
    }

    fn word(&self, at: usize) -> &[u8] {
        self.get(at..at.saturating_add(WORD))
    }

    /// Whether nothing has arrived of the word `at`. A short last one could be marked by chance, so
    /// that also takes the word before it.
    fn is_missing(&self, at: usize) -> bool {
        match self.word(at) {
            [] => false,
            word if word.len() == WORD => word == self.marker,
            word => {
                self.marker.starts_with(word) && self.word(at.wrapping_sub(WORD)) == self.marker
            }
        }
    }

    /// The first bytes of `range` that have arrived, and the word at which to go on looking.
    fn next_run(&self, range: Range<usize>, block_len: usize) -> (Range<usize>, usize) {
        let mut words = range.clone().step_by(WORD);
        let Some(first) = words.find(|&at| !self.is_missing(at)) else {
            return (range.end..range.end, range.end);
        };
        let whole = self.get(first..range.end).chunks_exact(WORD);
        let gap = whole.into_iter().position(|word| word == self.marker);
        let next = gap.map_or(range.end, |count| {
            first.wrapping_add(count.wrapping_mul(WORD))
        });

        // Data can equal the marker in a few bytes, so an edge goes to a block's if it can. That
        // may be within a word that seems to be missing.
        let is_edge = |at: &usize| at.checked_rem(block_len) == Some(0);
        let is_marked = |(byte, mark): &(&u8, &u8)| byte == mark;
        let (mut start, mut end) = (first, next);
        if first >= WORD && self.is_missing(first.wrapping_sub(WORD)) {
            let marked = self
                .word(first)
                .iter()
                .zip(&self.marker)
                .take_while(is_marked);
            let latest = first.wrapping_add(marked.count());
            let earliest = latest.wrapping_sub(WORD - 1);
            start = (earliest..=latest).find(is_edge).unwrap_or(latest);
        }
        if self.is_missing(next) {
            let last = self.word(next.wrapping_sub(WORD)).iter().zip(&self.marker);
            let earliest = next.wrapping_sub(last.rev().take_while(is_marked).count());
            let latest = earliest.wrapping_add(WORD - 1);
            end = (earliest..=latest).find(is_edge).unwrap_or(earliest);
        }
        (start..end.max(start), next)
    }
}
