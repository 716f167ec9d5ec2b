// SPDX-License-Identifier: GPL-2.0

//! A bad block never leaves with a tuple made good. These tests do not say what a spoilt tuple is:
//! they give the output to a checker.

use crate::{
    cases::{for_all, place, Case, TestResult},
    harness::{between, cut, noise, t10, units, Region, Shape},
    reference::{
        block_len, compared, copied, copied_bits, failures, masks, meta_len, pack, tuple_range,
        wire_offset, Image,
    },
};
use pi::{Caps, Format, Masks, Protection, Signature};
use proptest::prelude::*;

fn unweave(domain: &Protection, stream: &[u8]) -> Image {
    let blocks = stream.chunks(block_len(domain) + meta_len(domain));
    let (data, metas): (Vec<_>, _) = (blocks.map(|b| b.split_at(block_len(domain))))
        .map(|(data, meta)| (data, meta.to_vec()))
        .unzip();
    let payload = data.concat();
    Image { payload, metas }
}

fn memory(domain: &Protection, region: &Region) -> Image {
    match region.lists() {
        (stream, prot) if prot.is_empty() => unweave(domain, &stream),
        (payload, prot) => Image {
            payload,
            metas: prot.chunks(meta_len(domain)).map(Vec::from).collect(),
        },
    }
}

/// Which blocks of `to` overlap one of the `bad` blocks of `from`.
fn overlapping(from: &Protection, bad: &[bool], to: &Protection) -> Vec<bool> {
    let bytes: Vec<_> = (bad.iter().map(|&bad| vec![bad; block_len(from)])).collect();
    let bytes = bytes.concat();
    let blocks = bytes.chunks(block_len(to));
    blocks.map(|block| block.contains(&true)).collect()
}

/// Whether the guard is wrong even to a checker that knows both zeros of the IP checksum.
fn has_wrong_guard(domain: &Protection, image: &Image, k: usize) -> bool {
    let [stored, right] = [image.fields(domain, k)[0], image.right_fields(domain, k)[0]];
    match domain.format {
        Format::T10Checksum => stored % 0xffff != right % 0xffff,
        _ => stored != right,
    }
}

fn judge(
    signature: &Signature,
    from: &Protection,
    input: &Image,
    to: &Protection,
    output: &Image,
) -> TestResult {
    prop_assert!(output.payload == input.payload);
    if copied(signature).whole {
        for (ours, theirs) in output.metas.iter().zip(&input.metas) {
            prop_assert_eq!(&ours[tuple_range(to)], &theirs[tuple_range(from)]);
        }
        return Ok(());
    }

    let bad = overlapping(from, &failures(from, input), to);
    // A good block passes in each bit that is ours. A copied one may be wrong and unchecked.
    let ours: Vec<_> = copied_bits(signature, to)
        .iter()
        .map(|bits| !bits)
        .collect();
    let failed = failures(
        &Protection {
            check: masks(to, &ours),
            ..*to
        },
        output,
    );
    prop_assert!((0..bad.len()).all(|k| bad[k] || !failed[k]));

    // Any one byte outside the application tag gives a bad block away, as do the domain's masks.
    let but_app_tag = pack(to, [u64::MAX, 0, u64::MAX, u64::MAX]);
    let bytes = (0..but_app_tag.len())
        .filter(|&at| but_app_tag[at] != 0)
        .map(|at| {
            let mut bits = vec![0; but_app_tag.len()];
            bits[at] = 0xff;
            masks(to, &bits)
        });
    let checks: Vec<Masks> = bytes
        .chain((compared(to) != [0; 4]).then_some(to.check))
        .collect();
    for k in (0..bad.len()).filter(|&k| bad[k]) {
        let (right, actual) = (output.right_fields(to, k), output.fields(to, k));
        prop_assert!(actual[1] != 0xffff && has_wrong_guard(to, output, k));
        for &check in &checks {
            let bits = compared(&Protection { check, ..*to });
            // Some bits of a spoilt guard are right, so a mask of only those cannot tell.
            let is_blind = bits[0] & 0xbaad_baad_baad_baad == 0 && bits[1..] == [0; 3];
            let fails = (0..4).any(|f| (right[f] ^ actual[f]) & bits[f] != 0);
            prop_assert!(fails || (is_blind && check == to.check), "{:x?}", check);
        }
    }
    Ok(())
}

