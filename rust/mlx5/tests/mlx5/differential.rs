// SPDX-License-Identifier: GPL-2.0

//! The same calls on our driver and on `mlx5_ib` must give the same bytes and the same reports.

use crate::{
    bench::{new_driver, Driver, LIST_ADDRESS},
    cases::{Case, Random, MAX_ENTRIES},
    oracle,
};
use mlx5::{
    driver::{self, Buffer, Handover, Position},
    Objects,
};
use pi::{Dif, ErrorKind, GuardType};
use std::{collections::BTreeMap, fmt::Write};
use verbs::Access;

const EINVAL: &str = "error -22";
const ENOMEM: &str = "error -12";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").unwrap();
        text
    })
}

fn domain_words(dif: Option<Dif>) -> [u64; 10] {
    dif.map_or([0; 10], |dif| {
        [
            1,
            (dif.guard_type == GuardType::IpChecksum).into(),
            dif.interval.into(),
            dif.guard_seed.into(),
            dif.app_tag.into(),
            dif.ref_tag.into(),
            dif.ref_remap.into(),
            dif.app_escape.into(),
            dif.ref_escape.into(),
            dif.apptag_check_mask.into(),
        ]
    })
}

/// Calls for `oracle/main.c`, each with our driver's answer.
#[derive(Default)]
struct Script {
    calls: Vec<(String, String)>,
    tally: BTreeMap<&'static str, usize>,
}

impl Script {
    fn record(&mut self, name: &str, words: &[u64], kind: &'static str, answer: impl ToString) {
        let words: Vec<_> = words.iter().map(|word| format!("{word:x}")).collect();
        let call = format!("{name} {}\n", words.join(" "));
        self.calls.push((call, answer.to_string()));
        *self.tally.entry(kind).or_default() += 1;
    }

    fn create(&mut self, objects: Objects, entries: usize) -> Driver {
        let words = [
            objects.signature_key.into(),
            objects.inner_key.into(),
            objects.dma_key.into(),
            objects.memory_psv.into(),
            objects.wire_psv.into(),
            objects.pd.into(),
            entries as u64,
            LIST_ADDRESS,
        ];
        self.record("create", &words, "MRs", "done");
        new_driver(objects, entries)
    }

    fn map(&mut self, mr: &mut Driver, data: &[Buffer], prot: &[Buffer]) -> bool {
        let mut words = vec![data.len() as u64, prot.len() as u64];
        let buffers = data.iter().chain(prot);
        words.extend(buffers.flat_map(|buffer| [buffer.address, buffer.length.into()]));
        let result = mr.map(data.iter().copied(), prot.iter().copied());
        let Ok((data_length, prot_length)) = result else {
            self.record("map", &words, "refused mappings", ENOMEM);
            return false;
        };
        let (kind, entries) = match (data.len(), prot.len()) {
            (1, 0 | 1) => ("direct mappings", 0),
            (data, prot) if data + prot <= 4 => ("inline lists", data + prot),
            (data, prot) => ("lists in memory", data + prot),
        };
        let (length, list) = (data_length + prot_length, hex(&mr.list().1[..entries * 16]));
        self.record(
            "map",
            &words,
            kind,
            format!("{length} {prot_length} {list}"),
        );
        true
    }

    fn post(&mut self, mr: &mut Driver, handover: &Handover, at: Position) {
        let Handover { attrs, key, rights } = *handover;
        let mut words = vec![
            at.qp.into(),
            at.index.into(),
            key.into(),
            rights.contains(Access::LOCAL_WRITE).into(),
            rights.contains(Access::REMOTE_READ).into(),
            rights.contains(Access::REMOTE_WRITE).into(),
            attrs.check_mask.into(),
        ];
        words.extend([attrs.mem, attrs.wire].into_iter().flat_map(domain_words));
        match mr.post(handover, at) {
            Ok(wqes) => self.record("post", &words, "handovers", hex(wqes.as_bytes())),
            Err(_) => self.record("post", &words, "refused handovers", EINVAL),
        }
    }

