// SPDX-License-Identifier: GPL-2.0

//! A naive model that works on whole buffers and shares no logic with the crate.

use pi::{BadBlock, Field, Format, Masks, Outcome, Protection, Signature};
use std::{ops::Range, sync::LazyLock};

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

/// The guard of `bytes`.
pub(crate) fn guard(domain: &Protection, bytes: &[u8]) -> u64 {
    let seed = if domain.invert_seed { u64::MAX } else { 0 };
    let word = |word: &[u8]| u16::from_be_bytes([word[0], *word.get(1).unwrap_or(&0)]);
    let words = bytes.chunks(2).map(word);
    match domain.format {
        Format::T10Crc => crc16(seed as u16, bytes).into(),
        Format::T10Checksum => u64::from(!words.fold(seed as u16, |sum, word| {
            let (sum, carry) = sum.overflowing_add(word);
            sum + u16::from(carry)
        })),
        Format::T10Xor => words.fold(seed as u16, |all, word| all ^ word).into(),
        Format::Crc32 => u64::from(!crc32(!seed as u32, bytes)),
        Format::Nvme32 | Format::Crc32c => u64::from(!crc32c(!seed as u32, bytes)),
        Format::Nvme64 | Format::Crc64 => !crc64(!seed, bytes),
    }
}

/// A guard, an application tag, a storage tag and a reference tag.
pub(crate) type Fields = [u64; 4];

fn widths(domain: &Protection) -> [u32; 4] {
    let storage = domain.storage_tag_bits.into();
    match domain.format {
        Format::T10Crc | Format::T10Checksum | Format::T10Xor => [16, 16, storage, 32 - storage],
        Format::Nvme32 => [32, 16, storage, 80 - storage],
        Format::Nvme64 => [64, 16, storage, 48 - storage],
        Format::Crc32 | Format::Crc32c => [32, 0, 0, 0],
        Format::Crc64 => [64, 0, 0, 0],
    }
}

/// The tuple that has as much of each field as fits.
pub(crate) fn pack(domain: &Protection, fields: Fields) -> Vec<u8> {
    let fields = widths(domain).into_iter().zip(fields);
    let number = fields.fold(0, |number, (width, field)| {
        number * (1 << width) + u128::from(field) % (1 << width)
    });
    number.to_be_bytes()[16 - tuple_range(domain).len()..].to_vec()
}

pub(crate) fn unpack(domain: &Protection, tuple: &[u8]) -> Fields {
    let mut number = (tuple.iter()).fold(0, |number, &byte| number * 256 + u128::from(byte));
    let mut fields = [0; 4];
    for (field, width) in fields.iter_mut().zip(widths(domain)).rev() {
        *field = (number % (1 << width)) as u64;
        number /= 1 << width;
    }
    fields
}

/// Cuts each field to its width.
fn fit(domain: &Protection, fields: Fields) -> Fields {
    unpack(domain, &pack(domain, fields))
}

/// The masks that compare these `bits` of a tuple.
pub(crate) fn masks(domain: &Protection, bits: &[u8]) -> Masks {
    let [guard, app_tag, storage_tag, ref_tag] = unpack(domain, bits);
    Masks {
        guard,
        storage_tag,
        ref_tag,
        app_tag: app_tag as u16,
    }
}

/// The bits of each field that a check compares.
pub(crate) fn compared(domain: &Protection) -> Fields {
    let Masks {
        guard,
        storage_tag,
        ref_tag,
        app_tag,
    } = domain.check;
    fit(domain, [guard, app_tag.into(), storage_tag, ref_tag])
}

pub(crate) fn block_len(domain: &Protection) -> usize {
    domain.block_size as usize
}

pub(crate) fn meta_len(domain: &Protection) -> usize {
    usize::from(domain.meta_size).max(widths(domain).iter().sum::<u32>() as usize / 8)
}

/// Where the tuple is in a block's metadata.
pub(crate) fn tuple_range(domain: &Protection) -> Range<usize> {
    let size = widths(domain).iter().sum::<u32>() as usize / 8;
    let start = if domain.tuple_first {
        0
    } else {
        meta_len(domain) - size
    };
    start..start + size
}

/// Where the rest of the metadata is.
pub(crate) fn extra_range(domain: &Protection) -> Range<usize> {
    match domain.tuple_first {
        true => tuple_range(domain).end..meta_len(domain),
        false => 0..tuple_range(domain).start,
    }
}

/// The contents of one domain. A plain one has no metadata.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Image {
    pub(crate) payload: Vec<u8>,
    pub(crate) metas: Vec<Vec<u8>>,
}

impl Image {
    /// `payload` with correct tuples, and zeros as any other metadata.
    pub(crate) fn protect(domain: Option<Protection>, payload: &[u8]) -> Self {
        Self::with_extras(domain, payload, |_, _| ())
    }

