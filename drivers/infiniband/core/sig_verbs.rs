// SPDX-License-Identifier: GPL-2.0

//! The signature verbs. They work on any device, through its `ib_device_ops` alone.

#![forbid(unsafe_code)]

use kernel::prelude::*;
use rdma::{
    consumer::{MrKind, OwnedMr, Pd, SignatureMrMut},
    errno::EOPNOTSUPP,
    log,
    memory::MappedList,
    owner::Owner,
    signature,
};
use rdma_bindings::{IB_MR_SG_GAPS_EN, IB_MR_SIGNATURE_EN};
use verbs::Access;

/// What a prepared handover will make of its MR.
pub(crate) struct Handover {
    pub(crate) key: u32,
    pub(crate) iova: u64,
    pub(crate) wire_length: u32,
}

pub(crate) fn create_mr(pd: &Pd, flags: u32, descriptors: u32) -> Result<OwnedMr<'_>> {
    let kind = if flags & !(IB_MR_SIGNATURE_EN | IB_MR_SG_GAPS_EN) != 0 {
        return Err(log::refuse(EOPNOTSUPP, "flags has an unknown bit"));
    } else if flags & IB_MR_SIGNATURE_EN != 0 {
        MrKind::Signature
    } else if flags & IB_MR_SG_GAPS_EN != 0 {
        MrKind::Gaps
    } else {
        MrKind::Plain
    };
    let limit = pd
        .max_descriptors(kind)
        .ok_or_else(|| log::refuse(EOPNOTSUPP, "flags asks for an MR that the device lacks"))?;
    if !(1..=limit).contains(&descriptors) {
        return Err(log::refuse(
            EINVAL,
            "max_reg_descriptors is 0 or above the device's limit",
        ));
    }
    pd.alloc_mr(kind, descriptors)
}

pub(crate) fn prepare_handover(
    mut mr: SignatureMrMut<'_>,
    attrs: &pi::Attrs,
    data: MappedList<'_>,
    prot: MappedList<'_>,
    access: Access,
) -> Result<Handover> {
    access
        .check_for_signature_mr()
        .map_err(|cause| log::refuse_request(EINVAL, cause))?;
    // Checked here for every device, because mlx5 encodes what it does not know as something else.
    let layout = signature::layout(Owner::Kernel, attrs, data.size(), prot.size())?;
    // mlx5 adds the lengths up in an `int`.
    if i32::try_from(data.size() + prot.size()).is_err() {
        return Err(log::refuse_request(
            EINVAL,
            "data_sg and prot_sg together are 2 GiB or more",
        ));
    }
    let wire_length = u32::try_from(layout.wire_len())
        .map_err(|_| log::refuse_request(EINVAL, "data_sg is too long for an SGE"))?;
    mr.map(attrs, data, prot)
        .map_err(|error| log::refuse_request(error, "the device refuses data_sg or prot_sg"))?;
    Ok(Handover {
        key: mr.next_key(),
        iova: mr.iova(),
        wire_length,
    })
}
