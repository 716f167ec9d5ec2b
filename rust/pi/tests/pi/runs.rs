// SPDX-License-Identifier: GPL-2.0

//! A packet of several whole T10 blocks takes loops of its own, which random cases seldom reach.

use crate::{
    harness::{between, noise, t10, type1, units, Region},
    reference::{Image, Transfer},
};
use pi::{Format, Protection, Signature};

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

#[test]
fn a_bad_block_is_sent_as_the_reference_says() {
    for signature in signatures() {
        for image in signature.mem.into_iter().flat_map(damaged) {
            let expected = Transfer::send(&signature, &image);
            for unit in units() {
                let mut region = Region::flat(&signature, &image);
                region.unit = unit;
                let (stream, outcome) = region.send(region.all(), false);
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
            for unit in units() {
                let mut region = Region::flat(&signature, &blank);
                region.unit = unit;
                let outcome = region.receive(&image.stream(), region.all());
                assert!(outcome.first_error.is_some());
                assert_eq!(outcome, expected.outcome(&region.all()));
                let (data, prot) = region.lists();
                assert!(data == image.payload);
                assert_eq!(prot, expected.output.metas.concat());
            }
        }
    }
}
