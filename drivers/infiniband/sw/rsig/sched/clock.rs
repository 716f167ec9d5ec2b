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
    /// When the timer is due, and the handle whose drop cancels it.
    alarm: Option<(Nanos, <Arc<Mailbox> as HrTimerPointer>::TimerHandle)>,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self {
            epoch: Instant::now(),
            alarm: None,
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.epoch.elapsed().as_nanos() as Nanos
    }

    /// Deadlines move later with nearly every packet, and waking early is harmless. So the timer is
    /// only set again when it has expired, or would be late.
    #[inline(always)]
    pub(super) fn wake_by(&mut self, mailbox: &Arc<Mailbox>, now: Nanos, deadline: Nanos) {
        if self
            .alarm
            .as_ref()
            .is_some_and(|&(due, _)| now < due && due <= deadline)
        {
            return;
        }
        self.alarm = None;
        let delay = Delta::from_nanos(deadline.saturating_sub(self.now()) as i64);
        self.alarm = Some((deadline, mailbox.clone().start(delay)));
    }
}
