// SPDX-License-Identifier: GPL-2.0

//! The core's signature structures, as the `pi` crate's types.

use crate::{bindings, errno::EOPNOTSUPP, log, owner::Owner};
use kernel::{fmt::Arguments, prelude::*};
use pi::{
    Attrs, BadBlock, BlockError, Caps, Dif, Domain, ErrorKind, Field, Format, GuardType, Layout,
    Masks, Protection, Refusal, Signature,
};

/// What a handover asks for, in the form that its consumer chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formats {
    /// `struct ib_sig_attrs`.
    T10(Attrs),
    /// `struct ib_sig_attrs_ex`.
    Any(Signature),
}

impl Formats {
    /// Returns the bytes of data and of metadata in each block of `domain`, if it has tuples.
    #[inline]
    pub fn block(&self, domain: Domain) -> Option<(u32, usize)> {
        match (self, domain) {
            (Self::T10(Attrs { mem: dif, .. }), Domain::Mem)
            | (Self::T10(Attrs { wire: dif, .. }), Domain::Wire) => {
                dif.map(|dif| (dif.interval.into(), pi::TUPLE_SIZE))
            }
            (Self::Any(signature), _) => (signature.protection(domain))
                .map(|protection| (protection.block_size, protection.meta_len())),
        }
    }

    /// Returns them as `struct ib_sig_attrs`, or logs what that lacks.
    pub fn to_t10(&self, owner: Owner) -> Result<Attrs> {
        match self {
            Self::T10(attrs) => Ok(*attrs),
            Self::Any(signature) => {
                admit(owner, &Caps::T10, signature)?;
                signature.to_t10().ok_or(EOPNOTSUPP)
            }
        }
    }

    /// Checks them against the lengths of a handover's lists, and logs why if they do not fit.
    pub fn layout(&self, owner: Owner, data_len: usize, prot_len: usize) -> Result<Layout> {
        let mut layout = Layout::default();
        self.lay_out(&mut layout, owner, data_len, prot_len)
            .map(|()| layout)
    }

    /// The same, as [`Layout::set`] does it.
    #[inline(always)]
    pub fn lay_out(
        &self,
        layout: &mut Layout,
        owner: Owner,
        data_len: usize,
        prot_len: usize,
    ) -> Result {
        match self {
            Self::T10(attrs) => layout.set_t10(attrs, data_len, prot_len),
            Self::Any(signature) => layout.set(signature, data_len, prot_len),
        }
        .map_err(|refusal| {
            refuse(
                owner,
                refusal,
                fmt!("; it has {data_len} data and {prot_len} protection bytes"),
            )
        })
    }
}

/// A bad block, as `ib_check_sig_mr` reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What was wrong, and where.
    pub block: BadBlock,
    /// The key that the MR had at the time.
    pub key: u32,
}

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

/// Checks that a device with `caps` can do a handover, and logs why if not.
pub fn admit(owner: Owner, caps: &Caps, signature: &Signature) -> Result {
    (caps.admits(signature)).map_err(|refusal| refuse(owner, refusal, fmt!("")))
}

/// Reads a `struct ib_sig_attrs_ex`. Fails with `EINVAL` if a format or a flag is unknown.
pub fn signature_from_raw(raw: &bindings::ib_sig_attrs_ex) -> Result<Signature> {
    let read = || {
        Ok(Signature {
            mem: protection_from_raw(Domain::Mem, &raw.mem)?,
            wire: protection_from_raw(Domain::Wire, &raw.wire)?,
            copy_mask: match raw.flags {
                0 => None,
                bindings::IB_SIG_COPY_MASK => Some(raw.copy_mask),
                _ => return Err(Refusal::UnknownFlags),
            },
        })
    };
    read().map_err(|refusal| refuse(Owner::Kernel, refusal, fmt!("")))
}

