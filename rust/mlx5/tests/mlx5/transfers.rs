// SPDX-License-Identifier: GPL-2.0

//! What the model makes of the driver's descriptors.

use crate::{
    bench::{Bench, Hash},
    cases::Case,
    comparison::compare,
};
use mlx5::{
    driver::{self, Completion, Refusal},
    model,
};
use pi::ErrorKind;

#[test]
fn descriptors_mean_what_their_attributes_mean() {
    let mut results = Vec::new();
    for seed in 0..250 {
        let mut bench = Bench::new(seed);
        // The MR is reused, so that each handover must arm it anew.
        for round in 0..8 {
            let case = Case::new(&mut bench.random, &bench.objects);
            results.push(compare(&mut bench, &case, round % 2 == 0));
        }
    }
    let kinds = [ErrorKind::Guard, ErrorKind::AppTag, ErrorKind::RefTag];
    for kind in kinds.map(Some).into_iter().chain([None]) {
        assert!(results.iter().filter(|&&seen| seen == kind).count() > 100);
    }
}

#[test]
fn a_handover_takes_the_blocks_that_are_announced() {
    for seed in 0..200 {
        let mut bench = Bench::new(seed);
        let case = Case::new(&mut bench.random, &bench.objects);
        let blocks = driver::handover_blocks(case.data.len(), case.prot.len());
        assert_eq!(bench.post(&case).len(), blocks as usize * 64);
    }
}

#[test]
fn a_handover_waits_for_earlier_requests_and_an_invalidation_does_not() {
    for scattered in [false, true] {
        let mut bench = Bench::new(0);
        let wqes = bench.post(&Case::simple(&bench.objects, scattered));
        assert!(model::waits_for_completions(&wqes));
    }
    let wqes = driver::invalidation(0, Default::default());
    assert!(!model::waits_for_completions(wqes.as_bytes()));
}

#[test]
fn a_handover_needs_lists_and_a_status_check() {
    let mut bench = Bench::new(0);
    let case = Case::simple(&bench.objects, false);
    let post = |bench: &mut Bench| bench.driver.post(&case.handover, Default::default()).err();
    assert_eq!(post(&mut bench), Some(Refusal::Unmapped));
    bench.post(&case);
    assert_eq!(post(&mut bench), Some(Refusal::Unchecked));
    bench.driver.check(case.handover.key);
    assert_eq!(post(&mut bench), None);
}

#[test]
fn a_block_that_stays_unfinished_is_reported() {
    let mut bench = Bench::new(0);
    let case = Case::simple(&bench.objects, true);
    bench.register(&case).unwrap();
    assert_eq!(bench.device.unfinished_block(), None);
    bench.device.receive(0, &[0; 100], &bench.host).unwrap();
    let report = Completion::decode(&bench.device.unfinished_block().unwrap());
    assert!(matches!(report, Completion::Signature(error) if error.key == case.handover.key));
    bench.device.receive(100, &[0; 420], &bench.host).unwrap();
    assert_eq!(bench.device.unfinished_block(), None);
}

#[test]
fn a_bad_block_gets_no_good_guard_in_either_direction() {
    let mut bench = Bench::new(0);
    let mut case = Case::simple(&bench.objects, true);
    case.handover.attrs.wire.as_mut().unwrap().ref_tag = 8;
    bench.register(&case).unwrap();

    // Only the reference tag is wrong, and the other domain has one of its own.
    let data = bench.host.gather(&case.data);
    let guard = pi::Crcs::crc16(&Hash, 0, &data);
    let tuple = |guard: u16, tags: [u8; 6]| [&guard.to_be_bytes()[..], &tags].concat();
    let bad = tuple(guard, [0x12, 0x34, 0, 0, 0, 9]);
    let spoilt = |ref_tag: u8| tuple(guard ^ 0xbaad, [0xed, 0xcb, 0xff, 0xff, 0xff, !ref_tag]);

    bench.host.scatter(&case.prot, &bad);
    for replay in [false, true] {
        let mut wire = [0; 520];
        bench
            .device
            .send(0, &mut wire, replay, &bench.host)
            .unwrap();
        assert_eq!(wire[512..], spoilt(8));
    }
    bench
        .device
        .receive(0, &[data, bad].concat(), &bench.host)
        .unwrap();
    assert_eq!(bench.host.gather(&case.prot), spoilt(7));
}

#[test]
fn the_bsf_and_not_the_tags_decide_what_is_copied() {
    const COPY_MASK: usize = 3 * 64 + 2;

    for (mask, copied) in [(0xff, 0..8), (0xc0, 0..2), (0x30, 2..4), (0x0f, 4..8)] {
        let mut bench = Bench::new(0);
        let mut case = Case::simple(&bench.objects, false);
        case.handover.attrs.check_mask = 0;
        let mut wqes = bench.post(&case);
        wqes[COPY_MASK] = mask;
        bench.device.execute(&wqes, &bench.host).unwrap();
        let mut wire = [0; 520];
        bench.device.send(0, &mut wire, false, &bench.host).unwrap();

        let guard = pi::Crcs::crc16(&Hash, 0, &wire[..512]).to_be_bytes();
        let mut expected = [guard[0], guard[1], 0x12, 0x34, 0, 0, 0, 7];
        expected[copied.clone()].copy_from_slice(&bench.host.gather(&case.prot)[copied]);
        assert_eq!(wire[512..], expected);
    }
}
