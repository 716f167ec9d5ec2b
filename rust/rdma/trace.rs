// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `include/trace/events/rsig.h`. All are callable in any context.

use crate::{
    bindings, log,
    name::SharedName,
    signature::{self, Finding, Formats},
};
use kernel::{fmt::Arguments, prelude::*};
use verbs::Access;

/// Traces a posted signature handover.
#[inline]
pub fn handover(device: &SharedName, qpn: u32, key: u32, access: Access, formats: &Formats) {
    // SAFETY: It only reads a static key.
    if unsafe { bindings::shim_trace_rsig_handover_enabled() } {
        record_handover(device, qpn, key, access, formats);
    }
}

#[cold]
fn record_handover(device: &SharedName, qpn: u32, key: u32, access: Access, formats: &Formats) {
    let (device, access) = (device.get(), access.as_raw());
    let device = device.as_char_ptr();
    // SAFETY: Both pointers are valid for the call, which only reads.
    unsafe {
        match formats {
            Formats::T10(attrs) => {
                let attrs = signature::attrs_to_raw(attrs);
                bindings::shim_trace_rsig_handover(device, qpn, key, access, &attrs)
            }
            Formats::Any(signature) => {
                let attrs = signature::signature_to_raw(signature);
                bindings::shim_trace_rsig_handover_ex(device, qpn, key, access, &attrs)
            }
        }
    }
}

/// Traces a bad block.
pub fn signature_error(device: &CStr, error: Finding) {
    // SAFETY: Both pointers are valid for the call, which only reads.
    unsafe { bindings::shim_trace_rsig_sig_error(device.as_char_ptr(), &error.to_raw()) };
}

/// Traces a packet that is sent again.
pub fn retransmit(device: &CStr, qpn: u32, psn: u32) {
    // SAFETY: `device` is a C string.
    unsafe { bindings::shim_trace_rsig_retransmit(device.as_char_ptr(), qpn, psn) };
}

/// Traces a QP's failure.
pub fn qp_error(device: &CStr, qpn: u32, cause: Arguments<'_>) {
    let cause = log::Line::new(cause);
    // SAFETY: Both are C strings.
    unsafe { bindings::shim_trace_rsig_qp_error(device.as_char_ptr(), qpn, cause.as_char_ptr()) };
}
