// SPDX-License-Identifier: GPL-2.0

//! Random registrations and traffic for the property tests.

use crate::{
    harness::{noise, protected, units, Region, Shape},
    reference::{block_len, meta_len, tuple_range, wire_offset, Image},
};
use pi::{Caps, Format, Masks, Protection, Signature};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, Index},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

/// Runs `test` on each path, with the same generated cases and values every time.
pub(crate) fn for_all<S: Strategy<Value: Clone>>(
    values: S,
    test: impl Fn(Case, S::Value) -> TestResult,
) {
    let strategy = (case(), values);
    let test = |(mut case, value): (Case, S::Value)| {
        units().into_iter().try_for_each(|unit| {
            case.shape.unit = unit;
            test(case.clone(), value.clone())
        })
    };
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    if let Err(error) = TestRunner::new_with_rng(config, rng).run(&strategy, test) {
        panic!("{error}");
    }
}

pub(crate) type TestResult = Result<(), TestCaseError>;

#[derive(Clone, Debug)]
enum Damage {
    DataBit(u8),
    TupleBit(Index, u8),
    MetaBit(Index, u8),
    /// Whether the application, storage and reference tags become all ones.
    Ones([bool; 3]),
}

#[derive(Clone, Debug)]
enum Fill {
    Byte(u8),
    Noise(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) signature: Signature,
    pub(crate) shape: Shape,
    pub(crate) packet_sizes: Vec<usize>,
    /// The shortest data that is whole blocks in both domains.
    pub(crate) unit: usize,
    pub(crate) units: usize,
    fill: Fill,
    damage: Vec<(Index, Damage)>,
}

impl Case {
    /// The input of a transfer from the domain `domain`, with some blocks damaged.
    pub(crate) fn input(&self, domain: Option<Protection>) -> Image {
        let len = self.unit * self.units;
        let payload = match self.fill {
            Fill::Byte(byte) => vec![byte; len],
            Fill::Noise(seed) => noise(seed, len),
        };
        let mut image = protected(domain, &payload);
        let Some(domain) = domain else { return image };

        for (place, damage) in &self.damage {
            let at = place.index(len);
            let k = at / block_len(&domain);
            let meta = &mut image.metas[k];
            match *damage {
                Damage::DataBit(bit) => image.payload[at] ^= 1 << bit,
                Damage::TupleBit(byte, bit) => {
                    *byte.get_mut(&mut meta[tuple_range(&domain)]) ^= 1 << bit
                }
                Damage::MetaBit(byte, bit) => *byte.get_mut(meta) ^= 1 << bit,
                Damage::Ones(wanted) => {
                    let mut fields = image.fields(&domain, k);
                    for (tag, ones) in fields[1..].iter_mut().zip(wanted) {
                        *tag |= u64::MAX * u64::from(ones);
                    }
                    image.set_tuple(&domain, k, fields);
                }
            }
        }
        image
    }

    /// What memory holds before anything is received: other data, with valid tuples.
    pub(crate) fn stale(&self) -> Image {
        protected(self.signature.mem, &noise(1, self.unit * self.units))
    }

    pub(crate) fn region(&self, image: &Image) -> Region {
        Region {
            part_len: [usize::MAX, 256, 1001][self.units % 3],
            ..Region::new(&self.signature, image, &self.shape)
        }
    }

    /// The wire offset of a byte: anywhere, or close to a block boundary of either domain.
    pub(crate) fn offset(&self, (anywhere, nudge, near): &Place) -> usize {
        let len = self.unit * self.units;
        let wire_len = wire_offset(&self.signature, len);
        match [self.signature.mem, self.signature.wire, None][*near] {
            None => anywhere.index(wire_len),
            Some(domain) => {
                let interval = block_len(&domain);
                let boundary = anywhere.index(len / interval + 1) * interval;
                let meta = self.signature.wire.map_or(0, |wire| meta_len(&wire));
                let offset = (wire_offset(&self.signature, boundary) + 2)
                    .saturating_sub(nudge.index(meta + 5));
                offset.min(wire_len - 1)
            }
        }
    }
}

pub(crate) type Place = (Index, Index, usize);

pub(crate) fn place() -> impl Strategy<Value = Place> {
    (any::<Index>(), any::<Index>(), 0..3usize)
}

fn masks() -> impl Strategy<Value = Masks> {
    let mask = || {
        let one_bit = (0..64).prop_map(|bit| 1u64 << bit);
        prop_oneof![2 => Just(u64::MAX), 2 => Just(0), 1 => one_bit, 2 => any::<u64>()]
    };
    let mixed =
        [mask(), mask(), mask(), mask()].prop_map(|[guard, storage_tag, ref_tag, app_tag]| Masks {
            guard,
            storage_tag,
            ref_tag,
            app_tag: app_tag as u16,
        });
    prop_oneof![4 => Just(Masks::ALL), 1 => Just(Masks::NONE), 5 => mixed]
}