fn protection_from_raw(
    domain: Domain,
    raw: &bindings::ib_sig_domain_ex,
) -> Result<Option<Protection>, Refusal> {
    if raw.format == bindings::IB_SIG_FORMAT_NONE {
        return Ok(None);
    }
    let format = Format::from_raw(raw.format).ok_or(Refusal::UnknownFormat(domain))?;
    let protection = Protection {
        meta_size: raw.meta_size,
        app_tag: raw.app_tag,
        storage_tag_bits: raw.storage_tag_bits,
        storage_tag: raw.storage_tag,
        ref_tag: raw.ref_tag,
        check: Masks {
            guard: raw.check.guard,
            storage_tag: raw.check.storage_tag,
            ref_tag: raw.check.ref_tag,
            app_tag: raw.check.app_tag,
        },
        ..Protection::new(format, raw.block_size)
    };
    let flagged = protection.with_flags(raw.flags);
    flagged.map(Some).ok_or(Refusal::UnknownDomainFlags(domain))
}

/// Reads a `struct ib_sig_attrs`. Fails with `EINVAL` if an enumeration is out of range.
#[inline(always)]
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

#[inline(always)]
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

// The rest is inline because rdma_ulp.ko uses it, and this crate exports no symbols.

impl Finding {
    /// Converts from C.
    #[inline]
    pub fn from_raw(raw: &bindings::ib_sig_bad_block) -> Self {
        let block = BadBlock {
            field: Field::from_raw(raw.field).unwrap_or(Field::Guard),
            expected: raw.expected,
            actual: raw.actual,
            offset: raw.offset,
        };
        Self {
            block,
            key: raw.key,
        }
    }

    /// Converts to C.
    #[inline]
    pub fn to_raw(self) -> bindings::ib_sig_bad_block {
        bindings::ib_sig_bad_block {
            field: self.block.field.to_raw(),
            key: self.key,
            expected: self.block.expected,
            actual: self.block.actual,
            offset: self.block.offset,
        }
    }
}

impl From<Finding> for SignatureError {
    #[inline]
    fn from(Finding { block, key }: Finding) -> Self {
        Self {
            block: block.into(),
            key,
        }
    }
}

impl From<SignatureError> for Finding {
    #[inline]
    fn from(SignatureError { block, key }: SignatureError) -> Self {
        Self {
            block: block.into(),
            key,
        }
    }
}

/// Reads the start of a `struct ib_sig_caps`.
#[inline]
pub fn caps_from_raw(raw: &bindings::ib_sig_caps) -> Caps {
    Caps {
        formats: raw.formats,
        block_sizes: raw.block_sizes,
        features: raw.features,
        max_meta_size: raw.max_meta_size,
    }
}

/// Makes a `struct ib_sig_caps`, with the rest from `limits`.
#[inline]
pub fn caps_to_raw(caps: Caps, limits: bindings::ib_sig_caps) -> bindings::ib_sig_caps {
    bindings::ib_sig_caps {
        formats: caps.formats,
        block_sizes: caps.block_sizes,
        features: caps.features,
        max_meta_size: caps.max_meta_size,
        ..limits
    }
}

/// Makes a `struct ib_sig_attrs_ex`.
#[inline]
pub fn signature_to_raw(signature: &Signature) -> bindings::ib_sig_attrs_ex {
    bindings::ib_sig_attrs_ex {
        mem: signature
            .mem
            .map_or_else(pin_init::zeroed, protection_to_raw),
        wire: signature
            .wire
            .map_or_else(pin_init::zeroed, protection_to_raw),
        flags: signature
            .copy_mask
            .map_or(0, |_| bindings::IB_SIG_COPY_MASK),
        copy_mask: signature.copy_mask.unwrap_or(0),
    }
}

#[inline]
fn protection_to_raw(protection: Protection) -> bindings::ib_sig_domain_ex {
    bindings::ib_sig_domain_ex {
        format: protection.format.to_raw(),
        flags: protection.flags(),
        block_size: protection.block_size,
        meta_size: protection.meta_size,
        app_tag: protection.app_tag,
        storage_tag_bits: protection.storage_tag_bits,
        storage_tag: protection.storage_tag,
        ref_tag: protection.ref_tag,
        check: bindings::ib_sig_masks {
            guard: protection.check.guard,
            storage_tag: protection.check.storage_tag,
            ref_tag: protection.check.ref_tag,
            app_tag: protection.check.app_tag,
        },
    }
}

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