    /// The same, with other metadata that `fill` makes for each block's number.
    pub(crate) fn with_extras(
        domain: Option<Protection>,
        payload: &[u8],
        fill: impl Fn(usize, &mut [u8]),
    ) -> Self {
        let mut image = Self {
            payload: payload.to_vec(),
            metas: Vec::new(),
        };
        let Some(domain) = &domain else { return image };
        for k in 0..payload.len() / block_len(domain) {
            image.metas.push(vec![0; meta_len(domain)]);
            fill(k, &mut image.metas[k][extra_range(domain)]);
            image.set_tuple(domain, k, image.right_fields(domain, k));
        }
        image
    }

    /// What the tuple of block number `k` should have.
    pub(crate) fn right_fields(&self, domain: &Protection, k: usize) -> Fields {
        let lead = &self.metas[k][..tuple_range(domain).start];
        let guard = guard(domain, &[&self.payload[bytes_of(domain, k)], lead].concat());
        let step = if domain.ref_remap { k as u64 } else { 0 };
        let ref_tag = domain.ref_tag.wrapping_add(step);
        fit(
            domain,
            [guard, domain.app_tag.into(), domain.storage_tag, ref_tag],
        )
    }

    pub(crate) fn fields(&self, domain: &Protection, k: usize) -> Fields {
        unpack(domain, &self.metas[k][tuple_range(domain)])
    }

    pub(crate) fn set_tuple(&mut self, domain: &Protection, k: usize, fields: Fields) {
        self.metas[k][tuple_range(domain)].copy_from_slice(&pack(domain, fields));
    }

    /// Gives block number `k` the tuple of a bad block.
    pub(crate) fn spoil(&mut self, domain: &Protection, k: usize) {
        let [guard, app_tag, storage_tag, ref_tag] = self.right_fields(domain, k);
        let app_tag = match (app_tag, domain.check.app_tag & 0xbaad) {
            (0, 0) => 0x4552,
            (0, _) => 0xbaad,
            _ => !app_tag,
        };
        let guard = guard ^ 0xbaad_baad_baad_baad;
        self.set_tuple(domain, k, [guard, app_tag, !storage_tag, !ref_tag]);
    }

    /// Each block followed by its metadata.
    pub(crate) fn stream(&self) -> Vec<u8> {
        if self.metas.is_empty() {
            return self.payload.clone();
        }
        let blocks = self.payload.chunks(self.payload.len() / self.metas.len());
        let pairs = blocks.zip(&self.metas);
        let pieces: Vec<_> = pairs.flat_map(|(block, meta)| [block, meta]).collect();
        pieces.concat()
    }
}

/// What crosses from an input block to its output block.
#[derive(Default)]
pub(crate) struct Copied {
    /// The bits of each field.
    pub(crate) bits: Fields,
    /// All of the input's tuple is all of the output's.
    pub(crate) whole: bool,
    pub(crate) extra: bool,
}

pub(crate) fn copied(signature: &Signature) -> Copied {
    let (Some(mem), Some(wire)) = (&signature.mem, &signature.wire) else {
        return Copied::default();
    };
    if mem.block_size != wire.block_size {
        return Copied::default();
    }

    // All that decides a guard, and then the tags.
    let settings = |domain: &Protection| {
        let (name, has_own_seed) = match domain.format {
            Format::T10Crc => ("crc16", false),
            Format::T10Checksum => ("ip", false),
            Format::T10Xor => ("xor", true),
            Format::Crc32 => ("crc32", true),
            Format::Nvme32 | Format::Crc32c => ("crc32c", true),
            Format::Nvme64 | Format::Crc64 => ("crc64", true),
        };
        let guard = (
            name,
            has_own_seed && domain.invert_seed,
            tuple_range(domain).start,
        );
        let tags = [0, domain.app_tag.into(), domain.storage_tag, domain.ref_tag];
        (guard, fit(domain, tags), fit(domain, [u64::MAX; 4]))
    };
    let (mem_guard, mem_tags, mem_bits) = settings(mem);
    let (wire_guard, wire_tags, wire_bits) = settings(wire);
    let bits = match signature.copy_mask {
        Some(mask) => {
            let byte = |at| {
                if mask & (0x8000u16 >> at) == 0 {
                    0
                } else {
                    0xff
                }
            };
            let bytes: Vec<_> = (0..tuple_range(mem).len()).map(byte).collect();
            unpack(mem, &bytes)
        }
        None => [0, 1, 2, 3].map(|f| {
            let alike = (mem_bits[f], mem_tags[f]) == (wire_bits[f], wire_tags[f]);
            mem_bits[f] * u64::from(alike && (f != 0 || mem_guard == wire_guard))
        }),
    };
    Copied {
        bits,
        whole: bits == mem_bits && tuple_range(mem).len() == tuple_range(wire).len(),
        extra: extra_range(mem).len() == extra_range(wire).len() && !extra_range(mem).is_empty(),
    }
}

