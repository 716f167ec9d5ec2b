// SPDX-License-Identifier: GPL-2.0

//! The outcome of a work request.

use crate::{device::Device, immediate::Immediate};
use kernel::prelude::*;
use rdma::errno::{ECONNRESET, EHOSTUNREACH, EREMOTEIO};
use rdma_bindings as bindings;

/// What a completion says.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    status: bindings::ib_wc_status,
    /// The bytes in a receive's buffer.
    pub(crate) received: usize,
    pub(crate) immediate: Option<Immediate>,
}

impl Outcome {
    pub(crate) fn new(wc: &bindings::ib_wc) -> Self {
        let immediate = Immediate::from_completion(wc);
        Self {
            status: wc.status,
            received: match immediate {
                Some(Immediate::Write { .. }) => 0,
                _ => wc.byte_len as usize,
            },
            immediate,
        }
    }

    /// Turns a failure on `device` into its errno.
    pub(crate) fn check(self, device: &Device) -> Result<Self> {
        if self.status == bindings::IB_WC_SUCCESS {
            return Ok(self);
        }
        // Removal takes a connection apart piece by piece, which can cause any status.
        device.registry().enter()?;
        Err(match self.status {
            bindings::IB_WC_WR_FLUSH_ERR => ECONNRESET,
            bindings::IB_WC_LOC_LEN_ERR => EMSGSIZE,
            bindings::IB_WC_REM_ACCESS_ERR | bindings::IB_WC_LOC_ACCESS_ERR => EACCES,
            bindings::IB_WC_REM_INV_REQ_ERR | bindings::IB_WC_REM_OP_ERR => EREMOTEIO,
            bindings::IB_WC_RETRY_EXC_ERR | bindings::IB_WC_RNR_RETRY_EXC_ERR => EHOSTUNREACH,
            _ => EIO,
        })
    }
}
