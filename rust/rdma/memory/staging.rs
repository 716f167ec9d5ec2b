// SPDX-License-Identifier: GPL-2.0

//! A program's handover, from its checks until it is in the send queue.

use super::{
    grant::PdId,
    keys::{KeyTable, RecentKeys},
    region::{Attachment, Region},
    registrable::Grant,
    user_key::Post,
};
use crate::log;
use abi::Configure;
use kernel::{prelude::*, sync::Arc};

/// Dropping it releases the MRs of its lists, unless it has been queued.
pub(crate) struct Staging<A> {
    /// Until it has been queued.
    region: Option<Arc<Region<A>>>,
    pub(crate) grant: Grant,
    /// Whether it must wait for all earlier requests.
    pub(crate) fence: bool,
}

impl<A: Attachment> Staging<A> {
    /// Stages the next registration of a signature key of `pd`. May sleep.
    pub(crate) fn new(
        table: &KeyTable<A>,
        pd: PdId,
        request: &Configure<'_>,
        post: Post,
    ) -> Result<Self> {
        let refuse = |cause| log::refuse(EINVAL, cause);
        let region = table
            .0
            .get(request.key >> 8)
            .filter(|region| region.pd == pd);
        let region = region.ok_or_else(|| refuse("the QP's PD has no such key"))?;
        let (mr, user_key) = region.user_key().map_err(refuse)?;
        let recent = RecentKeys::default();
        let (grant, fence) = user_key.configure(mr, request, post, |sge| {
            (table.of(pd, &recent)).hold(sge.key, sge.address, sge.length.into())
        })?;
        Ok(Self {
            region: Some(region),
            grant,
            fence,
        })
    }

    pub(crate) fn queued(mut self) {
        self.region = None;
    }
}

impl<A> Drop for Staging<A> {
    fn drop(&mut self) {
        if let Some(Ok(mr)) = self.region.as_ref().map(|region| region.registrable()) {
            mr.abandon(&self.grant);
        }
    }
}
