// SPDX-License-Identifier: GPL-2.0

//! Whether a program's post should run its QP, or wait for more to share a batch.
//!
//! A worker would not do as it does for modules: it may preempt each post, or wait for milliseconds
//! behind programs that poll. So posts wait for a timer, or for the post that fills their batch.
//! That is tried now and then, and goes on for as long as it yields long batches.

use roce::Nanos;

/// A full batch.
const MOST_REQUESTS: u32 = 32;
const MOST_BYTES: u32 = 48 << 10;
/// A batch pays if it has this many requests.
const BREAK_EVEN: u32 = 8;
/// It waits as long as this many take to send alone. A post's system call costs about as much as
/// that, so with fewer it would be chance whether a busy program breaks even.
const WAIT_IN_SENDS: Nanos = 16;
const SHORTEST_WAIT: Nanos = 8_000;
const LONGEST_WAIT: Nanos = 1_000_000;
/// How many short batches in a row end it, once one has paid. A burst often ends with one.
const PATIENCE: u8 = 2;
/// The posts between trials double, until those stay out of a 99.9th percentile.
const SHORTEST_PAUSE: u16 = 16;
const LONGEST_PAUSE: u16 = 2048;

struct Batch {
    deadline: Nanos,
    bytes: u32,
}

pub(super) struct Cork {
    /// The end of the send queue at the last run.
    next_send: u32,
    batch: Option<Batch>,
    /// What it has lately taken to send one request.
    cost: Nanos,
    batches_left: u8,
    until_trial: u16,
    pause: u16,
}

impl Cork {
    pub(super) fn new() -> Self {
        Self {
            next_send: 0,
            batch: None,
            cost: LONGEST_WAIT,
            batches_left: 0,
            until_trial: SHORTEST_PAUSE,
            pause: SHORTEST_PAUSE,
        }
    }

    /// Notes a post, whose last request has `length` bytes. Returns until when it should wait.
    pub(super) fn holds(&mut self, now: Nanos, next_send: u32, length: u32) -> Option<Nanos> {
        if self.batches_left == 0 {
            self.until_trial -= 1;
            if self.until_trial == 0 {
                self.pause = LONGEST_PAUSE.min(2 * self.pause);
                (self.batches_left, self.until_trial) = (1, self.pause);
            }
            return None;
        }
        let wait = (self.cost * WAIT_IN_SENDS).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        let batch = self.batch.get_or_insert(Batch {
            deadline: now + wait,
            bytes: 0,
        });
        batch.bytes = batch.bytes.saturating_add(length);
        let is_full = next_send.wrapping_sub(self.next_send) >= MOST_REQUESTS;
        (!is_full && batch.bytes < MOST_BYTES && now < batch.deadline).then_some(batch.deadline)
    }

    /// Notes a run that begins at `now`, and returns how many requests are new to it.
    pub(super) fn opens(&mut self, now: Nanos, next_send: u32) -> u32 {
        let requests = next_send.wrapping_sub(core::mem::replace(&mut self.next_send, next_send));
        match self.batch.take() {
            Some(_) if requests >= BREAK_EVEN => {
                self.batches_left = PATIENCE;
                (self.until_trial, self.pause) = (SHORTEST_PAUSE, SHORTEST_PAUSE);
            }
            Some(batch) if now >= batch.deadline => {
                self.batches_left = self.batches_left.saturating_sub(1);
            }
            // It was full, or a packet has cut it short.
            _ => {}
        }
        requests
    }

    /// Notes how long a post has taken to send one request. An interrupt must not count for much.
    pub(super) fn sent_alone(&mut self, duration: Nanos) {
        self.cost = duration
            .min(self.cost + self.cost / 4 + 1)
            .min(LONGEST_WAIT);
    }
}
