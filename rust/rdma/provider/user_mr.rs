// SPDX-License-Identifier: GPL-2.0

//! A program's MRs, signature keys and windows.

use super::{
    arguments::{driver_data, no_driver_data, Arguments},
    mr::{check_entries, create},
    object::{DeviceObject, MrObject, MwObject, PdObject},
    traits::Provider,
};
use crate::{
    bindings,
    errno::EOPNOTSUPP,
    log,
    memory::{Entries, Kind, Mr, Pinned, WindowKind},
    owner::Owner,
};
use kernel::{error::from_result, prelude::*};
use verbs::Access;

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn reg_user_mr<P: Provider>(
    pd: *mut bindings::ib_pd,
    address: u64,
    length: u64,
    iova: u64,
    access: c_int,
    dma_handle: *mut bindings::ib_dmah,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_mr {
    let access = Access::from_raw(access);
    let parts = |provider: &P, value: &P::Pd| {
        if udata.is_null() || !dma_handle.is_null() {
            return Err(EOPNOTSUPP);
        }
        // SAFETY: It is the command's.
        if unsafe { (*udata).inlen } == 0 {
            // SAFETY: As above.
            unsafe { no_driver_data(udata) }?;
            // SAFETY: The device outlives its MRs, which unpin their pages as they are destroyed.
            let pinned = unsafe {
                Pinned::new(
                    (*pd).device,
                    address,
                    length,
                    access.contains(Access::LOCAL_WRITE),
                )
            }?;
            return Ok((
                Kind::User {
                    pinned,
                    access,
                    iova,
                },
                None,
            ));
        }
        if (address, length, iova, access) != (0, 0, 0, Access::LOCAL_READ) {
            return Err(log::refuse(
                EINVAL,
                "a signature key has no memory of its own",
            ));
        }
        // SAFETY: As above.
        let key = unsafe { driver_data(udata) }?;
        Ok((signature_key(provider, value, key)?, None))
    };
    // SAFETY: The core passes a PD of our device.
    unsafe { create::<P>(pd, Some(Owner::User), parts) }.unwrap_or_else(Error::to_ptr)
}

fn signature_key<P: Provider>(
    provider: &P,
    pd: &P::Pd,
    key: bindings::rsig_ib_reg_key,
) -> Result<Kind> {
    if !P::HAS_CREATE_SIGNATURE_MR {
        return Err(EOPNOTSUPP);
    }
    let (data, prot) = (key.max_data_entries, key.max_pi_entries);
    [data, prot].into_iter().try_for_each(check_entries::<P>)?;
    let most = Entries { data, prot };
    let (signature, offload) = provider.create_signature_mr(pd, most)?;
    Ok(Kind::UserKey(most, offload, signature))
}

/// # Safety
///
/// Must be called by the core as this method of a `P` device.
pub(super) unsafe extern "C" fn check_key<P: Provider>(
    attrs: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    use bindings::*;

    from_result(|| {
        // SAFETY: By the safety requirements, and the method's definition.
        let (arguments, mr) = unsafe {
            let arguments = Arguments::new(attrs);
            (
                arguments,
                MrObject::<P>::get(arguments.object(RSIG_IB_ATTR_CHECK_KEY_HANDLE)?),
            )
        };
        let mut answer: rsig_ib_key_error = pin_init::zeroed();
        if let Some(error) = mr.memory.check_user_key()? {
            answer.type_ = abi::key_error_type(error.block.field);
            answer.expected = error.block.expected;
            answer.actual = error.block.actual;
            answer.offset = error.block.offset;
        }
        // SAFETY: By the method's definition.
        unsafe { arguments.output(RSIG_IB_ATTR_CHECK_KEY_ERROR, &answer) }?;
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_mw<P: Provider>(
    mw: *mut bindings::ib_mw,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The core passes a new window of our size, in a PD of our device.
    from_result(|| unsafe {
        no_driver_data(udata)?;
        let (device, pd) = (
            DeviceObject::<P>::get((*mw).device),
            PdObject::<P>::get((*mw).pd),
        );
        let kind = Kind::Window(match (*mw).type_ {
            bindings::IB_MW_TYPE_1 => WindowKind::OfPd,
            _ => WindowKind::OfQp,
        });
        let create = || Mr::new(&device.keys, pd.id, pd.owner, kind);
        let window = device.quotas.mrs.admit(Owner::User, create)?;
        (*mw).rkey = window.key();
        MwObject::<P>::init(mw, window);
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn dealloc_mw<P: Provider>(mw: *mut bindings::ib_mw) -> c_int {
    // SAFETY: The window was created, and this is its last use.
    unsafe {
        drop(MwObject::<P>::take(mw));
        DeviceObject::<P>::get((*mw).device)
            .quotas
            .mrs
            .release(Owner::User);
    }
    0
}
