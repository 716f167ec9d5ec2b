// SPDX-License-Identifier: GPL-2.0

//! The request and the response of an atomic or a FLUSH.

use crate::host::{Host, SendQueue, Train};
use crate::wire::{write_operands, Operation, Packet, ATOMIC_LEN};
use verbs::{Atomic, Data, Remote, Status, Work};

/// Returns the request for WQE `index`, an atomic, and the length of its payload.
#[inline(always)]
pub(super) fn request(host: &mut impl Host, index: u32, at: Remote) -> (Operation, usize) {
    // Without operands it is never sent, since `fill` fails.
    Operation::atomic(
        at,
        SendQueue::atomic(host, index).unwrap_or(Atomic::FetchAdd(0)),
    )
}

/// Fills the payload of the request for WQE `index`, an atomic.
#[cold]
pub(super) fn fill(
    host: &mut impl Host,
    index: u32,
    mut into: Train<'_, '_>,
) -> Result<(), Status> {
    if host.wqe(index).is_some_and(|wqe| wqe.length != ATOMIC_LEN) {
        return Err(Status::LocalLength);
    }
    SendQueue::atomic(host, index)
        .and_then(|atomic| write_operands(atomic, into.room.parts().next()?))
        .ok_or(Status::LocalOperation)
}

/// Takes `packet` as the response to WQE `index`, which is no READ.
#[cold]
pub(super) fn take(host: &mut impl Host, index: u32, packet: &Packet<'_>) -> Result<(), Status> {
    let fetches = match host.wqe(index).map(|wqe| wqe.work) {
        Some(Work::Atomic(_)) => !matches!(SendQueue::atomic(host, index), Some(Atomic::Write(_))),
        Some(Work::Flush(..)) => false,
        _ => return Err(Status::BadResponse),
    };
    match (packet.header.operation, packet.payload, fetches) {
        (Operation::AtomicAcknowledge(_, found), [], true) => {
            host.scatter_read(index, 0, Data::one(&found.to_ne_bytes().as_slice()))
        }
        (Operation::ReadResponseOnly(_), [], false) => Ok(()),
        _ => Err(Status::BadResponse),
    }
}
