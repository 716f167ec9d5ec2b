// SPDX-License-Identifier: GPL-2.0

//! The driver's descriptors, damaged, and transfers through whatever keys they leave behind.

use crate::bench::{Bench, Host};
use crate::cases::{Case, Random};
use crate::comparison::compare;
use crate::input::{noise, Input};
use mlx5::driver::{self, Completion, SignatureError};
use mlx5::model::{Bus, Cause};
use mlx5::Cqe;
use pi::Fault;
use std::ops::Range;

/// Memory of which only some ranges may be written.
struct Fenced<'a>(&'a Host, &'a [Range<u64>]);

impl Bus for Fenced<'_> {
    fn read(&self, address: u64, dst: &mut [u8]) -> Result<(), Fault> {
        self.0.read(address, dst)
    }

    fn write(&self, address: u64, src: &[u8]) -> Result<(), Fault> {
        let end = address.saturating_add(src.len() as u64);
        let covers = |range: &Range<u64>| range.start <= address && end <= range.end;
        assert!(
            self.1.iter().any(covers),
            "a write that no descriptor allows"
        );
        self.0.write(address, src)
    }
}

struct Run {
    bench: Bench,
    /// The memory that descriptors have named since the last invalidation.
    named: Vec<Range<u64>>,
    /// A bad block was reported since the last descriptors.
    reported: bool,
    next_offset: usize,
}

/// Runs the descriptors and transfers that `bytes` describe on a device.
pub fn check(bytes: &[u8]) {
    let input = &mut Input::new(bytes, 16);
    let mut run = Run {
        bench: Bench::new(0),
        named: Vec::new(),
        reported: false,
        next_offset: 0,
    };
    while let Some(step) = input.step(16) {
        match step {
            0..=3 => {
                let case = run.case(input);
                let wqes = run.bench.post(&case);
                run.execute_damaged(wqes, input);
            }
            4 => {
                let objects = run.bench.objects;
                let key = input.pick(&[objects.signature_key, objects.inner_key]);
                let wqes = driver::invalidation(key, Default::default());
                run.execute_damaged(wqes.as_bytes().to_vec(), input);
            }
            5 => run.invalidate(),
            // Whatever went before, a good handover works as it should.
            6 => {
                run.invalidate();
                let case = run.case(input);
                compare(&mut run.bench, &case, input.flag());
                // As with a ULP, only the signature mkey is invalidated: the inner one stays.
                run.note_named(&run.bench.host.list.clone(), 1);
            }
            _ => run.transfer(input),
        }
    }
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(*bytes[offset..].first_chunk().unwrap())
}

/// Tells whether WQEs have known opcodes, sizes that add up, fences, and zeros where reserved.
fn is_well_formed(mut queue: &[u8]) -> bool {
    let mut needs_fence = false;
    while !queue.is_empty() {
        let size = queue
            .get(7)
            .map_or(0, |&octowords| usize::from(octowords) * 16);
        let reserved: &[Range<usize>] = match (queue.get(3), size) {
            (Some(0x20), 32) => &[0..1, 8..11, 20..24],
            (Some(0x25), 128..) => &[0..1, 8..11, 17..20, 32..64, 72..76, 100..116, 120..128],
            _ => return false,
        };
        let is_zero = |range: &Range<usize>| queue[range.clone()].iter().all(|&byte| byte == 0);
        if size > queue.len() || !reserved.iter().all(is_zero) || (needs_fence && queue[11] < 0x20)
        {
            return false;
        }
        queue = &queue[size.next_multiple_of(64).min(queue.len())..];
        needs_fence = true;
    }
    true
}

#[track_caller]
fn cause(cqe: &Cqe) -> u8 {
    match Completion::decode(cqe) {
        Completion::Failure {
            syndrome: 1..,
            vendor_syndrome: cause @ 1..,
            ..
        } => cause,
        other => panic!("a failure that reads as {other:?}"),
    }
}

impl Run {
    fn case(&mut self, input: &mut Input) -> Case {
        let bench = &mut self.bench;
        bench.driver.check(0);
        bench.random = Random(input.u16().into());
        match input.below(4) {
            0 => Case::simple(&bench.objects, false),
            1 => Case::simple(&bench.objects, true),
            _ => Case::new(&mut bench.random, &bench.objects),
        }
    }

    fn invalidate(&mut self) {
        self.bench.invalidate(self.bench.objects.signature_key);
        self.bench.invalidate(self.bench.objects.inner_key);
        assert_eq!(self.bench.device.registration(), None);
        self.named.clear();
    }

