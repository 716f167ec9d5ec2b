// SPDX-License-Identifier: GPL-2.0

//! A bad block never leaves with a tuple made good. These tests do not say what a spoilt tuple is:
//! they give the output to a checker.

use crate::{
    cases::{for_all, place, Case, TestResult},
    harness::{attrs, cut, dif, noise, units, Region, Shape},
    reference::{bytes_of, failures, guard, wire_offset, Image},
};
use pi::{Attrs, Dif, GuardType};
use proptest::prelude::*;

const INTERVALS: [u16; 4] = [512, 520, 4096, 4160];

fn unweave(dif: &Dif, stream: &[u8]) -> Image {
    let blocks = stream.chunks(usize::from(dif.interval) + 8);
    let (data, tuples): (Vec<_>, _) = (blocks.map(|b| b.split_last_chunk().unwrap()))
        .map(|(data, tuple)| (data, *tuple))
        .unzip();
    let payload = data.concat();
    Image { payload, tuples }
}

fn memory(dif: &Dif, region: &Region) -> Image {
    match region.lists() {
        (stream, prot) if prot.is_empty() => unweave(dif, &stream),
        (payload, prot) => Image {
            payload,
            tuples: prot.chunks(8).map(|t| t.try_into().unwrap()).collect(),
        },
    }
}

/// Which blocks of `to` overlap one of the `bad` blocks of `from`.
fn overlapping(from: &Dif, bad: &[bool], to: &Dif) -> Vec<bool> {
    let bytes: Vec<_> = (bad.iter().map(|&bad| vec![bad; from.interval.into()])).collect();
    let bytes = bytes.concat();
    let blocks = bytes.chunks(to.interval.into());
    blocks.map(|block| block.contains(&true)).collect()
}

/// Whether the guard is wrong even to a checker that knows both zeros of the IP checksum.
fn has_wrong_guard(dif: &Dif, image: &Image, k: usize) -> bool {
    let stored = u16::from_be_bytes([image.tuples[k][0], image.tuples[k][1]]);
    stored % 0xffff != guard(dif, &image.payload[bytes_of(dif, k)]) % 0xffff
}

fn judge(check_mask: u8, from: &Dif, input: &Image, to: &Dif, output: &Image) -> TestResult {
    prop_assert!(output.payload == input.payload);
    let paired = from.interval == to.interval;
    let alike = [
        (from.guard_type == to.guard_type, Attrs::CHECK_GUARD),
        (from.app_tag == to.app_tag, Attrs::CHECK_APP_TAG),
        (from.ref_tag == to.ref_tag, Attrs::CHECK_REF_TAG),
    ];
    let copied: u8 = (alike.iter().filter(|field| paired && field.0))
        .map(|field| field.1)
        .sum();
    if copied == u8::MAX {
        prop_assert_eq!(&output.tuples, &input.tuples);
        return Ok(());
    }

    let bad = overlapping(from, &failures(from, check_mask, input), to);
    // A good block passes in each field that is ours. A copied one may be wrong and unchecked.
    let failed = failures(to, !copied, output);
    prop_assert!((0..bad.len()).all(|k| bad[k] || !failed[k]));

    let lenient = Dif {
        app_escape: true,
        ref_escape: false,
        ..*to
    };
    let compares = to.apptag_check_mask & (u16::from(check_mask & 0x20 != 0) * 0xff00) != 0
        || to.apptag_check_mask & (u16::from(check_mask & 0x10 != 0) * 0x00ff) != 0
        || check_mask & !Attrs::CHECK_APP_TAG != 0;
    let masks = [0x80, 0x40, 8, 4, 2, 1].into_iter();
    for mask in masks.chain(compares.then_some(check_mask)) {
        let failed = failures(&lenient, mask, output);
        prop_assert!(
            (0..bad.len()).all(|k| !bad[k] || failed[k]),
            "{mask:#x}",
            mask = mask
        );
    }
    prop_assert!((0..bad.len()).all(|k| !bad[k] || has_wrong_guard(to, output, k)));
    Ok(())
}

fn both_domains(case: &Case) -> Option<(Dif, Dif)> {
    case.attrs.mem.zip(case.attrs.wire)
}

#[test]
fn just_the_sent_blocks_that_overlap_a_bad_one_fail_however_they_are_resent() {
    for_all((place(), any::<bool>()), |case, (place, replay)| {
        let Some((mem, wire)) = both_domains(&case) else {
            return Ok(());
        };
        let input = case.input(Some(mem));
        let mut region = case.region(&input);
        let packets = cut(region.all(), &case.packet_sizes).into_iter();
        let stream: Vec<_> = packets.flat_map(|p| region.send(p, false).0).collect();
        let output = unweave(&wire, &stream);
        judge(case.attrs.check_mask, &mem, &input, &wire, &output)?;

        let rest = case.offset(&place)..stream.len();
        prop_assert!(region.send(rest.clone(), replay).0 == stream[rest]);
        Ok(())
    });
}

