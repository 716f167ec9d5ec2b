// SPDX-License-Identifier: GPL-2.0

//! Module parameters that are text, such as an address. The `kernel` crate's are only numbers.

use core::cell::UnsafeCell;
use kernel::{bindings, prelude::*, str::as_char_ptr_in_const_context};

/// The value of a parameter. [`string_parameter!`](crate::string_parameter) defines one.
///
/// # Invariants
///
/// It points to a C string that lasts as long as its module, and changes only before any code of
/// that module runs.
#[repr(transparent)]
pub struct StringParameter(UnsafeCell<*const c_char>);

// SAFETY: By the type invariant, nothing writes while it can be shared.
unsafe impl Sync for StringParameter {}

impl StringParameter {
    /// Returns the text that the module was loaded with, or the default.
    ///
    /// Fails with `EINVAL` if it is not UTF-8.
    pub fn value(&self) -> Result<&str> {
        // SAFETY: By the type invariant.
        Ok(unsafe { CStr::from_char_ptr(*self.0.get()) }.to_str()?)
    }

    #[doc(hidden)]
    pub const fn new(default: &'static CStr) -> Self {
        Self(UnsafeCell::new(as_char_ptr_in_const_context(default)))
    }

    /// Returns the entry for the module's table of parameters.
    #[doc(hidden)]
    pub const fn entry(&'static self, name: &'static CStr) -> bindings::kernel_param {
        bindings::kernel_param {
            name: as_char_ptr_in_const_context(name),
            mod_: &raw mut bindings::__this_module,
            ops: &raw const bindings::param_ops_charp,
            // INVARIANT: Without a file in sysfs, only the loading of the module sets it.
            perm: 0,
            level: -1,
            flags: 0,
            __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
                arg: self.0.get().cast(),
            },
        }
    }
}

/// Defines a static [`StringParameter`], and makes it a parameter of this loadable module.
///
/// ```ignore
/// string_parameter!(ADDRESS, "address", default: c"", description: "The peer's address");
/// ```
#[macro_export]
macro_rules! string_parameter {
    ($value:ident, $name:literal, default: $default:literal, description: $text:literal) => {
        static $value: $crate::StringParameter = $crate::StringParameter::new($default);

        const _: () = {
            use ::kernel::module_param::KernelParam;

            #[link_section = "__param"]
            #[used(compiler)]
            static ENTRY: KernelParam = KernelParam::new($value.entry(::kernel::c_str!($name)));

            const TEXT: &str = concat!("parm=", $name, ":", $text, " (charp)\0");
            #[link_section = ".modinfo"]
            #[used(compiler)]
            static INFO: [u8; TEXT.len()] = *TEXT.as_bytes().first_chunk().unwrap();
        };
    };
}
