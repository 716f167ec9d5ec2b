// SPDX-License-Identifier: GPL-2.0

//! Seeded random handovers.

use mlx5::{
    driver::{Buffer, Handover},
    Objects,
};
use pi::{Attrs, Dif, GuardType, TUPLE_SIZE};
use verbs::Access;

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub(crate) fn maybe(&mut self, right: Access) -> Access {
        self.one_in(2).then_some(right).unwrap_or_default()
    }

    pub(crate) fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Vec<u8> {
        let words = std::iter::repeat_with(|| self.next().to_le_bytes());
        words.flatten().take(len).collect()
    }

    pub(crate) fn objects(&mut self) -> Objects {
        let mut id = |kind: u32| (kind << 20) | (self.next() as u32 & 0xf_ffff);
        Objects {
            signature_key: id(1) << 8,
            inner_key: (id(2) << 8) | 0x5a,
            dma_key: (id(3) << 8) | 0xa5,
            memory_psv: id(4),
            wire_psv: id(5),
            pd: id(6),
        }
    }

    /// Tags come mostly from small sets, so that the domains often agree.
    fn dif(&mut self) -> Option<Dif> {
        let any = self.next();
        let dif = Dif {
            guard_type: self.pick(&[GuardType::Crc, GuardType::IpChecksum]),
            interval: self.pick(&[512, 520, 4096, 4160]),
            guard_seed: self.pick(&[0, 0xffff]),
            app_tag: self.pick(&[0x1234, 0x1234, 0xffff, any as u16]),
            ref_tag: self.pick(&[u32::MAX - 1, u32::MAX - 1, u32::MAX, (any >> 16) as u32]),
            ref_remap: self.one_in(2),
            app_escape: self.one_in(2),
            ref_escape: self.one_in(2),
            apptag_check_mask: self.pick(&[0xffff, 0, (any >> 48) as u16]),
        };
        (!self.one_in(5)).then_some(dif)
    }

    /// Cuts `length` bytes into buffers that lie apart from `start` on. Some may be empty.
    fn list(&mut self, length: usize, mut start: u64) -> Vec<Buffer> {
        let most = self.pick(&[1, 1, 1, 3, 8, MAX_ENTRIES]);
        let mut ends: Vec<_> = (0..self.below(most)).map(|_| self.below(length)).collect();
        ends.extend([0, length]);
        ends.sort();
        let buffers = ends.windows(2).map(|pair| {
            let address = start + self.below(MAX_GAP) as u64;
            let length = (pair[1] - pair[0]) as u32;
            start = address + u64::from(length);
            Buffer { address, length }
        });
        buffers.collect()
    }
}

/// The most entries in each list.
pub(crate) const MAX_ENTRIES: usize = 40;
const MAX_GAP: usize = 16;
pub(crate) const MEMORY_START: u64 = 0xffff_8880_1234_0000;

/// A valid handover and its lists.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) handover: Handover,
    pub(crate) data: Vec<Buffer>,
    pub(crate) prot: Vec<Buffer>,
}

impl Case {
    pub(crate) fn new(random: &mut Random, objects: &Objects) -> Self {
        let (mem, mut wire) = (random.dif(), random.dif());
        let interval = |dif: Option<Dif>| dif.map_or(1, |dif| usize::from(dif.interval));
        let unit = |wire| {
            let mut multiples = (1..).map(|n| n * interval(mem));
            multiples.find(|n| n % interval(wire) == 0).unwrap()
        };
        // Some pairs of block sizes only meet after 260 KiB, which would make the tests slow.
        if let (Some(mem), true) = (mem, unit(wire) > 40_000 || random.one_in(2)) {
            wire.iter_mut()
                .for_each(|wire| wire.interval = mem.interval);
        }
        let payload = unit(wire).max(333).next_multiple_of(unit(wire)) * (1 + random.below(4));
        let tuples = mem.map_or(0, |_| payload / interval(mem) * TUPLE_SIZE);

        let (data, prot) = if tuples == 0 || random.one_in(4) {
            (random.list(payload + tuples, MEMORY_START), Vec::new())
        } else {
            let prot_start = MEMORY_START + (payload + MAX_ENTRIES * MAX_GAP) as u64;
            let data = random.list(payload, MEMORY_START);
            (data, random.list(tuples, prot_start))
        };
        let any_mask = random.next() as u8;
        let handover = Handover {
            attrs: Attrs {
                mem,
                wire,
                check_mask: random.pick(&[0xff, 0xc0, 0x30, 0x0f, any_mask]),
            },
            key: objects.signature_key | (random.next() as u32 & 0xff),
            rights: Access::LOCAL_WRITE
                | random.maybe(Access::REMOTE_READ)
                | random.maybe(Access::REMOTE_WRITE),
        };
        Self {
            handover,
            data,
            prot,
        }
    }

    /// One block of 512 bytes, and a separate tuple of which everything is checked.
    pub(crate) fn simple(objects: &Objects, scattered: bool) -> Self {
        let dif = Some(Dif {
            interval: 512,
            app_tag: 0x1234,
            ref_tag: 7,
            apptag_check_mask: 0xffff,
            ..Dif::default()
        });
        let buffer = |offset, length| Buffer {
            address: MEMORY_START + offset,
            length,
        };
        Self {
            handover: Handover {
                attrs: Attrs {
                    mem: dif,
                    wire: dif,
                    check_mask: 0xff,
                },
                key: objects.signature_key | 1,
                rights: Access::LOCAL_WRITE,
            },
            data: match scattered {
                true => (0..4).map(|n| buffer(n * 200, 128)).collect(),
                false => vec![buffer(0, 512)],
            },
            prot: vec![buffer(1000, 8)],
        }
    }
}
