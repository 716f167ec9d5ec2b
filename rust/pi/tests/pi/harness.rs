// SPDX-License-Identifier: GPL-2.0

//! A registration over scattered memory, as a driver would set one up.

use crate::reference::{self, Image};
use pi::{
    vector::{list::Vectored, Path, Span, Spans, Unit},
    AccessError, BadBlock, Crcs, Fault, Field, Format, Layout, Memory, Outcome, Protection,
    Signature, Transform,
};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(crate) struct TableCrc;

impl Crcs for TableCrc {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        reference::crc16(crc, bytes)
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        reference::crc32(crc, bytes)
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        reference::crc32c(crc, bytes)
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        reference::crc64(crc, bytes)
    }
}

/// Cuts `range` into pieces, cycling through `sizes`.
pub(crate) fn cut(range: Range<usize>, sizes: &[usize]) -> Vec<Range<usize>> {
    let mut start = range.start;
    let pieces = sizes.iter().cycle().map(|size| {
        let piece = start..range.end.min(start.saturating_add(*size));
        start = piece.end;
        piece
    });
    pieces.take_while(|piece| !piece.is_empty()).collect()
}

/// A scatter list that counts its traffic.
#[derive(Default)]
pub(crate) struct List {
    /// Each entry with its offset in the list.
    entries: Vec<(usize, Vec<u8>)>,
    pub(crate) bytes_read: usize,
    pub(crate) bytes_written: usize,
    pub(crate) spans_asked: usize,
    pub(crate) faulty: bool,
    /// Changes every byte as soon as it has been read or written, as a racing owner might.
    pub(crate) volatile: bool,
}

impl List {
    fn new(bytes: &[u8], entry_sizes: &[usize]) -> Self {
        let entries = cut(0..bytes.len(), entry_sizes).into_iter();
        Self {
            entries: entries.map(|r| (r.start, bytes[r].to_vec())).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        let entries: Vec<_> = self.entries.iter().map(|(_, e)| e.as_slice()).collect();
        entries.concat()
    }

    fn entry_at(&self, offset: usize) -> usize {
        (self.entries).partition_point(|(start, e)| start + e.len() <= offset)
    }

    /// Calls `copy` with each piece of the list, and the matching range of the caller's buffer.
    fn walk(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(&mut [u8], Range<usize>),
    ) -> Result<(), Fault> {
        if self.faulty {
            return Err(Fault);
        }
        let first = self.entry_at(offset);
        let mut entries = self.entries[first..].iter_mut();
        let mut done = 0;
        while done < len {
            let (start, entry) = entries.next().expect("access beyond the list");
            let rest = &mut entry[offset + done - *start..];
            let step = rest.len().min(len - done);
            copy(&mut rest[..step], done..done + step);
            if self.volatile {
                rest[..step].iter_mut().for_each(|byte| *byte ^= 0x5a);
            }
            done += step;
        }
        Ok(())
    }
}

impl Memory for List {
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.bytes_read += dst.len();
        self.walk(offset, dst.len(), |mem, r| dst[r].copy_from_slice(mem))
    }

    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        self.bytes_written += src.len();
        self.walk(offset, src.len(), |mem, r| mem.copy_from_slice(&src[r]))
    }
}

impl Spans for List {
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault> {
        self.spans_asked += 1;
        let index = self.entry_at(offset);
        let (start, entry) = self
            .entries
            .get_mut(index)
            .filter(|_| !self.faulty)
            .ok_or(Fault)?;
        Ok(entry[offset - *start..].as_mut().into())
    }
}

/// No path, and each one that this CPU can run.
pub(crate) fn units() -> Vec<Option<Unit<'static>>> {
    let units = [Path::Avx2, Path::WideAvx2, Path::Avx512]
        .into_iter()
        .filter_map(Unit::detect);
    units.map(Some).chain([None]).collect()
}

/// How the memory domain is spread over the lists, and what copies it.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(crate) interleaved: bool,
    pub(crate) data_entries: Vec<usize>,
    pub(crate) prot_entries: Vec<usize>,
    pub(crate) unit: Option<Unit<'static>>,
}

impl Shape {
    /// The contents of the data list and of the protection list.
    pub(crate) fn lists(&self, image: &Image) -> (Vec<u8>, Vec<u8>) {
        if self.interleaved {
            (image.stream(), Vec::new())
        } else {
            (image.payload.clone(), image.metas.concat())
        }
    }
}

