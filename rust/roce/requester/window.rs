// SPDX-License-Identifier: GPL-2.0

//! Congestion control: how many PSNs may be in flight.
//!
//! The window changes about once in a round, which is the time that it takes to be acknowledged.

use super::delay::{Advice, Delay, WHOLE};
use super::policy::{Sign, PSN};
use super::round_trip::Timing;
use crate::{Nanos, MAX_READ_PACKETS, MAX_UNACKED_PSNS};

const SMALLEST: u32 = 2 * PSN;
const LARGEST: u32 = MAX_UNACKED_PSNS * PSN;
/// Timeouts and RNR NAKs stop at this size, delay at half of it, and random loss at thrice.
const MODEST: u32 = 32 * PSN;

/// A long message asks for an ACK at least this often, so that the window keeps moving.
const ACK_INTERVAL: u32 = 16;
/// A window has about this many ACKs or READ requests, so that it is sent in small bursts.
const PARTS: u32 = 8;

/// Loss is recent until this many more PSNs are acknowledged.
const MEMORY: u16 = 1024;
/// A flow that has had no loss in this many rounds has less than its share.
const GENTLE_ROUNDS: u8 = 32;
/// A window beyond this many PSNs halves if it is wasted untried, or twice in a round.
const WASTEFUL_PSNS: u32 = 48;

/// A loss rate that only congestion explains.
const OVERLOAD: u32 = WHOLE / 8;

/// What one lost PSN adds to [`Window::losses`].
const ONE_LOSS: u32 = WHOLE;

pub(super) struct Window {
    delay: Delay,
    /// In the unit of [`PSN`].
    size: u16,
    /// The size before the latest sign of congestion.
    former: u16,
    /// The PSNs that may be in flight. It differs from the size only during recovery.
    limit: u16,
    /// The PSNs acknowledged in this round.
    acknowledged: u16,
    /// The PSNs in flight that were sent before it shrank, whose fate is old news.
    stale: u16,
    /// What is left of [`MEMORY`].
    wary: u16,
    /// The losses among about the last [`WHOLE`] PSNs.
    losses: u16,
    /// The rounds since it shrank.
    rounds: u8,
    sign: Sign,
}

impl Window {
    pub(super) fn new() -> Self {
        Self {
            delay: Delay::new(),
            size: LARGEST as u16,
            former: LARGEST as u16,
            limit: MAX_UNACKED_PSNS as u16,
            acknowledged: 0,
            stale: 0,
            wary: 0,
            losses: 0,
            rounds: 0,
            sign: Sign::Gap,
        }
    }

    #[inline]
    pub(super) fn holds(&self, psns: u32) -> bool {
        psns <= self.limit.into()
    }

    /// Returns the size in PSNs.
    #[inline]
    pub(super) fn psns(&self) -> u32 {
        u32::from(self.size) / PSN
    }

    /// Returns how many more PSNs it holds than `psns`.
    #[inline]
    pub(super) fn room_after(&self, psns: u32) -> u32 {
        u32::from(self.limit).saturating_sub(psns)
    }

    /// Returns how many more packets need not ask for an ACK, after `unasked` that did not.
    #[inline]
    pub(super) fn until_ack(&self, unasked: u8) -> u32 {
        let interval = (self.psns() / PARTS).min(ACK_INTERVAL);
        interval.saturating_sub(u32::from(unasked).saturating_add(1))
    }

    /// Returns the most responses for a new READ request, of which `slots` may be in flight.
    #[inline]
    pub(super) fn read_span(&self, slots: u8) -> u32 {
        // Each request is one more packet to lose.
        let parts = if self.is_very_lossy() {
            PARTS / 2
        } else {
            PARTS
        };
        let span = self.psns().checked_div(parts.min(slots.into()));
        span.unwrap_or(0).clamp(1, MAX_READ_PACKETS)
    }

    /// Tells whether there was loss recently.
    #[inline]
    pub(super) fn is_lossy(&self) -> bool {
        self.wary > 0
    }

    /// Tells whether a READ request of full size is likely to lose a response.
    pub(super) fn is_very_lossy(&self) -> bool {
        self.loss_rate() >= WHOLE / 48
    }

    /// Tells whether a queue takes a clear part of the round trip.
    pub(super) fn is_queued(&self) -> bool {
        self.delay.unqueued() < WHOLE * 29 / 32
    }

    /// Tells whether an answer after `time` must have been on its way before its request.
    pub(super) fn is_too_soon(&self, time: Nanos) -> bool {
        self.delay.is_too_soon(time) && self.may_trust_delay()
    }

    /// Notes that `count` PSNs, which were in flight, are acknowledged.
    #[inline]
    pub(super) fn acknowledged(&mut self, count: u32) {
        if u32::from(self.size) < LARGEST || (self.wary | self.stale) > 0 {
            self.grow(count as u16);
        }
    }

    /// Notes how long a request waited for its answer.
    #[inline]
    pub(super) fn sample(&mut self, time: Nanos, timing: Timing) {
        match self.delay.sample(time, timing) {
            None => {}
            Some(Advice::Yield) => self.shrink(WHOLE * 3 / 4, MODEST / 2),
            Some(Advice::TakeBack) => self.restore(),
        }
    }

