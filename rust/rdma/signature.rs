// SPDX-License-Identifier: GPL-2.0

//! The core's signature structures, as the `pi` crate's types.

use crate::{bindings, errno::EOPNOTSUPP, log, owner::Owner};
use kernel::{fmt::Arguments, prelude::*};
use pi::{Attrs, BlockError, Dif, Domain, ErrorKind, GuardType, Layout, Refusal};

/// A bad block, as `ib_check_mr_status` reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignatureError {
    /// What was wrong, and where.
    pub block: BlockError,
    /// The key that the MR had at the time.
    pub key: u32,
}

impl SignatureError {
    pub(crate) fn to_raw(self) -> bindings::ib_sig_err {
        bindings::ib_sig_err {
            err_type: match self.block.kind {
                ErrorKind::Guard => bindings::IB_SIG_BAD_GUARD,
                ErrorKind::AppTag => bindings::IB_SIG_BAD_APPTAG,
                ErrorKind::RefTag => bindings::IB_SIG_BAD_REFTAG,
            },
            expected: self.block.expected,
            actual: self.block.actual,
            sig_err_offset: self.block.offset,
            key: self.key,
        }
    }
}

fn refuse(owner: Owner, refusal: Refusal, detail: Arguments<'_>) -> Error {
    let error = if refusal.is_unsupported() {
        EOPNOTSUPP
    } else {
        EINVAL
    };
    let (field, reason) = (refusal.field(), refusal.reason());
    log::refuse_request_of(owner, error, fmt!("a handover's {field} {reason}{detail}"))
}

/// Checks a handover's attributes against the lengths of its lists, and logs why if they do not fit.
pub fn layout(owner: Owner, attrs: &Attrs, data_len: usize, prot_len: usize) -> Result<Layout> {
    let signature = pi::Signature::try_from(attrs);
    signature
        .and_then(|signature| Layout::new(&signature, data_len, prot_len))
        .map_err(|refusal| {
            refuse(
                owner,
                refusal,
                fmt!("; it has {data_len} data and {prot_len} protection bytes"),
            )
        })
}

/// Reads a `struct ib_sig_attrs`. Fails with `EINVAL` if an enumeration is out of range.
pub fn attrs_from_raw(raw: &bindings::ib_sig_attrs) -> Result<Attrs> {
    let read = |domain, raw| {
        domain_from_raw(domain, raw).map_err(|why| refuse(Owner::Kernel, why, fmt!("")))
    };
    Ok(Attrs {
        mem: read(Domain::Mem, &raw.mem)?,
        wire: read(Domain::Wire, &raw.wire)?,
        check_mask: raw.check_mask,
    })
}

fn domain_from_raw(domain: Domain, raw: &bindings::ib_sig_domain) -> Result<Option<Dif>, Refusal> {
    let dif = match raw.sig_type {
        bindings::IB_SIG_TYPE_NONE => return Ok(None),
        // SAFETY: `sig_type` says that this member is in use.
        bindings::IB_SIG_TYPE_T10_DIF => unsafe { &raw.sig.dif },
        _ => return Err(Refusal::UnknownSigType(domain)),
    };
    Ok(Some(Dif {
        guard_type: match dif.bg_type {
            bindings::IB_T10DIF_CRC => GuardType::Crc,
            bindings::IB_T10DIF_CSUM => GuardType::IpChecksum,
            _ => return Err(Refusal::UnknownGuardType(domain)),
        },
        interval: dif.pi_interval,
        guard_seed: dif.bg,
        app_tag: dif.app_tag,
        ref_tag: dif.ref_tag,
        ref_remap: dif.ref_remap,
        app_escape: dif.app_escape,
        ref_escape: dif.ref_escape,
        apptag_check_mask: dif.apptag_check_mask,
    }))
}

// The next three are inline because rdma_ulp.ko uses them, and this crate exports no symbols.

/// Reads a `struct ib_sig_err`.
#[inline]
pub fn error_from_raw(raw: &bindings::ib_sig_err) -> SignatureError {
    let block = BlockError {
        kind: match raw.err_type {
            bindings::IB_SIG_BAD_APPTAG => ErrorKind::AppTag,
            bindings::IB_SIG_BAD_REFTAG => ErrorKind::RefTag,
            _ => ErrorKind::Guard,
        },
        expected: raw.expected,
        actual: raw.actual,
        offset: raw.sig_err_offset,
    };
    SignatureError {
        block,
        key: raw.key,
    }
}

/// Makes a `struct ib_sig_attrs`.
#[inline]
pub fn attrs_to_raw(attrs: &Attrs) -> bindings::ib_sig_attrs {
    bindings::ib_sig_attrs {
        mem: domain_to_raw(attrs.mem),
        wire: domain_to_raw(attrs.wire),
        check_mask: attrs.check_mask,
        meta_length: 0,
    }
}

#[inline]
fn domain_to_raw(dif: Option<Dif>) -> bindings::ib_sig_domain {
    // That is `IB_SIG_TYPE_NONE`.
    let mut raw: bindings::ib_sig_domain = pin_init::zeroed();
    if let Some(dif) = dif {
        raw.sig_type = bindings::IB_SIG_TYPE_T10_DIF;
        raw.sig.dif = bindings::ib_t10_dif_domain {
            bg_type: match dif.guard_type {
                GuardType::Crc => bindings::IB_T10DIF_CRC,
                GuardType::IpChecksum => bindings::IB_T10DIF_CSUM,
            },
            pi_interval: dif.interval,
            bg: dif.guard_seed,
            app_tag: dif.app_tag,
            ref_tag: dif.ref_tag,
            ref_remap: dif.ref_remap,
            app_escape: dif.app_escape,
            ref_escape: dif.ref_escape,
            apptag_check_mask: dif.apptag_check_mask,
        };
    }
    raw
}
