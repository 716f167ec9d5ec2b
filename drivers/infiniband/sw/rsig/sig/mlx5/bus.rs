// SPDX-License-Identifier: GPL-2.0

//! What the model reaches by DMA.

use core::cell::RefCell;
use mlx5::{driver::Buffer, model::Bus};
use pi::{Fault, Memory};
use rdma::memory::{self, Lists, Mapped};

/// The DMA address of the data list. As behind an IOMMU, its entries follow each other.
pub(super) const DATA: u64 = 1 << 32;
/// Likewise of the protection list.
pub(super) const PROT: u64 = 2 << 32;

/// Returns the entries of the list that starts at `address`.
pub(super) fn buffers(mut address: u64, list: Mapped<'_>) -> impl Iterator<Item = Buffer> + '_ {
    list.lengths().map(move |length| {
        let buffer = Buffer { address, length };
        address += u64::from(length);
        buffer
    })
}

/// The driver's list, which is all that a WQE may read.
#[derive(Default)]
pub(super) struct List<'a> {
    pub(super) address: u64,
    pub(super) bytes: &'a [u8],
}

impl Bus for List<'_> {
    fn read(&self, address: u64, dst: &mut [u8]) -> Result<(), Fault> {
        let offset = address.checked_sub(self.address).ok_or(Fault)?;
        let rest = self.bytes.get(offset as usize..).ok_or(Fault)?;
        dst.copy_from_slice(rest.get(..dst.len()).ok_or(Fault)?);
        Ok(())
    }

    fn write(&self, _address: u64, _src: &[u8]) -> Result<(), Fault> {
        Err(Fault)
    }
}

/// The consumer's buffers, under the DMA key.
pub(super) struct Buffers<'a, 'b>(RefCell<&'a mut Lists<'b>>);

impl<'a, 'b> Buffers<'a, 'b> {
    pub(super) fn new(lists: &'a mut Lists<'b>) -> Self {
        Self(RefCell::new(lists))
    }

    fn at(
        &self,
        address: u64,
        copy: impl FnOnce(&mut memory::List<'_>, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut lists = self.0.try_borrow_mut().map_err(|_| Fault)?;
        let offset = address as u32;
        match address - u64::from(offset) {
            DATA => copy(&mut lists.data, offset as usize),
            PROT => copy(&mut lists.prot, offset as usize),
            _ => Err(Fault),
        }
    }
}

impl Bus for Buffers<'_, '_> {
    fn read(&self, address: u64, dst: &mut [u8]) -> Result<(), Fault> {
        self.at(address, |list, offset| list.read(offset, dst))
    }

    fn write(&self, address: u64, src: &[u8]) -> Result<(), Fault> {
        self.at(address, |list, offset| list.write(offset, src))
    }
}