/// Tags come mostly from small sets, so that domains often agree, escapes occur and counts wrap.
/// Unless `is_wide`, the metadata is a T10 tuple, which has code of its own.
fn protection(is_wide: bool) -> impl Strategy<Value = Protection> {
    let formats = if is_wide {
        &Format::ALL[..]
    } else {
        &Format::ALL[..3]
    };
    let extras: &[u16] = if is_wide {
        &[0, 0, 0, 0, 8, 8, 8, 5, 5, 240]
    } else {
        &[0]
    };
    let tag = || prop_oneof![3 => Just(u64::MAX - 1), 1 => Just(u64::MAX), 1 => any::<u64>()];
    (
        (
            select(formats),
            select(&Caps::BLOCK_SIZES[..]),
            select(extras),
        ),
        prop_oneof![3 => Just(0x1234), 2 => Just(0), 1 => Just(0xffff), 1 => any::<u16>()],
        prop_oneof![3 => Just(0), 2 => Just(16), 1 => Just(64), 1 => 0..64u8],
        [tag(), tag()],
        masks(),
        0..32u32,
    )
        .prop_map(
            |((format, block_size, extra), app_tag, bits, tags, check, flags)| {
                let widths = format.storage_tag_bits();
                let protection = Protection {
                    meta_size: if extra == 0 {
                        0
                    } else {
                        format.tuple_size() as u16 + extra
                    },
                    app_tag,
                    storage_tag_bits: bits.clamp(*widths.start(), *widths.end()),
                    storage_tag: tags[0],
                    ref_tag: tags[1],
                    check,
                    ..Protection::new(format, block_size)
                };
                protection.with_flags(flags).unwrap()
            },
        )
}

/// The shortest data that is whole blocks in both domains.
fn unit(signature: &Signature) -> usize {
    match [signature.mem, signature.wire].map(|domain| domain.as_ref().map(block_len)) {
        [Some(mem), Some(wire)] => (1..).map(|n| n * mem).find(|n| n % wire == 0).unwrap(),
        [mem, wire] => mem.or(wire).unwrap_or(333),
    }
}

fn signature() -> impl Strategy<Value = Signature> {
    let domains = |is_wide| [(); 2].map(|()| option::weighted(0.85, protection(is_wide)));
    let domains = prop_oneof![1 => domains(false), 2 => domains(true)];
    let copy_mask = option::weighted(0.3, prop_oneof![Just(0), Just(0xffff), any::<u16>()]);
    (domains, 0..6, copy_mask).prop_map(|([mem, wire], likeness, copy_mask)| {
        let mut signature = Signature {
            mem,
            wire,
            copy_mask,
        };
        // Some sizes meet only after a megabyte.
        let is_slow = unit(&signature) > 300_000;
        if let (Some(mem), Some(wire)) = (mem, &mut signature.wire) {
            match likeness {
                0 | 1 if !is_slow => {}
                0..=3 => wire.block_size = mem.block_size,
                4 => {
                    *wire = Protection {
                        ref_tag: wire.ref_tag,
                        ..mem
                    }
                    .with_flags(wire.flags())
                    .unwrap()
                }
                _ => {
                    *wire = Protection {
                        check: wire.check,
                        ..mem
                    }
                }
            }
        }
        if Caps::ALL.admits(&signature).is_err() {
            signature.copy_mask = None;
        }
        signature
    })
}

fn sizes() -> impl Strategy<Value = Vec<usize>> {
    let mtu = select(&[256, 512, 1024, 4096][..]);
    let size = prop_oneof![1..10usize, 505..530usize, mtu, 1..9000usize];
    vec(size, 1..6)
}

fn case() -> impl Strategy<Value = Case> {
    let shape = (any::<bool>(), sizes(), vec(1..30usize, 1..4)).prop_map(
        |(interleaved, data_entries, prot_entries)| Shape {
            interleaved,
            data_entries,
            prot_entries,
            unit: None,
        },
    );
    let fill = prop_oneof![
        1 => select(&[0, 0xff][..]).prop_map(Fill::Byte),
        4 => any::<u64>().prop_map(Fill::Noise),
    ];
    let damage = prop_oneof![
        2 => (0..8u8).prop_map(Damage::DataBit),
        8 => (any::<Index>(), 0..8u8).prop_map(|(byte, bit)| Damage::TupleBit(byte, bit)),
        2 => (any::<Index>(), 0..8u8).prop_map(|(byte, bit)| Damage::MetaBit(byte, bit)),
        2 => any::<[bool; 3]>().prop_map(Damage::Ones),
        1 => Just(Damage::Ones([true; 3])),
    ];
    let damage = vec((any::<Index>(), damage), 0..6);

    (signature(), shape, sizes(), 1..6usize, fill, damage).prop_map(
        |(signature, shape, packet_sizes, units, fill, damage)| {
            let unit = unit(&signature);
            Case {
                signature,
                shape,
                packet_sizes,
                unit,
                // Intervals such as 520 and 4096 meet only after 260 KiB.
                units: units.min(70_000 / unit).max(1),
                fill,
                damage,
            }
        },
    )
}
