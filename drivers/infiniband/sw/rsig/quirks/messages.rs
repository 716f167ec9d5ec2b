// SPDX-License-Identifier: GPL-2.0

//! The quirks for faults that no signature MR takes part in. They look into a SEND as it is posted.

use super::Quirk;
use crate::{counters::Counter, mr::Keys};
use kernel::prelude::*;
use rdma::{access::Access, dma::Segment, log, provider::Sge};

/// Applies the quirks of the keys' PD to a SEND. An error fails its post. It never sleeps.
pub(crate) fn screen_send(keys: Keys<'_>, sges: &[Sge]) -> Result {
    let (quirks, counters) = (keys.pd.quirks, &keys.port.counters);
    if quirks.has(Quirk::CommandWithoutData) && lacks_its_data(keys, sges) == Some(true) {
        counters.count(Counter::QuirkRefusedCommands);
        return Err(log::refuse_request(
            EINVAL,
            "an NVMe read or write has no buffer",
        ));
    }
    if quirks.has(Quirk::SenseWithoutLba) && remove_bad_lba(keys, sges).is_some() {
        counters.count(Counter::QuirkSenseLbas);
    }
    Ok(())
}

/// Returns the first `N` bytes of an SGE that has a DMA key, and where they are.
fn peek<const N: usize>(keys: Keys<'_>, sge: &Sge) -> Option<([u8; N], Segment)> {
    let sge = Some(sge.get()).filter(|sge| sge.length as usize >= N)?;
    let segment = keys.unregistered(sge.lkey, Access::LOCAL_WRITE, sge.addr, N)?;
    let mut bytes = [0; N];
    segment.read(0, &mut bytes).ok()?;
    Some((bytes, segment))
}

/// Returns whether an NVMe command is a read or write whose SGL is empty.
fn lacks_its_data(keys: Keys<'_>, sges: &[Sge]) -> Option<bool> {
    const WRITE: u8 = 1;
    const READ: u8 = 2;
    const KEYED_DATA_BLOCK: u8 = 0x40;

    // The command as far as its SGL, which ends with a length of 3 bytes, a key and its type.
    let (command, _) = peek::<40>(keys, sges.first()?)?;
    Some(matches!(
        command,
        [WRITE | READ, .., 0, 0, 0, _, _, _, _, KEYED_DATA_BLOCK]
    ))
}

/// Takes the INFORMATION field out of the sense data of an iSER response, if that reports a
/// protection error.
fn remove_bad_lba(keys: Keys<'_>, sges: &[Sge]) -> Option<()> {
    const ISER_HEADER: usize = 28;
    const SCSI_RESPONSE: u8 = 0x21;
    // Sense data follows its length.
    const SENSE: usize = 2;
    const FIXED: u8 = 0x70;
    const FIXED_WITH_INFORMATION: u8 = 0xf0;
    const DESCRIPTORS: u8 = 0x72;
    const DESCRIPTORS_LENGTH: usize = 7;
    const ABORTED_COMMAND: u8 = 0x0b;
    const PROTECTION_ERROR: u8 = 0x10;

    let [headers, data] = sges else { return None };
    let ([.., SCSI_RESPONSE], _) = peek::<{ ISER_HEADER + 1 }>(keys, headers)? else {
        return None;
    };
    // As far as the ASC of the fixed format.
    let ([_, _, sense @ ..], segment) = peek::<{ SENSE + 13 }>(keys, data)?;
    let (place, value) = match sense {
        [FIXED_WITH_INFORMATION, _, ABORTED_COMMAND, .., PROTECTION_ERROR] => (0, FIXED),
        // That of LUNs with over 2^32 blocks. Linux ignores a descriptor's VALID bit, and LIO sends
        // no other descriptor.
        [DESCRIPTORS, ABORTED_COMMAND, PROTECTION_ERROR, ..] => (DESCRIPTORS_LENGTH, 0),
        _ => return None,
    };
    segment.write(SENSE + place, &[value]).ok()
}
