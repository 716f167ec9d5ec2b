// SPDX-License-Identifier: GPL-2.0

//! A QP's way out. It collects packets into batches, and keeps one until the stack has taken it.

use super::{
    backoff::Backoff,
    batch_size::BatchSize,
    frames::{Frames, Lengths, Seals},
    mailbox::{Mailbox, Turn},
    port::Port,
    way::Way,
};
use crate::diag::Counter;
use kernel::{prelude::*, sync::Arc};
use pi::vector::{Span, Unit};
use rdma::{
    errno::ENOBUFS,
    log,
    net::{Arrival, Batch, Buffer, SendSocket},
    owner::Owner,
    queue::AddressVector,
};
use roce::{wire::ICRC_LEN, Nanos};

/// How long to wait after an allocation has failed.
const MEMORY_RETRY_DELAY: Nanos = 1_000_000;

/// The least payload, and the multiple, for which it pays to compute the ICRC in the copy.
const FUSED_UNIT: usize = 256;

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
    /// Those of the frames that are being filled.
    lengths: Lengths,
    seals: Seals,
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
            lengths: Lengths::default(),
            seals: Seals::default(),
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

    /// Returns whether the peer is a QP of the same device.
    #[inline]
    pub(crate) fn is_local(&self) -> bool {
        self.way.as_ref().is_some_and(Way::is_local)
    }

    pub(crate) fn close(&mut self) {
        (self.way, self.batch, self.sent) = (None, Batch::default(), 0);
    }

    /// Disposes of packets that have been read.
    #[inline]
    pub(crate) fn recycle(&mut self, arrival: Arrival) {
        if let Some(way) = &mut self.way {
            way.recycle(arrival);
        }
    }

    /// Keeps the turn of a peer on the same device for [`Self::release_peer`], which must follow.
    #[inline]
    pub(crate) fn hold_peer(&mut self) {
        if let Some(way) = &mut self.way {
            way.peer = Some(Turn::default());
        }
    }

    #[inline]
    pub(crate) fn release_peer(&mut self) -> Turn {
        let peer = self.way.as_mut().and_then(|way| way.peer.take());
        peer.unwrap_or_default()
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

    /// Provides a packet with `len` transport bytes, unless the QP must wait. It adds those of
    /// `more` that fit into the same batch and the same buffer.
    #[inline(always)]
    pub(crate) fn frames(
        &mut self,
        len: usize,
        more: impl Iterator<Item = usize>,
    ) -> Option<Frames> {
        let each = len + ICRC_LEN;
        if !self.batch.accepts(each) && !self.flush() {
            return None;
        }
        let buffer = match self.buffer.take() {
            Some(buffer) if buffer.room() >= each => buffer,
            full => self.next_buffer(full, each)?,
        };
        let (mut total, mut more) = (each, more.peekable());
        if more.peek().is_some() && !self.port.diag.injector.loss.is_armed() {
            let room = self.batch.room_for(each).min(buffer.room());
            for next in more.map(|len| len.wrapping_add(ICRC_LEN)) {
                let sum = total.wrapping_add(next);
                if next > each || sum > room {
                    break;
                }
                total = sum;
                if next < each {
                    break;
                }
            }
        }
        let lengths = Lengths { each, total };
        self.lengths = lengths;
        self.seals.clear();
        Some(Frames { buffer, lengths })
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

    /// Fills `payload` of frame `number` and computes its ICRC in one pass, if that is all that
    /// follows `headers`, or else returns false. Nothing may change it afterwards.
    #[inline]
    pub(crate) fn copy_payload(
        &mut self,
        unit: Unit<'_>,
        (number, headers): (usize, &[&[u8]]),
        payload: &mut [u8],
        from: &Span<'_>,
    ) -> bool {
        payload.len() % FUSED_UNIT == 0
            && self
                .copy_whole(unit, number, headers, payload, from)
                .is_some()
    }

    #[inline(never)]
    fn copy_whole(
        &mut self,
        unit: Unit<'_>,
        number: usize,
        headers: &[&[u8]],
        payload: &mut [u8],
        from: &Span<'_>,
    ) -> Option<()> {
        let (Lengths { each, total }, headers) = (self.lengths, *headers.get(number)?);
        let len = total.checked_sub(number * each)?.min(each);
        (headers.len() + payload.len() + ICRC_LEN == len).then_some(())?;
        let packet = (self.batch.count() + number as u32, headers);
        let icrc = self.way.as_mut()?.copy(unit, packet, payload, from)?;
        self.seals.set(number, icrc, len)
    }

    /// Adds packets to the batch, or loses them as a network might.
    #[inline]
    pub(crate) fn send(&mut self, Frames { buffer, lengths }: Frames) {
        let (buffer, Lengths { each, total }) = (self.buffer.insert(buffer), lengths);
        if each == total && self.port.diag.injector.loss.strikes() {
            return self.port.diag.count(Counter::InjectedDrops);
        }
        let (way, index) = (self.way.as_mut(), self.batch.count());
        let sealed = way.and_then(|way| way.seal((buffer, lengths), index, &self.seals));
        if (sealed.and_then(|()| self.batch.push(buffer, each, total))).is_none() {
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
