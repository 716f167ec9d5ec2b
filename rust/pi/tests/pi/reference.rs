// SPDX-License-Identifier: GPL-2.0

//! A naive model that works on whole buffers and shares no logic with the crate.

use pi::{Attrs, BadBlock, Dif, Field, GuardType, Outcome};
use std::{ops::Range, sync::LazyLock};

const FIELDS: [(Field, Range<usize>); 3] = [
    (Field::Guard, 0..2),
    (Field::AppTag, 2..4),
    (Field::RefTag, 4..8),
];

pub(crate) fn crc16(crc: u16, bytes: &[u8]) -> u16 {
    static TABLE: LazyLock<Vec<u16>> = LazyLock::new(|| {
        let shift = |crc: u16, _| (crc << 1) ^ ((crc >> 15) * 0x8bb7);
        (0..256).map(|top| (0..8).fold(top << 8, shift)).collect()
    });
    let table = &*TABLE;
    bytes.iter().fold(crc, |crc, &byte| {
        (crc << 8) ^ table[usize::from(crc >> 8) ^ usize::from(byte)]
    })
}

/// A reflected CRC's table, from its polynomial as the standards write it.
fn reflected_table(polynomial: u64, bits: u32) -> Vec<u64> {
    let reversed = polynomial.reverse_bits() >> (64 - bits);
    let shift = |crc: u64, _| (crc >> 1) ^ ((crc & 1) * reversed);
    (0..256).map(|low| (0..8).fold(low, shift)).collect()
}

fn reflected(table: &[u64], crc: u64, bytes: &[u8]) -> u64 {
    let step = |crc: u64, &byte: &u8| (crc >> 8) ^ table[usize::from(crc as u8 ^ byte)];
    bytes.iter().fold(crc, step)
}

pub(crate) fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    static TABLE: LazyLock<Vec<u64>> = LazyLock::new(|| reflected_table(0x04c1_1db7, 32));
    reflected(&TABLE, crc.into(), bytes) as u32
}

pub(crate) fn crc32c(crc: u32, bytes: &[u8]) -> u32 {
    static TABLE: LazyLock<Vec<u64>> = LazyLock::new(|| reflected_table(0x1edc_6f41, 32));
    reflected(&TABLE, crc.into(), bytes) as u32
}

pub(crate) fn crc64(crc: u64, bytes: &[u8]) -> u64 {
    static TABLE: LazyLock<Vec<u64>> = LazyLock::new(|| reflected_table(0xad93_d235_94c9_3659, 64));
    reflected(&TABLE, crc, bytes)
}

pub(crate) fn guard(dif: &Dif, block: &[u8]) -> u16 {
    match dif.guard_type {
        GuardType::Crc => crc16(dif.guard_seed, block),
        GuardType::IpChecksum => !block.chunks(2).fold(dif.guard_seed, |sum, word| {
            let (sum, carry) = sum.overflowing_add(u16::from_be_bytes([word[0], word[1]]));
            sum + u16::from(carry)
        }),
    }
}

/// What a bad block gets in place of the `right` tuple.
pub(crate) fn spoilt(dif: &Dif, check_mask: u8, right: [u8; 8]) -> [u8; 8] {
    let mut tuple = right.map(|byte| !byte);
    tuple[..2].copy_from_slice(&[right[0] ^ 0xba, right[1] ^ 0xad]);
    if dif.app_tag == 0 {
        tuple[2..4].copy_from_slice(&[0xba, 0xad]);
        if (2..4).all(|byte| tuple[byte] & compared(dif, check_mask, byte) == 0) {
            tuple[2..4].copy_from_slice(&[0x45, 0x52]);
        }
    }
    tuple
}

/// The contents of one domain. A plain one has no tuples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Image {
    pub(crate) payload: Vec<u8>,
    pub(crate) tuples: Vec<[u8; 8]>,
}

