// SPDX-License-Identifier: GPL-2.0

//! A QP's way out. It collects packets into batches, and keeps one until the stack has taken it.

use super::{backoff::Backoff, batch_size::BatchSize, mailbox::Mailbox, port::Port, way::Way};
use crate::diag::Counter;
use kernel::{prelude::*, sync::Arc};
use pi::vector::Span;
use rdma::{
    errno::ENOBUFS,
    log,
    net::{Batch, Buffer, SendSocket},
    owner::Owner,
    queue::AddressVector,
};
use roce::{wire::ICRC_LEN, Nanos};

/// How long to wait after an allocation has failed.
const MEMORY_RETRY_DELAY: Nanos = 1_000_000;

/// The least payload, and the multiple, for which it pays to compute the ICRC in the copy.
const FUSED_UNIT: usize = 256;

/// A packet whose transport bytes are being filled in.
pub(crate) struct Frame {
    buffer: Buffer,
    len: usize,
}

impl AsMut<[u8]> for Frame {
    fn as_mut(&mut self) -> &mut [u8] {
        self.buffer.unused(self.len).unwrap_or_default()
    }
}

/// What is known of the ICRC of the frame that is being filled.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seal {
    Unknown,
    /// It can be computed in the copy of a payload of this length.
    Begun(usize),
    Known([u8; ICRC_LEN]),
}

pub(crate) struct Link {
    port: Arc<Port>,
    number: u32,
    owner: Owner,
    socket: SendSocket<Mailbox>,
    way: Option<Way>,
    batch: Batch,
    /// How many packets of the batch have gone.
    sent: u32,
    /// Borrowed from the pool until the run ends.
    buffer: Option<Buffer>,
    seal: Seal,
    size: BatchSize,
    backoff: Backoff,
    now: Nanos,
    retry_at: Option<Nanos>,
}

impl Link {
    pub(crate) fn new(
        port: Arc<Port>,
        mailbox: Arc<Mailbox>,
        number: u32,
        owner: Owner,
    ) -> Result<Self> {
        Ok(Self {
            socket: SendSocket::new(mailbox, port.workqueue.clone())?,
            port,
            number,
            owner,
            way: None,
            batch: Batch::default(),
            sent: 0,
            buffer: None,
            seal: Seal::Unknown,
            size: BatchSize::new(),
            backoff: Backoff::default(),
            now: 0,
            retry_at: None,
        })
    }

    /// Sets the peer, and drops what has not gone to the last one.
    pub(crate) fn aim(&mut self, to: &AddressVector, remote_qpn: u32, heeds_marks: bool) {
        self.close();
        self.way = Way::new(to, [self.number, remote_qpn], heeds_marks, self.owner);
    }

    pub(crate) fn is_aimed_at(&self, to: &AddressVector, remote_qpn: u32) -> bool {
        (self.way.as_ref()).is_some_and(|way| way.to == *to && way.remote_qpn.get() == remote_qpn)
    }

    /// As [`Self::aim`], unless that is its peer already.
    pub(crate) fn keep_aiming(&mut self, to: &AddressVector, remote_qpn: u32, heeds_marks: bool) {
        if !self.is_aimed_at(to, remote_qpn) {
            self.aim(to, remote_qpn, heeds_marks);
        }
    }

    pub(crate) fn close(&mut self) {
        (self.way, self.batch, self.sent) = (None, Batch::default(), 0);
    }

    pub(crate) fn begin_run(&mut self, now: Nanos) {
        (self.now, self.retry_at) = (now, None);
        self.size.begin(now, || self.socket.charged());
    }

    /// Returns when to run again, if there was no room for a packet and nothing will wake the QP.
    pub(crate) fn end_run(&mut self) -> Option<Nanos> {
        self.flush();
        if let Some(buffer) = self.buffer.take() {
            self.port.buffers.put(buffer);
        }
        self.retry_at
    }

    /// Provides a packet with `len` transport bytes, unless the QP must wait.
    #[inline(always)]
    pub(crate) fn frame(&mut self, len: usize) -> Option<Frame> {
        self.seal = Seal::Unknown;
        let total = len + ICRC_LEN;
        if !self.batch.accepts(total) && !self.flush() {
            return None;
        }
        let buffer = match self.buffer.take() {
            Some(buffer) if buffer.room() >= total => buffer,
            full => self.next_buffer(full, total)?,
        };
        Some(Frame { buffer, len })
    }

    #[inline(never)]
    fn next_buffer(&mut self, full: Option<Buffer>, len: usize) -> Option<Buffer> {
        let pool = &self.port.buffers;
        if let Some(full) = full {
            pool.put(full);
        }
        let buffer = pool.take(len, self.owner).ok();
        if buffer.is_none() {
            self.retry_at = Some(self.now + MEMORY_RETRY_DELAY);
        }
        buffer
    }

