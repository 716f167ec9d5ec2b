// SPDX-License-Identifier: GPL-2.0

//! The rules of the signature verbs, on any device.

#![forbid(unsafe_code)]

use kernel::prelude::*;
use pi::{Caps, Layout};
use rdma::{
    consumer::{Device, Direction, HardwareMr, MrKind, OwnedMr, Pd},
    errno::EOPNOTSUPP,
    log,
    memory::MappedList,
    owner::Owner,
    signature::{self, Formats},
};
use rdma_bindings::{
    ib_mr_init_attr, ib_sig_caps, IB_MR_SG_GAPS_EN, IB_MR_SIGNATURE_EN, IB_MR_SIGNATURE_FALLBACK,
    IB_MR_SIGNATURE_SOFTWARE, IB_SIG_INCOMING, IB_SIG_OUTGOING,
};
use verbs::Access;

const SOFTWARE_FLAGS: u32 = IB_MR_SIGNATURE_FALLBACK | IB_MR_SIGNATURE_SOFTWARE;
const SOFTWARE_MAX_DESCRIPTORS: u32 = 4096;
/// It bounds the time of a call that cannot sleep.
const SOFTWARE_MAX_WIRE_LENGTH: u64 = 32 << 20;

const DIRECTIONS: i32 = (IB_SIG_OUTGOING | IB_SIG_INCOMING) as i32;

fn takes_software_path(device: &Device, flags: u32) -> Result<bool> {
    if flags & !(IB_MR_SIGNATURE_EN | IB_MR_SG_GAPS_EN | SOFTWARE_FLAGS) != 0 {
        return Err(log::refuse(EOPNOTSUPP, "flags has an unknown bit"));
    }
    Ok(flags & IB_MR_SIGNATURE_SOFTWARE != 0
        || (flags & IB_MR_SIGNATURE_FALLBACK != 0 && !device.has_signatures()))
}

fn lacking() -> Error {
    log::refuse(EOPNOTSUPP, "flags asks for an MR that the device lacks")
}

pub(crate) fn query_caps(device: &Device, flags: u32) -> Result<ib_sig_caps> {
    if !takes_software_path(device, flags)? {
        return device.signature_caps().ok_or_else(lacking);
    }
    let longest = device.max_plain_length().ok_or_else(lacking)?;
    let caps = Caps {
        features: Caps::ALL.features | Caps::SOFTWARE,
        ..Caps::ALL
    };
    let limits = ib_sig_caps {
        max_reg_descriptors: SOFTWARE_MAX_DESCRIPTORS,
        max_wire_length: longest.min(SOFTWARE_MAX_WIRE_LENGTH) as u32,
        ..Default::default()
    };
    Ok(signature::caps_to_raw(caps, limits))
}

pub(crate) fn create_mr<'a>(pd: &'a Pd, attr: &ib_mr_init_attr) -> Result<OwnedMr<'a>> {
    let (device, flags, descriptors) = (pd.device(), attr.flags, attr.max_reg_descriptors);
    let within = |value, limit, cause| match (1..=limit).contains(&value) {
        true => Ok(()),
        false => Err(log::refuse(EINVAL, cause)),
    };
    let descriptors_within = |limit| {
        within(
            descriptors,
            limit,
            "max_reg_descriptors is 0 or above the device's limit",
        )
    };
    let is_software = takes_software_path(device, flags)?;
    let kind = if flags & IB_MR_SIGNATURE_EN != 0 {
        MrKind::Signature
    } else if flags & SOFTWARE_FLAGS != 0 {
        return Err(log::refuse(
            EINVAL,
            "flags asks for the software path, but for no signatures",
        ));
    } else if flags & IB_MR_SG_GAPS_EN != 0 {
        MrKind::Gaps
    } else {
        MrKind::Plain
    };
    if is_software {
        let (caps, length) = (query_caps(device, flags)?, attr.max_wire_length);
        descriptors_within(caps.max_reg_descriptors)?;
        within(
            length,
            caps.max_wire_length,
            "max_wire_length is 0 or above the device's limit",
        )?;
        return pd.alloc_software_mr(descriptors, length);
    }
    descriptors_within(device.max_descriptors(kind).ok_or_else(lacking)?)?;
    pd.alloc_mr(kind, descriptors)
}

/// Splits a handover's `access` into its rights and its direction.
pub(crate) fn split_access(access: i32) -> Result<(Access, Option<Direction>)> {
    let direction = match (access & DIRECTIONS) as u32 {
        0 => None,
        IB_SIG_OUTGOING => Some(Direction::Outgoing),
        IB_SIG_INCOMING => Some(Direction::Incoming),
        _ => return Err(log::refuse_request(EINVAL, "access has both directions")),
    };
    // The optional ones may be ignored, and some mlx5 cards would refuse the post for them.
    let rights = Access::from_raw(access & !DIRECTIONS & !Access::OPTIONAL.as_raw());
    (rights.check_for_signature_mr()).map_err(|cause| log::refuse_request(EINVAL, cause))?;
    Ok((rights, direction))
}

/// Returns the one direction of a handover on the software path, and the rights for that.
pub(crate) fn one_way(rights: Access, direction: Option<Direction>) -> Result<(Access, Direction)> {
    let has = |right| rights.contains(right);
    let direction = match direction {
        Some(Direction::Incoming) if !has(Access::LOCAL_WRITE) => {
            return Err(log::refuse_request(
                EINVAL,
                "access is incoming, but lets nothing write",
            ))
        }
        Some(direction) => direction,
        None if !has(Access::LOCAL_WRITE) => Direction::Outgoing,
        None if has(Access::REMOTE_WRITE) && !has(Access::REMOTE_READ) => Direction::Incoming,
        None => {
            let cause = "access needs IB_SIG_OUTGOING or IB_SIG_INCOMING on the software path";
            return Err(log::refuse_request(EINVAL, cause));
        }
    };
    let kept = match direction {
        Direction::Outgoing => Access::REMOTE_READ,
        Direction::Incoming => Access::LOCAL_WRITE | Access::REMOTE_WRITE,
    };
    Ok((Access::from_raw(rights.as_raw() & kept.as_raw()), direction))
}

/// Checked here for every device, because mlx5 encodes what it does not know as something else.
pub(crate) fn layout(formats: &Formats, data_len: usize, prot_len: usize) -> Result<Layout> {
    let layout = formats.layout(Owner::Kernel, data_len, prot_len)?;
    // mlx5 adds the lengths up in an `int`.
    if i32::try_from(data_len + prot_len).is_err() {
        return Err(log::refuse_request(
            EINVAL,
            "data_sg and prot_sg together are 2 GiB or more",
        ));
    }
    if u32::try_from(layout.wire_len()).is_err() {
        return Err(log::refuse_request(
            EINVAL,
            "data_sg is too long for an SGE",
        ));
    }
    Ok(layout)
}

pub(crate) fn map(
    mut mr: HardwareMr<'_>,
    formats: &Formats,
    [data, prot]: [MappedList<'_>; 2],
) -> Result<Layout> {
    if let Formats::Any(signature) = formats {
        let caps = mr.device().signature_caps().ok_or_else(lacking)?;
        signature::admit(Owner::Kernel, &signature::caps_from_raw(&caps), signature)?;
    }
    let layout = layout(formats, data.size(), prot.size())?;
    mr.map(formats, data, prot)
        .map_err(|error| log::refuse_request(error, "the device refuses data_sg or prot_sg"))?;
    Ok(layout)
}