impl Image {
    /// `payload` with correct tuples.
    pub(crate) fn protect(dif: Option<Dif>, payload: &[u8]) -> Self {
        let mut tuples = Vec::new();
        if let Some(dif) = dif {
            let mut ref_tag = dif.ref_tag;
            for block in payload.chunks(dif.interval.into()) {
                let mut tuple = [0; 8];
                tuple[..2].copy_from_slice(&guard(&dif, block).to_be_bytes());
                tuple[2..4].copy_from_slice(&dif.app_tag.to_be_bytes());
                tuple[4..].copy_from_slice(&ref_tag.to_be_bytes());
                tuples.push(tuple);
                ref_tag = ref_tag.wrapping_add(dif.ref_remap.into());
            }
        }
        let payload = payload.to_vec();
        Self { payload, tuples }
    }

    /// Each block followed by its tuple.
    pub(crate) fn stream(&self) -> Vec<u8> {
        if self.tuples.is_empty() {
            return self.payload.clone();
        }
        let blocks = self.payload.chunks(self.payload.len() / self.tuples.len());
        let pairs = blocks.zip(&self.tuples);
        let pieces: Vec<_> = pairs.flat_map(|(block, tuple)| [block, tuple]).collect();
        pieces.concat()
    }
}

/// What happened to one block, and the wire offset just past the last of its bytes.
pub(crate) struct Event {
    end: usize,
    outcome: Outcome,
}

/// A whole transfer in one direction.
pub(crate) struct Transfer {
    pub(crate) output: Image,
    /// Only then is there no guard at hand to spoil, so that memory has to be read for one.
    pub(crate) spoils_a_copied_guard: bool,
    events: Vec<Event>,
}

impl Transfer {
    pub(crate) fn send(attrs: &Attrs, mem: &Image) -> Self {
        Self::new(attrs, attrs.mem, attrs.wire, mem)
    }

    pub(crate) fn receive(attrs: &Attrs, wire: &Image) -> Self {
        Self::new(attrs, attrs.wire, attrs.mem, wire)
    }

    fn new(attrs: &Attrs, from: Option<Dif>, to: Option<Dif>, input: &Image) -> Self {
        let mut output = Image::protect(to, &input.payload);
        let mut events = Vec::new();
        let mut is_bad = vec![false; input.payload.len()];
        let mut spoils_a_copied_guard = false;

        if let Some(from) = from {
            let correct = Image::protect(Some(from), &input.payload).tuples;
            for (k, (expected, actual)) in correct.iter().zip(&input.tuples).enumerate() {
                let outcome = check(&from, attrs.check_mask, k, expected, actual);
                if outcome.first_error.is_some() {
                    is_bad[bytes_of(&from, k)].fill(true);
                }
                let end = block_end(attrs, &from, k);
                events.push(Event { end, outcome });
            }
        }
        if let Some(to) = to {
            let copied = match from {
                Some(from) if from.interval == to.interval => [
                    from.guard_type == to.guard_type,
                    from.app_tag == to.app_tag,
                    from.ref_tag == to.ref_tag,
                ],
                _ => [false; 3],
            };
            for (k, tuple) in output.tuples.iter_mut().enumerate() {
                let right = *tuple;
                for ((_, bytes), _) in FIELDS.into_iter().zip(copied).filter(|(_, copy)| *copy) {
                    tuple[bytes.clone()].copy_from_slice(&input.tuples[k][bytes]);
                }
                if copied.contains(&false) && is_bad[bytes_of(&to, k)].contains(&true) {
                    *tuple = spoilt(&to, attrs.check_mask, right);
                    spoils_a_copied_guard |= copied[0];
                }
                events.push(Event {
                    end: block_end(attrs, &to, k),
                    outcome: Outcome {
                        generated: copied.contains(&false).into(),
                        ..Outcome::default()
                    },
                });
            }
        }
        Self {
            output,
            spoils_a_copied_guard,
            events,
        }
    }

