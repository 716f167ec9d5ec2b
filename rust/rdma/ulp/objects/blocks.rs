// SPDX-License-Identifier: GPL-2.0

//! The memory that goes into a registration, and comes out of it.

use super::buffer::Buffer;
use kernel::{fmt, prelude::*};
use rdma::{errno::EILSEQ, signature::SignatureError};

/// The memory of a registration. Each buffer is registered whole.
pub struct Buffers {
    /// The blocks, each followed by its tuple if memory has tuples and there is no `prot`.
    pub data: Buffer,
    /// The tuples, 8 bytes per block, if memory keeps them apart.
    pub prot: Option<Buffer>,
}

impl From<Buffer> for Buffers {
    fn from(data: Buffer) -> Self {
        Self { data, prot: None }
    }
}

/// Buffers with a bad block in them, or on its way out of them. `?` turns this into `EILSEQ`.
pub struct Corrupt {
    pub(crate) error: SignatureError,
    pub(crate) buffers: Buffers,
}

impl Corrupt {
    /// Returns the first bad block.
    pub fn error(&self) -> SignatureError {
        self.error
    }

    /// Returns the buffers all the same, to reuse or to examine.
    pub fn into_buffers(self) -> Buffers {
        self.buffers
    }
}

impl fmt::Debug for Corrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl From<Corrupt> for Error {
    fn from(_: Corrupt) -> Self {
        EILSEQ
    }
}