fn both_domains(case: &Case) -> Option<(Protection, Protection)> {
    case.signature.mem.zip(case.signature.wire)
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
        judge(&case.signature, &mem, &input, &wire, &output)?;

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
        judge(&case.signature, &wire, &input, &mem, &output)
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
        let stride = block_len(&wire) + meta_len(&wire);
        if abandon && end >= wire_offset(&case.signature, case.unit) {
            // A block that passes later must not vouch for those that wait.
            let _ = region.receive(&stream, 0..stride);
        }

        let output = memory(&mem, &region);
        let checked = end / stride * block_len(&wire);
        for k in checked / block_len(&mem)..output.metas.len() {
            prop_assert!(output.metas[k] == stale.metas[k] || has_wrong_guard(&mem, &output, k));
        }
        Ok(())
    });
}

/// Each pair of intervals with IP guards in memory, and the least data that fits both.
fn pairs() -> impl Iterator<Item = (Protection, Protection, usize)> {
    let pairs = Caps::BLOCK_SIZES.map(|mem| Caps::BLOCK_SIZES.map(|wire| (mem, wire)));
    pairs.into_iter().flatten().map(|(mem, wire)| {
        let mut multiples = (1..).map(|n| n * mem as usize);
        let len = multiples.find(|n| n % wire as usize == 0).unwrap();
        let mem = Protection {
            format: Format::T10Checksum,
            ..t10(mem)
        };
        (mem, t10(wire), len)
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
    let damaged = |domain: Protection, len, first| {
        let mut image = Image::protect(Some(domain), &noise(5, len));
        let period = if domain.block_size < 4048 { 19 } else { 3 };
        let tuples = image.metas.iter_mut().skip(first).step_by(period);
        (tuples.zip(first..)).for_each(|(tuple, n)| tuple[n * 3 % 8] ^= 1);
        image
    };
    for (mem, wire, len) in pairs() {
        let signature = between(Some(mem), Some(wire));
        for first in 0..3 {
            let input = damaged(mem, len, first);
            let mut region = Region::new(&signature, &input, &shape);
            // Backwards, so that each packet has to find its place anew.
            let packets = cut(region.all(), &[4099]).into_iter().rev();
            let mut packets: Vec<_> = packets.map(|p| region.send(p, true).0).collect();
            packets.reverse();
            judge(
                &signature,
                &mem,
                &input,
                &wire,
                &unweave(&wire, &packets.concat()),
            )
            .unwrap();

            let input = damaged(wire, len, first);
            let _ = region.receive(&input.stream(), region.all());
            judge(&signature, &wire, &input, &mem, &memory(&mem, &region)).unwrap();
        }
    }
}

#[test]
fn data_that_changes_after_it_was_checked_ahead_gets_no_good_tuple() {
    let (mem, wire) = (t10(4096), t10(512));
    let input = Image::protect(Some(mem), &noise(7, 4096));
    for changed in 1..8 {
        let mut region = Region::flat(&between(Some(mem), Some(wire)), &input);
        let (mut stream, _) = region.send(0..520, false);
        let byte = [!input.payload[changed * 512]];
        pi::Memory::write(&mut region.data, changed * 512, &byte).unwrap();
        let (rest, outcome) = region.send(520..8 * 520, false);
        stream.extend(rest);

        assert_eq!(outcome.guard_errors, 1);
        let check = Masks {
            guard: u64::MAX,
            ..Masks::NONE
        };
        let guard_only = Protection { check, ..wire };
        let expected: Vec<_> = (0..8).map(|k| k >= changed).collect();
        assert_eq!(failures(&guard_only, &unweave(&wire, &stream)), expected);
    }
}
