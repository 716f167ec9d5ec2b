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

    /// Checks that a signature MR can be registered with these rights.
    #[inline]
    pub fn check_for_signature_mr(self) -> Result<(), &'static str> {
        self.check_for_mr(
            Self::LOCAL_READ,
            "access has a flag other than local write, remote read and remote write",
        )
    }

    /// Likewise for a DMA MR or a fast registration.
    #[inline]
    pub fn check_for_kernel_mr(self) -> Result<(), &'static str> {
        self.check_for_mr(
            Self::REMOTE_ATOMIC | Self::FLUSH_GLOBAL,
            "access has a flag that a kernel MR cannot have",
        )
    }

    /// Likewise for an MR of a program's memory.
    #[inline]
    pub fn check_for_user_mr(self) -> Result<(), &'static str> {
        let only_here = Self::MW_BIND | Self::ZERO_BASED | Self::HUGETLB;
        self.check_for_mr(
            Self::REMOTE_ATOMIC | Self::FLUSH_GLOBAL | only_here,
            "access has a flag that a user MR cannot have",
        )
    }

    /// Checks that a window can have these rights over an MR that has those of `mr`.
    #[inline]
    pub fn check_for_window(self, mr: Self) -> Result<(), &'static str> {
        // Programs often pass their MR's flags, whose local ones mean nothing here.
        let ignored = Self::LOCAL_WRITE | Self::MW_BIND | Self::OPTIONAL;
        if !(ignored | Self(Self::REMOTE) | Self::ZERO_BASED).contains(self) {
            Err("access has a flag that a window cannot have")
        } else if !mr.contains(Self::MW_BIND) {
            Err("the MR does not allow windows")
        } else if self.lets_peer_write() && !mr.contains(Self::LOCAL_WRITE) {
            Err("the window is writable, and its MR is not")
        } else {
            Ok(())
        }
    }

    /// Returns whether the peer may change memory.
    #[inline]
    pub fn lets_peer_write(self) -> bool {
        self.0 & (Self::REMOTE_WRITE.0 | Self::REMOTE_ATOMIC.0) != 0
    }

    #[inline]
    fn check_for_mr(self, further: Self, excess: &'static str) -> Result<(), &'static str> {
        let basic = Self::LOCAL_WRITE | Self::REMOTE_READ | Self::REMOTE_WRITE | Self::OPTIONAL;
        if !(basic | further).contains(self) {
            Err(excess)
        } else if self.lets_peer_write() && !self.contains(Self::LOCAL_WRITE) {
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
