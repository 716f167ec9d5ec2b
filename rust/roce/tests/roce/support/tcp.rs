// SPDX-License-Identifier: GPL-2.0

//! The window of a TCP sender that always has data, and knows exactly which segments were lost.

use roce::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavour {
    Reno,
    Cubic,
}

pub(crate) struct Tcp {
    flavour: Flavour,
    window: f64,
    /// The window at the last loss, and the time of that.
    peak: Option<(f64, Nanos)>,
    in_flight: u32,
    sent: u64,
    /// The loss of a segment before this one has been reacted to.
    recovered: u64,
}

impl Tcp {
    pub(crate) fn new(flavour: Flavour) -> Self {
        Self {
            flavour,
            window: 10.0,
            peak: None,
            in_flight: 0,
            sent: 0,
            recovered: 0,
        }
    }

    /// Returns the number of the next segment, if the window has room.
    pub(crate) fn send(&mut self) -> Option<u64> {
        (f64::from(self.in_flight + 1) <= self.window).then(|| {
            self.in_flight += 1;
            self.sent += 1;
            self.sent - 1
        })
    }

    /// Learns the fate of a segment.
    pub(crate) fn hear(&mut self, now: Nanos, segment: u64, arrived: bool) {
        self.in_flight -= 1;
        if segment < self.recovered {
            return;
        }
        let kept = match self.flavour {
            Flavour::Reno => 0.5,
            Flavour::Cubic => 0.7,
        };
        if !arrived {
            (self.peak, self.recovered) = (Some((self.window, now)), self.sent);
            self.window = (self.window * kept).max(2.0);
            return;
        }
        let Some((peak, lost_at)) = self.peak else {
            self.window += 1.0;
            return;
        };
        let mut step: f64 = 3.0 * (1.0 - kept) / (1.0 + kept);
        if self.flavour == Flavour::Cubic {
            let seconds = (now - lost_at) as f64 / 1e9 - (peak * (1.0 - kept) / 0.4).cbrt();
            step = step.max(peak + 0.4 * seconds.powi(3) - self.window);
        }
        self.window += (step / self.window).min(0.5);
    }
}
