// SPDX-License-Identifier: GPL-2.0

//! The streaming transform against the whole-buffer reference.

use crate::{
    cases::{for_all, place},
    harness::{cut, torn, Region},
    reference::{block_len, copied, extra_range, meta_len, total, wire_offset, Transfer},
};
use pi::{Masks, Outcome};
use proptest::{collection::vec, prelude::*, sample::Index};

#[test]
fn sending_in_order_matches_and_reads_each_byte_once_unless_it_checks_ahead() {
    for_all(any::<bool>(), |case, volatile| {
        let both = case.signature.mem.zip(case.signature.wire);
        let checks_ahead = both.is_some_and(|(mem, wire)| wire.block_size % mem.block_size != 0);
        let mem = case.input(case.signature.mem);
        let model = Transfer::send(&case.signature, &mem);
        let stream = model.output.stream();
        let mut region = case.region(&mem);
        // Other metadata is read again to spoil, or if it is checked first and sent last.
        let moves_back = both.is_some_and(|(mem, wire)| !mem.tuple_first && wire.tuple_first);
        let meta_twice = checks_ahead
            || copied(&case.signature).extra && (moves_back || model.spoils_a_copied_guard);
        let reads_twice =
            checks_ahead || model.spoils_a_copied_guard || meta_twice && case.shape.interleaved;
        region.data.volatile = volatile && !reads_twice;
        region.prot.volatile = volatile && !meta_twice;
        prop_assert_eq!(region.all(), 0..stream.len());

        for packet in cut(region.all(), &case.packet_sizes) {
            let (bytes, outcome) = region.send(packet.clone(), false);
            prop_assert!(bytes == stream[packet.clone()], "bytes of {:?}", packet);
            prop_assert_eq!(outcome, model.outcome(&packet));
        }
        let (data, prot) = region.lists();
        let passes = |twice| 1 + usize::from(twice);
        let least = region.unit.map_or(mem.payload.len(), |_| 0);
        prop_assert!((least..=passes(reads_twice) * data.len()).contains(&region.data.bytes_read));
        prop_assert!(region.prot.bytes_read <= passes(meta_twice) * prot.len());
        prop_assert_eq!(region.data.bytes_written + region.prot.bytes_written, 0);
        Ok(())
    });
}

#[test]
fn sending_may_start_anywhere_and_replays_report_nothing() {
    let bursts = vec((place(), 1..5usize, any::<bool>()), 1..10);
    for_all(bursts, |case, bursts| {
        let mem = case.input(case.signature.mem);
        let model = Transfer::send(&case.signature, &mem);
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
        let wire = case.input(case.signature.wire);
        let model = Transfer::receive(&case.signature, &wire);
        let stream = wire.stream();
        let mut region = case.region(&case.stale());
        prop_assert_eq!(region.all(), 0..stream.len());

        let unit = wire_offset(&case.signature, case.unit);
        let start = first_unit.index(case.units) * unit;
        let protected = case.signature.mem.or(case.signature.wire).is_some();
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
        let may_read_extra = model.spoils_a_copied_guard && copied(&case.signature).extra;
        prop_assert!(region.prot.bytes_read == 0 || may_read_extra);
        Ok(())
    });
}

#[test]
fn receiving_from_an_unaligned_start_tears_that_block_only() {
    for_all(place(), |case, place| {
        let signature = case.signature;
        let start = case.offset(&place);
        let reported = signature.wire.or(signature.mem);
        prop_assume!(reported.is_some() && start % wire_offset(&signature, case.unit) != 0);

        // The torn block, and how much data precedes `start`.
        let interval = block_len(&reported.unwrap());
        let stride = wire_offset(&signature, interval);
        let k = start / stride;
        let skipped = k * interval + interval.min(start % stride);

        let wire = case.input(signature.wire);
        let model = Transfer::receive(&signature, &wire);
        let stream = wire.stream();
        let stale = case.stale();
        let mut region = case.region(&stale);
        let packets = cut(start..stream.len(), &case.packet_sizes).into_iter();
        let outcomes: Vec<_> = packets.map(|p| region.receive(&stream, p)).collect();

        let mut expected = model.output.clone();
        expected.payload[..skipped].copy_from_slice(&stale.payload[..skipped]);
        let mut generated = 0;
        if let Some(mem) = signature.mem {
            let paired = block_len(&mem) == interval;
            if let (true, Some(wire)) = (copied(&signature).extra, &signature.wire) {
                let places = extra_range(&mem).zip(extra_range(wire));
                for (at, _) in places.filter(|(_, from)| interval + from < start % stride) {
                    expected.metas[k][at] = stale.metas[k][at];
                }
            }
            for m in 0..expected.metas.len() {
                if (m + 1) * block_len(&mem) <= skipped && !(paired && m == k) {
                    expected.metas[m].clone_from(&stale.metas[m]);
                } else if m * block_len(&mem) < (k + 1) * interval {
                    expected.spoil(&mem, m);
                } else {
                    generated += 1;
                }
            }
        }
        prop_assert!(region.lists() == case.shape.lists(&expected));

        let error = torn(k * (interval + meta_len(&reported.unwrap())));
        let later = model.outcome(&((k + 1) * stride..stream.len()));
        prop_assert_eq!(outcomes[0].first_error, Some(error));
        prop_assert_eq!(
            total(outcomes.into_iter()),
            Outcome {
                generated: later.generated.min(generated),
                guard_errors: later.guard_errors + 1,
                first_error: Some(error),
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
        let mut signature = case.signature;
        if let Some(wire) = &mut signature.wire {
            wire.check = Masks::NONE;
        }
        let unit = wire_offset(&signature, case.unit);
        let inside = |offset| signature.mem.or(signature.wire).is_some() && offset % unit != 0;
        let stream = case.input(signature.wire).stream();
        let mut region = Region::new(&signature, &case.stale(), &case.shape);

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
