// SPDX-License-Identifier: GPL-2.0

//! How work requests end.

use crate::request::Notice;

/// The outcome of a work request (`enum ib_wc_status`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It succeeded.
    Success = 0,
    /// The message does not fit the local buffer, or is too long to send.
    LocalLength = 1,
    /// The QP cannot carry out the request.
    LocalOperation = 2,
    /// A local key, its rights or its bounds do not allow the access.
    LocalProtection = 4,
    /// The QP was in the error state.
    Flushed = 5,
    /// A registration or invalidation failed.
    MemoryManagement = 6,
    /// The peer answered with something that does not match the request.
    BadResponse = 7,
    /// The peer's request, which consumed this receive, was denied access.
    LocalAccess = 8,
    /// A request was invalid for its responder.
    RemoteInvalidRequest = 9,
    /// The remote key, its rights or its bounds do not allow the access.
    RemoteAccess = 10,
    /// The peer failed to carry out the request.
    RemoteOperation = 11,
    /// The peer did not answer.
    RetryExceeded = 12,
    /// The peer had no receive posted.
    RnrRetryExceeded = 13,
}

/// What came of an attempt at a registration or local invalidation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalOutcome {
    /// It took effect.
    Done,
    /// Nothing was done. Later WQEs wait, and it is to be tried again.
    NotYet,
    /// It failed, and will complete with this status after the earlier WQEs.
    Failed(Status),
}

/// A message that consumed a receive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Received {
    /// The message length.
    pub length: u32,
    /// Its immediate data, or the key that it has invalidated.
    pub notice: Option<Notice>,
    /// It asks for a solicited event.
    pub solicited: bool,
    /// It was an RDMA WRITE with immediate data, and left the receive's buffer untouched.
    pub rdma_write: bool,
}