    /// What the call that moves this part of the wire stream must report.
    pub(crate) fn outcome(&self, packet: &Range<usize>) -> Outcome {
        let completed = |event: &&Event| packet.contains(&(event.end - 1));
        total(self.events.iter().filter(completed).map(|e| e.outcome))
    }
}

pub(crate) fn total(outcomes: impl Iterator<Item = Outcome>) -> Outcome {
    outcomes.fold(Outcome::default(), |a, b| Outcome {
        checked: a.checked + b.checked,
        generated: a.generated + b.generated,
        guard_errors: a.guard_errors + b.guard_errors,
        app_tag_errors: a.app_tag_errors + b.app_tag_errors,
        ref_tag_errors: a.ref_tag_errors + b.ref_tag_errors,
        first_error: a.first_error.or(b.first_error),
    })
}

/// The wire offset of data byte number `n`.
pub(crate) fn wire_offset(attrs: &Attrs, n: usize) -> usize {
    n + attrs.wire.map_or(0, |w| n / usize::from(w.interval) * 8)
}

/// Which data bytes block number `k` has.
pub(crate) fn bytes_of(dif: &Dif, k: usize) -> Range<usize> {
    k * usize::from(dif.interval)..(k + 1) * usize::from(dif.interval)
}

/// Which blocks of `image` fail their check.
pub(crate) fn failures(dif: &Dif, check_mask: u8, image: &Image) -> Vec<bool> {
    let correct = Image::protect(Some(*dif), &image.payload).tuples;
    let pairs = correct.iter().zip(&image.tuples);
    let outcomes = pairs.map(|(expected, actual)| check(dif, check_mask, 0, expected, actual));
    outcomes.map(|o| o.first_error.is_some()).collect()
}

fn block_end(attrs: &Attrs, dif: &Dif, k: usize) -> usize {
    let last_byte = wire_offset(attrs, (k + 1) * usize::from(dif.interval) - 1);
    let tuple_on_wire = attrs.wire.is_some_and(|w| w.interval == dif.interval);
    last_byte + 1 + if tuple_on_wire { 8 } else { 0 }
}

/// The bits of a tuple's `byte` that a check compares.
fn compared(dif: &Dif, check_mask: u8, byte: usize) -> u8 {
    match byte {
        _ if check_mask & (0x80 >> byte) == 0 => 0,
        2 | 3 => dif.apptag_check_mask.to_be_bytes()[byte - 2],
        _ => 0xff,
    }
}

fn check(dif: &Dif, check_mask: u8, k: usize, expected: &[u8; 8], actual: &[u8; 8]) -> Outcome {
    let escaped = match (dif.app_escape, dif.ref_escape) {
        (false, _) => false,
        (true, false) => actual[2..4] == [0xff; 2],
        (true, true) => actual[2..] == [0xff; 6],
    };
    let bits = |byte| compared(dif, if escaped { 0 } else { check_mask }, byte);
    let value = |bytes: &[u8]| bytes.iter().fold(0, |v, &byte| v * 256 + u64::from(byte));

    let first_error = FIELDS
        .into_iter()
        .find(|(_, bytes)| (bytes.clone()).any(|i| expected[i] & bits(i) != actual[i] & bits(i)))
        .map(|(kind, bytes)| BadBlock {
            field: kind,
            expected: value(&expected[bytes.clone()]),
            actual: value(&actual[bytes]),
            offset: k as u64 * (u64::from(dif.interval) + 8),
        });
    let failed = |kind| first_error.is_some_and(|error| error.field == kind).into();
    Outcome {
        checked: (0..8).any(|byte| bits(byte) != 0).into(),
        generated: 0,
        guard_errors: failed(Field::Guard),
        app_tag_errors: failed(Field::AppTag),
        ref_tag_errors: failed(Field::RefTag),
        first_error,
    }
}
