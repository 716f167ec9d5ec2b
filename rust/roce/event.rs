// SPDX-License-Identifier: GPL-2.0

//! What a connection reports to its driver.

use crate::wire::{Nak, Psn};
use verbs::Status;

/// Something that happened on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The first request arrived while in [`verbs::QpState::Rtr`] (`IB_EVENT_COMM_EST`).
    Established,
    /// A request or a READ response was sent again, as a probe or otherwise.
    Retransmitted(Psn),
    /// A request arrived that had been executed before.
    DuplicateRequest,
    /// A response arrived for a PSN that had been acknowledged before.
    DuplicateResponse,
    /// A request arrived ahead of the expected PSN, or of an ACK that it must wait for. On UC,
    /// it had any PSN but the expected one.
    OutOfSequence,
    /// A response showed that an earlier READ, or responses to it, were lost.
    ImpliedNak,
    /// A NAK was sent.
    NakSent(Nak),
    /// A NAK arrived.
    NakReceived(Nak),
    /// An RNR NAK was sent.
    RnrSent,
    /// An RNR NAK arrived.
    RnrReceived,
    /// The ACK timeout expired.
    Timeout,
    /// The peer was silent for long enough to start a tail-loss probe.
    Probe,
    /// A congestion notification (CNP) arrived.
    CnpReceived,
    /// A CNP was sent.
    CnpSent,
    /// A packet was dropped that fits neither the state nor any request.
    Unexpected,
    /// UC gave up a message whose first packet had arrived: for a gap, for want of a receive, or
    /// because it was invalid, denied or too long.
    MessageDropped,
    /// The connection entered the error state by itself. This is reported once.
    Fatal(Fault),
}

/// What ended a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A send WQE completed with this error.
    Send(Status),
    /// A receive completed with this error.
    Receive(Status),
    /// The peer sent an invalid request, and no completion says so (`IB_EVENT_QP_REQ_ERR`).
    InvalidRequest,
    /// The peer was denied access, and no completion says so (`IB_EVENT_QP_ACCESS_ERR`).
    AccessViolation,
}

/// What became of a packet given to [`crate::Connection::receive`].
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// It was acted on or dropped.
    Consumed,
    /// It must wait for READ responses that are still to be sent. Poll, then offer it again ahead
    /// of any later request. Only the link can delay those responses; the peer cannot.
    Deferred,
    /// It is a request or a READ response that has overtaken a lost one. Keep it for
    /// [`crate::Connection::catch_up`] if there is room, or else it has to be sent again.
    Early,
}
