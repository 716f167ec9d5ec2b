// SPDX-License-Identifier: GPL-2.0

//! The MRs of a slot.

use super::{list::List, request::Flow};
use crate::{
    device::SignaturePath,
    objects::{
        mr::{Access, RawMr},
        pd::Pd,
    },
    posting::{chain::Chain, work::Remote},
};
use core::ptr::null_mut;
use kernel::{error::to_result, page::PAGE_SIZE, prelude::*};
use pi::{BadBlock, Signature};
use rdma::{errno::EILSEQ, signature::Finding};
use rdma_bindings as bindings;

/// Why a request has failed.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub(super) error: Error,
    pub(super) bad_block: Option<BadBlock>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let bad_block = None;
        Self { error, bad_block }
    }
}

/// An MR whose device is present for as long as it exists.
pub(super) struct Region {
    mr: RawMr,
    is_software: bool,
    /// The last key, if it had no remote right. Only we can use such a key, so it stays valid until
    /// the next chain, which saves a completion.
    pub(super) stale_key: Option<u32>,
}

impl Region {
    /// # Safety
    ///
    /// The PD and its device must outlive the result, which must not be dropped while a request
    /// that names it is outstanding.
    pub(super) unsafe fn new(
        pd: &Pd,
        entries: u32,
        signatures: Option<(SignaturePath, u32)>,
    ) -> Result<Self> {
        let attr = bindings::ib_mr_init_attr {
            max_reg_descriptors: entries,
            flags: signatures.map_or(0, |(path, _)| path.mr_flags()),
            max_wire_length: signatures.map_or(0, |(_, length)| length),
        };
        Ok(Self {
            // SAFETY: By the safety requirements.
            mr: unsafe { RawMr::new(pd, &attr) }?,
            is_software: signatures.is_some_and(|(path, _)| pd.device().takes_software_path(path)),
            stale_key: None,
        })
    }

    /// Returns how its lists are mapped, unless the CPU uses them.
    pub(super) fn dma_direction(&self, flow: Flow) -> Option<bindings::dma_data_direction> {
        (!self.is_software).then_some(match (flow.outgoing, flow.incoming) {
            (true, false) => bindings::DMA_TO_DEVICE,
            (false, true) => bindings::DMA_FROM_DEVICE,
            _ => bindings::DMA_BIDIRECTIONAL,
        })
    }

    fn rights(&self, flow: Flow, access: Access) -> c_int {
        let mut rights = access.as_raw();
        if !flow.incoming {
            rights &= !(bindings::IB_ACCESS_LOCAL_WRITE as c_int);
        }
        if self.is_software && flow.incoming != flow.outgoing {
            rights |= match flow.incoming {
                true => bindings::IB_SIG_INCOMING,
                false => bindings::IB_SIG_OUTGOING,
            } as c_int;
        }
        rights
    }

    /// Adds the registration of `lists` to `chain`, and returns where it puts them.
    ///
    /// # Safety
    ///
    /// The MR must not be in use, and have signatures if and only if there is one. Each list must
    /// have its count of entries, mapped as [`Self::dma_direction`] says.
    pub(super) unsafe fn register(
        &mut self,
        chain: &mut Chain,
        [data, integrity]: [(&mut List, c_int); 2],
        signature: Option<&Signature>,
        (flow, access): (Flow, Access),
    ) -> Result<Remote> {
        // The CPU cannot both fill and empty the software path's buffer.
        if data.1 == 0 || (self.is_software && flow.incoming && flow.outgoing) {
            return Err(EINVAL);
        }
        let (mr, rights) = (self.mr.as_raw(), self.rights(flow, access));
        let mut wr: bindings::ib_sig_handover_wr = pin_init::zeroed();
        match signature {
            // SAFETY: By the safety requirements.
            Some(signature) => to_result(unsafe {
                bindings::ib_prep_sig_handover_ex(
                    &mut wr,
                    mr,
                    &rdma::signature::signature_to_raw(signature),
                    data.0.as_raw(),
                    data.1,
                    integrity.0.as_raw(),
                    integrity.1,
                    rights,
                )
            })?,
            None if integrity.1 != 0 => return Err(EINVAL),
            // SAFETY: By the safety requirements.
            None => unsafe { self.map_plain(&mut wr, data, rights) }?,
        }
        if let Some(key) = self.stale_key {
            chain.invalidate(key)?;
        }
        chain.register(wr.reg)?;
        Ok(Remote {
            address: wr.iova,
            len: wr.wire_length,
            key: wr.reg.key,
        })
    }

    /// # Safety
    ///
    /// As for [`Self::register`].
    unsafe fn map_plain(
        &mut self,
        wr: &mut bindings::ib_sig_handover_wr,
        (list, count): (&mut List, c_int),
        rights: c_int,
    ) -> Result {
        let mr = self.mr.as_raw();
        // SAFETY: By the safety requirements.
        let mapped = unsafe {
            bindings::ib_map_mr_sg(mr, list.as_raw(), count, null_mut(), PAGE_SIZE as u32)
        };
        // It stops at a gap, or when the MR is full.
        if mapped != count {
            return Err(EMSGSIZE);
        }
        // SAFETY: The MR is ours alone.
        let (key, iova, length) =
            unsafe { (bindings::shim_next_key(mr), (*mr).iova, (*mr).length) };
        wr.reg.wr.opcode = bindings::IB_WR_REG_MR;
        (wr.reg.mr, wr.reg.key, wr.reg.access) = (mr, key, rights);
        (wr.iova, wr.wire_length) = (iova, length.try_into()?);
        Ok(())
    }

    /// Reports and forgets the first bad block. On the software path, it also stores incoming data.
    ///
    /// # Safety
    ///
    /// The pages of its last registration must still be lent, unless that has been checked.
    pub(super) unsafe fn check(&mut self) -> Result<(), Fault> {
        let mut bad = pin_init::zeroed();
        // SAFETY: By the safety requirements, and the MR is ours alone.
        to_result(unsafe { bindings::ib_check_sig_mr(self.mr.as_raw(), &mut bad) }).map_err(
            |error| {
                let bad_block = (error == EILSEQ).then(|| Finding::from_raw(&bad).block);
                Fault { error, bad_block }
            },
        )
    }
}