#[test]
fn just_the_received_blocks_that_overlap_a_bad_one_fail() {
    for_all(Just(()), |case, ()| {
        let Some((mem, wire)) = both_domains(&case) else {
            return Ok(());
        };
        let input = case.input(Some(wire));
        let stream = input.stream();
        let mut region = case.region(&case.stale());
        for packet in cut(region.all(), &case.packet_sizes) {
            let _ = region.receive(&stream, packet);
        }
        let output = memory(&mem, &region);
        judge(case.attrs.check_mask, &wire, &input, &mem, &output)
    });
}

#[test]
fn no_block_gets_a_good_tuple_before_its_wire_blocks_have_passed() {
    for_all((place(), any::<bool>()), |case, (place, abandon)| {
        let Some((mem, wire)) = both_domains(&case) else {
            return Ok(());
        };
        let stream = case.input(Some(wire)).stream();
        let (stale, end) = (case.stale(), case.offset(&place));
        let mut region = case.region(&stale);
        for packet in cut(0..end, &case.packet_sizes) {
            let _ = region.receive(&stream, packet);
        }
        let stride = usize::from(wire.interval) + 8;
        if abandon && end >= wire_offset(&case.attrs, case.unit) {
            // A block that passes later must not vouch for those that wait.
            let _ = region.receive(&stream, 0..stride);
        }

        let output = memory(&mem, &region);
        let checked = end / stride * usize::from(wire.interval);
        for k in checked / usize::from(mem.interval)..output.tuples.len() {
            prop_assert!(output.tuples[k] == stale.tuples[k] || has_wrong_guard(&mem, &output, k));
        }
        Ok(())
    });
}

/// Each pair of intervals with IP guards in memory, and the least data that fits both.
fn pairs() -> impl Iterator<Item = (Dif, Dif, usize)> {
    let pairs = INTERVALS.map(|mem| INTERVALS.map(|wire| (mem, wire)));
    pairs.into_iter().flatten().map(|(mem, wire)| {
        let mut multiples = (1..).map(|n| n * usize::from(mem));
        let len = multiples.find(|n| n % usize::from(wire) == 0).unwrap();
        let mem = Dif {
            guard_type: GuardType::IpChecksum,
            ..dif(mem)
        };
        (mem, dif(wire), len)
    })
}

/// Bad blocks recur with a period that has them meet the other domain's in many ways.
#[test]
fn the_rule_holds_for_each_pair_of_intervals() {
    let shape = Shape {
        interleaved: true,
        data_entries: vec![4096],
        prot_entries: vec![1],
        unit: units()[0],
    };
    let damaged = |dif: Dif, len, first| {
        let mut image = Image::protect(Some(dif), &noise(5, len));
        let period = if dif.interval < 4096 { 19 } else { 3 };
        let tuples = image.tuples.iter_mut().skip(first).step_by(period);
        (tuples.zip(first..)).for_each(|(tuple, n)| tuple[n * 3 % 8] ^= 1);
        image
    };
    for (mem, wire, len) in pairs() {
        let attrs = attrs(Some(mem), Some(wire));
        for first in 0..3 {
            let input = damaged(mem, len, first);
            let mut region = Region::new(&attrs, &input, &shape);
            // Backwards, so that each packet has to find its place anew.
            let packets = cut(region.all(), &[4099]).into_iter().rev();
            let mut packets: Vec<_> = packets.map(|p| region.send(p, true).0).collect();
            packets.reverse();
            judge(
                0xff,
                &mem,
                &input,
                &wire,
                &unweave(&wire, &packets.concat()),
            )
            .unwrap();

            let input = damaged(wire, len, first);
            let _ = region.receive(&input.stream(), region.all());
            judge(0xff, &wire, &input, &mem, &memory(&mem, &region)).unwrap();
        }
    }
}

#[test]
fn data_that_changes_after_it_was_checked_ahead_gets_no_good_tuple() {
    let (mem, wire) = (dif(4096), dif(512));
    let input = Image::protect(Some(mem), &noise(7, 4096));
    for changed in 1..8 {
        let mut region = Region::flat(&attrs(Some(mem), Some(wire)), &input);
        let (mut stream, _) = region.send(0..520, false);
        let byte = [!input.payload[changed * 512]];
        pi::Memory::write(&mut region.data, changed * 512, &byte).unwrap();
        let (rest, outcome) = region.send(520..8 * 520, false);
        stream.extend(rest);

        assert_eq!(outcome.guard_errors, 1);
        let expected: Vec<_> = (0..8).map(|k| k >= changed).collect();
        assert_eq!(failures(&wire, 0xc0, &unweave(&wire, &stream)), expected);
    }
}
