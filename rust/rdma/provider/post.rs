// SPDX-License-Identifier: GPL-2.0

//! A module's posts. Work requests may live on the consumer's stack, so they are checked and
//! copied.

use super::{
    object::{AhObject, MrObject, Qp, QpObject, SrqObject},
    traits::{Doorbell, Provider, QueuePair},
};
use crate::{
    bindings, log,
    memory::{self, Handover, QueueSpace},
    queue::{Destination, Detail, Request, Sges, Ticket, WorkQueue},
    signature::{self, Formats},
};
use kernel::prelude::*;
use verbs::{Access, Atomic, Immediate, Notice, QpKind, QpState, Remote, Work};

/// A `T` at any address. ib_iser and ib_isert keep requests and their lists in packed structures.
#[repr(C, packed)]
struct Unaligned<T>(T);

type Sge = Unaligned<bindings::ib_sge>;

fn entries(sges: &[Sge]) -> impl Sges + '_ {
    sges.iter().map(|sge| verbs::Sge {
        address: sge.0.addr,
        length: sge.0.length,
        key: sge.0.lkey,
    })
}

fn refuse(cause: &str) -> Error {
    log::refuse_request(EINVAL, cause)
}

fn refuse_state() -> Error {
    refuse("the QP's state allows no such post")
}

/// Gives `accept` each request of a chain, which it answers with the next. Returns what the verb
/// does.
///
/// # Safety
///
/// `bad` must be valid for writes. On failure it gets the first request that was not accepted.
unsafe fn post_chain<W>(
    mut wr: *const W,
    bad: *mut *const W,
    mut accept: impl FnMut(*const Unaligned<W>) -> Result<*const W>,
) -> c_int {
    while !wr.is_null() {
        match accept(wr.cast()) {
            Ok(next) => wr = next,
            Err(error) => {
                // SAFETY: By the safety requirements.
                unsafe { bad.write(wr) };
                return error.to_errno();
            }
        }
    }
    0
}

/// # Safety
///
/// If `count` is positive, `first` must point to that many entries, valid for `'a`.
#[inline(always)]
unsafe fn sges<'a>(first: *const bindings::ib_sge, count: c_int) -> Result<&'a [Sge]> {
    let first = first.cast::<Sge>();
    match usize::try_from(count) {
        Ok(0) => Ok(&[]),
        // SAFETY: By the safety requirements.
        Ok(count) if !first.is_null() => Ok(unsafe { core::slice::from_raw_parts(first, count) }),
        _ => Err(refuse("num_sge is negative, or sg_list is null")),
    }
}

