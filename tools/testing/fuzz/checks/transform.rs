// SPDX-License-Identifier: GPL-2.0

//! The streaming transform against the whole-buffer reference, with faults between packets.

use crate::harness::{protected, units, Region, Shape};
use crate::input::{noise, Input};
use crate::reference::{block_len, copied, meta_len, tuple_range, wire_offset, Image, Transfer};
use pi::{AccessError, Caps, Format, Masks, Outcome, Protection, Signature};
use std::ops::Range;

/// Blocks that meet only after more bytes than this would make a run too slow.
const LONGEST_UNIT: usize = 40_000;

struct Registration {
    signature: Signature,
    shape: Shape,
    /// The shortest data that is whole blocks in both domains.
    unit: usize,
    len: usize,
}

/// Moves the blocks that `bytes` describe through a transform.
pub fn check(bytes: &[u8]) {
    let input = &mut Input::new(bytes, 40);
    let registration = Registration::new(input);
    match input.below(3) {
        0 => registration.send(input),
        1 => registration.receive(input),
        _ => registration.receive_with_jumps(input),
    }
}

fn mask(input: &mut Input) -> u64 {
    match input.rarely() {
        true => u64::from(input.u8()) << input.below(64),
        false => input.pick(&[u64::MAX, u64::MAX, u64::MAX, 0]),
    }
}

fn protection(input: &mut Input) -> Option<Protection> {
    (!input.rarely()).then(|| {
        let format = input.pick(&Format::ALL);
        let (least, most) = format.storage_tag_bits().into_inner();
        let room = u32::from(Protection::MAX_META_SIZE) - format.tuple_size() as u32;
        let extra = match input.rarely() {
            true => input.below(room + 1) as u16,
            false => input.pick(&[0, 0, 8, 5]),
        };
        let protection = Protection {
            meta_size: format.tuple_size() as u16 + extra,
            app_tag: input.pick(&[0x1234, 0xffff, 0x12ff, 0]),
            storage_tag_bits: (input.mostly(0, 65) as u8).clamp(least, most),
            storage_tag: input.pick(&[0x0123_4567_89ab_cdef, u64::MAX, 0]),
            ref_tag: u64::MAX - u64::from(input.mostly(1, u32::MAX)),
            check: Masks {
                guard: mask(input),
                storage_tag: mask(input),
                ref_tag: mask(input),
                app_tag: mask(input) as u16,
            },
            ..Protection::new(format, input.pick(&[512, 512, 520, 4048, 4096, 4160]))
        };
        protection.with_flags(input.below(32)).unwrap()
    })
}

/// Runs `access`, perhaps first with a list that fails. That must leave nothing behind.
fn despite_fault(
    region: &mut Region,
    input: &mut Input,
    mut access: impl FnMut(&mut Region) -> Result<Outcome, AccessError>,
) -> Outcome {
    if input.rarely() {
        region.data.faulty = input.flag();
        region.prot.faulty = !region.data.faulty;
        let result = access(region);
        (region.data.faulty, region.prot.faulty) = (false, false);
        match result {
            Ok(outcome) => return outcome,
            Err(error) => assert_eq!(error, AccessError::Fault),
        }
    }
    access(region).unwrap()
}

fn check_out_of_range(region: &mut Region, input: &mut Input) {
    let traffic = |r: &Region| [&r.data, &r.prot].map(|list| (list.bytes_read, list.bytes_written));
    let (before, len) = (traffic(region), 1 + input.index(16));
    let offset = input.pick(&[region.all().end, usize::MAX]) - (len - 1);
    let payload = &mut vec![0; len];
    let refused = Err(AccessError::OutOfRange);
    assert_eq!(region.try_send(offset, payload, false), refused);
    assert_eq!(region.try_receive(offset, payload), refused);
    assert_eq!(traffic(region), before);
}

impl Registration {
    fn new(input: &mut Input) -> Self {
        let (mem, mut wire) = (protection(input), protection(input));
        if input.rarely() {
            wire = mem;
        }
        let interval = |domain: Option<Protection>| domain.map(|domain| block_len(&domain));
        let step = interval(mem).or(interval(wire)).unwrap_or(333);
        let mut multiples = (step..LONGEST_UNIT).step_by(step);
        let unit = multiples.find(|unit| unit % interval(wire).unwrap_or(1) == 0);
        if let (None, Some(wire)) = (unit, &mut wire) {
            wire.block_size = step as u32;
        }
        let unit = unit.unwrap_or(step);
        let copy_mask = input.rarely().then(|| !input.mostly(0, 0x1_0000) as u16);
        let mut signature = Signature {
            mem,
            wire,
            copy_mask,
        };
        if Caps::ALL.admits(&signature).is_err() {
            signature.copy_mask = Some(0);
        }
        let mut units = units();
        Self {
            signature,
            shape: Shape {
                interleaved: input.flag(),
                data_entries: vec![1 + input.index(16), 500 + input.index(4096)],
                prot_entries: vec![1 + input.index(32)],
                unit: units.swap_remove(input.index(units.len())),
            },
            unit,
            len: unit * (1 + input.index(4)).min(LONGEST_UNIT / 4 / unit).max(1),
        }
    }

