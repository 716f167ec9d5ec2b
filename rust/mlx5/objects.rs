// SPDX-License-Identifier: GPL-2.0

//! What the driver and the device have agreed on before any WQE.

/// The numbers of the device objects behind one signature MR. On a card, firmware chooses them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Objects {
    /// The signature mkey. Its low byte is replaced at each handover.
    pub signature_key: u32,
    /// The mkey that joins scattered lists into one range.
    pub inner_key: u32,
    /// The key under which an address is a DMA address.
    pub dma_key: u32,
    /// The signature state (PSV) of the memory domain.
    pub memory_psv: u32,
    /// The signature state (PSV) of the wire domain.
    pub wire_psv: u32,
    /// The protection domain, in 24 bits.
    pub pd: u32,
}
