// SPDX-License-Identifier: GPL-2.0

//! Work requests, as they are posted. They may live on the consumer's stack, so they are only lent.

use super::{
    object::{AhObject, MrObject},
    Provider,
};
use crate::{access::Access, bindings, log, signature};
use core::marker::PhantomData;
use kernel::prelude::*;

/// A `T` at any address. ib_iser and ib_isert keep requests and their lists in packed structures.
#[repr(C, packed)]
pub struct Unaligned<T>(T);

impl<T: Copy> Unaligned<T> {
    /// Returns a copy.
    pub fn get(&self) -> T {
        self.0
    }
}

/// One entry of a work request's list: a range of addresses under a key.
pub type Sge = Unaligned<bindings::ib_sge>;

/// A receive.
pub struct RecvWr<'a> {
    /// The consumer's identifier.
    pub id: u64,
    /// The buffer.
    pub sges: &'a [Sge],
}

/// A request for the send queue.
pub struct SendWr<'a, P: Provider> {
    /// The consumer's identifier.
    pub id: u64,
    /// Its flags.
    pub flags: SendFlags,
    /// The local buffer.
    pub sges: &'a [Sge],
    /// What to do.
    pub op: SendOp<'a, P>,
}

/// The flags of a [`SendWr`].
#[derive(Clone, Copy, Default)]
pub struct SendFlags {
    /// Wait for earlier READs, or for all earlier requests if this is a local one.
    pub fence: bool,
    /// Make a completion even on success.
    pub signaled: bool,
    /// Wake a receiver that waits for solicited completions.
    pub solicited: bool,
}

/// A place in the peer's memory.
#[derive(Clone, Copy)]
pub struct Remote {
    /// The address.
    pub address: u64,
    /// The key.
    pub key: u32,
}

/// What a SEND carries besides its payload.
#[derive(Clone, Copy)]
pub enum Notice {
    /// Immediate data, as on the wire.
    Immediate([u8; 4]),
    /// A key for the peer to invalidate.
    Invalidate(u32),
}

/// The operation of a [`SendWr`].
pub enum SendOp<'a, P: Provider> {
    /// A SEND on a connection.
    Send(Option<Notice>),
    /// A SEND on a datagram QP.
    Datagram {
        /// The way to the peer.
        ah: &'a P::Ah,
        /// The peer's QP number.
        qpn: u32,
        /// The key that the peer's QP expects.
        qkey: u32,
    },
    /// An RDMA WRITE, and its immediate data as on the wire.
    Write(Remote, Option<[u8; 4]>),
    /// An RDMA READ.
    Read(Remote),
    /// A local invalidation of this key.
    Invalidate(u32),
    /// A fast registration or signature handover.
    Register(RegisterWr<'a, P>),
}

/// A fast registration or signature handover.
pub struct RegisterWr<'a, P: Provider> {
    /// The MR, which is on the QP's device.
    pub mr: &'a P::Mr,
    /// Its new key.
    pub key: u32,
    /// Its `rkey` field, which a consumer should have set to `key`.
    pub mr_key: u32,
    /// Its new rights.
    pub access: Access,
    /// The address of its first byte.
    pub iova: u64,
    /// Its `length` field, which a consumer may have reduced since the mapping.
    pub length: u64,
    /// The attributes, if this is a signature handover.
    pub signature: Option<pi::Attrs>,
}

/// A chain of work requests of type `W`.
///
/// # Invariants
///
/// `next` is null or starts a chain that a consumer is posting to a `P` device. If it is of sends,
/// `qp` is their QP. Both are valid for `'a`.
pub struct Chain<'a, P, W> {
    next: *const Unaligned<W>,
    qp: *mut bindings::ib_qp,
    _chain: PhantomData<(&'a W, P)>,
}

impl<P, W> Chain<'_, P, W> {
    /// # Safety
    ///
    /// The arguments must meet the type invariant.
    pub(super) unsafe fn new(qp: *mut bindings::ib_qp, first: *const W) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            next: first.cast(),
            qp,
            _chain: PhantomData,
        }
    }

    /// Lets `queue` take the requests, and returns what the verb does.
    ///
    /// # Safety
    ///
    /// `bad` must be valid for writes. On failure it gets the first request that was not accepted.
    pub(super) unsafe fn post(
        mut self,
        bad: *mut *const W,
        queue: impl FnOnce(&mut Self) -> Result,
    ) -> c_int {
        let Err(error) = queue(&mut self) else {
            return 0;
        };
        // SAFETY: By the safety requirements.
        unsafe { bad.write(self.next.cast()) };
        error.to_errno()
    }
}

/// # Safety
///
/// If `count` is positive, `first` must point to that many entries, valid for `'a`.
unsafe fn sges<'a>(first: *const bindings::ib_sge, count: c_int) -> Result<&'a [Sge]> {
    let first = first.cast::<Sge>();
    match usize::try_from(count) {
        Ok(0) => Ok(&[]),
        // SAFETY: By the safety requirements.
        Ok(count) if !first.is_null() => Ok(unsafe { core::slice::from_raw_parts(first, count) }),
        _ => Err(log::refuse_request(
            EINVAL,
            "num_sge is negative, or sg_list is null",
        )),
    }
}

impl<P: Provider> Chain<'_, P, bindings::ib_recv_wr> {
    /// Gives each request to `accept`, and stops at the first that is malformed or refused.
    pub fn try_for_each(&mut self, mut accept: impl FnMut(RecvWr<'_>) -> Result) -> Result {
        // SAFETY: By the type invariant.
        while let Some(wr) = unsafe { self.next.as_ref() } {
            // SAFETY: Either member of the union is an identifier, and the list is the request's.
            let (id, sges) = unsafe {
                (
                    wr.0.__bindgen_anon_1.wr_id,
                    sges(wr.0.sg_list, wr.0.num_sge)?,
                )
            };
            accept(RecvWr { id, sges })?;
            self.next = wr.0.next.cast();
        }
        Ok(())
    }
}