    /// Takes the transport headers of a frame with `len` bytes, for [`Self::copy_payload`].
    #[inline]
    pub(crate) fn before_payload(&mut self, headers: &[u8], len: usize) {
        let (rest, index) = (len.wrapping_sub(headers.len()), self.batch.count());
        if let (Some(way), 0) = (&mut self.way, rest % FUSED_UNIT) {
            if way.begin_packet(headers, len + ICRC_LEN, index).is_some() {
                self.seal = Seal::Begun(rest);
            }
        }
    }

    /// Fills `payload` and computes the ICRC in one pass, if it is all that follows the headers, or
    /// else returns false. Nothing may change it afterwards.
    #[inline]
    pub(crate) fn copy_payload(&mut self, payload: &mut [u8], from: &Span<'_>) -> bool {
        let way = self
            .way
            .as_ref()
            .filter(|_| self.seal == Seal::Begun(payload.len()));
        let icrc = way.and_then(|way| way.copy(payload, from));
        self.seal = icrc.map_or(Seal::Unknown, Seal::Known);
        icrc.is_some()
    }

    /// Adds a packet to the batch, or loses it as a network might.
    #[inline]
    pub(crate) fn send(&mut self, frame: Frame) {
        let (buffer, total) = (self.buffer.insert(frame.buffer), frame.len + ICRC_LEN);
        if self.port.diag.injector.loss.strikes() {
            return self.port.diag.count(Counter::InjectedDrops);
        }
        let (way, index) = (self.way.as_mut(), self.batch.count());
        let sealed = buffer.unused(total).and_then(|bytes| {
            let (transport, trailer) = bytes.split_last_chunk_mut()?;
            *trailer = match self.seal {
                Seal::Known(icrc) => icrc,
                _ => way?.icrc(transport, index)?,
            };
            Some(())
        });
        if sealed
            .and_then(|()| self.batch.push(buffer, total))
            .is_none()
        {
            self.port.diag.count(Counter::SendErrors);
        }
    }

    /// Sends the batch, and returns whether all of it has gone.
    #[inline]
    pub(crate) fn flush(&mut self) -> bool {
        self.batch.count() == 0 || self.send_batch()
    }

    fn send_batch(&mut self) -> bool {
        while self.sent < self.batch.count() {
            match self.send_some() {
                Some(count) => self.sent += count,
                None => return false,
            }
        }
        if let Some(way) = &mut self.way {
            way.end_batch(&self.batch);
        }
        (self.batch, self.sent) = (Batch::default(), 0);
        true
    }

    /// Returns how many packets have been sent or lost, or nothing if they must wait.
    fn send_some(&mut self) -> Option<u32> {
        let (way, rest) = (self.way.as_mut()?, self.batch.count() - self.sent);
        if let Some(time) = self.backoff.pending(self.now) {
            self.retry_at = Some(time);
            return None;
        }
        if !self.socket.has_room() {
            return None;
        }
        let possible = match way.most_segments(&self.port) {
            Ok(most) => most.min(rest),
            Err(error) => return self.refused(error, rest),
        };
        let len = self.batch.segment_len();
        let count = match way.is_local() {
            true => possible,
            false => possible.min(self.size.segments(len)),
        };
        let segments = self.sent..self.sent + count;
        if let Err(error) = way.send(&self.port, &self.socket, &self.batch, &segments) {
            return self.refused(error, count);
        }
        if count < possible {
            self.size.was_too_small(len, self.socket.charged());
        }
        self.backoff.reset();
        (self.port.diag.counters).add(Counter::SentPackets, count.into());
        Some(count)
    }

    #[cold]
    fn refused(&mut self, error: Error, count: u32) -> Option<u32> {
        self.port.diag.count(Counter::SendErrors);
        let cause = match error {
            ENOBUFS => {
                self.size.refused(self.now);
                "the network device keeps dropping it; compare the MTUs, and see its qdisc"
            }
            ENOMEM => "there is no memory",
            EMSGSIZE => "it is above the route's MTU",
            // Routes come and go, and the QP's failure tells of one that stays away.
            _ => return Some(count),
        };
        if error != EMSGSIZE {
            if let Some(time) = self.backoff.refused(self.now) {
                self.retry_at = Some(time);
                return None;
            }
        }
        if self.backoff.should_log(self.now) {
            let (device, to) = (self.port.diag.name.get(), self.way.as_ref()?.to.destination);
            let len = self.batch.segment_len();
            log::complain(
                self.owner,
                fmt!("{device}: cannot send a packet of {len} bytes above UDP to {to:?}: {cause}"),
            );
        }
        Some(count)
    }
}
