// SPDX-License-Identifier: GPL-2.0

//! The least that a user of ISA-L would do for a transfer.
//!
//! It copies each piece of each block, computes the CRC, and writes or compares it. It leaves out
//! the tags, the protection list and the IP checksum.

use crate::isal;
use pi::{Crcs, TUPLE_SIZE};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Routine {
    CopyAlone,
    Fused,
    CopyThenCrc,
}

pub(crate) struct Stream<'a> {
    pub(crate) data: &'a mut [u8],
    pub(crate) wire: &'a mut [u8],
    pub(crate) interval: usize,
    pub(crate) packet: usize,
    pub(crate) is_received: bool,
}

impl Stream<'_> {
    /// Returns the number of received blocks whose guard is not the CRC.
    pub(crate) fn transfer(self, routine: Routine) -> usize {
        let copy_then = |crc16: fn(u16, &[u8]) -> u16| {
            move |crc, dst: &mut [u8], src: &[u8]| {
                dst.copy_from_slice(src);
                crc16(crc, src)
            }
        };
        match routine {
            Routine::CopyAlone => self.walk(copy_then(|crc, _| crc)),
            Routine::Fused => self.walk(isal::copy_with_crc),
            Routine::CopyThenCrc => self.walk(copy_then(|crc, src| isal::Crc.crc16(crc, src))),
        }
    }

    #[inline(always)]
    fn walk(self, copy: impl Fn(u16, &mut [u8], &[u8]) -> u16) -> usize {
        let blocks = self.data.chunks_mut(self.interval);
        let strides = self.wire.chunks_mut(self.interval + TUPLE_SIZE);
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

            let guard = &mut stride[done..done + 2];
            match self.is_received {
                true => bad_blocks += usize::from(guard != crc.to_be_bytes()),
                false => guard.copy_from_slice(&crc.to_be_bytes()),
            }
            packet_room = room_after(packet_room, TUPLE_SIZE);
        }
        bad_blocks
    }
}
