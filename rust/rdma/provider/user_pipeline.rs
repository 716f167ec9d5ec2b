// SPDX-License-Identifier: GPL-2.0

//! A program's signature pipelining, which is a module's behind other arguments.

use super::{arguments::Arguments, signature, traits::Provider};
use crate::bindings::{
    uverbs_attr_bundle, RSIG_IB_ATTR_PIPELINING_CANCELLED, RSIG_IB_ATTR_PIPELINING_HANDLE,
    RSIG_IB_ATTR_PIPELINING_WR_ID,
};
use kernel::{error::from_result, prelude::*};

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn enable<P: Provider>(attrs: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition.
    from_result(|| unsafe {
        let qp = Arguments::new(attrs).object(RSIG_IB_ATTR_PIPELINING_HANDLE)?;
        Ok(signature::enable_sig_pipelining::<P>(qp))
    })
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn cancel<P: Provider>(attrs: *mut uverbs_attr_bundle) -> c_int {
    // SAFETY: By the safety requirements, and the method's definition.
    from_result(|| unsafe {
        let arguments = Arguments::new(attrs);
        let qp = arguments.object(RSIG_IB_ATTR_PIPELINING_HANDLE)?;
        let id = arguments
            .value(RSIG_IB_ATTR_PIPELINING_WR_ID)
            .ok_or(EINVAL)?;
        let answer = signature::cancel_posted_send_wrs::<P>(qp, id);
        let count = u32::try_from(answer).map_err(|_| Error::from_errno(answer))?;
        arguments.output(RSIG_IB_ATTR_PIPELINING_CANCELLED, &count)?;
        Ok(0)
    })
}
