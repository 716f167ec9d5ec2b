// SPDX-License-Identifier: GPL-2.0

//! What the send queue keeps of a work request, besides its SGEs.

use super::Qp;
use crate::{
    counters::Counter,
    device::Device,
    engine::QueueSpace,
    mr::{Grant, Keys},
    quirks::{self, Quirk},
};
use kernel::prelude::*;
use rdma::{
    completion::Opcode,
    log,
    provider::{AddressVector, Notice, QpKind, QueuePair, Remote, SendFlags, SendOp, SendWr},
    trace,
};

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Send(Option<Notice>),
    Datagram {
        to: AddressVector,
        qpn: u32,
        qkey: u32,
    },
    Write(Remote, Option<[u8; 4]>),
    Read(Remote),
    Invalidate(u32),
    Register(Grant),
}

impl Default for Operation {
    fn default() -> Self {
        Self::Send(None)
    }
}

impl Operation {
    pub(super) fn opcode(&self) -> Opcode {
        match self {
            Self::Send(_) | Self::Datagram { .. } => Opcode::Send,
            Self::Write(..) => Opcode::Write,
            Self::Read(_) => Opcode::Read,
            Self::Invalidate(_) => Opcode::Invalidate,
            Self::Register(_) => Opcode::Register,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub(super) operation: Operation,
    pub(super) flags: SendFlags,
    /// Whether it registers a signature MR.
    pub(super) is_handover: bool,
}

impl Request {
    /// Checks and copies a work request. Returns it, and the extra slots that it takes in `queue`.
    pub(super) fn new(
        wr: &SendWr<'_, Device>,
        qp: &Qp,
        queue: QueueSpace,
        flushing: bool,
    ) -> Result<(Self, u32)> {
        let caps = &qp.caps;
        let mut handover = None;
        // The core drains a QP of any kind by posting an RDMA WRITE.
        if caps.kind == QpKind::Gsi && !flushing && !matches!(wr.op, SendOp::Datagram { .. }) {
            return Err(log::refuse_request(EINVAL, "opcode needs an RC QP"));
        }
        let operation = match wr.op {
            SendOp::Send(notice) => {
                if caps.integrity {
                    let (port, pd) = (&*qp.port, qp.pd);
                    quirks::screen_send(Keys { port, pd }, wr.sges)?;
                }
                Operation::Send(notice)
            }
            SendOp::Datagram { ah, qpn, qkey } => Operation::Datagram { to: *ah, qpn, qkey },
            SendOp::Write(remote, immediate) => Operation::Write(remote, immediate),
            SendOp::Read(remote) => Operation::Read(remote),
            SendOp::Invalidate(key) => Operation::Invalidate(key),
            SendOp::Register(ref registration) => {
                if registration.signature.is_some() && !caps.integrity {
                    return Err(log::refuse_request(
                        EINVAL,
                        "the QP lacks IB_QP_CREATE_INTEGRITY_EN",
                    ));
                }
                if registration.signature.is_some() && !wr.sges.is_empty() {
                    return Err(log::refuse_request(
                        EINVAL,
                        "num_sge of a handover is not 0",
                    ));
                }
                let grant;
                (grant, handover) = match registration.mr.post(qp.pd, registration, queue) {
                    Err(_) if flushing && qp.pd.quirks.has(Quirk::FlushedHandover) => {
                        qp.port.counters.count(Counter::QuirkFlushedHandovers);
                        (Grant::default(), None)
                    }
                    posted => posted?,
                };
                if let Some(attrs) = &registration.signature {
                    let device = qp.port.name.get();
                    trace::handover(&device, qp.number(), grant.key, grant.access, attrs);
                }
                Operation::Register(grant)
            }
        };
        let request = Self {
            operation,
            is_handover: handover.is_some(),
            flags: SendFlags {
                signaled: wr.flags.signaled || caps.signal_all,
                fence: wr.flags.fence || handover.is_some_and(|posted| posted.fence),
                ..wr.flags
            },
        };
        Ok((request, handover.map_or(0, |posted| posted.extra_slots)))
    }
}
