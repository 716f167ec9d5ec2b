// SPDX-License-Identifier: GPL-2.0

//! Sends, receives, RDMA READs and RDMA WRITEs.

use super::{
    endpoint::{Endpoint, Kind},
    request::Request,
};
use crate::{immediate::Immediate, posting::chain::Chain, refused::Refused};
use kernel::{prelude::*, sync::Arc, time::Delta};
use rdma_bindings as bindings;
use verbs::Work;

/// The queue that a transfer is posted to.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Send(Work),
    Receive,
}

/// # Safety
///
/// The bytes must outlive the result. Except for a receive, the QP must have been connected.
unsafe fn start(
    endpoint: &Arc<Endpoint>,
    direction: Direction,
    sge: bindings::ib_sge,
) -> Result<Request> {
    let Direction::Send(work) = direction else {
        let mut request = Request::new(endpoint, Kind::Receive)?;
        // SAFETY: By the safety requirements, and the request is within the budget.
        return unsafe { request.receive(sge) }.map(|()| request);
    };
    let (mut request, mut chain) = (Request::new(endpoint, Kind::Send)?, Chain::new());
    chain.transfer(endpoint.qp.device(), work, sge, false)?;
    chain.signal();
    // SAFETY: As above.
    unsafe { request.post(&mut chain, None) }.map(|()| request)
}

/// A transfer in flight, which owns its memory: a [`Buffer`](crate::Buffer) or an
/// [`Unchecked`](crate::Unchecked).
///
/// Dropping it before it is done ends the connection, and waits until the device has let go.
#[must_use = "dropping an unfinished transfer ends its connection"]
pub struct Pending<T> {
    // Dropped before the memory.
    request: Request,
    memory: T,
    reclaim: fn(&mut T) -> Result,
    /// `None` for a receive, whose length the completion tells.
    len: Option<u32>,
}

impl<T> Pending<T> {
    /// Posts a transfer of the bytes that `sge` names. `reclaim` is called after its success.
    ///
    /// # Safety
    ///
    /// Owning `memory` must keep those bytes mapped for the QP's device, with nothing else using
    /// them. Except for a receive, the QP must have been connected.
    pub(super) unsafe fn post(
        endpoint: &Arc<Endpoint>,
        direction: Direction,
        sge: bindings::ib_sge,
        memory: T,
        reclaim: fn(&mut T) -> Result,
    ) -> Result<Self, Refused<T>> {
        // SAFETY: By the safety requirements, and `memory` outlives the new request.
        match unsafe { start(endpoint, direction, sge) } {
            Ok(request) => Ok(Self {
                request,
                memory,
                reclaim,
                len: matches!(direction, Direction::Send(_)).then_some(sge.length),
            }),
            Err(error) => Err(Refused {
                error,
                value: memory,
            }),
        }
    }

    /// Waits up to `timeout`, and returns whether the transfer has ended, well or badly. If not,
    /// it goes on.
    pub fn poll(&mut self, timeout: Delta) -> bool {
        self.request.poll(timeout).is_ok()
    }

    /// Waits for the transfer, and returns its memory and the number of bytes on the wire. That is
    /// 0 for a receive that a write with immediate data has taken, as its memory is untouched.
    ///
    /// Any failure ends the connection:
    ///
    /// - `ETIMEDOUT`, `EINTR`: time ran out, or the task was killed.
    /// - `ECONNRESET`, `ENODEV`: the connection or the device had gone.
    /// - `EMSGSIZE`: the message did not fit this receive.
    /// - `EACCES`: the peer refused the key or, for a receive, used a bad one.
    /// - `EREMOTEIO`: the peer refused the request.
    /// - `EHOSTUNREACH`: the peer did not answer.
    /// - `EIO`: anything else.
    pub fn wait(self, timeout: Delta) -> Result<(T, usize)> {
        let (memory, len, _) = self.wait_with_immediate(timeout)?;
        Ok((memory, len))
    }

    /// Like [`Self::wait`], but also returns the immediate data that a receive got.
    pub fn wait_with_immediate(mut self, timeout: Delta) -> Result<(T, usize, Option<Immediate>)> {
        let outcome = self.request.finish(timeout)?;
        (self.reclaim)(&mut self.memory)?;
        let len = self.len.map_or(outcome.received, |len| len as usize);
        Ok((self.memory, len, outcome.immediate))
    }
}
