// SPDX-License-Identifier: GPL-2.0

//! Immediate data, as it is received.

use kernel::prelude::*;
use rdma_bindings as bindings;

/// 32 bits that came in a receive's completion, and not in its buffer. They are big-endian on the
/// wire. Sending them fails with `EOPNOTSUPP` unless
/// [`Device::has_immediate_data`](crate::Device::has_immediate_data).
///
/// `include/rdma/ib_imm.h` has the rules. To tell a peer of a write:
///
/// ```ignore
/// let receive = server.receive_empty()?;
/// client.write_with_immediate(buffer, remote, 7)?.wait(TIMEOUT)?;
///
/// let ((), _, immediate) = receive.wait_with_immediate(TIMEOUT)?;
/// if let Some(Immediate::Write { value, len }) = immediate {
///     let (mr, verdict) = registered.check(TIMEOUT)?;
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    /// From a send, whose bytes are in the receive's buffer.
    Send(u32),
    /// From an RDMA WRITE, which is now complete. The receive's buffer is untouched.
    Write {
        /// The data.
        value: u32,
        /// The bytes written, as counted on the wire. The peer chose that number, and their place.
        len: usize,
    },
}

impl Immediate {
    /// Returns the data, whichever way it came.
    pub fn value(self) -> u32 {
        match self {
            Self::Send(value) | Self::Write { value, .. } => value,
        }
    }

    pub(crate) fn from_completion(wc: &bindings::ib_wc) -> Option<Self> {
        // A failure leaves the other fields undefined.
        if wc.status != bindings::IB_WC_SUCCESS
            || wc.wc_flags & bindings::IB_WC_WITH_IMM as c_int == 0
        {
            return None;
        }
        // SAFETY: Both members of the union are integers.
        let value = || u32::from_be(unsafe { wc.ex.imm_data });
        match wc.opcode {
            bindings::IB_WC_RECV => Some(Self::Send(value())),
            bindings::IB_WC_RECV_RDMA_WITH_IMM => Some(Self::Write {
                value: value(),
                len: wc.byte_len as usize,
            }),
            // Some devices set the flag in the sender's completion too.
            _ => None,
        }
    }
}