    fn invalidate(&mut self, key: u32, at: Position) {
        let words = [at.qp.into(), at.index.into(), key.into()];
        let answer = hex(driver::invalidation(key, at).as_bytes());
        self.record("invalidate", &words, "invalidations", answer);
    }

    /// Delivers noise that is a SIGERR CQE for `key`, and names at least one field.
    fn signature_error(&mut self, mr: &mut Driver, key: u32, random: &mut Random) {
        let mut cqe: [u8; 64] = random.bytes(64).try_into().unwrap();
        cqe[32] |= random.pick(&[0x08, 0x10, 0x20]);
        cqe[36..40].copy_from_slice(&key.to_be_bytes());
        cqe[63] = 0xc0 | (cqe[63] & 0x0f);
        mr.complete(&cqe);
        self.record("complete", &cqe.map(u64::from), "CQEs", "done");
    }

    fn check(&mut self, mr: &mut Driver, key: u32) {
        let Some(error) = mr.check(key) else {
            return self.record("check", &[key.into()], "clean checks", "clean");
        };
        let block = error.block;
        let (kind, number) = match block.kind {
            _ if error.key != key => ("stale keys", block.kind as u8),
            ErrorKind::Guard => ("guard errors", 0),
            ErrorKind::RefTag => ("reference tag errors", 1),
            ErrorKind::AppTag => ("application tag errors", 2),
        };
        let values = (block.expected, block.actual, block.offset, error.key);
        self.record("check", &[key.into()], kind, format!("{number} {values:?}"));
    }
}

/// Adds what no device can run, but `mlx5_ib` encodes or refuses.
fn spoil(case: &mut Case, random: &mut Random) {
    let attrs = &mut case.handover.attrs;
    let difs = attrs.mem.iter_mut().chain(&mut attrs.wire);
    match random.below(16) {
        0 => difs.for_each(|dif| dif.interval = 1 + random.below(0xffff) as u16),
        1 => difs.for_each(|dif| dif.guard_seed = random.next() as u16),
        2 => attrs.mem = None,
        3 => case.prot = case.data.clone(),
        _ => {}
    }
    let remote = case.handover.rights.as_raw() & !Access::LOCAL_WRITE.as_raw();
    case.handover.rights = Access::from_raw(remote) | random.maybe(Access::LOCAL_WRITE);
}

#[test]
fn descriptors_and_reports_equal_those_of_mlx5_ib() {
    let mut script = Script::default();
    for seed in 0..1000 {
        let random = &mut Random(seed);
        let objects = random.objects();
        let mr = &mut script.create(objects, random.pick(&[5, 2 * MAX_ENTRIES, 2 * MAX_ENTRIES]));
        for _ in 0..8 {
            let mut case = Case::new(random, &objects);
            spoil(&mut case, random);
            let key = case.handover.key;
            let any_index = random.next() as u16;
            let position = Position {
                qp: random.below(1 << 24) as u32,
                index: random.pick(&[any_index, u16::MAX - any_index % 9]),
            };
            if script.map(mr, &case.data, &case.prot) {
                script.post(mr, &case.handover, position);
            }
            if random.one_in(2) {
                script.signature_error(mr, key, random);
            }
            script.invalidate(key, position);
            if !random.one_in(8) {
                script.check(mr, key ^ u32::from(random.one_in(8)));
            }
        }
    }

    let input: String = script.calls.iter().map(|(call, _)| &**call).collect();
    let output = oracle::run(&input);
    assert_eq!(output.lines().count(), script.calls.len());
    for ((call, ours), theirs) in script.calls.iter().zip(output.lines()) {
        assert_eq!(ours, theirs, "{call}");
    }

    println!("{:#?}", script.tally);
    assert!(script.tally["handovers"] >= 5000);
    assert_eq!(script.tally.len(), 14, "some kind of call never occurred");
    assert!(script.tally.values().all(|&count| count >= 200));
}
