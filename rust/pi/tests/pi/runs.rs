// SPDX-License-Identifier: GPL-2.0

//! The usual T10 layouts take loops of their own, which random cases seldom reach.

use crate::{
    harness::{between, noise, t10, type1, units, Region},
    reference::{Image, Transfer},
};
use pi::{vector::Unit, Format, Outcome, Protection, Signature};
use std::ops::Range;

const BLOCKS: usize = 4;

/// Insert and strip, pass, and convert.
fn signatures() -> [Signature; 3] {
    [None, Some(t10(512)), Some(type1(Format::T10Checksum, 512))]
        .map(|mem| between(mem, Some(t10(512))))
}

/// One with a wrong guard, application tag or reference tag, for each block.
fn damaged(domain: Protection) -> impl Iterator<Item = Image> {
    let places = (0..BLOCKS).flat_map(|k| [0, 1, 3].map(|field| (k, field)));
    places.map(move |(k, field)| {
        let mut image = Image::protect(Some(domain), &noise(1, BLOCKS * 512));
        let mut fields = image.fields(&domain, k);
        fields[field] ^= 1;
        image.set_tuple(&domain, k, fields);
        image
    })
}

/// Each unit, with the lengths of calls and of their parts. They end in data, before a tuple,
/// within one and after one.
fn ways() -> impl Iterator<Item = (Option<Unit<'static>>, usize, usize)> {
    const LENGTHS: [usize; 6] = [usize::MAX, 77, 256, 512, 516, 520];
    let cuts = LENGTHS.map(|len| [(len, usize::MAX), (usize::MAX, len), (1032, len)]);
    let with = move |unit| {
        cuts.concat()
            .into_iter()
            .map(move |(call, part)| (unit, call, part))
    };
    units().into_iter().flat_map(with)
}

fn calls(all: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    (all.clone().step_by(len)).map(move |start| start..all.end.min(start.saturating_add(len)))
}

#[test]
fn a_bad_block_is_sent_as_the_reference_says() {
    for signature in signatures() {
        for image in signature.mem.into_iter().flat_map(damaged) {
            let expected = Transfer::send(&signature, &image);
            for (unit, call_len, part_len) in ways() {
                let mut region = Region::flat(&signature, &image);
                (region.unit, region.part_len) = (unit, part_len);
                let (mut stream, mut outcome) = (Vec::new(), Outcome::default());
                for call in calls(region.all(), call_len) {
                    let (bytes, later) = region.send(call, false);
                    stream.extend(bytes);
                    outcome.add(later);
                }
                assert!(outcome.first_error.is_some());
                assert_eq!(outcome, expected.outcome(&region.all()));
                assert!(stream == expected.output.stream());
            }
        }
    }
}

#[test]
fn a_bad_block_is_stored_as_the_reference_says() {
    for signature in signatures() {
        let blank = Image::protect(signature.mem, &[0; BLOCKS * 512]);
        for image in damaged(t10(512)) {
            let expected = Transfer::receive(&signature, &image);
            for (unit, call_len, part_len) in ways() {
                let mut region = Region::flat(&signature, &blank);
                (region.unit, region.part_len) = (unit, part_len);
                let mut outcome = Outcome::default();
                for call in calls(region.all(), call_len) {
                    outcome.add(region.receive(&image.stream(), call));
                }
                assert!(outcome.first_error.is_some());
                assert_eq!(outcome, expected.outcome(&region.all()));
                let (data, prot) = region.lists();
                assert!(data == image.payload);
                assert_eq!(prot, expected.output.metas.concat());
            }
        }
    }
}
