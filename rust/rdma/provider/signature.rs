// SPDX-License-Identifier: GPL-2.0

//! The extension hooks for formats and pipelining.

use super::{
    mr::signature_of,
    object::{DeviceObject, MrObject, QpObject},
    traits::Provider,
};
use crate::{
    bindings,
    errno::{EILSEQ, EOPNOTSUPP},
    log,
    queue::Queues,
    signature,
};
use kernel::{error::from_result, prelude::*};
use pi::Caps;

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn query_sig_caps<P: Provider>(
    device: *mut bindings::ib_device,
    caps: *mut bindings::ib_sig_caps,
) {
    // SAFETY: The device exists for this call, and `caps` is initialised.
    unsafe {
        let own = DeviceObject::<P>::get(device).provider.signature_caps();
        *caps = signature::caps_to_raw(own, *caps);
    }
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn set_sig_attrs<P: Provider>(
    mr: *mut bindings::ib_mr,
    attrs: *const bindings::ib_sig_attrs_ex,
) -> c_int {
    // SAFETY: Both exist for this call, in which nobody else maps or posts the MR.
    let (mr, attrs) = unsafe { (MrObject::<P>::get(mr), &*attrs) };
    from_result(|| {
        let wide = signature::signature_from_raw(attrs)?;
        let signature = signature_of(mr)?;
        signature.wide.set(wide);
        signature.has_wide.set(true);
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn check_sig_mr<P: Provider>(
    mr: *mut bindings::ib_mr,
    bad: *mut bindings::ib_sig_bad_block,
) -> c_int {
    // SAFETY: The MR exists for this call.
    let (mr, key) = unsafe { (MrObject::<P>::get(mr), (*mr).lkey) };
    from_result(|| {
        let Some(finding) = signature_of(mr)?.provider.check(key) else {
            return Ok(0);
        };
        // SAFETY: The midlayer passes a structure to fill.
        unsafe { bad.write(finding.to_raw()) };
        Err(EILSEQ)
    })
}

/// # Safety
///
/// `qp` must be a QP of a `P` device, and the caller be allowed to sleep.
unsafe fn with_pipeline<P: Provider>(
    qp: *mut bindings::ib_qp,
    f: impl FnOnce(&Queues<P::Attachment>) -> Result<u32>,
) -> c_int {
    // SAFETY: By the safety requirements.
    let (device, qp) = unsafe { (DeviceObject::<P>::get((*qp).device), QpObject::<P>::get(qp)) };
    from_result(|| {
        if !device.provider.signature_caps().has(Caps::PIPELINING) {
            return Err(log::refuse(
                EOPNOTSUPP,
                "the engine lacks IB_SIG_CAP_PIPELINING",
            ));
        }
        Ok(qp
            .lock
            .with(|_, queues| f(queues))
            .ok_or(EINVAL)??
            .try_into()?)
    })
}

/// # Safety
///
/// `qp` must be a QP of a `P` device, and the caller be allowed to sleep.
pub(super) unsafe extern "C" fn enable_sig_pipelining<P: Provider>(
    qp: *mut bindings::ib_qp,
) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { with_pipeline::<P>(qp, |queues| queues.enable_pipelining().map(|()| 0)) }
}

/// # Safety
///
/// As for [`enable_sig_pipelining`].
pub(super) unsafe extern "C" fn cancel_posted_send_wrs<P: Provider>(
    qp: *mut bindings::ib_qp,
    id: u64,
) -> c_int {
    // SAFETY: By the safety requirements.
    unsafe { with_pipeline::<P>(qp, |queues| queues.cancel_sends(id)) }
}
