// SPDX-License-Identifier: GPL-2.0

//! The usual T10 layouts take loops of their own, which random cases seldom reach.

use crate::{
    harness::{between, noise, t10, type1, units, Region, Shape},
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

#[test]
fn a_run_goes_on_across_the_gaps_of_a_list() {
    let payload = noise(1, 12 * 512);
    // They end with a block, within one, within a word, and before they hold a block.
    let entries = [
        vec![512],
        vec![1024, 1536],
        vec![1280],
        vec![1027, 1533],
        vec![2048, 8],
    ];
    for (signature, data_entries) in signatures()
        .iter()
        .flat_map(|it| entries.clone().map(|e| (it, e)))
    {
        let image = Image::protect(signature.mem, &payload);
        let expected = Transfer::send(signature, &image);
        let stream = expected.output.stream();
        for (unit, part_len) in units()
            .into_iter()
            .flat_map(|unit| [(unit, 2048), (unit, usize::MAX)])
        {
            let shape = Shape {
                interleaved: false,
                data_entries: data_entries.clone(),
                prot_entries: vec![20],
                unit,
            };
            let mut source = Region::new(signature, &image, &shape);
            let blank = Image::protect(signature.mem, &[0; 12 * 512]);
            let mut sink = Region::new(signature, &blank, &shape);
            (source.part_len, sink.part_len) = (part_len, part_len);
            let all = source.all();
            assert!(source.send(all.clone(), false) == (stream.clone(), expected.outcome(&all)));
            let outcome = sink.receive(&stream, all);
            assert_eq!((outcome.checked, outcome.first_error), (12, None));
            assert!(sink.lists() == source.lists());
        }
    }
}

#[test]
fn a_restart_forgets_where_both_directions_have_stopped() {
    let payload = noise(1, BLOCKS * 512);
    for (earlier, signature) in signatures()
        .iter()
        .flat_map(|a| signatures().map(|b| (a, b)))
    {
        let mut used = Region::flat(earlier, &Image::protect(earlier.mem, &payload));
        let (start, _) = used.send(0..700, false);
        assert_eq!(used.receive(&start, 0..700).first_error, None);
        assert!(used.transform.incomplete_block().is_some());

        let image = Image::protect(signature.mem, &payload);
        let [mut new, mut restarted] = [(); 2].map(|()| Region::flat(&signature, &image));
        restarted.transform = used.transform;
        restarted.transform.restart(new.transform.layout());
        assert_eq!(restarted.transform.incomplete_block(), None);
        let stream = Transfer::send(&signature, &image).output.stream();
        let rest = 700..stream.len();
        assert!(restarted.send(rest.clone(), false) == new.send(rest.clone(), false));
        assert_eq!(
            restarted.receive(&stream, rest.clone()),
            new.receive(&stream, rest)
        );
    }
}
