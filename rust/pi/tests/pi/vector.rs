// SPDX-License-Identifier: GPL-2.0

//! The vector paths at each length. They also run the property tests.

use crate::{
    harness::{between, noise, t10, type1, units, Region, Shape, TableCrc},
    reference::{Image, Transfer},
};
use pi::{
    vector::{list::Vectored, Path, Span, Spans, Unit},
    AccessError, Fault, Format, Layout, Memory, Protection, Signature, Transform,
};

const LONGEST: u16 = 4160;

fn vector_units() -> Vec<Unit<'static>> {
    let found: Vec<_> = units().into_iter().flatten().collect();
    assert!(!found.is_empty(), "this CPU can run no vector path");
    found
}

/// One for each routine of a path, and some that take two passes.
fn conversions() -> Vec<Signature> {
    let with = |format, invert_seed| {
        Some(Protection {
            invert_seed,
            ..type1(format, LONGEST.into())
        })
    };
    let (crc, ip) = (with(Format::T10Crc, true), with(Format::T10Checksum, false));
    let pairs = [
        (None, crc),
        (None, ip),
        (None, with(Format::T10Xor, true)),
        (None, with(Format::Crc32, false)),
        (with(Format::Nvme32, true), None),
        (ip, crc),
        (ip, with(Format::Nvme64, false)),
        (with(Format::T10Crc, false), crc),
    ];
    let generated = |(mem, wire)| Signature {
        copy_mask: Some(0),
        ..between(mem, wire)
    };
    pairs.map(generated).into()
}

#[test]
fn a_block_may_be_cut_after_any_word() {
    const MARGIN: usize = 128;

    // Ones make the largest sums.
    let payloads = [noise(7, LONGEST.into()), vec![0xff; LONGEST.into()]];
    for unit in units() {
        for (signature, payload) in conversions()
            .iter()
            .flat_map(|a| payloads.iter().map(move |p| (a, p)))
        {
            let mem = Image::protect(signature.mem, payload);
            let stream = Transfer::send(signature, &mem).output.stream();
            let mut region = Region::flat(signature, &mem);
            region.unit = unit;

            // Where a tuple has 4 bytes, half words must not need the library either.
            let step = signature.wire.map_or(8, |wire| wire.meta_len().min(8));
            for cut in (8..=usize::from(LONGEST) - 8)
                .step_by(step)
                .chain([LONGEST.into()])
            {
                let mut buffer = vec![0xee; MARGIN + cut + MARGIN];
                let first = region
                    .try_send(0, &mut buffer[MARGIN..][..cut], false)
                    .unwrap();
                let (rest, second) = region.send(cut..stream.len(), false);

                let expected = [&[0xee; MARGIN], &stream[..cut], &[0xee; MARGIN]].concat();
                assert!(
                    buffer == expected && rest == stream[cut..],
                    "{unit:?} at {cut}"
                );
                assert_eq!(first.first_error.or(second.first_error), None);
            }
            assert_eq!(
                region.data.bytes_read == 0,
                unit.is_some(),
                "which code has copied"
            );
        }
    }
}

/// The other tests pass without a path that is not found.
#[test]
fn the_paths_found_are_those_that_the_kernel_lists() {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let has = |flag| cpuinfo.split_whitespace().any(|word| word == flag);
    for (unit, flags) in [
        (Unit::detect(Path::Avx2), "avx2 pclmulqdq"),
        (Unit::detect(Path::WideAvx2), "avx2 pclmulqdq vpclmulqdq"),
        (Unit::detect(Path::Avx512), "avx512bw gfni bmi2 vpclmulqdq"),
    ] {
        assert_eq!(unit.is_some(), flags.split(' ').all(has), "{flags}");
    }
}

#[test]
fn a_scattered_block_takes_one_pass_for_each_entry() {
    const ENTRIES: usize = 4;

    let signature = between(None, Some(t10(4096)));
    let mem = Image::protect(None, &noise(7, 4096));
    for unit in vector_units() {
        let shape = Shape {
            interleaved: false,
            data_entries: vec![4096 / ENTRIES],
            prot_entries: vec![usize::MAX],
            unit: Some(unit),
        };
        let [mut sender, mut receiver] = [(); 2].map(|()| Region::new(&signature, &mem, &shape));
        let (stream, _) = sender.send(sender.all(), false);
        assert_eq!(receiver.receive(&stream, receiver.all()).first_error, None);

        for list in [sender.data, receiver.data] {
            assert_eq!(list.bytes_read + list.bytes_written, 0, "{unit:?}");
            // One try at the whole block. Then each entry is measured, and copied.
            assert_eq!(list.spans_asked, 1 + 2 * ENTRIES, "{unit:?}");
        }
    }
}

struct ReadOnly(Vec<u8>);

impl Memory for ReadOnly {
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.0.read(offset, dst)
    }

    fn write(&mut self, _: usize, _: &[u8]) -> Result<(), Fault> {
        Err(Fault)
    }
}

impl Spans for ReadOnly {
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault> {
        let bytes = &mut self.0[offset..];
        // SAFETY: The bytes are borrowed for as long as the span lives.
        Ok(unsafe { Span::from_raw(bytes.as_mut_ptr(), bytes.len(), false) })
    }
}

#[test]
fn a_read_only_span_is_never_written() {
    let layout = Layout::new(&between(None, Some(t10(512))), 512, 0).unwrap();
    for unit in vector_units() {
        let mut memory = ReadOnly(noise(7, 512));
        let (mut data, prot) = (Vectored::new(unit, &mut memory), &mut [][..]);
        let mut transform = Transform::new(layout, TableCrc);
        let mut stream = [0; 520];

        let sent = transform.send(0, &mut stream, false, &mut data, prot);
        let stored = transform.receive(0, &[0; 520], &mut data, prot);

        assert_eq!(sent.unwrap().generated, 1);
        assert_eq!(stored.err(), Some(AccessError::Fault));
        assert!(memory.0 == noise(7, 512) && stream[..512] == memory.0);
    }
}
