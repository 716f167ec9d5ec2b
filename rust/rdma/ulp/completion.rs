// SPDX-License-Identifier: GPL-2.0

//! The outcome of a work request.

use crate::{device::Device, immediate::Immediate};
use kernel::prelude::*;
use rdma::errno::{ECONNRESET, EHOSTUNREACH, EREMOTEIO};
use rdma_bindings as bindings;

/// What a completion says.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// Or why the request was never posted.
    status: Result<bindings::ib_wc_status>,
    /// The bytes in a receive's buffer.
    pub(crate) received: usize,
    pub(crate) immediate: Option<Immediate>,
    /// The key that a receive's message has invalidated.
    pub(crate) invalidated: Option<u32>,
}

impl Outcome {
    pub(crate) const SUCCESS: Self = Self {
        status: Ok(bindings::IB_WC_SUCCESS),
        received: 0,
        immediate: None,
        invalidated: None,
    };

    pub(crate) fn new(wc: &bindings::ib_wc) -> Self {
        let immediate = Immediate::from_completion(wc);
        // A failure leaves the other fields undefined.
        let has_invalidated = wc.status == bindings::IB_WC_SUCCESS
            && wc.wc_flags & bindings::IB_WC_WITH_INVALIDATE as c_int != 0;
        Self {
            status: Ok(wc.status),
            received: match immediate {
                Some(Immediate::Write { .. }) => 0,
                _ => wc.byte_len as usize,
            },
            immediate,
            // SAFETY: Both members of the union are integers.
            invalidated: has_invalidated.then_some(unsafe { wc.ex.invalidate_rkey }),
        }
    }

    pub(crate) fn refused(error: Error) -> Self {
        Self {
            status: Err(error),
            ..Self::SUCCESS
        }
    }

    pub(crate) fn is_success(&self) -> bool {
        self.status == Ok(bindings::IB_WC_SUCCESS)
    }

    /// Turns a failure on `device` into its errno.
    pub(crate) fn check(self, device: &Device) -> Result<Self> {
        if self.is_success() {
            return Ok(self);
        }
        // Removal takes a connection apart piece by piece, which can cause any status.
        device.registry().enter()?;
        Err(match self.status? {
            bindings::IB_WC_WR_FLUSH_ERR => ECONNRESET,
            bindings::IB_WC_LOC_LEN_ERR => EMSGSIZE,
            bindings::IB_WC_REM_ACCESS_ERR | bindings::IB_WC_LOC_ACCESS_ERR => EACCES,
            bindings::IB_WC_REM_INV_REQ_ERR | bindings::IB_WC_REM_OP_ERR => EREMOTEIO,
            bindings::IB_WC_RETRY_EXC_ERR | bindings::IB_WC_RNR_RETRY_EXC_ERR => EHOSTUNREACH,
            _ => EIO,
        })
    }
}
