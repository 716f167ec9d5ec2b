// SPDX-License-Identifier: GPL-2.0

//! The streaming transform against the whole-buffer reference.

use crate::{
    cases::{for_all, place},
    harness::{cut, torn, Region},
    reference::{spoilt, total, wire_offset, Image, Transfer},
};
use pi::{Attrs, Outcome};
use proptest::{collection::vec, prelude::*, sample::Index};

#[test]
fn sending_in_order_matches_and_reads_each_byte_once_unless_it_checks_ahead() {
    for_all(any::<bool>(), |case, volatile| {
        let both = case.attrs.mem.zip(case.attrs.wire);
        let checks_ahead = both.is_some_and(|(mem, wire)| wire.interval % mem.interval != 0);
        let mem = case.input(case.attrs.mem);
        let model = Transfer::send(&case.attrs, &mem);
        let stream = model.output.stream();
        let mut region = case.region(&mem);
        let reads_twice = checks_ahead || model.spoils_a_copied_guard;
        region.data.volatile = volatile && !reads_twice;
        region.prot.volatile = volatile && !checks_ahead;
        prop_assert_eq!(region.all(), 0..stream.len());

        for packet in cut(region.all(), &case.packet_sizes) {
            let (bytes, outcome) = region.send(packet.clone(), false);
            prop_assert!(bytes == stream[packet.clone()], "bytes of {:?}", packet);
            prop_assert_eq!(outcome, model.outcome(&packet));
        }
        let (data, prot) = region.lists();
        let passes = |twice| 1 + usize::from(twice);
        let least = region.unit.map_or(data.len(), |_| 0);
        prop_assert!((least..=passes(reads_twice) * data.len()).contains(&region.data.bytes_read));
        let prot_reads = prot.len()..=passes(checks_ahead) * prot.len();
        prop_assert!(prot_reads.contains(&region.prot.bytes_read));
        prop_assert_eq!(region.data.bytes_written + region.prot.bytes_written, 0);
        Ok(())
    });
}

#[test]
fn sending_may_start_anywhere_and_replays_report_nothing() {
    let bursts = vec((place(), 1..5usize, any::<bool>()), 1..10);
    for_all(bursts, |case, bursts| {
        let mem = case.input(case.attrs.mem);
        let model = Transfer::send(&case.attrs, &mem);
        let stream = model.output.stream();
        let mut region = case.region(&mem);

        for (place, replayed, resume) in bursts {
            let start = case.offset(&place);
            let rest = start..stream.len().min(start + 10_000);
            for (n, packet) in cut(rest, &case.packet_sizes).iter().take(6).enumerate() {
                // Either new packets from the start, or a retransmission that runs into new ones.
                let replay = resume && n < replayed;
                let (bytes, outcome) = region.send(packet.clone(), replay);
                prop_assert!(bytes == stream[packet.clone()], "bytes of {:?}", packet);
                if replay {
                    prop_assert_eq!(outcome, Outcome::default());
                } else {
                    prop_assert_eq!(outcome, model.outcome(packet));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn receiving_from_any_aligned_start_matches_and_reads_only_to_spoil() {
    for_all(any::<Index>(), |case, first_unit| {
        let wire = case.input(case.attrs.wire);
        let model = Transfer::receive(&case.attrs, &wire);
        let stream = wire.stream();
        let mut region = case.region(&case.stale());
        prop_assert_eq!(region.all(), 0..stream.len());

        let unit = wire_offset(&case.attrs, case.unit);
        let start = first_unit.index(case.units) * unit;
        let protected = case.attrs.mem.or(case.attrs.wire).is_some();
        for part in [start..stream.len(), 0..start] {
            for packet in cut(part, &case.packet_sizes) {
                let outcome = region.receive(&stream, packet.clone());
                prop_assert_eq!(outcome, model.outcome(&packet));
                prop_assert_eq!(
                    region.transform.incomplete_block().is_some(),
                    protected && packet.end % unit != 0
                );
            }
        }
        prop_assert!(region.lists() == case.shape.lists(&model.output));
        prop_assert!(region.data.bytes_read == 0 || model.spoils_a_copied_guard);
        prop_assert_eq!(region.prot.bytes_read, 0);
        Ok(())
    });
}

#[test]
fn receiving_from_an_unaligned_start_tears_that_block_only() {
    for_all(place(), |case, place| {
        let attrs = case.attrs;
        let start = case.offset(&place);
        let reported = attrs.wire.or(attrs.mem);
        prop_assume!(reported.is_some() && start % wire_offset(&attrs, case.unit) != 0);

        // The torn block, and how much data precedes `start`.
        let interval = usize::from(reported.unwrap().interval);
        let stride = wire_offset(&attrs, interval);
        let k = start / stride;
        let skipped = k * interval + interval.min(start % stride);

        let wire = case.input(attrs.wire);
        let model = Transfer::receive(&attrs, &wire);
        let stream = wire.stream();
        let stale = case.stale();
        let mut region = case.region(&stale);
        let packets = cut(start..stream.len(), &case.packet_sizes).into_iter();
        let outcomes: Vec<_> = packets.map(|p| region.receive(&stream, p)).collect();

        let mut expected = model.output.clone();
        expected.payload[..skipped].copy_from_slice(&stale.payload[..skipped]);
        let mut generated = 0;
        if let Some(mem) = attrs.mem {
            let paired = usize::from(mem.interval) == interval;
            let right = Image::protect(attrs.mem, &expected.payload).tuples;
            for (m, block) in expected.payload.chunks(mem.interval.into()).enumerate() {
                if (m + 1) * block.len() <= skipped && !(paired && m == k) {
                    expected.tuples[m] = stale.tuples[m];
                } else if m * block.len() < (k + 1) * interval {
                    expected.tuples[m] = spoilt(&mem, attrs.check_mask, right[m]);
                } else {
                    generated += 1;
                }
            }
        }
        prop_assert!(region.lists() == case.shape.lists(&expected));

        let later = model.outcome(&((k + 1) * stride..stream.len()));
        prop_assert_eq!(outcomes[0].first_error, Some(torn(k * (interval + 8))));
        prop_assert_eq!(
            total(outcomes.into_iter()),
            Outcome {
                generated: later.generated.min(generated),
                guard_errors: later.guard_errors + 1,
                first_error: Some(torn(k * (interval + 8))),
                ..later
            }
        );
        prop_assert_eq!(region.transform.incomplete_block(), None);
        Ok(())
    });
}

#[test]
fn receiving_is_clean_only_if_every_jump_is_between_blocks() {
    for_all(vec((place(), place()), 1..6), |case, runs| {
        let attrs = Attrs {
            check_mask: 0,
            ..case.attrs
        };
        let unit = wire_offset(&attrs, case.unit);
        let inside = |offset| attrs.mem.or(attrs.wire).is_some() && offset % unit != 0;
        let stream = case.input(attrs.wire).stream();
        let mut region = Region::new(&attrs, &case.stale(), &case.shape);

        let (mut cursor, mut dirty, mut reported) = (0, false, false);
        for (a, b) in runs {
            let (a, b) = (case.offset(&a), case.offset(&b));
            let packet = a.min(b)..a.max(b) + 1;
            let jumped = packet.start != cursor;
            let error = region.receive(&stream, packet.clone()).first_error;
            prop_assert!(error.is_some() || !(jumped && inside(packet.start)));

            dirty |= jumped && (inside(cursor) || inside(packet.start));
            reported |= error.is_some();
            prop_assert_eq!(reported, dirty);
            cursor = packet.end;
        }
        Ok(())
    });
}
