// SPDX-License-Identifier: GPL-2.0

//! Times the transform against ISA-L and `memcpy`, and prints the samples as lines of JSON.
//!
//! The contenders take short turns on the same buffers, so that a busy machine hits them alike.

mod isal;
mod peer;
mod workload;

use peer::Routine;
use pi::{
    vector::{Path, Unit},
    Format,
};
use std::time::Instant;
use workload::{
    Buffers, Case,
    Contender::{self, Library, Peer, Vector},
    Operation,
};

const OPERATIONS: [Operation; 4] = [
    Operation::Insert,
    Operation::Strip,
    Operation::Pass,
    Operation::Convert,
];
/// The bare CRC64 is left out, as it differs from NVMe's only in having less to do.
const OTHER_FORMATS: [Format; 5] = [
    Format::Crc32c,
    Format::T10Xor,
    Format::Nvme32,
    Format::Nvme64,
    Format::Crc32,
];
const INTERVALS: [usize; 2] = [512, 4096];
/// The size of a packet, and how many make a train. The module's buffers hold 7 of the largest. It
/// gets single ones only from a card without GRO, so those have no target.
const PACKETS: [(Option<usize>, usize); 4] = [
    (None, 1),
    (Some(1024), 16),
    (Some(4096), 7),
    (Some(1024), 1),
];

struct Group {
    name: &'static str,
    detect: Detect,
    formats: &'static [Format],
    payload: usize,
    /// The transfers in one sample.
    repeats: usize,
    rounds: usize,
    peer: &'static str,
    /// The fastest of them counts.
    rivals: &'static [Contender<'static>],
    target: Option<f64>,
}

type Detect = fn() -> Option<Unit<'static>>;

const fn in_cache(name: &'static str, detect: Detect) -> Group {
    Group {
        name,
        detect,
        formats: &[Format::T10Crc],
        payload: 128 << 10,
        repeats: 32,
        rounds: 101,
        peer: "ISA-L",
        rivals: &[Peer(Routine::Fused), Peer(Routine::CopyThenCrc)],
        target: Some(1.25),
    }
}

const fn from_memory(name: &'static str, detect: Detect) -> Group {
    Group {
        name,
        detect,
        formats: &[Format::T10Crc],
        payload: 256 << 20,
        repeats: 1,
        rounds: 7,
        peer: "memcpy",
        rivals: &[Peer(Routine::CopyAlone)],
        target: Some(0.9),
    }
}

/// AVX-512 runs the same routines for these.
const fn other_guards(name: &'static str, detect: Detect) -> Group {
    Group {
        formats: &OTHER_FORMATS,
        repeats: 8,
        rivals: &[Peer(Routine::CopyThenCrc)],
        target: Some(1.0),
        ..in_cache(name, detect)
    }
}

/// The module takes it only for want of AVX-512.
fn wide_avx2() -> Option<Unit<'static>> {
    Unit::detect(Path::WideAvx2).filter(|_| Unit::detect(Path::Avx512).is_none())
}

const GROUPS: [Group; 7] = [
    in_cache("AVX-512, 128 KiB", || Unit::detect(Path::Avx512)),
    from_memory("AVX-512, 256 MiB", || Unit::detect(Path::Avx512)),
    in_cache("Wide AVX2, 128 KiB", wide_avx2),
    from_memory("Wide AVX2, 256 MiB", wide_avx2),
    Group {
        name: "AVX2, 128 KiB",
        detect: || Unit::detect(Path::Avx2),
        formats: &[Format::T10Crc],
        payload: 128 << 10,
        repeats: 16,
        rounds: 51,
        peer: "library",
        rivals: &[Library],
        target: Some(1.0),
    },
    other_guards("Other guards, wide AVX2", || Unit::detect(Path::WideAvx2)),
    Group {
        peer: "library",
        rivals: &[Library],
        ..other_guards("Other guards, AVX2", || Unit::detect(Path::Avx2))
    },
];

/// The gigabytes of payload per second that `transfer` moves.
fn sample(group: &Group, mut transfer: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..group.repeats).for_each(|_| transfer());
    (group.payload * group.repeats) as f64 / start.elapsed().as_nanos() as f64
}

fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

fn compare(group: &Group, unit: Unit<'_>, case: Case, buffers: &mut Buffers) {
    let mut transfer = buffers.prepare(case);
    for &contender in group.rivals.iter().chain(&[Vector(unit)]) {
        transfer.verify(contender);
    }

    let mut ours = Vec::new();
    let mut theirs = vec![Vec::new(); group.rivals.len()];
    for _ in 0..group.rounds {
        ours.push(sample(group, || transfer.run(Vector(unit))));
        for (samples, &rival) in theirs.iter_mut().zip(group.rivals) {
            samples.push(sample(group, || transfer.run(rival)));
        }
    }
    theirs.sort_by(|a, b| median(b).total_cmp(&median(a)));

    let (name, peer, theirs) = (group.name, group.peer, &theirs[0]);
    let is_usual = case.packet.is_none() || case.train > 1;
    let target = (group.target.filter(|_| is_usual)).map_or("null".into(), |t| t.to_string());
    print!(r#"{{"group": "{name}", "case": "{case}", "unit": "GB/s", "peer": "{peer}", "#);
    println!(r#""ours": {ours:.2?}, "theirs": {theirs:.2?}, "target": {target}}}"#);
}

fn cases(format: Format) -> impl Iterator<Item = Case> {
    // The peer leaves out the IP checksum, which shares a pass only with the CRC16.
    let is_fair = move |&operation: &_| operation != Operation::Convert || format == Format::T10Crc;
    OPERATIONS
        .into_iter()
        .filter(is_fair)
        .flat_map(move |operation| {
            let case = |interval, (packet, train)| Case {
                operation,
                format,
                interval,
                packet,
                train,
            };
            INTERVALS
                .map(|interval| PACKETS.map(|packet| case(interval, packet)))
                .concat()
        })
}

fn main() {
    // Cargo passes "--bench".
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with("--"));
    let is_wanted = |group: &&Group| group.name.contains(wanted.as_deref().unwrap_or_default());
    for group in GROUPS.iter().filter(is_wanted) {
        let Some(unit) = (group.detect)() else {
            eprintln!("the group \"{}\" is not for this CPU", group.name);
            continue;
        };
        let mut buffers = Buffers::new(group.payload);
        for &format in group.formats {
            cases(format).for_each(|case| compare(group, unit, case, &mut buffers));
        }
    }
}
