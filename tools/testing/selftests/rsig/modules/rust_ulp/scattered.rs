// SPDX-License-Identifier: GPL-2.0

//! An owner of pages that `rdma_ulp` knows nothing of, as a bio is.

#![allow(unsafe_code)]

use kernel::{bindings, prelude::*};
use rdma_ulp::{Direction, Pages, Payload};

/// The bit of `page_link` that ends a list.
const SG_END: c_ulong = 2;

/// Each vector is one entry of a list.
pub(crate) struct Scattered {
    pub(crate) data: KVec<KVec<u8>>,
    pub(crate) integrity: KVec<KVec<u8>>,
    pub(crate) only: Option<Direction>,
    /// What [`Pages::fail`] was told.
    pub(crate) failure: Option<Error>,
}

impl Scattered {
    /// Makes zeroed entries of these lengths.
    pub(crate) fn new(data: &[usize], integrity: &[usize]) -> Result<Self> {
        let entries = |lengths: &[usize]| {
            let mut entries = KVec::new();
            for &len in lengths {
                entries.push(KVec::from_elem(0, len, GFP_KERNEL)?, GFP_KERNEL)?;
            }
            Ok::<_, Error>(entries)
        };
        Ok(Self {
            data: entries(data)?,
            integrity: entries(integrity)?,
            only: None,
            failure: None,
        })
    }
}

// SAFETY: The bytes come from `kmalloc`, and are only borrowed through `self`.
unsafe impl Pages for Scattered {
    type Failed = Self;

    fn allows(&self, direction: Direction) -> bool {
        self.only.is_none_or(|only| only == direction)
    }

    unsafe fn fill(
        &mut self,
        payload: Payload,
        list: &mut [bindings::scatterlist],
    ) -> Result<usize> {
        let entries = match payload {
            Payload::Data => &mut self.data,
            Payload::Integrity => &mut self.integrity,
        };
        let list = list.get_mut(..entries.len()).ok_or(EMSGSIZE)?;
        for (index, bytes) in entries.iter_mut().enumerate() {
            // SAFETY: The linear map covers the bytes.
            unsafe {
                bindings::sg_init_one(
                    &mut list[index],
                    bytes.as_mut_ptr().cast(),
                    bytes.len() as u32,
                )
            };
            if index > 0 {
                list[index - 1].page_link &= !SG_END;
            }
        }
        Ok(entries.len())
    }

    fn fail(mut self, error: Error) -> Self {
        self.failure = Some(error);
        self
    }
}
