// SPDX-License-Identifier: GPL-2.0

//! Memory regions as their consumers see them.

mod counter;
mod fast;
mod keys;
mod pd;
mod region;
mod segments;
mod signature;
mod transfer;

pub(crate) use counter::{MrCounter, Tally};
pub(crate) use keys::{same_mr, with_tag, Keys};
pub(crate) use pd::Pd;
pub(crate) use region::{Grant, Region};
pub(crate) use segments::{check_list, SegmentList, Staged};

use crate::{
    device::Device,
    engine::{Engine, Entries, Handover, Posted, QueueSpace},
    port::Port,
};
use core::num::NonZeroU16;
use fast::FastMr;
use kernel::{prelude::*, sync::Arc};
use rdma::{
    dma::VirtualList,
    id_table::Entry,
    log,
    provider::{Mapping, MemoryRegion, MrInit, Provider, RegisterWr},
    signature::SignatureError,
};
use signature::Signature;

enum Kind {
    Dma,
    Fast(Arc<FastMr>),
    Signature(Signature),
}

pub(crate) struct Mr {
    entry: Entry<Region>,
    region: Arc<Region>,
    first_tag: u8,
    kind: Kind,
}

impl Mr {
    pub(crate) fn new(port: &Arc<Port>, pd: Pd, engine: &dyn Engine, init: MrInit) -> Result<Self> {
        let first_tag = rdma::random_u32() as u8;
        let (kind, region) = match init {
            MrInit::Dma(memory, access) => {
                access
                    .check_for_registration()
                    .map_err(|cause| log::refuse(EINVAL, cause))?;
                (Kind::Dma, Region::for_dma(pd, memory, access, first_tag)?)
            }
            MrInit::Fast { entries, gaps } => {
                let (control, datapath) = FastMr::new(entries, gaps)?;
                (Kind::Fast(control), Region::unregistered(pd, datapath)?)
            }
            MrInit::Signature {
                memory,
                data_entries,
                prot_entries,
            } => {
                let most = Entries {
                    data: data_entries,
                    prot: prot_entries,
                };
                let mr = engine.create(port.clone(), memory, most)?;
                let region = Region::unregistered(pd, mr.datapath)?;
                let signature = Signature::new(mr.control, region.clone(), port.clone());
                (Kind::Signature(signature), region)
            }
        };
        Ok(Self {
            entry: port.regions.insert(region.clone())?,
            region,
            first_tag,
            kind,
        })
    }

    /// Checks a registration that is being posted to a QP of `pd`, and returns what it will grant.
    /// For a handover it also returns the engine's demands on `queue`.
    pub(crate) fn post(
        &self,
        pd: Pd,
        wr: &RegisterWr<'_, Device>,
        queue: QueueSpace,
    ) -> Result<(Grant, Option<Posted>)> {
        if self.region.pd != pd {
            return Err(log::refuse_request(EINVAL, "mr is not of the QP's PD"));
        }
        if !same_mr(wr.key, self.key()) || !same_mr(wr.mr_key, self.key()) {
            return Err(log::refuse_request(
                EINVAL,
                "key differs from the MR's above the low byte",
            ));
        }
        wr.access
            .check_for_registration()
            .map_err(|cause| log::refuse_request(EINVAL, cause))?;
        let (max_length, posted) = match (&self.kind, wr.signature) {
            (Kind::Fast(_), None) => (wr.length, None),
            (Kind::Signature(signature), Some(attrs)) => {
                let posted = signature.post(Handover {
                    attrs,
                    access: wr.access,
                    key: wr.key,
                    mr_key: wr.mr_key,
                    queue,
                })?;
                // The `length` field counts memory; only the engine knows the length on the wire.
                (u64::MAX, Some(posted))
            }
            _ => {
                return Err(log::refuse_request(
                    EINVAL,
                    "mr cannot be registered by this opcode",
                ))
            }
        };
        let grant = Grant {
            key: posted.map_or(wr.key, |posted| posted.key),
            access: wr.access,
            iova: wr.iova,
            length: max_length,
            wire_interval: wr
                .signature
                .and_then(|attrs| NonZeroU16::new(attrs.wire?.interval)),
        };
        Ok((grant, posted))
    }

    fn signature(&self) -> Result<&Signature> {
        match &self.kind {
            Kind::Signature(signature) => Ok(signature),
            _ => Err(log::refuse(EINVAL, "mr is not a signature MR")),
        }
    }
}

impl MemoryRegion for Mr {
    fn key(&self) -> u32 {
        (self.entry.id() << 8) | u32::from(self.first_tag)
    }

    fn map(&self, list: VirtualList<'_>, page_size: u32) -> Result<Mapping> {
        match &self.kind {
            Kind::Fast(fast) => fast.map(list, page_size),
            _ => Err(log::refuse_request(
                EINVAL,
                "mr is not a fast-registration MR",
            )),
        }
    }

    fn map_protected(&self, data: VirtualList<'_>, prot: VirtualList<'_>) -> Result<(u32, u32)> {
        let segments = [data, prot].into_iter().flat_map(|list| list.segments());
        let size: u64 = segments.map(|segment| u64::from(segment.size())).sum();
        if size > Device::LIMITS.max_mr_size.into() {
            return Err(log::refuse_request(
                EINVAL,
                "the lists are longer than max_mr_size",
            ));
        }
        self.signature()?.map(data, prot)
    }

    fn check_status(&self, key: u32) -> Result<Option<SignatureError>> {
        Ok(self.signature()?.check(key))
    }
}

impl Drop for Mr {
    fn drop(&mut self) {
        self.region.retire();
    }
}