/// Queues a receive, and returns the next of its chain.
///
/// # Safety
///
/// The consumer must be posting `wr` to `queue`.
#[inline(always)]
unsafe fn queue_receive<P: Provider>(
    queue: &mut WorkQueue<()>,
    wr: *const Unaligned<bindings::ib_recv_wr>,
) -> Result<*const bindings::ib_recv_wr> {
    // SAFETY: By the safety requirements. Either member of the union is an identifier.
    unsafe {
        let wr = &*wr;
        let sges = sges(wr.0.sg_list, wr.0.num_sge)?;
        let ticket = Ticket::new(wr.0.__bindgen_anon_1.wr_id);
        queue.post(ticket, entries(sges), P::LIMITS.max_message, |(), _| Ok(()))?;
        Ok(wr.0.next)
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn post_recv<P: Provider>(
    qp: *mut bindings::ib_qp,
    first: *const bindings::ib_recv_wr,
    bad: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: The QP exists for this call.
    let (has_srq, qp) = unsafe { (!(*qp).srq.is_null(), QpObject::<P>::get(qp)) };
    let mut queue = qp.posting.recv.lock();
    let state = qp.posting.state();
    // SAFETY: The consumer is posting the chain to this queue, and the core always passes `bad`.
    let status = unsafe {
        post_chain(first, bad, |wr| match state {
            _ if has_srq => Err(refuse("the QP takes its receives from an SRQ")),
            QpState::Reset => Err(refuse_state()),
            _ => queue_receive::<P>(&mut queue, wr),
        })
    };
    queue.publish();
    // A completion may now let the consumer destroy the QP, which waits only for this lock.
    let doorbell = (state == QpState::Error).then(|| qp.value.doorbell());
    drop(queue);
    if let Some(doorbell) = doorbell {
        doorbell.ring();
    }
    status
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn post_srq_recv<P: Provider>(
    srq: *mut bindings::ib_srq,
    first: *const bindings::ib_recv_wr,
    bad: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: The consumer is posting the chain to this SRQ, and the core always passes `bad`.
    unsafe {
        let (_, srq) = SrqObject::get(srq);
        srq.posting(|queue| post_chain(first, bad, |wr| queue_receive::<P>(queue, wr)))
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn post_send<P: Provider>(
    qp: *mut bindings::ib_qp,
    first: *const bindings::ib_send_wr,
    bad: *mut *const bindings::ib_send_wr,
) -> c_int {
    // SAFETY: The QP exists for this call.
    let (raw_qp, device, qp) = unsafe { (qp, (*qp).device, QpObject::<P>::get(qp)) };
    let mut queue = qp.posting.send.lock();
    let state = qp.posting.state();
    // SAFETY: The consumer is posting the chain to this queue, and the core always passes `bad`.
    // Either member of the union is an identifier.
    let status = unsafe {
        post_chain(first, bad, |wr| {
            if !matches!(state, QpState::Rts | QpState::Sqd | QpState::Error) {
                return Err(refuse_state());
            }
            let sges = sges((*wr).0.sg_list, (*wr).0.num_sge)?;
            // INVARIANT: As above.
            let send = SendWr {
                device,
                raw_qp,
                qp,
                state,
                wr,
                sges,
            };
            let ticket = Ticket::new((*wr).0.__bindgen_anon_1.wr_id);
            let is_handover = (*wr).0.opcode == bindings::IB_WR_REG_MR_INTEGRITY;
            let space = is_handover.then(|| queue.space());
            queue.post(
                ticket,
                entries(sges),
                P::LIMITS.max_message,
                |request, _| send.copy(request, space),
            )?;
            Ok((*wr).0.next)
        })
    };
    queue.publish();
    // As in `post_recv`, the QP may be gone once this lock is released.
    let doorbell = qp.value.doorbell();
    drop(queue);
    doorbell.ring();
    status
}

/// A request for the send queue.
///
/// # Invariants
///
/// During `'a` the consumer is posting `wr`, whose list is `sges`, to `qp` of the `P` device
/// `device`. The opcode and the QP's kind say which structure `wr` is the start of, and which of
/// its fields are set.
struct SendWr<'a, P: Provider> {
    device: *mut bindings::ib_device,
    /// The same as `qp`.
    raw_qp: *mut bindings::ib_qp,
    qp: &'a Qp<P>,
    state: QpState,
    wr: *const Unaligned<bindings::ib_send_wr>,
    sges: &'a [Sge],
}

impl<P: Provider> SendWr<'_, P> {
    /// Fills in a default `request`. Only a handover needs `space`.
    fn copy(&self, request: &mut Request, space: Option<QueueSpace>) -> Result {
        // SAFETY: By the type invariant.
        let (opcode, flags) = unsafe { ((*self.wr).0.opcode, (*self.wr).0.send_flags) };
        let has = |flag| flags & flag != 0;
        if has(bindings::IB_SEND_INLINE) && !self.sges.is_empty() {
            return Err(refuse("IB_SEND_INLINE: max_inline_data is 0"));
        }
        let caps = &self.qp.posting.caps;
        request.work = self.work(opcode)?;
        request.fence = has(bindings::IB_SEND_FENCE);
        request.signaled = has(bindings::IB_SEND_SIGNALED) || caps.signal_all;
        request.solicited = has(bindings::IB_SEND_SOLICITED);
        match (caps.kind, request.work) {
            // The core drains a QP of any kind by posting an RDMA WRITE.
            (kind, work) if !kind.allows(work) => {
                if self.state != QpState::Error {
                    return Err(refuse("opcode does not suit the QP's type"));
                }
            }
            (QpKind::Gsi | QpKind::Ud, _) => {
                // SAFETY: By the type invariant.
                request.detail = self.datagram(unsafe { &*self.wr.cast() })?;
            }
            (_, Work::Atomic(_)) => {
                // SAFETY: By the type invariant.
                request.detail = self.atomic(unsafe { &*self.wr.cast() })?;
            }
            (_, Work::Send(_)) => self.qp.value.screen(&|bytes| self.peek(bytes))?,
            (_, Work::Register(_)) => {
                // SAFETY: By the type invariant.
                self.register(unsafe { &*self.wr.cast() }, space, request)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn work(&self, opcode: bindings::ib_wr_opcode) -> Result<Work> {
        let wr = self.wr;
        // SAFETY: By the type invariant.
        unsafe {
            let remote = || {
                let wr = wr.cast::<Unaligned<bindings::ib_rdma_wr>>();
                Remote {
                    address: (*wr).0.remote_addr,
                    rkey: (*wr).0.rkey,
                }
            };
            let immediate = || Immediate((*wr).0.ex.imm_data.to_ne_bytes());
            Ok(match opcode {
                bindings::IB_WR_SEND => Work::Send(None),
                bindings::IB_WR_SEND_WITH_INV => {
                    Work::Send(Some(Notice::Invalidate((*wr).0.ex.invalidate_rkey)))
                }
                bindings::IB_WR_SEND_WITH_IMM => Work::Send(Some(Notice::Immediate(immediate()))),
                bindings::IB_WR_RDMA_WRITE => Work::Write(remote(), None),
                bindings::IB_WR_RDMA_WRITE_WITH_IMM => Work::Write(remote(), Some(immediate())),
                bindings::IB_WR_RDMA_READ => Work::Read(remote()),
                bindings::IB_WR_ATOMIC_CMP_AND_SWP | bindings::IB_WR_ATOMIC_FETCH_AND_ADD => {
                    let wr = wr.cast::<Unaligned<bindings::ib_atomic_wr>>();
                    Work::Atomic(Remote {
                        address: (*wr).0.remote_addr,
                        rkey: (*wr).0.rkey,
                    })
                }
                bindings::IB_WR_LOCAL_INV => Work::Invalidate((*wr).0.ex.invalidate_rkey),
                bindings::IB_WR_REG_MR | bindings::IB_WR_REG_MR_INTEGRITY => {
                    Work::Register((*wr.cast::<Unaligned<bindings::ib_reg_wr>>()).0.key)
                }
                _ => return Err(refuse("opcode is not supported")),
            })
        }
    }

    /// Fills `bytes` from the start of the first SGE, if that has the PD's DMA key.
    fn peek(&self, bytes: &mut [u8]) -> Option<()> {
        let sge = Some(self.sges.first()?.0).filter(|sge| sge.length as usize >= bytes.len())?;
        // SAFETY: By the type invariant. A PD outlives its QPs, and keeps its key. The request
        // names the bytes, and is not yet queued.
        unsafe {
            (sge.lkey == (*(*self.raw_qp).pd).local_dma_lkey).then_some(())?;
            memory::read_ram(sge.addr, bytes)
        }
    }

    fn atomic(&self, wr: &Unaligned<bindings::ib_atomic_wr>) -> Result<Detail> {
        if entries(self.sges)
            .map(|sge| u64::from(sge.length))
            .sum::<u64>()
            != 8
        {
            return Err(refuse("an atomic's buffer is not 8 bytes"));
        }
        Ok(Detail::Atomic(match wr.0.wr.opcode {
            bindings::IB_WR_ATOMIC_FETCH_AND_ADD => Atomic::FetchAdd(wr.0.compare_add),
            _ => Atomic::CompareSwap {
                compare: wr.0.compare_add,
                swap: wr.0.swap,
            },
        }))
    }

    fn datagram(&self, wr: &Unaligned<bindings::ib_ud_wr>) -> Result<Detail> {
        // SAFETY: The handle is null or lives while it is posted. On our device it is ours.
        let address = unsafe {
            if wr.0.ah.is_null() || (*wr.0.ah).device != self.device {
                return Err(refuse("ah is not of this device"));
            }
            AhObject::get(wr.0.ah).address
        };
        Ok(Detail::Datagram(Destination {
            address,
            qpn: wr.0.remote_qpn,
            qkey: wr.0.remote_qkey,
        }))
    }

    fn register(
        &self,
        wr: &Unaligned<bindings::ib_reg_wr>,
        space: Option<QueueSpace>,
        request: &mut Request,
    ) -> Result {
        let raw = wr.0.mr;
        // SAFETY: The MR is null or lives while it is posted, with nobody changing these fields. On
        // our device it is ours.
        let (mr, mr_key, iova, length) = unsafe {
            if raw.is_null() || (*raw).device != self.device {
                return Err(refuse("mr is not of this device"));
            }
            (
                MrObject::<P>::get(raw),
                (*raw).rkey,
                (*raw).iova,
                (*raw).length,
            )
        };
        if mr.signature.is_some() != (wr.0.wr.opcode == bindings::IB_WR_REG_MR_INTEGRITY) {
            return Err(refuse("opcode does not suit the MR's type"));
        }
        let (key, access) = (wr.0.key, Access::from_raw(wr.0.access));
        let posting = &self.qp.posting;
        mr.memory.check(posting.pd, [key, mr_key])?;
        let Some(signature) = &mr.signature else {
            access.check_for_kernel_mr().map_err(refuse)?;
            request.detail = Detail::Registration(mr.memory.grant(key, access, iova, length)?);
            return Ok(());
        };

        access.check_for_signature_mr().map_err(refuse)?;
        if !posting.caps.integrity {
            return Err(refuse("the QP lacks IB_QP_CREATE_INTEGRITY_EN"));
        }
        if !self.sges.is_empty() {
            return Err(refuse("num_sge of a handover is not 0"));
        }
        let posted = signature.provider.post(&Handover {
            formats: &match signature.has_wide.get() {
                true => Formats::Any(signature.wide.get()),
                // SAFETY: As above. The core gives each integrity MR its `sig_attrs`.
                false => Formats::T10(signature::attrs_from_raw(unsafe { &*(*raw).sig_attrs })?),
            },
            access,
            key,
            mr_key,
            qpn: self.qp.value.number(),
            state: self.state,
            queue: space.ok_or(EINVAL)?,
        })?;
        let key = if posted.key == mr_key { mr_key } else { key };
        // The `length` field counts memory; only the provider knows the length on the wire.
        let grant = mr.memory.grant(key, access, iova, u64::MAX)?;
        request.work = Work::Register(grant.key);
        request.fence |= posted.fence;
        request.detail = Detail::Handover {
            grant,
            extra_slots: posted.extra_slots,
        };
        Ok(())
    }
}
