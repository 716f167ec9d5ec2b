// SPDX-License-Identifier: GPL-2.0

//! The kinds of QP, and what each can do.

use crate::request::{Notice, Work};

/// The kinds of QP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QpKind {
    /// A reliable connection.
    Rc,
    /// An unreliable connection.
    Uc,
    /// Unreliable datagrams.
    Ud,
    /// The datagram QP with number 1, which carries the connection manager's messages.
    Gsi,
}

impl QpKind {
    /// Returns whether it has one peer, which can reach its memory.
    #[inline]
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Rc | Self::Uc)
    }

    /// Returns whether its send queue takes `work`.
    #[inline]
    pub fn allows(self, work: Work) -> bool {
        match work {
            Work::Send(None) | Work::Nothing => true,
            Work::Send(Some(Notice::Immediate(_))) => self != Self::Gsi,
            Work::Write(..) | Work::Register(_) | Work::Invalidate(_) => self.is_connected(),
            Work::Send(_) | Work::Read(_) | Work::Atomic(_) | Work::Flush(..) => self == Self::Rc,
        }
    }
}
