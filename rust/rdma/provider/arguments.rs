// SPDX-License-Identifier: GPL-2.0

//! The arguments of a program's command, as the core has copied or found them.

use crate::{bindings, log};
use core::{marker::PhantomData, mem::MaybeUninit};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};

/// A structure of the user ABI.
///
/// # Safety
///
/// It must have no padding, and any bytes must be a valid one.
pub(super) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($name:ty),*) => {$(
        // SAFETY: It is made of numbers, and the ABI leaves no room between them.
        unsafe impl Plain for $name {}
    )*};
}

plain!(
    (),
    u32,
    u64,
    bindings::rsig_ib_context_resp,
    bindings::rsig_ib_counts,
    bindings::rsig_ib_cq,
    bindings::rsig_ib_key_error,
    bindings::rsig_ib_reg_key
);

/// Copies the driver data of a command, and clears its response.
///
/// # Safety
///
/// `udata` must be that of the command in progress.
pub(super) unsafe fn driver_data<T: Plain>(udata: *mut bindings::ib_udata) -> Result<T> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: By the safety requirements. On success the call has filled `value`, which is plain.
    unsafe {
        if !bindings::shim_udata_read(udata, value.as_mut_ptr().cast(), size_of::<T>()) {
            return Err(log::refuse(EINVAL, "the driver data is not of this ABI"));
        }
        respond(udata, &())?;
        Ok(value.assume_init())
    }
}

/// Refuses driver data, and clears the response, so that a later release can give both a meaning.
///
/// # Safety
///
/// `udata` must be null, or as for [`driver_data`].
pub(super) unsafe fn no_driver_data(udata: *mut bindings::ib_udata) -> Result {
    match udata.is_null() {
        true => Ok(()),
        // SAFETY: By the safety requirements.
        false => unsafe { driver_data(udata) },
    }
}

/// Answers a command with driver data.
///
/// # Safety
///
/// As for [`driver_data`].
pub(super) unsafe fn respond<T: Plain>(udata: *mut bindings::ib_udata, value: &T) -> Result {
    let bytes = core::ptr::from_ref(value).cast();
    // SAFETY: By the safety requirements. All bytes of `value` are initialised.
    to_result(unsafe { bindings::shim_udata_write(udata, bytes, size_of::<T>()) })
}

/// The attributes of one of our methods. The objects among them are of the caller's context, and
/// cannot be destroyed before the method returns.
///
/// # Invariants
///
/// The bundle is that of a method that runs for all of `'a`.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(*mut bindings::uverbs_attr_bundle, PhantomData<&'a ()>);

impl<'a> Arguments<'a> {
    /// # Safety
    ///
    /// `raw` must meet the type invariant.
    pub(super) unsafe fn new(raw: *mut bindings::uverbs_attr_bundle) -> Self {
        // INVARIANT: By the safety requirements.
        Self(raw, PhantomData)
    }

    /// # Safety
    ///
    /// The method must define `id` as an object, whose C type is `T`.
    #[inline]
    pub(super) unsafe fn object<T>(self, id: u32) -> Result<*mut T> {
        // SAFETY: By the type invariant and the safety requirements.
        from_err_ptr(unsafe { bindings::shim_uverbs_object(self.0, id as u16) }.cast())
    }

    /// # Safety
    ///
    /// The method must define `id` as an array of objects, whose C type is `T`.
    pub(super) unsafe fn object_at<T>(self, id: u32, index: u32) -> Option<*mut T> {
        // SAFETY: By the type invariant and the safety requirements.
        let object = unsafe { bindings::shim_uverbs_object_at(self.0, id as u16, index) };
        (!object.is_null()).then_some(object.cast())
    }

    /// Gives the program a new object, which the core will destroy if the method then fails.
    ///
    /// # Safety
    ///
    /// The method must define `id` as a new object, whose destructor takes `object`.
    pub(super) unsafe fn set_object<T>(self, id: u32, object: *mut T) {
        // SAFETY: By the type invariant and the safety requirements.
        unsafe { bindings::shim_uverbs_set_object(self.0, id as u16, object.cast()) };
    }

    /// # Safety
    ///
    /// The method must define `id` as an input that the core copies.
    #[inline]
    pub(super) unsafe fn bytes(self, id: u32) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: By the type invariant and the safety requirements. The copy lasts as long as the
        // bundle, and does not change.
        unsafe {
            let start = bindings::shim_uverbs_input(self.0, id as u16, &mut len);
            (!start.is_null()).then(|| core::slice::from_raw_parts(start, len))
        }
    }

    /// # Safety
    ///
    /// As for [`Self::bytes`].
    #[inline]
    pub(super) unsafe fn value<T: Plain>(self, id: u32) -> Option<T> {
        // SAFETY: By the safety requirements. There are enough bytes, and `T` is plain.
        unsafe {
            let bytes = self.bytes(id)?.get(..size_of::<T>())?;
            Some(bytes.as_ptr().cast::<T>().read_unaligned())
        }
    }

    /// Fails with `ENOENT` if the program has not asked for it.
    ///
    /// # Safety
    ///
    /// The method must define `id` as an output.
    pub(super) unsafe fn output<T: Plain>(self, id: u32, value: &T) -> Result {
        let bytes = core::ptr::from_ref(value).cast();
        // SAFETY: By the type invariant and the safety requirements. All bytes are initialised.
        to_result(unsafe { bindings::shim_uverbs_output(self.0, id as u16, bytes, size_of::<T>()) })
    }
}
