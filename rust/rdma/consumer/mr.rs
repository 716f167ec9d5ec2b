// SPDX-License-Identifier: GPL-2.0

//! The use of MRs, on either path.

use super::{
    device::Device,
    software::{self, SoftwareMr},
};
use crate::{
    bindings,
    errno::EILSEQ,
    memory::MappedList,
    owner::Owner,
    signature::{self, Finding, Formats},
};
use core::{marker::PhantomData, ptr::null_mut};
use kernel::{error::to_result, page::PAGE_SIZE, prelude::*};

/// The exclusive use of a signature MR.
pub enum SignatureMrMut<'a> {
    /// The device's own.
    Hardware(HardwareMr<'a>),
    /// One on the software path.
    Software(SoftwareMr<'a>),
}

impl SignatureMrMut<'_> {
    /// Borrows a C MR, if it is a signature MR. Fails with `EBUSY` if it is being checked.
    ///
    /// # Safety
    ///
    /// `raw` must be an allocated MR that nothing else maps or registers while the result lives.
    pub unsafe fn from_raw(raw: *mut bindings::ib_mr) -> Result<Option<Self>> {
        // SAFETY: By the safety requirements.
        unsafe {
            Ok(match (*raw).type_ {
                // INVARIANT: By the safety requirements and that check.
                bindings::IB_MR_TYPE_INTEGRITY => {
                    Some(Self::Hardware(HardwareMr(raw, PhantomData)))
                }
                _ => SoftwareMr::from_raw(raw)?.map(Self::Software),
            })
        }
    }
}

/// The exclusive use of an integrity MR.
///
/// # Invariants
///
/// The pointer is to an allocated integrity MR that nothing else maps or registers during `'a`.
pub struct HardwareMr<'a>(*mut bindings::ib_mr, PhantomData<&'a mut bindings::ib_mr>);

impl<'a> HardwareMr<'a> {
    /// Returns its device.
    pub fn device(&self) -> &'a Device {
        // SAFETY: An MR keeps its device registered.
        unsafe { Device::from_raw((*self.0).device) }
    }

    /// Sets the lists and the formats, which the device must have, for the next registration. Does
    /// not sleep.
    pub fn map(&mut self, formats: &Formats, data: MappedList<'_>, prot: MappedList<'_>) -> Result {
        let wide = match formats {
            Formats::T10(_) => None,
            Formats::Any(signature) => (self.device().hooks()).and_then(|hooks| {
                Some((hooks.set_sig_attrs?, signature::signature_to_raw(signature)))
            }),
        };
        let narrow = match wide {
            Some(_) => pi::Attrs::default(),
            None => formats.to_t10(Owner::Kernel)?,
        };
        let ((data, data_count), (prot, prot_count)) = (data.as_raw(), prot.as_raw());
        // mlx5 would follow the pointer of an empty one.
        if data_count == 0 {
            return Err(EINVAL);
        }
        // SAFETY: The MR is ours by the type invariant, and both lists are valid.
        let status = unsafe {
            bindings::ib_map_mr_sg_pi(
                self.0,
                data,
                data_count,
                null_mut(),
                prot,
                prot_count,
                null_mut(),
                PAGE_SIZE as u32,
            )
        };
        if status != 0 {
            return to_result(status).and(Err(ENOMEM));
        }
        // SAFETY: The core gives each integrity MR its `sig_attrs`, and the MR is ours.
        let staged = unsafe { &mut *(*self.0).sig_attrs };
        *staged = bindings::ib_sig_attrs {
            // The provider has just set this.
            meta_length: staged.meta_length,
            ..signature::attrs_to_raw(&narrow)
        };
        wide.map_or(Ok(()), |(hook, attrs)| {
            // SAFETY: The hook is that of the MR's device, and the MR is ours.
            to_result(unsafe { hook(self.0, &attrs) })
        })
    }
}

/// Returns and forgets the first bad block of an MR of any kind. Does not sleep.
///
/// # Safety
///
/// `mr` must be allocated. On the software path, the lists of an incoming handover that has not
/// been checked must still be lent.
pub unsafe fn check(mr: *mut bindings::ib_mr) -> Result<Option<Finding>> {
    // SAFETY: By the safety requirements. The hook is that of the MR's device.
    unsafe {
        if (*mr).type_ != bindings::IB_MR_TYPE_INTEGRITY {
            return SoftwareMr::from_raw(mr)?.map_or(Ok(None), |mut mr| mr.check());
        }
        let hooks = Device::from_raw((*mr).device).hooks();
        if let Some(hook) = hooks.and_then(|hooks| hooks.check_sig_mr) {
            let mut bad = pin_init::zeroed();
            return match to_result(hook(mr, &mut bad)) {
                Err(EILSEQ) => Ok(Some(Finding::from_raw(&bad))),
                result => result.map(|()| None),
            };
        }
        let mut status = pin_init::zeroed();
        to_result(bindings::ib_check_mr_status(
            mr,
            bindings::IB_MR_CHECK_SIG_STATUS,
            &mut status,
        ))?;
        let is_bad = status.fail_status & bindings::IB_MR_CHECK_SIG_STATUS != 0;
        Ok(is_bad.then(|| signature::error_from_raw(&status.sig_err).into()))
    }
}

/// Frees an MR of any kind. May sleep.
///
/// # Safety
///
/// `mr` must be allocated, and not be used again if this succeeds.
pub unsafe fn destroy(mr: *mut bindings::ib_mr) -> Result {
    // SAFETY: By the safety requirements.
    unsafe { software::detach(mr, || to_result(bindings::ib_dereg_mr_user(mr, null_mut()))) }
}
