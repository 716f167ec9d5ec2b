// SPDX-License-Identifier: GPL-2.0

//! MRs, and the signature MRs of the blocking calls.

use super::pd::Pd;
use crate::{
    device::Device,
    managed::Managed,
    registry::{Handle, Resource, Stage},
};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};
use rdma::signature::SignatureError;
use rdma_bindings as bindings;

/// # Invariants
///
/// `mr` is an MR of `device`. When it is dropped, no request that names it can still run.
pub(crate) struct RawMr {
    mr: Handle<bindings::ib_mr>,
    device: Device,
}

impl RawMr {
    /// # Safety
    ///
    /// The PD and its device must outlive the result, and the caller must keep its invariant.
    pub(crate) unsafe fn new(pd: &Pd, attr: &bindings::ib_mr_init_attr) -> Result<Self> {
        // SAFETY: The PD is borrowed until the end of the statement, and outlives the MR.
        let mr = from_err_ptr(unsafe { bindings::ib_create_mr(pd.0.get()?.as_raw(), attr) })?;
        Ok(Self {
            mr: Handle(mr),
            device: pd.device().clone(),
        })
    }

    pub(crate) fn as_raw(&self) -> *mut bindings::ib_mr {
        self.mr.0
    }
}

impl Resource for RawMr {
    const STAGE: Stage = Stage::Mr;
}

impl Drop for RawMr {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        if let Err(error) = to_result(unsafe { bindings::ib_destroy_mr(self.as_raw()) }) {
            pr_err!("cannot destroy an MR ({error:?}); leaking its device's buffers\n");
            self.device.report_stuck_mr();
        }
    }
}

/// A signature MR that is ready for [`Connection::register`](crate::Connection::register): it is
/// new, or nobody can use its last key and its status has been checked.
pub struct SignatureMr {
    // Destroyed before the PD.
    raw: Managed<RawMr>,
    pd: Pd,
    /// Its last key, if that had no remote right and was left valid.
    pub(crate) stale_key: Option<u32>,
}

impl SignatureMr {
    /// Creates the MR (`ib_create_mr`). Fails with `EOPNOTSUPP` if the device has no signatures.
    pub fn new(pd: &Pd) -> Result<Self> {
        let attr = bindings::ib_mr_init_attr {
            // A buffer is one entry.
            max_reg_descriptors: 1,
            flags: bindings::IB_MR_SIGNATURE_EN,
            max_wire_length: 0,
        };
        // SAFETY: We keep the PD, whose stage is later. Only `Registered` posts requests that name
        // the MR, and it first finishes them or fails their QP. Removal drains QPs at an earlier
        // stage.
        let raw = Managed::new(pd.device(), || unsafe { RawMr::new(pd, &attr) })?;
        Ok(Self {
            raw,
            pd: pd.clone(),
            stale_key: None,
        })
    }

    pub(crate) fn raw(&self) -> &Managed<RawMr> {
        &self.raw
    }

    pub(crate) fn pd(&self) -> &Pd {
        &self.pd
    }

    /// Returns and clears the first error since the last call.
    pub(crate) fn take_error(&mut self) -> Result<Option<SignatureError>> {
        let mr = self.raw.get()?;
        let mut status: bindings::ib_mr_status = pin_init::zeroed();
        let check = bindings::IB_MR_CHECK_SIG_STATUS;
        // SAFETY: The MR is borrowed, and ours alone.
        to_result(unsafe { bindings::ib_check_mr_status(mr.as_raw(), check, &mut status) })?;
        let failed = status.fail_status & check != 0;
        Ok(failed.then(|| rdma::signature::error_from_raw(&status.sig_err)))
    }
}

/// What the peer may do with a registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Nothing.
    Local,
    /// RDMA READ.
    RemoteRead,
    /// RDMA WRITE.
    RemoteWrite,
    /// Both.
    RemoteReadWrite,
}

impl Access {
    pub(crate) fn as_raw(self) -> c_int {
        let (read, write) = (
            bindings::IB_ACCESS_REMOTE_READ,
            bindings::IB_ACCESS_REMOTE_WRITE,
        );
        let remote = match self {
            Self::Local => 0,
            Self::RemoteRead => read,
            Self::RemoteWrite => write,
            Self::RemoteReadWrite => read | write,
        };
        (bindings::IB_ACCESS_LOCAL_WRITE | remote) as c_int
    }
}