pub(crate) struct Region {
    pub(crate) transform: Transform<TableCrc>,
    pub(crate) data: List,
    pub(crate) prot: List,
    /// A vector path's accesses to the data are neither counted nor volatile.
    pub(crate) unit: Option<Unit<'static>>,
    /// Each call gets its bytes in parts of this length.
    pub(crate) part_len: usize,
}

impl Region {
    pub(crate) fn new(signature: &Signature, image: &Image, shape: &Shape) -> Self {
        let (data, prot) = shape.lists(image);
        let layout = Layout::new(signature, data.len(), prot.len()).unwrap();
        Self {
            transform: Transform::new(layout, TableCrc),
            data: List::new(&data, &shape.data_entries),
            prot: List::new(&prot, &shape.prot_entries),
            unit: shape.unit,
            part_len: usize::MAX,
        }
    }

    /// A region with separate protection, and one entry per list.
    pub(crate) fn flat(signature: &Signature, image: &Image) -> Self {
        let shape = Shape {
            interleaved: false,
            data_entries: vec![usize::MAX],
            prot_entries: vec![usize::MAX],
            unit: None,
        };
        Self::new(signature, image, &shape)
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.transform.layout().wire_len()
    }

    pub(crate) fn lists(&self) -> (Vec<u8>, Vec<u8>) {
        (self.data.bytes(), self.prot.bytes())
    }

    pub(crate) fn try_send(
        &mut self,
        offset: usize,
        dst: &mut [u8],
        replay: bool,
    ) -> Result<Outcome, AccessError> {
        let (transform, data, prot) = (&mut self.transform, &mut self.data, &mut self.prot);
        let (range, parts) = ((offset, dst.len()), dst.chunks_mut(self.part_len));
        match self.unit {
            Some(unit) => {
                transform.send_parts(range, parts, replay, &mut Vectored::new(unit, data), prot)
            }
            None => transform.send_parts(range, parts, replay, data, prot),
        }
    }

    pub(crate) fn try_receive(
        &mut self,
        offset: usize,
        src: &[u8],
    ) -> Result<Outcome, AccessError> {
        let (transform, data, prot) = (&mut self.transform, &mut self.data, &mut self.prot);
        let (range, parts) = ((offset, src.len()), src.chunks(self.part_len));
        match self.unit {
            Some(unit) => {
                transform.receive_parts(range, parts, &mut Vectored::new(unit, data), prot)
            }
            None => transform.receive_parts(range, parts, data, prot),
        }
    }

    pub(crate) fn send(&mut self, packet: Range<usize>, replay: bool) -> (Vec<u8>, Outcome) {
        let mut dst = vec![0xee; packet.len()];
        let outcome = self.try_send(packet.start, &mut dst, replay).unwrap();
        (dst, outcome)
    }

    /// Receives the part `packet` of `stream`.
    pub(crate) fn receive(&mut self, stream: &[u8], packet: Range<usize>) -> Outcome {
        self.try_receive(packet.start, &stream[packet]).unwrap()
    }
}

/// Type 1 protection, of which everything is checked.
pub(crate) fn type1(format: Format, block_size: u32) -> Protection {
    Protection {
        app_tag: 0x1234,
        ref_tag: 100,
        ref_remap: true,
        ..Protection::new(format, block_size)
    }
}

/// The same with T10's CRC.
pub(crate) fn t10(block_size: u32) -> Protection {
    type1(Format::T10Crc, block_size)
}

pub(crate) fn between(mem: Option<Protection>, wire: Option<Protection>) -> Signature {
    Signature {
        mem,
        wire,
        copy_mask: None,
    }
}

/// `payload` with correct tuples, and noise as any other metadata.
pub(crate) fn protected(domain: Option<Protection>, payload: &[u8]) -> Image {
    Image::with_extras(domain, payload, |k, extra| {
        extra.copy_from_slice(&noise(
            ((k as u64) << 56) | u64::from(payload[k]),
            extra.len(),
        ))
    })
}

/// Data in which no two blocks are alike.
pub(crate) fn noise(seed: u64, len: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1))
    });
    states.take(len).map(|state| (state >> 56) as u8).collect()
}

pub(crate) fn torn(offset: usize) -> BadBlock {
    BadBlock {
        field: Field::Guard,
        expected: 0,
        actual: 0,
        offset: offset as u64,
    }
}