impl<'a, P: Provider> Chain<'a, P, bindings::ib_send_wr> {
    /// Gives each request to `accept`, and stops at the first that is malformed or refused.
    pub fn try_for_each(&mut self, mut accept: impl FnMut(SendWr<'_, P>) -> Result) -> Result {
        // SAFETY: By the type invariant.
        while let Some(wr) = unsafe { self.next.as_ref() } {
            let has = |flag| wr.0.send_flags & flag != 0;
            // SAFETY: Either member of the union is an identifier, and the list is the request's.
            let (id, sges) = unsafe {
                (
                    wr.0.__bindgen_anon_1.wr_id,
                    sges(wr.0.sg_list, wr.0.num_sge)?,
                )
            };
            if has(bindings::IB_SEND_INLINE) && !sges.is_empty() {
                return Err(log::refuse_request(
                    EINVAL,
                    "IB_SEND_INLINE: max_inline_data is 0",
                ));
            }
            accept(SendWr {
                id,
                flags: SendFlags {
                    fence: has(bindings::IB_SEND_FENCE),
                    signaled: has(bindings::IB_SEND_SIGNALED),
                    solicited: has(bindings::IB_SEND_SOLICITED),
                },
                sges,
                // SAFETY: `next` is not null.
                op: unsafe { self.operation() }?,
            })?;
            self.next = wr.0.next.cast();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `next` must not be null.
    unsafe fn operation(&self) -> Result<SendOp<'a, P>> {
        let wr = self.next;
        // SAFETY: By the type invariant. The opcode and the QP's type say which structure a request
        // is the start of, and which of its fields are set.
        unsafe {
            let remote = || {
                let wr = wr.cast::<Unaligned<bindings::ib_rdma_wr>>();
                Remote {
                    address: (*wr).0.remote_addr,
                    key: (*wr).0.rkey,
                }
            };
            let immediate = || (*wr).0.ex.imm_data.to_ne_bytes();
            let connected = (*self.qp).qp_type == bindings::IB_QPT_RC;
            let opcode = (*wr).0.opcode;
            Ok(match opcode {
                bindings::IB_WR_SEND if connected => SendOp::Send(None),
                bindings::IB_WR_SEND => self.datagram(&*wr.cast())?,
                bindings::IB_WR_SEND_WITH_INV => {
                    SendOp::Send(Some(Notice::Invalidate((*wr).0.ex.invalidate_rkey)))
                }
                bindings::IB_WR_SEND_WITH_IMM => SendOp::Send(Some(Notice::Immediate(immediate()))),
                bindings::IB_WR_RDMA_WRITE => SendOp::Write(remote(), None),
                bindings::IB_WR_RDMA_WRITE_WITH_IMM => SendOp::Write(remote(), Some(immediate())),
                bindings::IB_WR_RDMA_READ => SendOp::Read(remote()),
                bindings::IB_WR_LOCAL_INV => SendOp::Invalidate((*wr).0.ex.invalidate_rkey),
                bindings::IB_WR_REG_MR | bindings::IB_WR_REG_MR_INTEGRITY => {
                    SendOp::Register(self.registration(&*wr.cast())?)
                }
                _ => return Err(log::refuse_request(EINVAL, "opcode is not supported")),
            })
        }
    }

    /// # Safety
    ///
    /// `wr` must be a request of this chain.
    unsafe fn datagram(&self, wr: &Unaligned<bindings::ib_ud_wr>) -> Result<SendOp<'a, P>> {
        // SAFETY: The handle is null or lives while it is posted. On our device it is ours.
        let ah = unsafe {
            if wr.0.ah.is_null() || (*wr.0.ah).device != (*self.qp).device {
                return Err(log::refuse_request(EINVAL, "ah is not of this device"));
            }
            AhObject::<P>::get(wr.0.ah)
        };
        Ok(SendOp::Datagram {
            ah,
            qpn: wr.0.remote_qpn,
            qkey: wr.0.remote_qkey,
        })
    }

    /// # Safety
    ///
    /// `wr` must be a request of this chain.
    unsafe fn registration(
        &self,
        wr: &Unaligned<bindings::ib_reg_wr>,
    ) -> Result<RegisterWr<'a, P>> {
        let mr = wr.0.mr;
        // SAFETY: The MR is null or lives while it is posted, with nobody changing it. On our
        // device it is ours.
        unsafe {
            if mr.is_null() || (*mr).device != (*self.qp).device {
                return Err(log::refuse_request(EINVAL, "mr is not of this device"));
            }
            let handover = wr.0.wr.opcode == bindings::IB_WR_REG_MR_INTEGRITY;
            if handover != ((*mr).type_ == bindings::IB_MR_TYPE_INTEGRITY) {
                return Err(log::refuse_request(
                    EINVAL,
                    "opcode does not suit the MR's type",
                ));
            }
            Ok(RegisterWr {
                mr: MrObject::<P>::get(mr),
                key: wr.0.key,
                mr_key: (*mr).rkey,
                access: Access::from_raw(wr.0.access),
                iova: (*mr).iova,
                length: (*mr).length,
                signature: handover
                    .then(|| signature::attrs_from_raw(&*(*mr).sig_attrs))
                    .transpose()?,
            })
        }
    }
}

/// A chain for the send queue.
pub type SendChain<'a, P> = Chain<'a, P, bindings::ib_send_wr>;
/// A chain for a receive queue, shared or not.
pub type RecvChain<'a, P> = Chain<'a, P, bindings::ib_recv_wr>;
