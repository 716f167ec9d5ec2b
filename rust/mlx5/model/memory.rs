// SPDX-License-Identifier: GPL-2.0

//! From an address under a key to host memory.

use super::{reader::require, Cause};
use crate::{format::wqe::Klm, Objects};
use core::ops::{self, DerefMut};
use pi::{Fault, Memory};

/// Host memory, as the device reaches it by DMA.
pub trait Bus {
    /// Fills `dst` from `address`.
    fn read(&self, address: u64, dst: &mut [u8]) -> Result<(), Fault>;

    /// Stores `src` at `address`.
    fn write(&self, address: u64, src: &[u8]) -> Result<(), Fault>;
}

/// The device's copy of one entry of a list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    address: u64,
    /// Where the entry starts and ends in its mkey.
    start: u32,
    end: u32,
}

/// Bytes under the DMA key or the inner mkey.
#[derive(Clone, Copy, Default)]
pub(super) struct Range {
    is_inner: bool,
    address: u64,
    pub(super) length: u32,
}

/// A zero-based mkey over a list of KLMs.
pub(super) struct InnerKey<T> {
    table: T,
    entries: usize,
    /// Its rights, unless it is free.
    access: Option<u8>,
}

impl<T: DerefMut<Target = [Extent]>> InnerKey<T> {
    pub(super) fn new(table: T) -> Self {
        Self {
            table,
            entries: 0,
            access: None,
        }
    }

    pub(super) fn is_free(&self) -> bool {
        self.access.is_none()
    }

    pub(super) fn free(&mut self) {
        self.access = None;
    }

    /// Takes entries from `next` until they cover `length` bytes. Any after those are padding.
    pub(super) fn load(
        &mut self,
        length: u32,
        access: u8,
        objects: &Objects,
        mut next: impl FnMut() -> Result<Klm, Cause>,
    ) -> Result<(), Cause> {
        self.entries = 0;
        let mut start = 0;
        while start < length {
            let klm = next()?;
            require(klm.key == objects.dma_key, Cause::UnknownObject)?;
            let end = start.checked_add(klm.length).ok_or(Cause::List)?;
            *self.table.get_mut(self.entries).ok_or(Cause::List)? = Extent {
                address: klm.address,
                start,
                end: end.min(length),
            };
            self.entries = self.entries.saturating_add(1);
            start = end;
        }
        self.access = Some(access);
        Ok(())
    }

    /// Checks that `klm` names memory under this key or the DMA key.
    pub(super) fn resolve(&self, klm: Klm, objects: &Objects) -> Result<Range, Cause> {
        let is_inner = klm.key == objects.inner_key;
        require(is_inner || klm.key == objects.dma_key, Cause::UnknownObject)?;
        let end = klm.address.checked_add(klm.length.into());
        let end = end.ok_or(Cause::List)?;
        if is_inner {
            let last = self.extents().last().filter(|_| !self.is_free());
            require(last.is_some_and(|last| end <= last.end.into()), Cause::List)?;
        }
        Ok(Range {
            is_inner,
            address: klm.address,
            length: klm.length,
        })
    }

    /// Opens `range`, unless it is under this key and that lacks the `right`.
    pub(super) fn window<'a, B>(
        &'a self,
        range: Range,
        right: u8,
        bus: &'a B,
    ) -> Option<Window<'a, B>> {
        let allowed = !range.is_inner || self.access? & right != 0;
        allowed.then(|| Window {
            range,
            extents: self.extents(),
            bus,
        })
    }

    fn extents(&self) -> &[Extent] {
        self.table.get(..self.entries).unwrap_or_default()
    }
}

/// A [`Range`], addressed from zero.
pub(super) struct Window<'a, B> {
    range: Range,
    extents: &'a [Extent],
    bus: &'a B,
}

impl<B> Window<'_, B> {
    /// Calls `copy` with each DMA address of the `len` bytes at `offset`, and its part of `0..len`.
    fn walk(
        &self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(u64, ops::Range<usize>) -> Option<()>,
    ) -> Option<()> {
        if offset.checked_add(len)? > self.range.length as usize {
            return None;
        }
        let address = self.range.address.checked_add(offset as u64)?;
        if !self.range.is_inner {
            return copy(address, 0..len);
        }

        let mut position = u32::try_from(address).ok()?;
        let first = self
            .extents
            .partition_point(|extent| extent.end <= position);
        let mut extents = self.extents.get(first..)?.iter();
        let mut done = 0;
        while done < len {
            let extent = extents.find(|extent| extent.end > position)?;
            let skipped = position.checked_sub(extent.start)?;
            let left = extent.end.checked_sub(position)?;
            let end = len.min(done.saturating_add(left as usize));
            copy(extent.address.checked_add(skipped.into())?, done..end)?;
            (done, position) = (end, extent.end);
        }
        Some(())
    }
}

impl<B: Bus> Memory for Window<'_, B> {
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.walk(offset, dst.len(), |address, part| {
            self.bus.read(address, dst.get_mut(part)?).ok()
        })
        .ok_or(Fault)
    }

    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        self.walk(offset, src.len(), |address, part| {
            self.bus.write(address, src.get(part)?).ok()
        })
        .ok_or(Fault)
    }
}
