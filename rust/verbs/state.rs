// SPDX-License-Identifier: GPL-2.0

//! The life of a queue pair.

/// The state of a QP (`enum ib_qp_state`). A send that fails leads to the error state on every
/// kind of QP, so there is no SQE.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QpState {
    /// Nothing can be posted.
    #[default]
    Reset = 0,
    /// Receives can be posted.
    Init = 1,
    /// Ready to receive.
    Rtr = 2,
    /// Ready to send.
    Rts = 3,
    /// Sends that have begun are finished, and others wait.
    Sqd = 4,
    /// Everything posted is flushed.
    Error = 6,
}

impl QpState {
    /// Converts from C.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        Some(match raw {
            0 => Self::Reset,
            1 => Self::Init,
            2 => Self::Rtr,
            3 => Self::Rts,
            4 => Self::Sqd,
            6 => Self::Error,
            _ => return None,
        })
    }

    /// Returns whether the peer's requests are served.
    #[inline]
    pub fn is_receiving(self) -> bool {
        matches!(self, Self::Rtr | Self::Rts | Self::Sqd)
    }

    /// Returns whether the send queue is served.
    #[inline]
    pub fn is_sending(self) -> bool {
        matches!(self, Self::Rts | Self::Sqd)
    }
}
