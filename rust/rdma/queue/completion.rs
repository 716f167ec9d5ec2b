// SPDX-License-Identifier: GPL-2.0

//! Work completions.

use super::address::PORT;
use crate::bindings;
use kernel::prelude::*;
use verbs::{Immediate, Notice, Status};

/// The right to one completion. Its consumer may take the identifier for a pointer, and call
/// through it.
pub(crate) struct Ticket(u64);

impl Ticket {
    /// # Safety
    ///
    /// A consumer must be asking for one completion with this `id`. The ticket may reach no other
    /// CQ than the one where the consumer expects it.
    pub(crate) unsafe fn new(id: u64) -> Self {
        Self(id)
    }

    pub(super) fn id(&self) -> u64 {
        self.0
    }
}

/// Names a QP in its completions, which must be dropped before it goes away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct QpId(usize);

impl QpId {
    pub(super) const NONE: Self = Self(0);

    pub(crate) fn of(qp: *mut bindings::ib_qp) -> Self {
        Self(qp as usize)
    }

    /// A program gets the number, and may get it after the QP has gone.
    pub(crate) fn of_program(number: u32) -> Self {
        Self(number as usize)
    }
}

/// What kind of work request ended.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Opcode {
    Send = bindings::IB_WC_SEND as u8,
    Write = bindings::IB_WC_RDMA_WRITE as u8,
    Read = bindings::IB_WC_RDMA_READ as u8,
    CompareSwap = bindings::IB_WC_COMP_SWAP as u8,
    FetchAdd = bindings::IB_WC_FETCH_ADD as u8,
    AtomicWrite = bindings::IB_WC_ATOMIC_WRITE as u8,
    Flush = bindings::IB_WC_FLUSH as u8,
    Bind = bindings::IB_WC_BIND_MW as u8,
    Invalidate = bindings::IB_WC_LOCAL_INV as u8,
    Register = bindings::IB_WC_REG_MR as u8,
    Receive = bindings::IB_WC_RECV as u8,
    ReceiveOfWrite = bindings::IB_WC_RECV_RDMA_WITH_IMM as u8,
}

/// Where a datagram came from. Its receive starts with its IP header.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The sender's QP number.
    pub qpn: u32,
    /// Whether the header is IPv6 and not IPv4.
    pub ipv6: bool,
    /// The VLAN that it arrived on.
    pub vlan: Option<u16>,
}

/// One entry of a completion queue.
pub(super) struct Completion {
    pub(super) ticket: Ticket,
    pub(super) qp: QpId,
    pub(super) status: Status,
    pub(super) opcode: Opcode,
    /// The bytes that it moved, as counted on the wire.
    pub(super) length: u32,
    pub(super) notice: Option<Notice>,
    pub(super) origin: Option<Origin>,
}

impl Completion {
    pub(super) fn new(ticket: Ticket, qp: QpId, status: Status, opcode: Opcode) -> Self {
        Self {
            ticket,
            qp,
            status,
            opcode,
            length: 0,
            notice: None,
            origin: None,
        }
    }

    /// Returns its `struct rsig_ib_cqe`.
    #[inline]
    pub(super) fn into_user(self) -> [u8; size_of::<bindings::rsig_ib_cqe>()] {
        // libibverbs' flags, the last of which is not the kernel's.
        const GRH: u16 = 1;
        const WITH_IMM: u16 = 2;
        const WITH_INV: u16 = 8;

        let (flag, extra) = match self.notice {
            None => (0, 0),
            Some(Notice::Immediate(Immediate(data))) => (WITH_IMM, u32::from_ne_bytes(data)),
            Some(Notice::Invalidate(key)) => (WITH_INV, key),
        };
        let mut cqe = bindings::rsig_ib_cqe {
            wr_id: self.ticket.0,
            byte_len: self.length,
            qp_num: self.qp.0 as u32,
            src_qp: self.origin.map_or(0, |origin| origin.qpn),
            status: self.status as u8,
            opcode: match self.opcode {
                Opcode::Register => bindings::RSIG_IB_WC_CONFIGURE_KEY as u8,
                opcode => opcode as u8,
            },
            wc_flags: flag | self.origin.map_or(0, |_| GRH),
            ..pin_init::zeroed()
        };
        cqe.__bindgen_anon_1.invalidated_rkey = extra;
        // SAFETY: It has only numbers, and no padding.
        unsafe { core::mem::transmute(cqe) }
    }

    pub(super) fn into_raw(self) -> bindings::ib_wc {
        let mut wc = bindings::ib_wc {
            status: self.status as u32,
            opcode: self.opcode as u32,
            byte_len: self.length,
            qp: self.qp.0 as *mut bindings::ib_qp,
            port_num: PORT,
            ..pin_init::zeroed()
        };
        wc.__bindgen_anon_1.wr_id = self.ticket.0;
        let mut flags = match self.notice {
            None => 0,
            Some(Notice::Invalidate(key)) => {
                wc.ex.invalidate_rkey = key;
                bindings::IB_WC_WITH_INVALIDATE
            }
            Some(Notice::Immediate(Immediate(data))) => {
                wc.ex.imm_data = u32::from_ne_bytes(data);
                bindings::IB_WC_WITH_IMM
            }
        };
        if let Some(Origin { qpn, ipv6, vlan }) = self.origin {
            flags |= bindings::IB_WC_GRH | bindings::IB_WC_WITH_NETWORK_HDR_TYPE;
            wc.src_qp = qpn;
            if let Some(id) = vlan {
                flags |= bindings::IB_WC_WITH_VLAN;
                wc.vlan_id = id;
            }
            wc.network_hdr_type = if ipv6 {
                bindings::RDMA_NETWORK_IPV6 as u8
            } else {
                bindings::RDMA_NETWORK_IPV4 as u8
            };
        }
        wc.wc_flags = flags as c_int;
        wc
    }
}
