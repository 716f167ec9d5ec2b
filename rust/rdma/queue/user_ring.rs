// SPDX-License-Identifier: GPL-2.0

//! The ring from which a program polls its completions.
//!
//! The program can write anything into it. So its size and the producer index are kept here, and
//! the consumer index only decides whether there is room.

use super::completion::Completion;
use crate::{
    bindings::{self, rsig_ib_cqe, rsig_ib_ring},
    log,
    memory::Pinned,
};
use core::mem::offset_of;
use kernel::{
    prelude::*,
    sync::atomic::{Acquire, Release},
};

const ALIGNMENT: u64 = 64;

/// Making and dropping it may sleep.
pub(crate) struct UserRing {
    memory: Pinned,
    /// A power of two.
    entries: u32,
    producer: u32,
}

impl UserRing {
    /// Pins the calling program's ring at `address`.
    ///
    /// # Safety
    ///
    /// `device` must outlive the result.
    pub(crate) unsafe fn new(
        device: *mut bindings::ib_device,
        address: u64,
        entries: u32,
    ) -> Result<Self> {
        if !entries.is_power_of_two() || address % ALIGNMENT != 0 {
            return Err(log::refuse(EINVAL, "the ring's size or alignment"));
        }
        let size =
            size_of::<rsig_ib_ring>() as u64 + u64::from(entries) * size_of::<rsig_ib_cqe>() as u64;
        Ok(Self {
            // SAFETY: By the safety requirements.
            memory: unsafe { Pinned::new(device, address, size, true) }?,
            entries,
            producer: 0,
        })
    }

    /// Returns how many entries the program claims not to have polled.
    #[inline]
    fn len(&self) -> Option<u32> {
        let consumer = self.memory.word(offset_of!(rsig_ib_ring, consumer))?;
        Some(self.producer.wrapping_sub(consumer.load(Acquire)))
    }

    #[inline]
    fn publish(&mut self, producer: u32) -> Option<()> {
        self.producer = producer;
        (self.memory.word(offset_of!(rsig_ib_ring, producer))?).store(producer, Release);
        Some(())
    }

    /// Adds a completion, unless the ring is full.
    #[inline]
    pub(super) fn push(&mut self, completion: Completion) -> Option<()> {
        self.len().filter(|&len| len < self.entries)?;
        let slot = (self.producer & (self.entries - 1)) as usize;
        let offset = size_of::<rsig_ib_ring>() + slot * size_of::<rsig_ib_cqe>();
        self.memory.write(offset, &completion.into_user())?;
        self.publish(self.producer.wrapping_add(1))
    }

    /// Goes on in `other`, and leaves the present memory there, unless what is not polled would not
    /// fit.
    pub(super) fn switch_to(&mut self, other: &mut Self) -> Option<()> {
        self.len().filter(|&len| len <= other.entries)?;
        other.publish(self.producer)?;
        core::mem::swap(self, other);
        Some(())
    }
}
