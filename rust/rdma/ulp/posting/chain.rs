// SPDX-License-Identifier: GPL-2.0

//! Work requests for one post, on the stack.

use crate::device::Device;
use core::{mem::MaybeUninit, ptr::null_mut};
use kernel::prelude::*;
use rdma::errno::EOPNOTSUPP;
use rdma_bindings as bindings;
use verbs::{Immediate, Notice, Work};

pub(crate) const MOST_TRANSFERS: usize = 4;
/// An invalidation, a registration, the transfers and a send.
const MOST_LINKS: usize = MOST_TRANSFERS + 3;

#[repr(C)]
union Wr {
    common: bindings::ib_send_wr,
    rdma: bindings::ib_rdma_wr,
    reg: bindings::ib_reg_wr,
}

struct Link {
    wr: Wr,
    sge: bindings::ib_sge,
}

/// At most one of its requests is signalled.
///
/// # Invariants
///
/// The first `len` links are initialised.
pub(crate) struct Chain {
    links: [MaybeUninit<Link>; MOST_LINKS],
    len: usize,
    signalled: Option<usize>,
}

impl Chain {
    pub(crate) fn new() -> Self {
        Self {
            links: [const { MaybeUninit::uninit() }; MOST_LINKS],
            len: 0,
            signalled: None,
        }
    }

    fn push(&mut self, wr: Wr, sge: bindings::ib_sge) -> Result {
        let link = self.links.get_mut(self.len).ok_or(EINVAL)?;
        link.write(Link { wr, sge });
        // INVARIANT: That was the next one.
        self.len += 1;
        Ok(())
    }

    pub(crate) fn invalidate(&mut self, key: u32) -> Result {
        let mut rdma: bindings::ib_rdma_wr = pin_init::zeroed();
        rdma.wr.opcode = bindings::IB_WR_LOCAL_INV;
        rdma.wr.ex.invalidate_rkey = key;
        self.push(Wr { rdma }, Default::default())
    }

    /// Adds a registration. Never signal it, because mlx5 misreports a handover's success.
    pub(crate) fn register(&mut self, reg: bindings::ib_reg_wr) -> Result {
        self.push(Wr { reg }, Default::default())
    }

    /// Adds a send, a READ or a WRITE. If it is `fenced`, it waits for earlier READs.
    pub(crate) fn transfer(
        &mut self,
        device: &Device,
        work: Work,
        sge: bindings::ib_sge,
        fenced: bool,
    ) -> Result {
        let mut rdma = describe(device, work)?;
        // To some devices, an entry of length 0 means 2 GiB.
        rdma.wr.num_sge = c_int::from(sge.length != 0);
        if fenced {
            rdma.wr.send_flags = bindings::IB_SEND_FENCE as c_int;
        }
        self.push(Wr { rdma }, sge)
    }

    /// Makes the request that was added last the signalled one.
    pub(crate) fn signal(&mut self) {
        self.signalled = self.len.checked_sub(1);
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.signalled.is_some()
    }

    /// Joins the requests, and returns the first. They are valid until `self` is next used.
    pub(super) fn join(
        &mut self,
        signalled: *mut bindings::ib_cqe,
        unsignalled: *mut bindings::ib_cqe,
    ) -> *const bindings::ib_send_wr {
        let mut next = null_mut();
        for (index, link) in self.links.iter_mut().enumerate().take(self.len).rev() {
            // SAFETY: By the type invariant. Each member of the union starts with the common part.
            let (wr, sge) = unsafe {
                let link = link.as_mut_ptr();
                (&raw mut (*link).wr.common, &raw mut (*link).sge)
            };
            // SAFETY: As above.
            let common = unsafe { &mut *wr };
            (common.next, common.sg_list) = (next, sge);
            common.__bindgen_anon_1.wr_cqe = unsignalled;
            if self.signalled == Some(index) {
                common.__bindgen_anon_1.wr_cqe = signalled;
                common.send_flags |= bindings::IB_SEND_SIGNALED as c_int;
            }
            next = wr;
        }
        next
    }

    /// Returns whether the signalled request comes before `refused`, and so was taken.
    pub(super) fn is_signalled_before(&self, refused: *const bindings::ib_send_wr) -> bool {
        let link = self.signalled.and_then(|index| self.links.get(index));
        link.is_some_and(|link| link.as_ptr().wrapping_add(1).addr() <= refused.addr())
    }
}

fn describe(device: &Device, work: Work) -> Result<bindings::ib_rdma_wr> {
    let (opcode, remote, notice) = match work {
        Work::Send(None) => (bindings::IB_WR_SEND, None, None),
        Work::Send(notice @ Some(Notice::Immediate(_))) => {
            (bindings::IB_WR_SEND_WITH_IMM, None, notice)
        }
        Work::Send(notice) => (bindings::IB_WR_SEND_WITH_INV, None, notice),
        Work::Read(from) => (bindings::IB_WR_RDMA_READ, Some(from), None),
        Work::Write(to, None) => (bindings::IB_WR_RDMA_WRITE, Some(to), None),
        Work::Write(to, data) => {
            let notice = data.map(Notice::Immediate);
            (bindings::IB_WR_RDMA_WRITE_WITH_IMM, Some(to), notice)
        }
        _ => return Err(EOPNOTSUPP),
    };
    let mut wr: bindings::ib_rdma_wr = pin_init::zeroed();
    wr.wr.opcode = opcode;
    if let Some(remote) = remote {
        (wr.remote_addr, wr.rkey) = (remote.address, remote.rkey);
    }
    match notice {
        Some(Notice::Immediate(_)) if !device.has_immediate_data() => return Err(EOPNOTSUPP),
        Some(Notice::Immediate(Immediate(data))) => wr.wr.ex.imm_data = u32::from_ne_bytes(data),
        Some(Notice::Invalidate(key)) => wr.wr.ex.invalidate_rkey = key,
        None => {}
    }
    Ok(wr)
}
