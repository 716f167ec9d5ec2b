// SPDX-License-Identifier: GPL-2.0

//! Time, sequence numbers, queue pair numbers and the path MTU.

pub(super) const MASK_24: u32 = 0x00ff_ffff;

/// Nanoseconds: a span, or a reading of any monotonic clock.
pub type Nanos = u64;

/// A 24-bit packet sequence number. It wraps, so it has no total order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Psn(u32);

impl Psn {
    /// Takes the low 24 bits of `value`.
    pub const fn new(value: u32) -> Self {
        Self(value & MASK_24)
    }

    /// Returns the number.
    pub const fn get(self) -> u32 {
        self.0
    }

    /// Returns the PSN `count` packets later.
    pub const fn plus(self, count: u32) -> Self {
        Self::new(self.0.wrapping_add(count))
    }

    /// Returns the PSN `count` packets earlier.
    pub const fn minus(self, count: u32) -> Self {
        Self::new(self.0.wrapping_sub(count))
    }

    /// Counts the packets from `earlier` forward to `self`.
    pub const fn since(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0) & MASK_24
    }

    /// Tells whether `self` is one of the 2^23 PSNs that precede `other`.
    pub const fn is_before(self, other: Self) -> bool {
        self.since(other) > MASK_24 / 2
    }
}

/// A 24-bit queue pair number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qpn(u32);

impl Qpn {
    /// The queue pair of the general services interface.
    pub const GSI: Self = Self(1);

    /// The destination of a datagram to a multicast group.
    pub const MULTICAST: Self = Self(MASK_24);

    /// Takes the low 24 bits of `value`.
    pub const fn new(value: u32) -> Self {
        Self(value & MASK_24)
    }

    /// Returns the number.
    pub const fn get(self) -> u32 {
        self.0
    }
}

/// The largest payload of one packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mtu {
    /// 256 bytes.
    Bytes256 = 1,
    /// 512 bytes.
    Bytes512,
    /// 1024 bytes.
    Bytes1024,
    /// 2048 bytes.
    Bytes2048,
    /// 4096 bytes.
    Bytes4096,
}

impl Mtu {
    /// Every MTU, smallest first.
    pub const ALL: [Self; 5] = [
        Self::Bytes256,
        Self::Bytes512,
        Self::Bytes1024,
        Self::Bytes2048,
        Self::Bytes4096,
    ];

    /// Returns the largest MTU of at most `bytes`.
    pub fn fitting(bytes: u32) -> Option<Self> {
        Self::ALL.into_iter().rfind(|mtu| mtu.bytes() <= bytes)
    }

    /// Returns the size in bytes.
    pub const fn bytes(self) -> u32 {
        128u32.wrapping_shl(self as u32)
    }

    /// Counts the packets of a message. An empty message takes one.
    #[inline]
    pub fn packets(self, length: u32) -> u32 {
        // A shift, where a division would be slow and could panic.
        let before_last = length
            .saturating_sub(1)
            .wrapping_shr(self.bytes().trailing_zeros());
        before_last.saturating_add(1)
    }

    /// Returns where packet number `packet` starts in its message.
    #[inline]
    pub(crate) fn offset(self, packet: u32) -> u32 {
        packet.saturating_mul(self.bytes())
    }

    /// Returns the payload length of packet number `packet` in a message of `length` bytes.
    #[inline]
    pub(crate) fn payload_len(self, length: u32, packet: u32) -> usize {
        length.saturating_sub(self.offset(packet)).min(self.bytes()) as usize
    }
}
