// SPDX-License-Identifier: GPL-2.0

//! Where the fields lie in a wire stream.

use pi::{Domain, Format};
use rdma::signature::Formats;

/// A block on a wire that has tuples.
#[derive(Clone, Copy)]
pub(crate) struct WireShape {
    data_len: u16,
    meta_len: u16,
    format: Format,
    tuple_first: bool,
}

impl WireShape {
    /// Takes formats that have been validated.
    pub(crate) fn of(formats: &Formats) -> Option<Self> {
        let (data_len, meta_len) = formats.block(Domain::Wire)?;
        let (format, tuple_first) = match formats {
            Formats::T10(_) => (Format::T10Crc, false),
            Formats::Any(signature) => {
                signature.wire.map(|wire| (wire.format, wire.tuple_first))?
            }
        };
        Some(Self {
            data_len: data_len as u16,
            meta_len: meta_len as u16,
            format,
            tuple_first,
        })
    }

    /// Returns it as a number other than 0, to be kept in an atomic.
    pub(crate) fn pack(self) -> u64 {
        let sizes = u64::from(self.data_len) | u64::from(self.meta_len) << 16;
        sizes | u64::from(self.tuple_first) << 32 | u64::from(self.format.to_raw()) << 33
    }

    pub(crate) fn unpack(packed: u64) -> Option<Self> {
        Some(Self {
            data_len: packed as u16,
            meta_len: (packed >> 16) as u16,
            tuple_first: packed >> 32 & 1 != 0,
            format: Format::from_raw((packed >> 33) as u32)?,
        })
    }

    pub(crate) fn data_len(self) -> usize {
        self.data_len.into()
    }

    pub(crate) fn stride(self) -> usize {
        self.data_len() + usize::from(self.meta_len)
    }

    /// Returns where in a block the guard, the application tag and the other tags end, as far as it
    /// has them.
    pub(super) fn field_ends(self) -> [Option<usize>; 3] {
        let size = self.format.tuple_size();
        let start = match self.tuple_first {
            true => self.data_len(),
            false => self.stride().saturating_sub(size),
        };
        let guard = start + usize::from(self.format.guard_bits() / 8);
        let tag = |end| (self.format.tags_bits() > 0).then_some(end);
        [Some(guard), tag(guard + 2), tag(start + size)]
    }
}
