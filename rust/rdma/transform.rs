// SPDX-License-Identifier: GPL-2.0

//! Runs `pi`'s transform on a consumer's lists, with a vector path or the kernel's CRC library.

use crate::{
    checksum::{crc32_le, crc32c, crc64_nvme, crc_t10dif},
    memory::Lists,
    vector::{registers, Registers},
};
use pi::{staged, vector::list::Vectored, AccessError, Outcome};
use verbs::{Data, Room};

/// The kernel's CRC library.
#[derive(Clone, Copy)]
pub struct KernelCrc;

impl pi::Crcs for KernelCrc {
    fn crc16(&self, crc: u16, bytes: &[u8]) -> u16 {
        crc_t10dif(crc, bytes)
    }

    fn crc32(&self, crc: u32, bytes: &[u8]) -> u32 {
        crc32_le(crc, bytes)
    }

    fn crc32c(&self, crc: u32, bytes: &[u8]) -> u32 {
        crc32c(crc, bytes)
    }

    fn crc64(&self, crc: u64, bytes: &[u8]) -> u64 {
        !crc64_nvme(!crc, bytes)
    }
}

/// The transform of one registration.
pub type Transform = pi::Transform<KernelCrc>;

/// As [`pi::Transform::send`], for at most 64 KiB.
pub fn send(
    transform: &mut Transform,
    Lists { data, prot }: &mut Lists<'_>,
    offset: usize,
    room: &mut Room<'_, '_>,
    replay: bool,
) -> Result<Outcome, AccessError> {
    let (range, parts) = ((offset, room.len()), room.parts());
    Registers::claim(registers(), |unit| match unit {
        Some(unit) => {
            transform.send_parts(range, parts, replay, &mut Vectored::new(unit, data), prot)
        }
        None => transform.send_parts(range, parts, replay, data, prot),
    })
}

/// As [`pi::Transform::receive`], for at most 64 KiB.
pub fn receive(
    transform: &mut Transform,
    Lists { data, prot }: &mut Lists<'_>,
    offset: usize,
    src: &Data<'_>,
) -> Result<Outcome, AccessError> {
    let (range, parts) = ((offset, src.len()), src.parts());
    Registers::claim(registers(), |unit| match unit {
        Some(unit) => transform.receive_parts(range, parts, &mut Vectored::new(unit, data), prot),
        None => transform.receive_parts(range, parts, data, prot),
    })
}

impl staged::Lists<KernelCrc> for Lists<'_> {
    fn send(
        &mut self,
        transform: &mut Transform,
        offset: usize,
        mut dst: &mut [u8],
    ) -> Result<Outcome, AccessError> {
        send(transform, self, offset, &mut Room::one(&mut dst), false)
    }

    fn receive(
        &mut self,
        transform: &mut Transform,
        offset: usize,
        src: &[u8],
    ) -> Result<Outcome, AccessError> {
        receive(transform, self, offset, &Data::one(&src))
    }
}
