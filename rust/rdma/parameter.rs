// SPDX-License-Identifier: GPL-2.0

//! A module parameter that selects one of several named values, and other entries of `.modinfo`.
//!
//! The `kernel` crate's parameters are numbers or booleans, and do not appear in sysfs.

use crate::{log, sysfs::show_line};
use core::ptr;
use kernel::{
    bindings,
    error::from_result,
    fmt,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// The state of a parameter. [`choice_parameter!`](crate::choice_parameter) defines one.
pub struct Choice<T, const N: usize> {
    name: &'static CStr,
    options: [(&'static CStr, T); N],
    /// Less than `N`.
    selected: Atomic<usize>,
}

impl<T: Copy + Sync, const N: usize> Choice<T, N> {
    /// Selects the first option.
    pub const fn new(name: &'static CStr, options: [(&'static CStr, T); N]) -> Self {
        const { assert!(N > 0) };
        Self {
            name,
            options,
            selected: Atomic::new(0),
        }
    }

    /// Returns the name and the value of the option that is selected just now.
    pub fn selected(&self) -> (&'static CStr, T) {
        self.options[self.selected.load(Relaxed)]
    }

    fn select(&self, text: &CStr) -> Result {
        let wanted = text.to_bytes().trim_ascii();
        let is_wanted = |(name, _): &(&CStr, T)| name.to_bytes().eq_ignore_ascii_case(wanted);
        let Some(index) = self.options.iter().position(is_wanted) else {
            log::warn(fmt!("{} must be one of:{}", self.name, Names(self)));
            return Err(EINVAL);
        };
        self.selected.store(index, Relaxed);
        Ok(())
    }

    /// # Safety
    ///
    /// `text` must be a C string, and `parameter` be from [`Choice::entry`] of this type.
    unsafe extern "C" fn set(
        text: *const c_char,
        parameter: *const bindings::kernel_param,
    ) -> c_int {
        // SAFETY: By the safety requirements.
        let (this, text) = unsafe { (Self::of(parameter), CStr::from_char_ptr(text)) };
        from_result(|| this.select(text).map(|()| 0))
    }

    /// # Safety
    ///
    /// `page` must be from sysfs, and `parameter` from [`Choice::entry`] of this type.
    unsafe extern "C" fn get(page: *mut c_char, parameter: *const bindings::kernel_param) -> c_int {
        // SAFETY: By the safety requirements.
        unsafe { show_line(page, Self::of(parameter).selected().0) }
    }

    /// # Safety
    ///
    /// `parameter` must be from [`Choice::entry`] of this type.
    unsafe fn of<'a>(parameter: *const bindings::kernel_param) -> &'a Self {
        // SAFETY: `entry` stores a static reference there.
        unsafe { &*(*parameter).__bindgen_anon_1.arg.cast() }
    }

    /// Returns the entry for the module's table of parameters.
    #[doc(hidden)]
    pub const fn entry(&'static self, name: &'static CStr) -> Entry {
        Entry(bindings::kernel_param {
            name: kernel::str::as_char_ptr_in_const_context(name),
            mod_: &raw mut bindings::__this_module,
            // Without `KERNEL_PARAM_OPS_FL_NOARG`, `set` is never called without a text.
            ops: &const {
                bindings::kernel_param_ops {
                    flags: 0,
                    set: Some(Self::set),
                    get: Some(Self::get),
                    free: None,
                }
            },
            perm: 0o644,
            level: -1,
            flags: 0,
            __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
                arg: ptr::from_ref(self).cast_mut().cast(),
            },
        })
    }
}

struct Names<'a, T, const N: usize>(&'a Choice<T, N>);

impl<T, const N: usize> fmt::Display for Names<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = self.0.options.iter();
        options.try_for_each(|(name, _)| f.write_fmt(fmt!(" {}", *name)))
    }
}

/// A `struct kernel_param`.
#[doc(hidden)]
#[repr(transparent)]
pub struct Entry(bindings::kernel_param);

// SAFETY: It is never written, and points only to static values that are `Sync`.
unsafe impl Sync for Entry {}

/// Returns the bytes of `text` as an array, which a link section can hold.
#[doc(hidden)]
pub const fn bytes<const N: usize>(text: &str) -> [u8; N] {
    match text.as_bytes().first_chunk() {
        Some(bytes) => *bytes,
        None => [0; N],
    }
}

/// Defines a static [`Choice`], and makes it a parameter of this loadable module that root can
/// change. The first option is the default. Letter case and surrounding white space are ignored.
#[macro_export]
macro_rules! choice_parameter {
    (
        $visibility:vis static $choice:ident: $type:ty = [$(($option:literal, $value:expr),)+];
        name: $name:literal,
        description: $description:literal,
    ) => {
        $visibility static $choice: $crate::parameter::Choice<$type, { [$($option),+].len() }> =
            $crate::parameter::Choice::new(::kernel::c_str!($name), [$(($option, $value)),+]);

        const _: () = {
            #[link_section = "__param"]
            #[used(compiler)]
            static ENTRY: $crate::parameter::Entry = $choice.entry(::kernel::c_str!($name));
        };
        $crate::module_info!("parm=", $name, ":", $description);
    };
}

/// Has `modprobe` load another module before this one.
#[macro_export]
macro_rules! load_after {
    ($module:literal) => {
        $crate::module_info!("softdep=pre: ", $module);
    };
}

/// Joins its parts into one entry for `modinfo`.
#[doc(hidden)]
#[macro_export]
macro_rules! module_info {
    ($($part:literal),+) => {
        const _: () = {
            const TEXT: &str = concat!($($part,)+ "\0");
            #[link_section = ".modinfo"]
            #[used(compiler)]
            static INFO: [u8; TEXT.len()] = $crate::parameter::bytes(TEXT);
        };
    };
}
