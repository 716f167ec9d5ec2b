// SPDX-License-Identifier: GPL-2.0

//! The names of devices, which can change at any time.

use crate::bindings;
use core::ops::Deref;
use kernel::{
    fmt,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

const SIZE: usize = bindings::IB_DEVICE_NAME_MAX as usize;
const WORD: usize = size_of::<u64>();

/// A copy of the name of an RDMA or network device.
pub struct Name([u8; SIZE]);

impl Name {
    /// Takes the C string that `fill` writes, given the buffer and its size.
    pub(crate) fn filled_by(fill: impl FnOnce(*mut c_char, usize)) -> Self {
        let mut bytes = [0; SIZE];
        fill(bytes.as_mut_ptr(), SIZE);
        Self(bytes)
    }
}

impl Deref for Name {
    type Target = CStr;

    fn deref(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, formatter)
    }
}

/// A name for messages, which needs no lock. While it changes, a reader may get a mix of both.
pub struct SharedName([Atomic<u64>; SIZE / WORD]);

impl SharedName {
    /// Starts with `name`.
    pub fn new(name: &CStr) -> Self {
        let this = Self([const { Atomic::new(0) }; SIZE / WORD]);
        this.set(name);
        this
    }

    /// Changes it to as much of `name` as a device can have.
    pub fn set(&self, name: &CStr) {
        let mut bytes = name.to_bytes().iter().take(SIZE - 1).copied();
        for word in &self.0 {
            let part = core::array::from_fn(|_| bytes.next().unwrap_or(0));
            word.store(u64::from_ne_bytes(part), Relaxed);
        }
    }

    /// Returns a copy.
    pub fn get(&self) -> Name {
        let mut bytes = [0; SIZE];
        for (part, word) in bytes.chunks_exact_mut(WORD).zip(&self.0) {
            part.copy_from_slice(&word.load(Relaxed).to_ne_bytes());
        }
        Name(bytes)
    }
}
