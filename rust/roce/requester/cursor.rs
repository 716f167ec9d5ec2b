// SPDX-License-Identifier: GPL-2.0

//! A position in the stream of packets that the send queue stands for.

use crate::wire::Psn;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cursor {
    pub(super) wqe: u32,
    /// The packet within the WQE. For a READ, it counts responses.
    pub(super) packet: u32,
    pub(super) psn: Psn,
}

impl Cursor {
    pub(super) fn new(wqe: u32, psn: Psn) -> Self {
        Self {
            wqe,
            packet: 0,
            psn,
        }
    }

    /// Passes a WQE without using a PSN.
    #[inline]
    pub(super) fn next_wqe(self) -> Self {
        Self::new(self.wqe.wrapping_add(1), self.psn)
    }

    /// Passes `count` packets of a WQE that has `total`.
    #[inline]
    pub(super) fn advanced(self, count: u32, total: u32) -> Self {
        let moved = Self {
            wqe: self.wqe,
            packet: self.packet.saturating_add(count),
            psn: self.psn.plus(count),
        };
        if moved.packet < total {
            moved
        } else {
            moved.next_wqe()
        }
    }

    #[inline]
    pub(super) fn is_before(self, other: Self) -> bool {
        if self.wqe == other.wqe {
            self.packet < other.packet
        } else {
            self.is_before_wqe(other.wqe)
        }
    }

    #[inline]
    pub(super) fn is_before_wqe(self, wqe: u32) -> bool {
        self.wqe.wrapping_sub(wqe) > u32::MAX / 2
    }
}
