// SPDX-License-Identifier: GPL-2.0

//! A driver, a device and the memory between them.

use crate::cases::{Case, Random, MAX_ENTRIES, MEMORY_START};
use mlx5::{
    driver::{self, Buffer, ListEntry, Position, SignatureMr},
    model::{Bus, Device, Extent},
    Cqe, Objects,
};
use pi::{Crcs, Fault};
use std::{cell::RefCell, ops::Range};

pub(crate) const LIST_ADDRESS: u64 = 0x7000_0800;

pub(crate) type Driver = SignatureMr<Vec<ListEntry>>;

pub(crate) fn new_driver(objects: Objects, entries: usize) -> Driver {
    let list = vec![ListEntry::default(); driver::list_capacity(entries)];
    Driver::new(objects, list, LIST_ADDRESS)
}

/// Both sides of each comparison use this, so it need not be the real CRC, only a fast function of
/// the seed and of every byte in its place.
#[derive(Clone, Copy)]
pub(crate) struct Hash;

impl Crcs for Hash {
    fn crc16(&self, seed: u16, bytes: &[u8]) -> u16 {
        let step = |hash: u16, byte: &u8| hash.wrapping_mul(31).wrapping_add((*byte).into());
        bytes.iter().fold(seed, step)
    }

    fn crc32(&self, _: u32, _: &[u8]) -> u32 {
        unreachable!("the model has only T10 guards")
    }

    fn crc32c(&self, _: u32, _: &[u8]) -> u32 {
        unreachable!("the model has only T10 guards")
    }

    fn crc64(&self, _: u64, _: &[u8]) -> u64 {
        unreachable!("the model has only T10 guards")
    }
}

#[derive(Default)]
pub(crate) struct Host {
    pub(crate) memory: RefCell<Vec<u8>>,
    pub(crate) list: Vec<u8>,
}

fn span(address: u64, start: u64, len: usize) -> Result<Range<usize>, Fault> {
    let offset = address.checked_sub(start).ok_or(Fault)? as usize;
    Ok(offset..offset.checked_add(len).ok_or(Fault)?)
}

impl Bus for Host {
    fn read(&self, address: u64, dst: &mut [u8]) -> Result<(), Fault> {
        let memory = self.memory.borrow();
        let src = match span(address, MEMORY_START, dst.len()) {
            Ok(span) => memory.get(span),
            Err(_) => self.list.get(span(address, LIST_ADDRESS, dst.len())?),
        };
        dst.copy_from_slice(src.ok_or(Fault)?);
        Ok(())
    }

    fn write(&self, address: u64, src: &[u8]) -> Result<(), Fault> {
        let mut memory = self.memory.borrow_mut();
        let dst = memory.get_mut(span(address, MEMORY_START, src.len())?);
        dst.ok_or(Fault)?.copy_from_slice(src);
        Ok(())
    }
}

impl Host {
    pub(crate) fn gather(&self, list: &[Buffer]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for buffer in list {
            let span = span(buffer.address, MEMORY_START, buffer.length as usize).unwrap();
            bytes.extend(&self.memory.borrow()[span]);
        }
        bytes
    }

    pub(crate) fn scatter(&self, list: &[Buffer], mut bytes: &[u8]) {
        for buffer in list {
            let (part, rest) = bytes.split_at(buffer.length as usize);
            self.write(buffer.address, part).unwrap();
            bytes = rest;
        }
    }
}

pub(crate) struct Bench {
    pub(crate) random: Random,
    pub(crate) objects: Objects,
    pub(crate) driver: Driver,
    pub(crate) device: Device<Vec<Extent>, Hash>,
    pub(crate) host: Host,
}

impl Bench {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let objects = random.objects();
        Self {
            random,
            objects,
            driver: new_driver(objects, 2 * MAX_ENTRIES),
            device: Device::new(objects, vec![Extent::default(); 2 * MAX_ENTRIES], Hash),
            host: Host::default(),
        }
    }

    /// Fills memory with noise, and returns the WQEs of `case`.
    pub(crate) fn post(&mut self, case: &Case) -> Vec<u8> {
        let last = case.prot.last().or(case.data.last()).unwrap();
        let size = (last.address - MEMORY_START) as usize + last.length as usize + 16;
        self.host.memory.replace(self.random.bytes(size));
        let (data, prot) = (case.data.iter().copied(), case.prot.iter().copied());
        self.driver.map(data, prot).unwrap();
        self.host.list = self.driver.list().1.to_vec();
        let wqes = self.driver.post(&case.handover, Position::default());
        wqes.unwrap().as_bytes().to_vec()
    }

    pub(crate) fn register(&mut self, case: &Case) -> Result<(), Cqe> {
        let wqes = self.post(case);
        self.device.execute(&wqes, &self.host)
    }

    pub(crate) fn invalidate(&mut self, key: u32) {
        let wqes = driver::invalidation(key, Position::default());
        self.device.execute(wqes.as_bytes(), &self.host).unwrap();
    }
}
