// SPDX-License-Identifier: GPL-2.0

//! What the quirks look for in a SEND, for the faults that no signature MR takes part in.

/// An NVMe command as far as its SGL, which ends with a length of 3 bytes, a key and its type.
pub(crate) type NvmeCommand = [u8; 40];

/// An iSER message as far as its iSCSI opcode.
pub(crate) type IserStart = [u8; 29];

/// Returns whether an NVMe command is a read or write whose SGL is empty.
pub(crate) fn lacks_its_data(command: &NvmeCommand) -> bool {
    const WRITE: u8 = 1;
    const READ: u8 = 2;
    const KEYED_DATA_BLOCK: u8 = 0x40;

    matches!(
        command,
        [WRITE | READ, .., 0, 0, 0, _, _, _, _, KEYED_DATA_BLOCK]
    )
}

pub(crate) fn is_logout_response(message: &IserStart) -> bool {
    const LOGOUT_RESPONSE: u8 = 0x26;

    matches!(message, [.., LOGOUT_RESPONSE])
}

/// If a management datagram is the connection manager's DREQ, returns the receiver's QP number.
pub(crate) fn qp_to_disconnect(datagram: &[u8]) -> Option<u32> {
    const CONNECTION_MANAGER: u8 = 0x07;
    const SEND: u8 = 0x03;
    const DREQ: u8 = 0x15;

    // The common header ends with the attribute's ID and six more bytes. Two connection IDs follow,
    // which only the connection manager could check.
    let datagram: &[u8; 256] = datagram.try_into().ok()?;
    let (header, body) = datagram.split_first_chunk::<24>()?;
    let [_, CONNECTION_MANAGER, _, SEND, .., 0, DREQ, _, _, _, _, _, _] = header else {
        return None;
    };
    let &[.., high, middle, low] = body.first_chunk::<11>()?;
    Some(u32::from_be_bytes([0, high, middle, low]))
}

/// If an iSER response reports a protection error, returns the byte that says that its sense data
/// has an INFORMATION field, and the value that says otherwise.
pub(crate) fn find_bad_lba(message: &mut [u8]) -> Option<(&mut u8, u8)> {
    const SCSI_RESPONSE: u8 = 0x21;
    // The headers of iSER and iSCSI, and the length of the sense data.
    const SENSE: usize = 28 + 48 + 2;
    const FIXED: u8 = 0x70;
    const FIXED_WITH_INFORMATION: u8 = 0xf0;
    const DESCRIPTORS: u8 = 0x72;
    const DESCRIPTORS_LENGTH: usize = 7;
    const ABORTED_COMMAND: u8 = 0x0b;
    const PROTECTION_ERROR: u8 = 0x10;

    let start: &IserStart = message.first_chunk()?;
    let [.., SCSI_RESPONSE] = start else {
        return None;
    };
    // As far as the ASC of the fixed format.
    let sense: &mut [u8; 13] = message.get_mut(SENSE..)?.first_chunk_mut()?;
    let (place, value) = match sense {
        [FIXED_WITH_INFORMATION, _, ABORTED_COMMAND, .., PROTECTION_ERROR] => (0, FIXED),
        // That of LUNs with over 2^32 blocks. Linux ignores a descriptor's VALID bit, and LIO sends
        // no other descriptor.
        [DESCRIPTORS, ABORTED_COMMAND, PROTECTION_ERROR, ..] => (DESCRIPTORS_LENGTH, 0),
        _ => return None,
    };
    Some((sense.get_mut(place)?, value))
}
