// SPDX-License-Identifier: GPL-2.0

//! Keys, and the rights of memory regions and queue pairs.

/// A set of `enum ib_access_flags` bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access(i32);

impl Access {
    /// Only the right that every MR has: the local device may read it.
    pub const LOCAL_READ: Self = Self(0);
    /// The local device may write.
    pub const LOCAL_WRITE: Self = Self(1);
    /// The peer may write.
    pub const REMOTE_WRITE: Self = Self(2);
    /// The peer may read.
    pub const REMOTE_READ: Self = Self(4);
    /// The peer may compare and swap, and fetch and add.
    pub const REMOTE_ATOMIC: Self = Self(8);
    /// Memory windows may be bound to it.
    pub const MW_BIND: Self = Self(0x10);
    /// Its addresses start at 0.
    pub const ZERO_BASED: Self = Self(0x20);
    /// A hint that it is in huge pages.
    pub const HUGETLB: Self = Self(0x80);
    /// The peer may flush it to global visibility.
    pub const FLUSH_GLOBAL: Self = Self(0x100);
    /// The peer may flush it to persistent memory.
    pub const FLUSH_PERSISTENT: Self = Self(0x200);
    /// The hints that a device may ignore.
    pub const OPTIONAL: Self = Self(0x3ff << 20);

    const REMOTE: i32 = Self::REMOTE_READ.0 | Self::REMOTE_WRITE.0 | Self::REMOTE_ATOMIC.0;

    /// Wraps C flags as they are.
    #[inline]
    pub const fn from_raw(flags: i32) -> Self {
        Self(flags)
    }

    /// Returns the C flags.
    #[inline]
    pub const fn as_raw(self) -> i32 {
        self.0
    }

    /// Returns whether every right in `other` is granted.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Returns whether the peer has any right.
    #[inline]
    pub fn is_remote(self) -> bool {
        self.0 & Self::REMOTE != 0
    }

    /// Checks that an MR without atomics or windows can be registered with these rights.
    #[inline]
    pub fn check_for_registration(self) -> Result<(), &'static str> {
        if self.0 & !(Self::LOCAL_WRITE.0 | Self::REMOTE | Self::OPTIONAL.0) != 0 {
            Err("access has a flag other than local write, remote read and remote write")
        } else if self.contains(Self::REMOTE_WRITE) && !self.contains(Self::LOCAL_WRITE) {
            Err("access has remote write without local write")
        } else {
            Ok(())
        }
    }
}

impl core::ops::BitOr for Access {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A key does not allow what was asked for, or no longer does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied;

/// Returns whether two keys differ at most in the byte that the consumer chooses.
#[inline]
pub fn same_mr(a: u32, b: u32) -> bool {
    a >> 8 == b >> 8
}

/// Returns the key of the same MR as `mr_key` that has the low byte of `key`.
#[inline]
pub fn with_tag(mr_key: u32, key: u32) -> u32 {
    (mr_key & !0xff) | (key & 0xff)
}