    /// The input of a transfer from the domain `domain`, with some blocks damaged.
    fn image(&self, domain: Option<Protection>, input: &mut Input) -> Image {
        let mut payload = match input.rarely() {
            true => vec![input.pick(&[0, 0xff]); self.len],
            false => noise(input.index(256), self.len).to_vec(),
        };
        payload[input.index(self.len)] ^= input.u8();
        let mut image = protected(domain, &payload);
        let Some(domain) = &domain else { return image };
        for _ in 0..input.below(6).min(image.metas.len() as u32 * 3) {
            let at = input.index(self.len);
            let block = at / block_len(domain);
            let (mut fields, tuple) = (image.fields(domain, block), tuple_range(domain));
            match input.below(6) {
                0 => image.payload[at] ^= input.u8(),
                1 | 2 => {
                    fields[input.pick(&[1..2, 1..4, 2..3, 3..4].each_ref()).clone()].fill(u64::MAX);
                    image.set_tuple(domain, block, fields);
                }
                3 => image.metas[block][input.index(meta_len(domain))] ^= input.u8(),
                _ => image.metas[block][tuple.start + input.index(tuple.len())] ^= input.u8(),
            }
        }
        image
    }

    fn stale(&self) -> Region {
        let image = protected(self.signature.mem, noise(300, self.len));
        Region::new(&self.signature, &image, &self.shape)
    }

    /// A wire offset, mostly close to the end of a block of either domain.
    fn offset(&self, input: &mut Input) -> usize {
        let wire_len = wire_offset(&self.signature, self.len);
        let Some(domain) = input.pick(&[self.signature.wire, self.signature.mem, None]) else {
            return input.index(wire_len + 1);
        };
        let interval = block_len(&domain);
        let end = wire_offset(
            &self.signature,
            input.index(self.len / interval + 1) * interval,
        );
        let meta = self.signature.wire.as_ref().map_or(0, meta_len);
        (end + 2)
            .saturating_sub(input.index(meta + 4))
            .min(wire_len)
    }

    /// A packet of at most the largest MTU.
    fn packet(&self, start: usize, input: &mut Input) -> Range<usize> {
        let end = match self.offset(input) {
            end if end >= start => end,
            _ => start + input.pick(&[256, 1, 3, 1024]),
        };
        start
            ..end
                .min(start + 4096)
                .min(wire_offset(&self.signature, self.len))
    }

    /// Whether `offset` is in the middle of a block of either domain.
    fn is_inside(&self, offset: usize) -> bool {
        let protected = self.signature.mem.or(self.signature.wire).is_some();
        protected && offset % wire_offset(&self.signature, self.unit) != 0
    }

    fn send(&self, input: &mut Input) {
        let mem = self.image(self.signature.mem, input);
        let model = Transfer::send(&self.signature, &mem);
        let stream = model.output.stream();
        let mut region = Region::new(&self.signature, &mem, &self.shape);
        assert_eq!(region.all(), 0..stream.len());

        let mut next = 0;
        while let Some(step) = input.step(8) {
            match step {
                0 => check_out_of_range(&mut region, input),
                1..=3 => next = self.offset(input),
                _ => {}
            }
            let (packet, replay) = (self.packet(next, input), input.flag());
            let mut payload = vec![0xee; packet.len()];
            let outcome = despite_fault(&mut region, input, |region| {
                region.try_send(packet.start, &mut payload, replay)
            });
            assert!(payload == stream[packet.clone()], "bytes of {packet:?}");
            let reported = if replay { 0..0 } else { packet.clone() };
            assert_eq!(outcome, model.outcome(&reported));
            next = packet.end;
        }
        assert_eq!(region.data.bytes_written + region.prot.bytes_written, 0);
    }

    fn receive(&self, input: &mut Input) {
        let wire = self.image(self.signature.wire, input);
        let model = Transfer::receive(&self.signature, &wire);
        let stream = wire.stream();
        let mut region = self.stale();

        let mut next = 0;
        while next < stream.len() {
            let packet = match input.step(8) {
                None => next..stream.len(),
                Some(0) => {
                    check_out_of_range(&mut region, input);
                    continue;
                }
                Some(_) => self.packet(next, input),
            };
            let outcome = despite_fault(&mut region, input, |region| {
                region.try_receive(packet.start, &stream[packet.clone()])
            });
            assert_eq!(outcome, model.outcome(&packet));
            next = packet.end;
            let incomplete = region.transform.incomplete_block();
            assert_eq!(incomplete.is_some(), self.is_inside(next));
        }
        assert!(region.lists() == self.shape.lists(&model.output));
        assert!(region.data.bytes_read == 0 || model.spoils_a_copied_guard);
        let may_read_extra = model.spoils_a_copied_guard && copied(&self.signature).extra;
        assert!(region.prot.bytes_read == 0 || may_read_extra);
    }

    /// With good data, there is an error exactly if a block was entered or left midway.
    fn receive_with_jumps(&self, input: &mut Input) {
        let stream = protected(self.signature.wire, noise(0, self.len)).stream();
        let mut region = self.stale();

        let (mut next, mut torn, mut reported) = (0, false, false);
        while let Some(step) = input.step(2) {
            let start = if step == 0 { next } else { self.offset(input) };
            let packet = self.packet(start, input);
            let error = region.receive(&stream, packet.clone()).first_error;
            if !packet.is_empty() {
                assert!(error.is_some() || start == next || !self.is_inside(start));
                torn |= start != next && (self.is_inside(next) || self.is_inside(start));
                next = packet.end;
            }
            reported |= error.is_some();
            assert_eq!(reported, torn);
        }
    }
}
