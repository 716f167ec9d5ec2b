// SPDX-License-Identifier: GPL-2.0

//! A QP's time, and the timer that wakes it.

use crate::net::Mailbox;
use kernel::{
    sync::Arc,
    time::{hrtimer::HrTimerPointer, Delta, Instant, Monotonic},
};
use roce::Nanos;

pub(super) struct Clock {
    /// The zero of the protocol's clock.
    epoch: Instant<Monotonic>,
    /// When the timer was last set for.
    due: Nanos,
    /// How far off that was.
    delay: Nanos,
    /// The handle whose drop cancels it.
    alarm: Option<<Arc<Mailbox> as HrTimerPointer>::TimerHandle>,
    /// It was set after a rest that was longer than its delay, and another is likely to follow.
    is_rare: bool,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self {
            epoch: Instant::now(),
            due: 0,
            delay: 0,
            alarm: None,
            is_rare: false,
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.epoch.elapsed().as_nanos() as Nanos
    }

    /// Deadlines move later with nearly every packet, and waking early is harmless. So the timer is
    /// only set again when it has expired, would be late, or is about to expire in vain.
    #[inline(always)]
    pub(super) fn wake_by(&mut self, mailbox: &Arc<Mailbox>, now: Nanos, deadline: Nanos) {
        let is_in_time = self.alarm.is_some() && now < self.due && self.due <= deadline;
        if !is_in_time || self.had_better_move(now, deadline) {
            self.set(mailbox, now, deadline);
        }
    }

    /// A deadline of a slower kind does not count, as the next packet would bring the timer back.
    #[inline(always)]
    fn had_better_move(&self, now: Nanos, deadline: Nanos) -> bool {
        let (left, wanted) = (self.due - now, deadline - now);
        left < wanted / 4 && wanted / 2 <= self.delay
    }

    #[inline(never)]
    fn set(&mut self, mailbox: &Arc<Mailbox>, now: Nanos, deadline: Nanos) {
        self.delay = deadline.saturating_sub(self.now());
        self.is_rare = now.saturating_sub(self.due) > self.delay;
        (self.due, self.alarm) = (deadline, None);
        self.alarm = Some(mailbox.clone().start(Delta::from_nanos(self.delay as i64)));
    }

    /// Notes that nothing is due. A busy QP keeps its timer for the next request. For any other,
    /// waking in vain would cost more than cancelling.
    #[inline(always)]
    pub(super) fn rest(&mut self) {
        if self.is_rare {
            (self.alarm, self.is_rare) = (None, false);
        }
    }
}
