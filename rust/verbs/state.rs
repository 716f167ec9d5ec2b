// SPDX-License-Identifier: GPL-2.0

//! The life of a queue pair.

/// The state of a QP (`enum ib_qp_state`). Draining the send queue (SQD) is not offered.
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
    /// Everything posted is flushed.
    Error = 6,
}

impl QpState {
    /// Converts from C.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        let all = [Self::Reset, Self::Init, Self::Rtr, Self::Rts, Self::Error];
        all.into_iter().find(|&state| state as u32 == raw)
    }

    /// Returns whether the peer's requests are served.
    #[inline]
    pub fn is_receiving(self) -> bool {
        matches!(self, Self::Rtr | Self::Rts)
    }
}
