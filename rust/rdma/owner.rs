// SPDX-License-Identifier: GPL-2.0

//! Whose an object is, and who pays for its memory.

use crate::bindings;
use kernel::alloc::{flags, Flags};

/// The consumer of a verbs object. Objects of the two kinds are never attached to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A module, which is trusted.
    Kernel,
    /// A program, which is not.
    User,
}

impl Owner {
    /// The core passes driver data, or a bundle of attributes, only for programs.
    pub(crate) fn of_call<T>(user_data: *mut T) -> Self {
        match user_data.is_null() {
            true => Self::Kernel,
            false => Self::User,
        }
    }

    /// Returns whether its packets may use the memory reserves, as swap and writeback can wait for
    /// them.
    #[inline]
    pub(crate) fn may_use_reserves(self) -> bool {
        self == Self::Kernel
    }

    /// Returns the flags of its allocations. A program's count against its memory cgroup.
    pub fn flags(self) -> Flags {
        match self {
            Self::Kernel => flags::GFP_KERNEL,
            Self::User => flags::GFP_KERNEL_ACCOUNT | flags::__GFP_NOWARN,
        }
    }
}

/// Lets another thread allocate for an owner. It may be dropped in any context.
///
/// # Invariants
///
/// `cgroup` is null or an owned reference.
pub struct Account {
    owner: Owner,
    cgroup: *mut bindings::mem_cgroup,
}

// SAFETY: Any thread may use and release the reference.
unsafe impl Send for Account {}
// SAFETY: As for `Send`.
unsafe impl Sync for Account {}

impl Account {
    /// Opens that of `owner`, in whose verb this is called.
    pub fn new(owner: Owner) -> Self {
        let cgroup = match owner {
            Owner::Kernel => core::ptr::null_mut(),
            // SAFETY: No precondition.
            Owner::User => unsafe { bindings::shim_get_current_memcg() },
        };
        // INVARIANT: The call returns null or an owned reference.
        Self { owner, cgroup }
    }

    /// Calls `allocate` with the flags that charge this account.
    pub fn charge<T>(&self, allocate: impl FnOnce(Flags) -> T) -> T {
        // SAFETY: The cgroup is null or held until it is replaced below.
        let earlier = unsafe { bindings::shim_set_active_memcg(self.cgroup) };
        let result = allocate(self.owner.flags());
        // SAFETY: This ends the scope that began above.
        unsafe { bindings::shim_set_active_memcg(earlier) };
        result
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::shim_mem_cgroup_put(self.cgroup) };
    }
}
