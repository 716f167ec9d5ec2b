// SPDX-License-Identifier: GPL-2.0

//! Whether a request may be executed.

use crate::host::Host;
use crate::wire::Reth;
use crate::MAX_MESSAGE_LEN;
use verbs::{Access, Status};

/// Why the request with the expected PSN was not executed.
pub(crate) enum Refusal {
    NoReceive,
    Invalid,
    Denied,
    /// The claimed receive could not take the data.
    Receive(Status),
}

/// Checks a whole READ or WRITE. An empty one needs no key.
pub(crate) fn authorise(
    host: &mut impl Host,
    message: &Reth,
    access: Access,
) -> Result<(), Refusal> {
    let Some(last_offset) = message.length.checked_sub(1) else {
        return Ok(());
    };
    host.announce(message, access);
    if message.length > MAX_MESSAGE_LEN {
        return Err(Refusal::Invalid);
    }
    if message.address.checked_add(last_offset.into()).is_none() {
        return Err(Refusal::Denied);
    }
    host.check(message, access).map_err(|_| Refusal::Denied)
}