/// An input `tuple` as it is copied: byte by byte with a copy mask, and otherwise field by field.
fn carry(signature: &Signature, from: &Protection, to: &Protection, tuple: &[u8]) -> Vec<u8> {
    match signature.copy_mask {
        Some(1..) => tuple.to_vec(),
        _ => pack(to, unpack(from, tuple)),
    }
}

/// The bits of a tuple of the output domain `to` that are copied.
pub(crate) fn copied_bits(signature: &Signature, to: &Protection) -> Vec<u8> {
    match (signature.copy_mask, &signature.mem) {
        (Some(1..), Some(mem)) => pack(mem, copied(signature).bits),
        _ => pack(to, copied(signature).bits),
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
    pub(crate) fn send(signature: &Signature, mem: &Image) -> Self {
        Self::new(signature, signature.mem, signature.wire, mem)
    }

    pub(crate) fn receive(signature: &Signature, wire: &Image) -> Self {
        Self::new(signature, signature.wire, signature.mem, wire)
    }

    fn new(
        signature: &Signature,
        from: Option<Protection>,
        to: Option<Protection>,
        input: &Image,
    ) -> Self {
        let copied = copied(signature);
        let mut output = Image::with_extras(to, &input.payload, |k, extra| {
            if let (true, Some(from)) = (copied.extra, &from) {
                extra.copy_from_slice(&input.metas[k][extra_range(from)]);
            }
        });
        let mut events = Vec::new();
        let mut is_bad = vec![false; input.payload.len()];
        let mut spoils_a_copied_guard = false;

        if let Some(from) = &from {
            for k in 0..input.metas.len() {
                let outcome = check(from, input, k);
                if outcome.first_error.is_some() {
                    is_bad[bytes_of(from, k)].fill(true);
                }
                let end = block_end(signature, from, k);
                events.push(Event { end, outcome });
            }
        }
        if let Some(to) = &to {
            let bits = copied_bits(signature, to);
            for k in 0..output.metas.len() {
                if !copied.whole && is_bad[bytes_of(to, k)].contains(&true) {
                    output.spoil(to, k);
                    spoils_a_copied_guard |= copied.bits[0].count_ones() == widths(to)[0];
                } else if let (true, Some(from)) = (copied.bits != [0; 4], &from) {
                    let source = carry(signature, from, to, &input.metas[k][tuple_range(from)]);
                    for (at, byte) in output.metas[k][tuple_range(to)].iter_mut().enumerate() {
                        *byte = *byte & !bits[at] | source[at] & bits[at];
                    }
                }
                events.push(Event {
                    end: block_end(signature, to, k),
                    outcome: Outcome {
                        generated: (!copied.whole).into(),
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
pub(crate) fn wire_offset(signature: &Signature, n: usize) -> usize {
    n + (signature.wire).map_or(0, |wire| n / block_len(&wire) * meta_len(&wire))
}

/// Which data bytes block number `k` has.
pub(crate) fn bytes_of(domain: &Protection, k: usize) -> Range<usize> {
    k * block_len(domain)..(k + 1) * block_len(domain)
}

/// Which blocks of `image` fail their check.
pub(crate) fn failures(domain: &Protection, image: &Image) -> Vec<bool> {
    let outcomes = (0..image.metas.len()).map(|k| check(domain, image, k));
    outcomes.map(|o| o.first_error.is_some()).collect()
}

fn block_end(signature: &Signature, domain: &Protection, k: usize) -> usize {
    let last_byte = wire_offset(signature, bytes_of(domain, k).end - 1);
    let own_wire_block = signature.wire.filter(|w| w.block_size == domain.block_size);
    last_byte + 1 + own_wire_block.map_or(0, |wire| meta_len(&wire))
}

fn check(domain: &Protection, image: &Image, k: usize) -> Outcome {
    let (expected, actual) = (image.right_fields(domain, k), image.fields(domain, k));
    let escaped = match (domain.app_escape && actual[1] == 0xffff, domain.ref_escape) {
        (true, true) => actual[2..] == fit(domain, [u64::MAX; 4])[2..],
        (escaped, _) => escaped,
    };
    let bits = if escaped { [0; 4] } else { compared(domain) };

    let wrong = (0..4).find(|&f| expected[f] & bits[f] != actual[f] & bits[f]);
    Outcome {
        checked: (bits != [0; 4]).into(),
        generated: 0,
        guard_errors: (wrong == Some(0)).into(),
        app_tag_errors: (wrong == Some(1)).into(),
        ref_tag_errors: (wrong >= Some(2)).into(),
        first_error: wrong.map(|f| BadBlock {
            field: [
                Field::Guard,
                Field::AppTag,
                Field::StorageTag,
                Field::RefTag,
            ][f],
            expected: expected[f],
            actual: actual[f],
            offset: (k * (block_len(domain) + meta_len(domain))) as u64,
        }),
    }
}
