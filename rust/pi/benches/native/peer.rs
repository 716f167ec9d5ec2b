// SPDX-License-Identifier: GPL-2.0

//! The least that a user of ISA-L would do for a transfer.
//!
//! It copies each piece of each block, computes the CRC, and writes or compares it. It leaves out
//! the tags, the protection list and the IP checksum. For the XOR guard it computes a CRC16.

use crate::isal;
use pi::{Crcs, Format};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Routine {
    CopyAlone,
    /// Only for the CRC16.
    Fused,
    CopyThenCrc,
}

pub(crate) struct Stream<'a> {
    pub(crate) data: &'a mut [u8],
    pub(crate) wire: &'a mut [u8],
    pub(crate) format: Format,
    pub(crate) interval: usize,
    pub(crate) packet: usize,
    pub(crate) is_received: bool,
}

impl Stream<'_> {
    /// Returns the number of received blocks whose guard is not the CRC.
    pub(crate) fn transfer(self, routine: Routine) -> usize {
        let crc16 = |crc, src: &[u8]| isal::Crc.crc16(crc as u16, src).into();
        let crc32 = |crc: u64, src: &[u8]| (!isal::Crc.crc32(!crc as u32, src)).into();
        let crc32c = |crc: u64, src: &[u8]| (!isal::Crc.crc32c(!crc as u32, src)).into();
        let crc64 = |crc: u64, src: &[u8]| !isal::Crc.crc64(!crc, src);
        match (routine, self.format) {
            (Routine::CopyAlone, _) => self.walk::<2>(copy_then(|crc, _| crc)),
            (Routine::Fused, _) => {
                self.walk::<2>(|crc, dst, src| isal::copy_with_crc(crc as u16, dst, src).into())
            }
            (_, Format::Crc32) => self.walk::<4>(copy_then(crc32)),
            (_, Format::Nvme32 | Format::Crc32c) => self.walk::<4>(copy_then(crc32c)),
            (_, Format::Nvme64 | Format::Crc64) => self.walk::<8>(copy_then(crc64)),
            _ => self.walk::<2>(copy_then(crc16)),
        }
    }

    #[inline(always)]
    fn walk<const GUARD_SIZE: usize>(self, copy: impl Fn(u64, &mut [u8], &[u8]) -> u64) -> usize {
        let tuple_size = self.format.tuple_size();
        let blocks = self.data.chunks_mut(self.interval);
        let strides = self.wire.chunks_mut(self.interval + tuple_size);
        let (mut packet_room, mut bad_blocks) = (self.packet, 0);
        let room_after = |room, len| if room == len { self.packet } else { room - len };

        for (block, stride) in blocks.zip(strides) {
            let (mut crc, mut done) = (0, 0);
            while done < block.len() {
                let piece = done..block.len().min(done + packet_room);
                let (mem, wire) = (&mut block[piece.clone()], &mut stride[piece.clone()]);
                crc = match self.is_received {
                    true => copy(crc, mem, wire),
                    false => copy(crc, wire, mem),
                };
                done = piece.end;
                packet_room = room_after(packet_room, piece.len());
            }

            let guard = &mut stride[done..done + GUARD_SIZE];
            let crc = &crc.to_be_bytes()[size_of::<u64>() - GUARD_SIZE..];
            match self.is_received {
                true => bad_blocks += usize::from(guard != crc),
                false => guard.copy_from_slice(crc),
            }
            packet_room = room_after(packet_room, tuple_size);
        }
        bad_blocks
    }
}

fn copy_then(add: impl Fn(u64, &[u8]) -> u64) -> impl Fn(u64, &mut [u8], &[u8]) -> u64 {
    move |crc, dst, src| {
        dst.copy_from_slice(src);
        add(crc, src)
    }
}
