// SPDX-License-Identifier: GPL-2.0

//! The way through a buffer, against a transform that sees each message arrive.

use crate::harness::{noise, TableCrc};
use pi::{staged::Stage, BadBlock, Format, Layout, Outcome, Protection, Signature, Transform};
use std::ops::Range;

const BLOCKS: usize = 24;
const MARKER: [u8; 8] = *b"\x9d\x31\xe4\x07\x5b\xc8\x72\xaf";

fn protection(format: Format, block_size: u32, meta_size: u16) -> Option<Protection> {
    Some(Protection {
        meta_size,
        ref_remap: true,
        ..Protection::new(format, block_size)
    })
}

/// Each with its wire's bytes for a block. Not all of those are multiples of a word.
fn signatures() -> impl Iterator<Item = (Signature, usize)> {
    let wires = [
        (None, 512),
        (protection(Format::T10Crc, 512, 0), 520),
        (protection(Format::Crc32c, 512, 0), 516),
        (protection(Format::Nvme64, 512, 21), 533),
    ];
    let mems = [
        None,
        protection(Format::T10Crc, 512, 0),
        protection(Format::Nvme32, 4096, 0),
    ];
    let pairs = mems
        .into_iter()
        .flat_map(move |mem| wires.map(|wire| (mem, wire)));
    pairs.map(|(mem, (wire, stride))| {
        (
            Signature {
                mem,
                wire,
                copy_mask: None,
            },
            stride,
        )
    })
}

#[derive(Clone, PartialEq)]
struct Region {
    layout: Layout,
    data: Vec<u8>,
    prot: Vec<u8>,
}

impl Region {
    fn new(signature: &Signature, data: Vec<u8>) -> Self {
        let meta = |mem: Protection| data.len() / mem.block_size as usize * mem.meta_len();
        let prot = vec![0xee; signature.mem.map_or(0, meta)];
        let layout = Layout::new(signature, data.len(), prot.len()).unwrap();
        Self { layout, data, prot }
    }

