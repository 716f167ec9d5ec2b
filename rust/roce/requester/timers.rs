// SPDX-License-Identifier: GPL-2.0

//! The ACK timeout, the probe timer and the RNR delay, with their retry counts.

use crate::{Nanos, RtsConfig};

const TIMEOUT_UNIT: Nanos = 4096;
/// 16.8 ms. A shorter timeout would measure the scheduler rather than the network.
const MIN_TIMEOUT_CODE: u8 = 12;
const UNLIMITED_RNR_RETRY: u8 = 7;

/// A slow path stretches the timeout up to this factor, which is the specification's tolerance.
const MAX_STRETCH: Nanos = 4;

/// Probes back off no further than this, unless the first already waits longer.
const MAX_PROBE_DELAY: Nanos = 1_000_000_000;
/// Steep, so that a peer that stalls for tens of milliseconds meets only two probes.
const PROBE_BACKOFF: Nanos = 4;

pub(super) enum Expiry {
    Probe,
    Timeout,
    /// A timeout with no retry left.
    LastTimeout,
}

#[derive(Clone, Copy)]
enum Phase {
    Stopped,
    AwaitingResponse { timeout_at: Nanos, probe_at: Nanos },
    Paused { until: Nanos },
}

pub(super) struct Timers {
    phase: Phase,
    /// [`Nanos::MAX`] for never.
    timeout: Nanos,
    /// The silence before a first probe.
    patience: Nanos,
    probe_delay: Nanos,
    retry_cnt: u8,
    rnr_retry: u8,
    timeouts: u8,
    rnr_naks: u8,
}

impl Timers {
    pub(super) fn new(config: &RtsConfig, patience: Nanos) -> Self {
        Self {
            phase: Phase::Stopped,
            timeout: match config.timeout {
                0 => Nanos::MAX,
                code => TIMEOUT_UNIT.wrapping_shl(code.max(MIN_TIMEOUT_CODE).into()),
            },
            patience,
            probe_delay: patience,
            retry_cnt: config.retry_cnt,
            rnr_retry: config.rnr_retry,
            timeouts: 0,
            rnr_naks: 0,
        }
    }

    /// Starts afresh with other limits. Nothing may await an answer.
    pub(super) fn reconfigure(&mut self, config: &RtsConfig) {
        *self = Self::new(config, self.patience);
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Nanos> {
        match self.phase {
            Phase::Stopped => None,
            Phase::AwaitingResponse {
                timeout_at,
                probe_at,
            } => Some(timeout_at.min(probe_at)),
            Phase::Paused { until } => Some(until),
        }
    }

    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        matches!(self.phase, Phase::Paused { .. })
    }

    pub(super) fn is_last_retry(&self) -> bool {
        self.timeouts == self.retry_cnt
    }

    /// Sets the silence before a first probe, and forgets any back-off.
    #[inline]
    pub(super) fn set_patience(&mut self, patience: Nanos) {
        (self.patience, self.probe_delay) = (patience, patience);
    }

    /// Lets the next probe wait no longer than `delay` after a request.
    pub(super) fn hasten_probe(&mut self, delay: Nanos) {
        self.probe_delay = self.probe_delay.min(delay);
    }

    /// Notes a request other than a probe. It puts off the probe, but not the timeout.
    #[inline]
    pub(super) fn sent(&mut self, now: Nanos) {
        match &mut self.phase {
            Phase::AwaitingResponse { probe_at, .. } => {
                *probe_at = now.saturating_add(self.probe_delay);
            }
            _ => self.restart(now),
        }
    }

    /// Notes that the oldest PSN was acknowledged.
    #[inline]
    pub(super) fn progressed(&mut self, now: Nanos, awaiting_more: bool) {
        self.timeouts = 0;
        self.rnr_naks = 0;
        if awaiting_more {
            self.restart(now);
        } else {
            self.phase = Phase::Stopped;
        }
    }

    /// Starts an RNR delay, during which nothing times out. Returns false if no retry is left.
    pub(super) fn pause(&mut self, now: Nanos, delay: Nanos) -> bool {
        // The peer has answered, so earlier timeouts say nothing more about the path.
        self.timeouts = 0;
        self.rnr_naks = self.rnr_naks.saturating_add(1);
        self.phase = Phase::Paused {
            until: now.saturating_add(delay),
        };
        self.rnr_retry == UNLIMITED_RNR_RETRY || self.rnr_naks <= self.rnr_retry
    }

    /// Takes the timer that is due, if any, and sets the next.
    #[inline]
    pub(super) fn expire(&mut self, now: Nanos) -> Option<Expiry> {
        match self.phase {
            Phase::Paused { until } if now >= until => {
                self.restart(now);
                None
            }
            Phase::AwaitingResponse { timeout_at, .. } if now >= timeout_at => {
                self.timeouts = self.timeouts.saturating_add(1);
                self.restart(now);
                Some(if self.timeouts > self.retry_cnt {
                    Expiry::LastTimeout
                } else {
                    Expiry::Timeout
                })
            }
            Phase::AwaitingResponse { probe_at, .. } if now >= probe_at => {
                let longer = self.probe_delay.saturating_mul(PROBE_BACKOFF);
                self.probe_delay = longer.min(MAX_PROBE_DELAY).max(self.patience);
                self.sent(now);
                Some(Expiry::Probe)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn restart(&mut self, now: Nanos) {
        let longest = self.timeout.saturating_mul(MAX_STRETCH);
        let timeout = self.patience.saturating_mul(2).max(self.timeout);
        self.phase = Phase::AwaitingResponse {
            timeout_at: now.saturating_add(timeout.min(longest)),
            probe_at: now.saturating_add(self.probe_delay),
        };
    }
}
