// SPDX-License-Identifier: GPL-2.0

//! Buffers that are used again. Most kernels clear new pages, which costs as much as filling them.

use super::buffer::{Buffer, USUAL_SIZE};
use crate::owner::Owner;
use kernel::{
    cpu::{nr_cpu_ids, CpuId},
    prelude::*,
    sync::{new_spinlock, SpinLock},
};

/// The most bytes that a pool keeps, which the CPUs share evenly. Each may have two buffers.
const MOST_BYTES: usize = 4 << 20;

/// The last buffer is being filled. The others wait for their packets to go, oldest first.
#[pin_data]
#[repr(align(64))]
struct Stock {
    #[pin]
    buffers: SpinLock<KVec<Buffer>>,
}

/// Spare buffers, kept by the CPU that used them last. It is for softirqs, so bottom halves must be
/// off.
pub struct BufferPool(Pin<KBox<[Stock]>>);

impl BufferPool {
    /// Creates an empty pool. May sleep.
    pub fn new() -> Result<Self> {
        let cpus = nr_cpu_ids().max(1) as usize;
        let most = (MOST_BYTES / USUAL_SIZE / cpus).max(2);
        let stock = |_| {
            try_pin_init!(Stock {
                buffers <- new_spinlock!(KVec::with_capacity(most, GFP_KERNEL)?),
            })
        };
        KBox::pin_slice(stock, cpus, GFP_KERNEL).map(Self)
    }

    #[inline]
    fn stock(&self) -> Option<&SpinLock<KVec<Buffer>>> {
        Some(&self.0.get(CpuId::current().as_u32() as usize)?.buffers)
    }

    /// Provides a buffer that has room for `len` bytes, up to 8 KiB.
    #[inline(always)]
    pub fn take(&self, len: usize, owner: Owner) -> Result<Buffer> {
        match self.take_spare(len) {
            Some(buffer) => Ok(buffer),
            None => Buffer::new(owner),
        }
    }

    #[inline(always)]
    fn take_spare(&self, len: usize) -> Option<Buffer> {
        let mut buffers = self.stock()?.lock();
        let has_room = |buffer: &mut Buffer| {
            buffer.rewind();
            buffer.room() >= len
        };
        if has_room(buffers.last_mut()?) {
            return buffers.pop();
        }
        // One whose packet is stuck must not keep all the others from being seen.
        let oldest_idle = buffers.iter_mut().take(4).position(has_room);
        let is_full = buffers.len() == buffers.capacity();
        let buffer = buffers.remove(oldest_idle.or(is_full.then_some(0))?).ok();
        buffer.filter(|buffer| buffer.room() >= len)
    }

    /// Keeps or frees a buffer.
    #[inline(always)]
    pub fn put(&self, buffer: Buffer) {
        if let Some(stock) = self.stock().filter(|_| buffer.is_worth_keeping()) {
            let _refused = stock.lock().push_within_capacity(buffer);
        }
    }
}
