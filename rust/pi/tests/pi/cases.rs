// SPDX-License-Identifier: GPL-2.0

//! Random registrations and traffic for the property tests.

use crate::{
    harness::{noise, units, Region, Shape},
    reference::{wire_offset, Image},
};
use pi::{Attrs, Dif, GuardType};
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
    TupleBit(usize, u8),
    AppTagOnes,
    RefTagOnes,
    BothTagsOnes,
}

#[derive(Clone, Debug)]
enum Fill {
    Byte(u8),
    Noise(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) attrs: Attrs,
    pub(crate) shape: Shape,
    pub(crate) packet_sizes: Vec<usize>,
    /// The shortest data that is whole blocks in both domains.
    pub(crate) unit: usize,
    pub(crate) units: usize,
    fill: Fill,
    damage: Vec<(Index, Damage)>,
}

impl Case {
    /// The input of a transfer from the domain `dif`, with some blocks damaged.
    pub(crate) fn input(&self, dif: Option<Dif>) -> Image {
        let len = self.unit * self.units;
        let payload = match self.fill {
            Fill::Byte(byte) => vec![byte; len],
            Fill::Noise(seed) => noise(seed, len),
        };
        let mut image = Image::protect(dif, &payload);
        let Some(dif) = dif else { return image };

        for (place, damage) in &self.damage {
            let at = place.index(len);
            let tuple = &mut image.tuples[at / usize::from(dif.interval)];
            match *damage {
                Damage::DataBit(bit) => image.payload[at] ^= 1 << bit,
                Damage::TupleBit(byte, bit) => tuple[byte] ^= 1 << bit,
                Damage::AppTagOnes => tuple[2..4].fill(0xff),
                Damage::RefTagOnes => tuple[4..].fill(0xff),
                Damage::BothTagsOnes => tuple[2..].fill(0xff),
            }
        }
        image
    }

    /// What memory holds before anything is received: other data, with valid tuples.
    pub(crate) fn stale(&self) -> Image {
        Image::protect(self.attrs.mem, &noise(1, self.unit * self.units))
    }

    pub(crate) fn region(&self, image: &Image) -> Region {
        Region::new(&self.attrs, image, &self.shape)
    }

    /// The wire offset of a byte: anywhere, or close to a block boundary of either domain.
    pub(crate) fn offset(&self, (anywhere, nudge, near): &Place) -> usize {
        let len = self.unit * self.units;
        let wire_len = wire_offset(&self.attrs, len);
        match [self.attrs.mem, self.attrs.wire, None][*near] {
            None => anywhere.index(wire_len),
            Some(dif) => {
                let interval = usize::from(dif.interval);
                let boundary = anywhere.index(len / interval + 1) * interval;
                let offset = wire_offset(&self.attrs, boundary).saturating_add_signed(*nudge);
                offset.min(wire_len - 1)
            }
        }
    }
}

pub(crate) type Place = (Index, isize, usize);

pub(crate) fn place() -> impl Strategy<Value = Place> {
    (any::<Index>(), -10..3isize, 0..3usize)
}

/// Tags come mostly from small sets, so that domains often agree, escapes occur and counts wrap.
fn dif() -> impl Strategy<Value = Dif> {
    (
        select(&[GuardType::Crc, GuardType::IpChecksum][..]),
        select(&[512, 520, 4096, 4160][..]),
        select(&[0, 0xffff][..]),
        prop_oneof![3 => Just(0x1234), 2 => Just(0), 1 => Just(0xffff), 1 => any::<u16>()],
        prop_oneof![3 => Just(u32::MAX - 1), 1 => Just(u32::MAX), 1 => any::<u32>()],
        any::<[bool; 3]>(),
        prop_oneof![2 => Just(0xffff), 1 => Just(0), 2 => any::<u16>()],
    )
        .prop_map(
            |(guard_type, interval, guard_seed, app_tag, ref_tag, flags, mask)| Dif {
                guard_type,
                interval,
                guard_seed,
                app_tag,
                ref_tag,
                ref_remap: flags[0],
                app_escape: flags[1],
                ref_escape: flags[2],
                apptag_check_mask: mask,
            },
        )
}

fn attrs() -> impl Strategy<Value = Attrs> {
    let domain = || option::weighted(0.8, dif());
    let one_bit = (0..8).prop_map(|bit| 1u8 << bit);
    let check_mask = prop_oneof![4 => Just(0xff), 1 => Just(0), 2 => one_bit, 3 => any::<u8>()];
    (domain(), domain(), check_mask, any::<bool>()).prop_map(|(mem, mut wire, check_mask, same)| {
        if let (Some(mem), Some(wire), true) = (mem, &mut wire, same) {
            wire.interval = mem.interval;
        }
        Attrs {
            mem,
            wire,
            check_mask,
        }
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
        8 => (0..8usize, 0..8u8).prop_map(|(byte, bit)| Damage::TupleBit(byte, bit)),
        1 => Just(Damage::AppTagOnes),
        1 => Just(Damage::RefTagOnes),
        1 => Just(Damage::BothTagsOnes),
    ];
    let damage = vec((any::<Index>(), damage), 0..6);

    (attrs(), shape, sizes(), 1..6usize, fill, damage).prop_map(
        |(attrs, shape, packet_sizes, units, fill, damage)| {
            let interval = |dif: Option<Dif>| dif.map(|dif| usize::from(dif.interval));
            let unit = match (interval(attrs.mem), interval(attrs.wire)) {
                (Some(mem), Some(wire)) => (1..).map(|n| n * mem).find(|n| n % wire == 0).unwrap(),
                (mem, wire) => mem.or(wire).unwrap_or(333),
            };
            Case {
                attrs,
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
