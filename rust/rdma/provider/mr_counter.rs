// SPDX-License-Identifier: GPL-2.0

//! Counters of the remote accesses to MRs.

use super::{
    object::{CqObject, DeviceObject, MrObject, Object},
    traits::{MrCounter, Provider},
};
use crate::{
    bindings,
    extension::Counts,
    log,
    queue::{Opcode, Promiser, Ticket},
};
use core::mem::MaybeUninit;
use kernel::{error::from_result, prelude::*};
use verbs::Access;

struct Counter<P: Provider> {
    // Dropped first, so that it can keep its last promise.
    value: KBox<dyn MrCounter<P::Attachment>>,
    promiser: Promiser,
}

type CounterObject<P> = Object<bindings::ib_mr_counter, Counter<P>>;

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn create<P: Provider>(
    cq: *mut bindings::ib_cq,
    flags: u32,
) -> *mut bindings::ib_mr_counter {
    let (counted, opcode) = match flags {
        bindings::IB_MR_COUNT_READS => (Access::REMOTE_READ, Opcode::Read),
        bindings::IB_MR_COUNT_WRITES => (Access::REMOTE_WRITE, Opcode::Write),
        _ => (Access::REMOTE_READ | Access::REMOTE_WRITE, Opcode::Read),
    };
    // SAFETY: The CQ is of our device.
    let (device, (_, cq)) = unsafe { (DeviceObject::<P>::get((*cq).device), CqObject::get(cq)) };
    let counter = device
        .provider
        .create_mr_counter(cq.owner(), counted)
        .and_then(|value| {
            let promiser = Promiser::new(cq, opcode)?;
            let object = KBox::<CounterObject<P>>::new_uninit(cq.owner().flags() | __GFP_ZERO)?;
            let counter = KBox::into_raw(object).cast();
            // SAFETY: The allocation is new and of the right size.
            unsafe { CounterObject::<P>::init(counter, Counter { value, promiser }) };
            Ok(counter)
        });
    counter.unwrap_or_else(Error::to_ptr)
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn destroy<P: Provider>(counter: *mut bindings::ib_mr_counter) {
    // SAFETY: The counter is from `create`, and this is its last use.
    unsafe {
        drop(CounterObject::<P>::take(counter));
        drop(KBox::from_raw(
            counter.cast::<MaybeUninit<CounterObject<P>>>(),
        ));
    }
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn set_bound<P: Provider, const BOUND: bool>(
    counter: *mut bindings::ib_mr_counter,
    mr: *mut bindings::ib_mr,
) -> c_int {
    // SAFETY: Both exist for this call, and are of our device.
    let (counter, mr) = unsafe {
        (
            &CounterObject::<P>::get(counter).value,
            MrObject::<P>::get(mr),
        )
    };
    from_result(|| {
        let mr = mr.memory.attachment();
        let mr = mr.ok_or_else(|| log::refuse(EINVAL, "mr is a DMA MR"))?;
        if BOUND {
            counter.bind(mr)?;
        } else {
            counter.unbind(mr)?;
        }
        Ok(0)
    })
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn read<P: Provider>(
    counter: *mut bindings::ib_mr_counter,
    counts: *mut bindings::ib_mr_counts,
) {
    // SAFETY: The counter exists for this call, and the consumer passes a structure to fill.
    unsafe { counts.write(CounterObject::<P>::get(counter).value.read().to_raw()) };
}

/// # Safety
///
/// Must be called by the midlayer as this hook of a `P` device.
pub(super) unsafe extern "C" fn arm<P: Provider>(
    counter: *mut bindings::ib_mr_counter,
    threshold: *const bindings::ib_mr_counts,
    cqe: *mut bindings::ib_cqe,
) -> c_int {
    // SAFETY: The counter and the threshold exist for this call. The consumer expects one
    // completion with `cqe` on the counter's CQ.
    unsafe {
        arm_for::<P>(
            counter,
            Counts::from_raw(&*threshold),
            Ticket::new(cqe as usize as u64),
        )
    }
}

/// # Safety
///
/// `counter` must be of a `P` device, and exist for this call. `ticket` must be for its CQ.
pub(super) unsafe fn arm_for<P: Provider>(
    counter: *mut bindings::ib_mr_counter,
    threshold: Counts,
    ticket: Ticket,
) -> c_int {
    // SAFETY: By the safety requirements.
    let Counter { value, promiser } = unsafe { CounterObject::<P>::get(counter) };
    from_result(|| {
        promiser
            .offer(ticket, |promise| value.arm(threshold, promise))
            .map(|()| 0)
    })
}
