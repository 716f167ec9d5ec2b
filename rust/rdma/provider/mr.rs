// SPDX-License-Identifier: GPL-2.0

//! Memory regions, and the kinds that modules have.

use super::{
    object::{DeviceObject, Mr, MrObject, Pd, PdObject, Signature},
    traits::Provider,
};
use crate::{
    bindings, log,
    memory::{self, Entries, Kind, MappedList, SignatureMr, VirtualList},
    owner::Owner,
    signature::SignatureError,
};
use core::{cell::Cell, mem::MaybeUninit, ptr::null_mut};
use kernel::{
    error::from_result,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use verbs::Access;

pub(super) fn check_entries<P: Provider>(entries: u32) -> Result {
    if !(1..=P::LIMITS.max_list_entries).contains(&entries) {
        return Err(log::refuse(
            EINVAL,
            "an MR's list size is 0 or above the limit",
        ));
    }
    Ok(())
}

/// Unlike other objects, an MR is the provider's to allocate. It takes the quota of `counted`.
///
/// # Safety
///
/// `pd` must be a PD of a `P` device.
pub(super) unsafe fn create<P: Provider>(
    pd: *mut bindings::ib_pd,
    counted: Option<Owner>,
    parts: impl FnOnce(&P, &P::Pd) -> Result<(Kind, Option<KBox<dyn SignatureMr>>)>,
) -> Result<*mut bindings::ib_mr> {
    // SAFETY: By the safety requirements.
    let (device, pd) = unsafe { (DeviceObject::<P>::get((*pd).device), PdObject::<P>::get(pd)) };
    let make = || {
        let (kind, signature) = parts(&device.provider, &pd.value)?;
        let whole = |provider| Signature {
            provider,
            wide: Cell::default(),
            has_wide: Cell::new(false),
        };
        let signature = signature
            .map(|part| KBox::new(whole(part), pd.owner.flags()))
            .transpose()?;
        let object = KBox::<MrObject<P>>::new_uninit(pd.owner.flags() | __GFP_ZERO)?;
        // Last, because a program can hold an MR as soon as it has a key.
        let memory = memory::Mr::new(&device.keys, pd.id, pd.owner, kind)?;
        Ok((object, memory, signature))
    };
    let (object, memory, signature) = match counted {
        Some(owner) => device.quotas.mrs.admit(owner, make),
        None => make(),
    }?;
    let mr = KBox::into_raw(object).cast::<bindings::ib_mr>();
    // SAFETY: The allocation is new, zeroed and of the right size.
    unsafe {
        ((*mr).lkey, (*mr).rkey) = (memory.key(), memory.key());
        MrObject::<P>::init(
            mr,
            Mr {
                memory,
                signature,
                counted,
                next_orphan: Atomic::new(null_mut()),
            },
        );
    }
    Ok(mr)
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn get_dma_mr<P: Provider>(
    pd: *mut bindings::ib_pd,
    access: c_int,
) -> *mut bindings::ib_mr {
    // SAFETY: The core passes a PD of our device.
    unsafe {
        create::<P>(pd, None, |_, _| {
            Ok((Kind::Dma(Access::from_raw(access)), None))
        })
    }
    .unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_mr<P: Provider>(
    pd: *mut bindings::ib_pd,
    kind: bindings::ib_mr_type,
    entries: u32,
) -> *mut bindings::ib_mr {
    let gaps = match kind {
        bindings::IB_MR_TYPE_MEM_REG => false,
        bindings::IB_MR_TYPE_SG_GAPS => true,
        _ => return log::refuse(EINVAL, "mr_type").to_ptr(),
    };
    // SAFETY: The core passes a PD of our device.
    let mr = check_entries::<P>(entries).and_then(|()| unsafe {
        create::<P>(pd, Some(Owner::Kernel), |_, _| {
            Ok((Kind::Fast { entries, gaps }, None))
        })
    });
    mr.unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn alloc_mr_integrity<P: Provider>(
    pd: *mut bindings::ib_pd,
    data: u32,
    prot: u32,
) -> *mut bindings::ib_mr {
    let most = Entries { data, prot };
    let sized = [data, prot].into_iter().try_for_each(check_entries::<P>);
    // SAFETY: The core passes a PD of our device.
    let mr = sized.and_then(|()| unsafe {
        create::<P>(pd, Some(Owner::Kernel), |provider, pd| {
            let (signature, offload) = provider.create_signature_mr(pd, most)?;
            Ok((Kind::Signature(most, offload), Some(signature)))
        })
    });
    mr.unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn dereg_mr<P: Provider>(
    mr: *mut bindings::ib_mr,
    _: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: The MR is from `create`, in a PD of our device. Unless this fails, it is the core's
    // last use of it.
    unsafe {
        let value = MrObject::<P>::get(mr);
        match value.memory.close() {
            Ok(()) => destroy::<P>(mr),
            // Another thread has used the key before the call that makes it has failed. The core
            // takes no refusal now, so the MR goes with its PD.
            Err(_) if bindings::shim_mr_is_aborted(mr) => {
                let orphans = &PdObject::<P>::get((*mr).pd).orphans;
                (value.next_orphan).store(orphans.xchg(mr.cast(), Relaxed), Relaxed);
            }
            Err(error) => return error.to_errno(),
        }
    }
    0
}

/// # Safety
///
/// `mr` must be from [`create`], and this be its last use.
unsafe fn destroy<P: Provider>(mr: *mut bindings::ib_mr) {
    // SAFETY: By the safety requirements.
    unsafe {
        let counted = MrObject::<P>::get(mr).counted;
        drop(MrObject::<P>::take(mr));
        if let Some(owner) = counted {
            DeviceObject::<P>::get((*mr).device)
                .quotas
                .mrs
                .release(owner);
        }
        drop(KBox::from_raw(mr.cast::<MaybeUninit<MrObject<P>>>()));
    }
}

/// # Safety
///
/// `pd` must be being destroyed.
pub(super) unsafe fn destroy_orphans<P: Provider>(pd: &Pd<P>) {
    let mut next = pd.orphans.load(Relaxed);
    while !next.is_null() {
        let mr = next.cast();
        // SAFETY: Only this list leads to the MR. The core has ordered this after its `dereg_mr`.
        unsafe {
            next = MrObject::<P>::get(mr).next_orphan.load(Relaxed);
            destroy::<P>(mr);
        }
    }
}

pub(super) fn signature_of<P: Provider>(mr: &Mr<P>) -> Result<&Signature> {
    let signature = mr.signature.as_deref();
    signature.ok_or_else(|| log::refuse(EINVAL, "mr is not a signature MR"))
}

/// # Safety
///
/// The arguments must describe one list of a mapping operation, which lasts for `'a`.
#[inline(always)]
unsafe fn list<'a>(
    first: *mut bindings::scatterlist,
    count: c_int,
    offset: *mut c_uint,
) -> Result<VirtualList<'a>> {
    // SAFETY: The consumer has mapped the list for our device, and `offset` is null or valid.
    unsafe {
        let skip = offset.as_ref().copied().unwrap_or(0);
        VirtualList::new(MappedList::from_raw(first, count)?, skip)
    }
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn map_mr_sg<P: Provider>(
    mr: *mut bindings::ib_mr,
    first: *mut bindings::scatterlist,
    count: c_int,
    offset: *mut c_uint,
) -> c_int {
    from_result(|| {
        // SAFETY: The consumer passes its MR and a mapped list.
        let (value, list, page_size) = unsafe {
            (
                MrObject::<P>::get(mr),
                list(first, count, offset)?,
                (*mr).page_size,
            )
        };
        if value.signature.is_some() {
            return Err(log::refuse_request(
                EINVAL,
                "mr is not a fast-registration MR",
            ));
        }
        let mapping = value.memory.map(list, page_size, P::LIMITS.max_mr_size)?;
        // SAFETY: The consumer does not use the MR during this call; `offset` is null or valid.
        unsafe {
            (*mr).iova = mapping.start;
            (*mr).length = mapping.length.into();
            if let Some(offset) = offset.as_mut() {
                *offset = 0;
            }
        }
        Ok(mapping.entries.try_into()?)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn map_mr_sg_pi<P: Provider>(
    mr: *mut bindings::ib_mr,
    data: *mut bindings::scatterlist,
    data_count: c_int,
    data_offset: *mut c_uint,
    prot: *mut bindings::scatterlist,
    prot_count: c_int,
    prot_offset: *mut c_uint,
) -> c_int {
    from_result(|| {
        // SAFETY: The consumer passes its MR and two mapped lists.
        let (value, data, prot) = unsafe {
            (
                MrObject::<P>::get(mr),
                list(data, data_count, data_offset)?,
                list(prot, prot_count, prot_offset)?,
            )
        };
        let Signature {
            provider: signature,
            has_wide,
            ..
        } = signature_of(value)?;
        has_wide.set(false);
        let mapped = value
            .memory
            .map_protected([data, prot], P::LIMITS.max_mr_size);
        let (data_length, prot_length) = mapped
            .and_then(|[data, prot]| {
                signature
                    .map(data, prot)
                    .map(|()| (data.size(), prot.size()))
            })
            .inspect_err(|_| {
                value.memory.unmap();
                signature.unmap();
            })?;
        // Consumers compute their wire lengths from these, so they must be as mlx5 sets them.
        // SAFETY: The core has checked that this is an integrity MR, so it has `sig_attrs`.
        unsafe {
            (*(*mr).sig_attrs).meta_length = prot_length.try_into()?;
            (*mr).iova = 0;
            (*mr).length = u64::from(data_length) + u64::from(prot_length);
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the core as this operation of a `P` device.
pub(super) unsafe extern "C" fn check_mr_status<P: Provider>(
    mr: *mut bindings::ib_mr,
    mask: u32,
    status: *mut bindings::ib_mr_status,
) -> c_int {
    from_result(|| {
        // SAFETY: The consumer passes a status to fill, which may be uninitialised.
        unsafe { (*status).fail_status = 0 };
        match mask {
            0 => return Ok(0),
            bindings::IB_MR_CHECK_SIG_STATUS => {}
            _ => return Err(log::refuse(EINVAL, "check_mask has an unknown bit")),
        }
        // SAFETY: The MR exists for this call.
        let (value, key) = unsafe { (MrObject::<P>::get(mr), (*mr).lkey) };
        if let Some(error) = signature_of(value)?.provider.check(key) {
            // SAFETY: The consumer passes a status to fill.
            unsafe {
                (*status).fail_status = bindings::IB_MR_CHECK_SIG_STATUS;
                (*status).sig_err = SignatureError::from(error).to_raw();
            }
        }
        Ok(0)
    })
}