    fn stage<T>(
        &mut self,
        wire: &mut [u8],
        pass: impl FnOnce(Stage<'_, TableCrc, (&mut [u8], &mut [u8]), [u8]>) -> T,
    ) -> T {
        pass(Stage {
            transform: Transform::new(self.layout, TableCrc),
            lists: (&mut self.data, &mut self.prot),
            wire,
            scratch: &mut [0x55; 4096],
        })
    }

    fn fill(&mut self) -> (Vec<u8>, Outcome) {
        let mut wire = vec![0; self.layout.wire_len()];
        let outcome = self.stage(&mut wire, |stage| stage.fill()).unwrap();
        (wire, outcome)
    }

    fn receive_staged(&mut self, stream: &[u8], messages: &[Range<usize>]) -> Option<BadBlock> {
        // What an earlier transfer has left must not count.
        let mut wire = stream.to_vec();
        self.stage(&mut wire, |stage| stage.mark(MARKER)).unwrap();
        for message in messages {
            wire[message.clone()].copy_from_slice(&stream[message.clone()]);
        }
        self.stage(&mut wire, |stage| stage.empty(MARKER))
            .unwrap()
            .first_error
    }

    fn receive_directly(&mut self, stream: &[u8], messages: &[Range<usize>]) -> Option<BadBlock> {
        let mut transform = Transform::new(self.layout, TableCrc);
        let mut error = None;
        for message in messages {
            let (bytes, data, prot) = (
                &stream[message.clone()],
                &mut self.data[..],
                &mut self.prot[..],
            );
            error = error.or(transform
                .receive(message.start, bytes, data, prot)
                .unwrap()
                .first_error);
        }
        error.or(transform.incomplete_block())
    }
}

fn good_stream(signature: &Signature, data: Vec<u8>) -> Vec<u8> {
    Region::new(
        &Signature {
            mem: None,
            ..*signature
        },
        data,
    )
    .fill()
    .0
}

/// Returns the error, which must be the same either way, as memory must.
fn compare(signature: &Signature, stream: &[u8], messages: &[Range<usize>]) -> Option<BadBlock> {
    let mut staged = Region::new(signature, noise(2, BLOCKS * 512));
    let mut direct = staged.clone();
    let error = staged.receive_staged(stream, messages);
    assert_eq!(
        error,
        direct.receive_directly(stream, messages),
        "{signature:?} {messages:?}"
    );
    // At the edge of a torn block, a byte that equals the marker's is not stored.
    let unlike = staged
        .data
        .iter()
        .zip(&direct.data)
        .filter(|(a, b)| a != b)
        .count();
    assert!(
        unlike <= error.map_or(0, |_| 2),
        "{signature:?} {messages:?}"
    );
    assert!(unlike > 0 || staged == direct, "{signature:?} {messages:?}");
    error
}

#[test]
fn filling_gives_what_sending_does() {
    for (signature, _) in signatures() {
        let mut region = Region::new(&signature, noise(1, BLOCKS * 512));
        let mut stream = vec![0; region.layout.wire_len()];
        let (data, prot) = (&mut region.data[..], &mut region.prot[..]);
        let outcome =
            Transform::new(region.layout, TableCrc).send(0, &mut stream, false, data, prot);
        assert_eq!(
            outcome.unwrap().first_error.is_some(),
            signature.mem.is_some()
        );
        assert!(region.fill() == (stream, outcome.unwrap()), "{signature:?}");
    }
}

#[test]
fn whole_blocks_arrive_and_the_others_stay() {
    for (signature, stride) in signatures() {
        let stream = good_stream(&signature, noise(1, BLOCKS * 512));
        assert_eq!(compare(&signature, &stream, &[]), None);
        let are_equal = signature.mem.is_none_or(|mem| mem.block_size == 512);
        for (first, count) in (0..BLOCKS).flat_map(|first| [(first, 1), (first, BLOCKS - first)]) {
            let message = first * stride..(first + count) * stride;
            let error = compare(&signature, &stream, &[message]);
            assert_eq!(
                error.is_none(),
                are_equal || (first % 8, count % 8) == (0, 0)
            );
        }
    }
}

#[test]
fn data_that_is_like_the_marker_at_a_blocks_edge_arrives() {
    let signature = Signature {
        mem: protection(Format::T10Crc, 512, 0),
        ..Signature::default()
    };
    let mut stream = noise(1, BLOCKS * 512);
    stream[512..519].copy_from_slice(&MARKER[..7]);
    stream[1017..1024].copy_from_slice(&MARKER[1..]);
    assert_eq!(
        compare(&signature, &stream, std::slice::from_ref(&(512..1024))),
        None
    );
}

#[test]
fn a_block_that_shares_a_word_with_a_gap_arrives_whatever_the_marker() {
    let (signature, stride) = (
        Signature {
            wire: protection(Format::Nvme64, 512, 21),
            ..Signature::default()
        },
        533,
    );
    let data = noise(1, BLOCKS * 512);
    let stream = good_stream(&signature, data.clone());
    for block in 0..BLOCKS {
        let message = block * stride..(block + 1) * stride;
        for edge in [message.start, message.end - 1] {
            // The block's part of that word, unless it has all of it, equals the marker.
            let word = edge / 8 * 8..edge / 8 * 8 + 8;
            let mut marker = MARKER;
            for at in word.filter(|at| message.contains(at)).take(7) {
                marker[at % 8] = stream[at];
            }
            let mut region = Region::new(&signature, vec![0; data.len()]);
            let mut wire = stream.clone();
            region.stage(&mut wire, |stage| stage.mark(marker)).unwrap();
            wire[message.clone()].copy_from_slice(&stream[message.clone()]);
            let outcome = region
                .stage(&mut wire, |stage| stage.empty(marker))
                .unwrap();
            assert_eq!((outcome.first_error, outcome.checked), (None, 1), "{edge}");
            assert_eq!(
                region.data[block * 512..][..512],
                data[block * 512..][..512]
            );
        }
    }
}

#[test]
fn a_gap_of_fifteen_bytes_tears_its_block() {
    for (signature, stride) in signatures() {
        let stream = good_stream(&signature, noise(1, BLOCKS * 512));
        let has_blocks = signature != Signature::default();
        // Around the ends of a block, of a step and of the stream.
        for gap in (0..9)
            .chain(495..540)
            .chain(4060..4100)
            .chain(stream.len() - 24..stream.len() - 15)
        {
            let messages = [0..gap, gap + 15..stream.len()];
            let error = match gap / stride == (gap + 14) / stride {
                true => compare(&signature, &stream, &messages),
                // Of two blocks, the one that lacks less may pass for whole.
                false => Region::new(&signature, noise(2, BLOCKS * 512))
                    .receive_staged(&stream, &messages),
            };
            assert_eq!(error.is_some(), has_blocks, "{signature:?} {gap}");
        }
    }
}

#[test]
fn a_bad_block_is_found() {
    for (signature, stride) in signatures().filter(|(signature, _)| signature.wire.is_some()) {
        let mut stream = good_stream(&signature, noise(1, BLOCKS * 512));
        stream[9 * stride + 100] ^= 1;
        let error = compare(
            &signature,
            &stream,
            std::slice::from_ref(&(0..stream.len())),
        )
        .unwrap();
        assert_eq!(error.offset, 9 * stride as u64);
    }
}
