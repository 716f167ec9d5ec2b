// SPDX-License-Identifier: GPL-2.0

//! The part of a QP that posts reach, in any context. They only add entries.

use super::{
    attrs::QpCaps,
    send_queue::{Queued, SendQueue},
    srq::Srq,
    work_queue::{Posted, WorkQueue},
};
use crate::{
    compat::{new_spinlock_irq, SpinLockIrq},
    memory::PdId,
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use verbs::QpState;

#[pin_data]
pub(crate) struct Posting {
    /// A post reads it and publishes its entries under one hold of its queue's lock.
    state: Atomic<u32>,
    pub(crate) caps: QpCaps,
    pub(crate) pd: PdId,
    #[pin]
    pub(crate) send: SpinLockIrq<SendQueue>,
    /// With an SRQ, it holds only the receive of the message in progress.
    #[pin]
    pub(crate) recv: SpinLockIrq<WorkQueue<()>>,
}

/// A new QP's [`Posting`], and the other ends of its queues.
pub(crate) struct Fresh {
    pub(crate) posting: Arc<Posting>,
    pub(super) sends: Posted<Queued>,
    pub(super) receives: Posted<()>,
}

impl Fresh {
    pub(crate) fn new(caps: QpCaps, pd: PdId, srq: Option<&Srq>) -> Result<Self> {
        let (send, sends) = SendQueue::new(pd, &caps)?;
        let flags = caps.owner.flags();
        let (recv, receives) = match srq {
            Some(srq) => srq.queue_for_one()?,
            None => WorkQueue::new(pd, [caps.recv_wrs, caps.recv_sges, 0], flags)?,
        };
        let posting = pin_init!(Posting {
            state: Atomic::new(QpState::Reset as u32),
            caps,
            pd,
            send <- new_spinlock_irq!(send),
            recv <- new_spinlock_irq!(recv),
        });
        Ok(Self {
            posting: Arc::pin_init(posting, flags)?,
            sends,
            receives,
        })
    }
}

impl Posting {
    #[inline]
    pub(crate) fn state(&self) -> QpState {
        QpState::from_raw(self.state.load(Relaxed)).unwrap_or(QpState::Error)
    }

    /// Waits for the posts that have seen the old state. A receive among them rings no doorbell, so
    /// a flush must find it.
    pub(super) fn set_state(&self, state: QpState) {
        self.state.store(state as u32, Relaxed);
        drop(self.send.lock());
        drop(self.recv.lock());
    }
}
