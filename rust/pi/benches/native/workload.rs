// SPDX-License-Identifier: GPL-2.0

//! The transfers that are timed.

use crate::{
    isal::{self, NarrowCrc},
    peer::{Routine, Stream},
};
use pi::{
    vector::{list::Vectored, Unit},
    Format, Layout, Memory, Outcome, Protection, Signature, Transform,
};
use std::{fmt, hint::black_box};

const PAGE: usize = 4096;

/// The wire always has tuples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    /// Sends plain memory.
    Insert,
    /// Receives into plain memory.
    Strip,
    /// Sends memory in the same format.
    Pass,
    /// Sends memory with IP guards.
    Convert,
}

#[derive(Clone, Copy)]
pub(crate) enum Contender<'a> {
    Vector(Unit<'a>),
    /// The transform without a path, as on a CPU whose library cannot use VPCLMULQDQ.
    Library,
    Peer(Routine),
}

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) operation: Operation,
    pub(crate) format: Format,
    pub(crate) interval: usize,
    /// Without a size, the transfer is fed whole.
    pub(crate) packet: Option<usize>,
    /// How many packets the transform gets in one call.
    pub(crate) train: usize,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.format != Format::T10Crc {
            write!(f, "{:?}: ", self.format)?;
        }
        write!(f, "{:?} {}, ", self.operation, self.interval)?;
        match self.packet {
            Some(size) if self.train == 1 => write!(f, "single packets of {size}"),
            Some(size) => write!(f, "packets of {size}"),
            None => write!(f, "whole"),
        }
    }
}

impl Case {
    fn signature(&self) -> Signature {
        let domain = |format| {
            Some(Protection {
                ref_remap: true,
                ..Protection::new(format, self.interval as u32)
            })
        };
        Signature {
            mem: match self.operation {
                Operation::Insert | Operation::Strip => None,
                Operation::Pass => domain(self.format),
                Operation::Convert => domain(Format::T10Checksum),
            },
            wire: domain(self.format),
            copy_mask: None,
        }
    }
}

pub(crate) struct Buffers {
    payload: usize,
    data: Vec<u8>,
    prot: Vec<u8>,
    wire: Vec<u8>,
}

fn page_aligned(buffer: &mut [u8], len: usize) -> &mut [u8] {
    let start = buffer.as_ptr().align_offset(PAGE);
    &mut buffer[start..start + len]
}

impl Buffers {
    pub(crate) fn new(payload: usize) -> Self {
        let tuples = payload / 512 * Format::Nvme64.tuple_size();
        let noise = |at: usize| (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9) >> 24) as u8;
        Self {
            payload,
            data: (0..payload + PAGE).map(noise).collect(),
            prot: vec![0; tuples + PAGE],
            wire: vec![0; payload + tuples + PAGE],
        }
    }

    /// Gives memory and the wire good tuples, without the vector paths.
    pub(crate) fn prepare(&mut self, case: Case) -> Transfer<'_> {
        let (signature, blocks) = (case.signature(), self.payload / case.interval);
        let data = page_aligned(&mut self.data, self.payload);
        let prot = page_aligned(
            &mut self.prot,
            signature.mem.map_or(0, |mem| blocks * mem.meta_len()),
        );
        let wire = page_aligned(
            &mut self.wire,
            self.payload + blocks * case.format.tuple_size(),
        );

        let insert = Layout::new(
            &Signature {
                mem: None,
                ..signature
            },
            data.len(),
            0,
        )
        .unwrap();
        let layout = Layout::new(&signature, data.len(), prot.len()).unwrap();
        let sent = Transform::new(insert, isal::Crc).send(0, wire, false, data, prot);
        let received = Transform::new(layout, isal::Crc).receive(0, wire, data, prot);
        assert_eq!(sent.and(received).unwrap().first_error, None);
        Transfer {
            case,
            layout,
            data,
            prot,
            wire,
        }
    }
}

pub(crate) struct Transfer<'a> {
    case: Case,
    layout: Layout,
    data: &'a mut [u8],
    prot: &'a mut [u8],
    wire: &'a mut [u8],
}

impl Transfer<'_> {
    fn packet(&self) -> usize {
        self.case.packet.unwrap_or(self.wire.len())
    }

    pub(crate) fn run(&mut self, contender: Contender<'_>) {
        match contender {
            Contender::Vector(unit) => self.by_pi(|transform, train, data, prot| {
                train.pass(transform, &mut Vectored::new(unit, data), prot)
            }),
            Contender::Library => {
                self.by_pi(|transform, train, data, prot| train.pass(transform, data, prot))
            }
            Contender::Peer(routine) => self.by_peer(routine),
        }
    }

    #[inline(never)]
    fn by_pi(
        &mut self,
        pass: impl Fn(&mut Transform<NarrowCrc>, Train<'_>, &mut [u8], &mut [u8]) -> Outcome,
    ) {
        let (size, blocks) = (self.packet(), self.data.len() / self.case.interval);
        let mut transform = Transform::new(black_box(self.layout), NarrowCrc);
        let mut done = 0;
        for (index, bytes) in self.wire.chunks_mut(size * self.case.train).enumerate() {
            let train = Train {
                offset: index * size * self.case.train,
                bytes,
                packet: size,
                is_received: self.case.operation == Operation::Strip,
            };
            // The module comes back to the transform from far away for each train.
            let outcome = pass(black_box(&mut transform), train, self.data, self.prot);
            assert!(outcome.first_error.is_none());
            done += outcome.checked.max(outcome.generated);
        }
        assert_eq!(done, blocks as u64);
    }

    fn stream(&mut self, is_received: bool) -> Stream<'_> {
        Stream {
            format: self.case.format,
            interval: self.case.interval,
            packet: self.packet(),
            is_received,
            data: self.data,
            wire: self.wire,
        }
    }

    #[inline(never)]
    fn by_peer(&mut self, routine: Routine) {
        let is_received = self.case.operation == Operation::Strip;
        black_box(self.stream(is_received).transfer(routine));
    }

    /// Has the contender fill an empty destination, and ISA-L judge the result.
    pub(crate) fn verify(&mut self, contender: Contender<'_>) {
        let wire = self.wire.to_vec();
        match self.case.operation {
            Operation::Strip => self.data.fill(0),
            _ => self.wire.fill(0),
        }
        self.run(contender);
        let strides = self
            .wire
            .chunks(self.case.interval + self.case.format.tuple_size());
        let mut blocks = self.data.chunks(self.case.interval).zip(strides);
        assert!(blocks.all(|(block, stride)| stride.starts_with(block)));
        match (contender, self.case.format) {
            (Contender::Peer(Routine::CopyAlone), _) | (Contender::Peer(_), Format::T10Xor) => {}
            (_, Format::T10Xor) => assert!(self.wire == wire),
            _ => assert_eq!(self.stream(true).transfer(Routine::CopyThenCrc), 0),
        }
        self.wire.copy_from_slice(&wire);
    }
}

struct Train<'a> {
    offset: usize,
    bytes: &'a mut [u8],
    packet: usize,
    is_received: bool,
}

impl Train<'_> {
    #[inline(always)]
    fn pass(
        self,
        transform: &mut Transform<NarrowCrc>,
        data: &mut (impl Memory + ?Sized),
        prot: &mut [u8],
    ) -> Outcome {
        let (range, size) = ((self.offset, self.bytes.len()), self.packet);
        match self.is_received {
            true => transform.receive_parts(range, self.bytes.chunks(size), data, prot),
            false => transform.send_parts(range, self.bytes.chunks_mut(size), false, data, prot),
        }
        .unwrap()
    }
}