    fn damage(&mut self, wqes: &mut Vec<u8>, input: &mut Input) {
        let (objects, kind) = (self.bench.objects, input.below(9));
        let list = &mut self.bench.host.list;
        let in_list = kind < 6 && !list.is_empty() && input.rarely();
        let bytes = if in_list { list } else { wqes };
        if bytes.len() < 4 {
            return;
        }
        // Control segments are a small part of the bytes, and decide the most.
        let at = (input.index(bytes.len() / 4) * 4) & input.pick(&[!0, !0x30]);
        let block = at / 64 * 64..bytes.len().min(at / 64 * 64 + 64 * (1 + input.index(4)));
        let new = match kind {
            0 | 1 => word(bytes, at) ^ (1 << input.below(32)),
            2 => word(bytes, at).wrapping_add_signed((input.u16() as i16).into()),
            3 => input.u32(),
            4 => input.pick(&[
                0,
                u32::MAX,
                objects.signature_key,
                objects.inner_key,
                objects.dma_key,
                objects.memory_psv,
                objects.wire_psv,
            ]),
            5 => word(bytes, at) & !(0xff << (8 * input.below(4))),
            6 => return bytes.truncate(at + input.index(4)),
            7 => return drop(bytes.drain(block)),
            _ => return bytes.extend_from_within(block),
        };
        bytes[at..at + 4].copy_from_slice(&new.to_be_bytes());
    }

    /// Notes the range of everything in `bytes` that looks like a KLM or a stride.
    fn note_named(&mut self, bytes: &[u8], alignment: usize) {
        for at in (0..bytes.len().saturating_sub(15)).step_by(alignment) {
            if word(bytes, at + 4) != self.bench.objects.dma_key {
                continue;
            }
            let is_repeat = |&at: &usize| word(bytes, at + 4) == 0x400 && word(bytes, at + 12) == 2;
            let mut before = [16, 32].into_iter().filter_map(|back| at.checked_sub(back));
            let length = match before.find(is_repeat).filter(|_| alignment == 16) {
                Some(repeat) => {
                    u64::from(word(bytes, at) as u16) * u64::from(word(bytes, repeat + 8))
                }
                None => word(bytes, at).into(),
            };
            let start = u64::from_be_bytes(*bytes[at + 8..].first_chunk().unwrap());
            self.named.push(start..start.saturating_add(length));
        }
    }

    fn execute_damaged(&mut self, mut wqes: Vec<u8>, input: &mut Input) {
        for _ in 0..input.below(5) {
            self.damage(&mut wqes, input);
        }
        self.note_named(&wqes, 16);
        self.note_named(&self.bench.host.list.clone(), 1);
        (self.reported, self.next_offset) = (false, 0);
        let bus = Fenced(&self.bench.host, &[]);
        match self.bench.device.execute(&wqes, &bus) {
            Ok(()) => assert!(is_well_formed(&wqes)),
            Err(cqe) => assert!(cause(&cqe) <= Cause::Inconsistent as u8),
        }
    }

    fn transfer(&mut self, input: &mut Input) {
        let Bench {
            device,
            driver,
            host,
            ..
        } = &mut self.bench;
        let registration = device.registration();
        let (key, length) = registration.unwrap_or_default();
        let offset =
            input.mostly(self.next_offset as u32, (length as u32).saturating_add(2)) as usize;
        let most = input
            .pick(&[1024, 520, 5])
            .min(length.saturating_sub(offset));
        let len = input.mostly(most as u32, 4097) as usize;
        let (mut payload, kind) = (noise(offset, len).to_vec(), input.below(4));
        let result = match kind {
            0 | 1 => device.receive(offset, &payload, &Fenced(host, &self.named)),
            _ => device.send(offset, &mut payload, kind == 3, &Fenced(host, &[])),
        };

        let in_range = registration.is_some() && offset + len <= length;
        let transfer = match result {
            Ok(transfer) => transfer,
            Err(cqe) => {
                let out_of_bounds = !in_range && cause(&cqe) == Cause::OutOfBounds as u8;
                return assert!(out_of_bounds || cause(&cqe) == Cause::Denied as u8);
            }
        };
        assert!(in_range);
        self.next_offset = offset + len;
        if let Some(cqe) = transfer.cqe {
            let block = transfer.outcome.first_error.unwrap().into();
            let expected = Completion::Signature(SignatureError { block, key });
            assert_eq!(driver.complete(&cqe), expected);
            assert!(!self.reported, "a second report");
            self.reported = true;
        }
    }
}