    /// Notes the loss of the oldest `count` PSNs, with `in_flight` that are not taken back.
    /// It `is_repeat` if they had been lost before.
    pub(super) fn lost(&mut self, sign: Sign, count: u32, in_flight: u32, is_repeat: bool) {
        let since_last = u32::from(MEMORY.saturating_sub(self.wary));
        let is_too_large = since_last < self.psns() || u32::from(self.size) == LARGEST;
        let is_ruinous = sign.is_wasteful() && self.psns() > WASTEFUL_PSNS && is_too_large;
        (self.wary, self.sign, self.former) = (MEMORY, sign, self.size);
        self.losses = self
            .losses
            .saturating_add(count.saturating_mul(ONE_LOSS) as u16);
        if self.stale > 0 && !is_repeat && !is_ruinous {
            self.stale = self.stale.min(in_flight as u16);
            return;
        }
        let unqueued = self.delay.unqueued();
        let most = match (is_ruinous, is_repeat) {
            (true, _) => WHOLE / 2,
            (false, true) => unqueued.clamp(WHOLE * 5 / 8, WHOLE * 3 / 4),
            (false, false) => WHOLE,
        };
        let is_random = unqueued >= WHOLE * 31 / 32 && self.may_trust_delay();
        let floor = if is_random { 3 * MODEST } else { SMALLEST };
        self.give_way(
            sign.kept(unqueued, self.loss_rate()).min(most),
            floor,
            in_flight,
        );
    }

    /// Notes the loss of a READ request, which says nothing about the way of the responses.
    pub(super) fn lost_read_request(&mut self) {
        (self.wary, self.former) = (MEMORY, self.size);
    }

    /// Notes a congestion mark on one of the PSNs `in_flight`.
    pub(super) fn marked(&mut self, in_flight: u32) {
        if self.stale == 0 && in_flight > 0 {
            self.sign = Sign::Mark;
            self.give_way(
                self.sign.kept(self.delay.unqueued(), 0),
                SMALLEST,
                in_flight,
            );
        }
    }

    /// Notes that all is sent again for a timeout or an RNR NAK, which says little about queues.
    pub(super) fn back_off(&mut self) {
        (self.wary, self.stale) = (MEMORY, 0);
        self.shrink(WHOLE / 2, MODEST);
    }

    /// Undoes the reaction to the latest sign, which was a false one.
    pub(super) fn restore(&mut self) {
        self.resize(self.size.max(self.former).into());
    }

    /// Makes room for a second window while the first waits behind a gap, unless that would
    /// lengthen a long queue.
    pub(super) fn stretch(&mut self) {
        if self.delay.unqueued() >= WHOLE * 5 / 8 && self.loss_rate() < OVERLOAD {
            self.limit = self.psns().saturating_mul(2).min(MAX_UNACKED_PSNS) as u16;
        }
    }

    /// Holds back what is sent again until the next progress, if its useless copies are still in a
    /// long queue. Both together would overflow it again.
    pub(super) fn squeeze(&mut self) {
        if self.delay.unqueued() < WHOLE / 8 {
            self.limit = (self.psns() / PARTS) as u16;
        }
    }

    /// Ends a [`Self::stretch`] or a [`Self::squeeze`].
    pub(super) fn relax(&mut self) {
        self.limit = self.psns() as u16;
    }

    /// A queue that has never been seen empty looks like none. Heavy loss gives it away, unless the
    /// peer discards, which hides how much is lost.
    fn may_trust_delay(&self) -> bool {
        self.loss_rate() < OVERLOAD && self.sign != Sign::Discard
    }

    /// Returns the part of recent PSNs that were lost, as a fraction of [`WHOLE`].
    fn loss_rate(&self) -> u32 {
        u32::from(self.losses) / ONE_LOSS
    }

    fn grow(&mut self, count: u16) {
        self.limit = self.limit.max(self.psns() as u16);
        let faded = u32::from(self.losses)
            .saturating_mul(count.into())
            .div_ceil(WHOLE);
        self.losses = self.losses.saturating_sub(faded as u16);
        self.wary = self.wary.saturating_sub(count);
        self.stale = self.stale.saturating_sub(count);
        self.acknowledged = self.acknowledged.saturating_add(count);
        let Some(rest) = self.acknowledged.checked_sub(self.psns() as u16) else {
            return;
        };
        (self.acknowledged, self.rounds) = (rest, self.rounds.saturating_add(1));
        let gently = self.rounds < GENTLE_ROUNDS && self.is_queued() && self.delay.is_near_loss();
        self.resize(u32::from(self.size).saturating_add(self.sign.step(self.psns(), gently)));
    }

    fn give_way(&mut self, kept: u32, floor: u32, in_flight: u32) {
        self.shrink(kept, floor);
        self.delay.congested();
        self.stale = in_flight as u16;
    }

    /// Keeps a part of the size, but goes no lower than `floor`.
    fn shrink(&mut self, kept: u32, floor: u32) {
        let size = u32::from(self.size);
        (self.former, self.rounds) = (self.size, 0);
        self.resize((size.saturating_mul(kept) / WHOLE).max(floor.min(size)));
    }

    fn resize(&mut self, size: u32) {
        self.size = size.min(LARGEST) as u16;
        self.relax();
    }
}
