// SPDX-License-Identifier: GPL-2.0

//! Telling the peer, by CNPs, that its packets arrive with congestion marks.

use crate::host::Host;
use crate::path::{transmit, Path, Step};
use crate::wire::{Operation, Psn};
use crate::{Event, Nanos};

/// The least time between two CNPs.
const INTERVAL: Nanos = 50_000;

pub(crate) struct Notifier {
    /// Marks are ignored before this time. It is [`Nanos::MAX`] while a CNP is owed.
    quiet_until: Nanos,
}

impl Notifier {
    pub(crate) const fn new() -> Self {
        Self { quiet_until: 0 }
    }

    pub(crate) fn marked(&mut self, now: Nanos) {
        if now >= self.quiet_until {
            self.quiet_until = Nanos::MAX;
        }
    }

    #[inline]
    pub(crate) fn is_owed(&self) -> bool {
        self.quiet_until == Nanos::MAX
    }

    /// Sends the CNP that is owed.
    #[cold]
    pub(crate) fn send(&mut self, now: Nanos, host: &mut impl Host, path: Path) -> Step {
        let header = path.header(Operation::Cnp, Psn::new(0));
        if transmit::<_, ()>(host, &header, 0, |_, _| Ok(())).is_err() {
            return Step::Blocked;
        }
        self.quiet_until = now.saturating_add(INTERVAL);
        host.event(Event::CnpSent);
        Step::Worked
    }
}
