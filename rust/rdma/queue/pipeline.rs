// SPDX-License-Identifier: GPL-2.0

//! Signature pipelining, which `include/rdma/ib_sig_pipeline.h` documents.

use super::pair::Queues;
use crate::{log, memory::Attachment, owner::Owner};
use kernel::prelude::*;
use verbs::{QpKind, QpState, Status};

impl<A: Attachment> Queues<A> {
    pub(crate) fn enable_pipelining(&self) -> Result {
        let caps = &self.posting.caps;
        if caps.kind != QpKind::Rc || !(caps.integrity || caps.owner == Owner::User) {
            return Err(log::refuse(EINVAL, "qp is not RC, or takes no handovers"));
        }
        self.pipelines.set(true);
        Ok(())
    }

    /// Acts on a bad block that a send has moved. No fenced request can have followed it, unless it
    /// is a `replay`.
    #[cold]
    pub(super) fn met_bad_block(&self, replay: bool) -> Result<(), Status> {
        match (self.pipelines.get(), replay) {
            (false, _) => {}
            (true, false) => self.stop(),
            (true, true) => return Err(Status::LocalProtection),
        }
        Ok(())
    }

    /// Returns whether it may go from SQD to RTS. Until it is drained, more blocks may be bad.
    pub(crate) fn may_resume(&self) -> bool {
        !(self.pipelines.get() && self.is_draining())
    }

    /// Cancels the sends that have `id`, and counts them.
    pub(crate) fn cancel_sends(&self, id: u64) -> Result<u32> {
        if !self.pipelines.get() || self.state() != QpState::Sqd || self.is_draining() {
            return Err(log::refuse(
                EINVAL,
                "qp has no pipelining, or is not drained in SQD",
            ));
        }
        let mut posted = self.posted_sends.try_borrow_mut().map_err(|_| EBUSY)?;
        let oldest = posted.oldest();
        // Interrupts are on between the steps.
        let cancel =
            |age| (self.posting.send.lock()).cancel(&mut posted, oldest.wrapping_add(age), id);
        Ok((0..).map_while(cancel).map(u32::from).sum())
    }
}
