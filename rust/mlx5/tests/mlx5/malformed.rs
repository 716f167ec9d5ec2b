// SPDX-License-Identifier: GPL-2.0

//! Bad descriptors give error CQEs, and never a panic.

use crate::{bench::Bench, cases::Case};
use mlx5::{driver::Completion, model::Cause, Cqe};
use verbs::Access;

// Where the parts of a scattered handover start.
const INNER: usize = 0;
const LIST_POINTER: usize = INNER + 128;
const SIGNATURE: usize = 192;
const CONTEXT: usize = SIGNATURE + 64;
const REPEAT: usize = SIGNATURE + 128;
const BSF: usize = SIGNATURE + 192;
const MEMORY_SECTION: usize = BSF + 48;
const MEMORY_PSV: usize = 448;

#[track_caller]
fn assert_fails<T>(result: Result<T, Cqe>, cause: Cause, what: &str) {
    match result.err().map(|cqe| Completion::decode(&cqe)) {
        Some(Completion::Failure {
            vendor_syndrome, ..
        }) => assert_eq!(vendor_syndrome, cause as u8, "{what}"),
        other => panic!("{what}: {other:?}"),
    }
}

#[test]
fn each_fault_has_its_cause() {
    use Cause::*;

    for (what, offset, flipped, cause) in [
        ("opcode", INNER + 3, 0x01, Unsupported),
        ("size of zero", INNER + 7, 0x09, Size),
        ("size too large", INNER + 7, 0x02, Size),
        ("inner key", INNER + 13, 0x01, UnknownObject),
        ("reserved byte", INNER + 50, 0x01, Unsupported),
        ("page table", INNER + 66, 0x03, Unsupported),
        ("inner length", INNER + 93, 0x01, UnknownObject),
        ("list length", LIST_POINTER + 3, 0x40, Size),
        ("list address", LIST_POINTER + 8, 0x01, List),
        ("no fence", SIGNATURE + 11, 0x60, Unfenced),
        ("signature key", SIGNATURE + 13, 0x01, UnknownObject),
        ("mask", SIGNATURE + 31, 0x01, Unsupported),
        ("no BSF", CONTEXT + 12, 0x40, Unsupported),
        ("start address", CONTEXT + 23, 0x01, Unsupported),
        ("short mkey", CONTEXT + 31, 0x08, List),
        ("cycle length", REPEAT + 3, 0x01, Inconsistent),
        ("cycles", REPEAT + 11, 0x02, List),
        ("strides", REPEAT + 15, 0x01, Unsupported),
        ("data key", REPEAT + 21, 0x01, UnknownObject),
        ("tuple address", REPEAT + 47, 0x01, List),
        ("part of a field copied", BSF + 2, 0x80, Unsupported),
        ("no block size", BSF + 3, 0x01, BlockSize),
        ("other block size", BSF + 3, 0x02, Inconsistent),
        ("data length", BSF + 7, 0x01, Inconsistent),
        ("PSV in the BSF", BSF + 15, 0x01, UnknownObject),
        ("guard type", MEMORY_SECTION + 8, 0x02, Unsupported),
        ("both escapes", MEMORY_SECTION + 13, 0x03, Unsupported),
        ("PSV", MEMORY_PSV + 19, 0x01, UnknownObject),
        ("seed", MEMORY_PSV + 25, 0x01, Unsupported),
        ("tag in the PSV", MEMORY_PSV + 31, 0x01, Inconsistent),
    ] {
        let mut bench = Bench::new(0);
        let mut wqes = bench.post(&Case::simple(&bench.objects, true));
        wqes[offset] ^= flipped;
        assert_fails(bench.device.execute(&wqes, &bench.host), cause, what);
        assert_eq!(bench.device.registration(), None, "{what}");
    }
}

#[test]
fn a_key_is_unusable_until_its_last_wqe_has_run() {
    for len in 0..MEMORY_PSV + 64 + 32 {
        let mut bench = Bench::new(0);
        let wqes = bench.post(&Case::simple(&bench.objects, true));
        let _ = bench.device.execute(&wqes[..len], &bench.host);
        let result = bench.device.send(0, &mut [0; 8], false, &bench.host);
        assert_fails(result, Cause::Denied, "part of a handover");
    }
}

#[test]
fn a_valid_key_cannot_be_registered() {
    let mut bench = Bench::new(0);
    let case = Case::simple(&bench.objects, false);
    bench.register(&case).unwrap();
    bench.driver.check(case.handover.key);
    assert_fails(bench.register(&case), Cause::NotFree, "valid");
    bench.driver.check(case.handover.key);
    bench.invalidate(case.handover.key);
    bench.register(&case).unwrap();
}

#[test]
fn a_transfer_needs_a_key_its_right_and_memory() {
    let mut bench = Bench::new(0);
    let mut case = Case::simple(&bench.objects, true);
    case.handover.rights = Access::LOCAL_READ;
    bench.register(&case).unwrap();
    let send = |bench: &mut Bench, offset| bench.device.send(offset, &mut [0], false, &bench.host);

    send(&mut bench, 519).unwrap();
    assert_fails(send(&mut bench, 520), Cause::OutOfBounds, "beyond the end");
    let write = bench.device.receive(0, &[0], &bench.host);
    assert_fails(write, Cause::Denied, "read-only");
    let memory = bench.host.memory.take();
    assert_fails(send(&mut bench, 0), Cause::Denied, "no memory");
    bench.host.memory.replace(memory);
    bench.invalidate(case.handover.key);
    assert_fails(send(&mut bench, 0), Cause::Denied, "invalidated");
}

#[test]
fn random_damage_fails_cleanly_or_leaves_a_working_key() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..20_000 {
        let mut bench = Bench::new(seed);
        let case = Case::new(&mut bench.random, &bench.objects);
        let mut wqes = bench.post(&case);
        for _ in 0..=bench.random.below(3) {
            let target = match bench.random.one_in(4) {
                true => &mut bench.host.list[..128],
                false => &mut wqes[..],
            };
            let bit = 1 << bench.random.below(8);
            target[bench.random.below(target.len())] ^= bench.random.pick(&[bit, 0xff]);
        }

        let result = bench.device.execute(&wqes, &bench.host).and_then(|()| {
            let (_, length) = bench.device.registration().unwrap_or((0, 1));
            let offset = bench.random.below(length);
            let mut payload = vec![0; 600.min(length - offset)];
            bench
                .device
                .send(offset, &mut payload, false, &bench.host)?;
            bench.device.receive(offset, &payload, &bench.host)
        });
        match result.map_err(|cqe| Completion::decode(&cqe)) {
            Ok(_) => accepted += 1,
            Err(Completion::Failure { .. }) => refused += 1,
            Err(other) => panic!("seed {seed}: {other:?}"),
        }
    }
    assert!(refused > 5000 && accepted > 1000, "{refused} {accepted}");
}
